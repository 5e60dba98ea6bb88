// SPDX-License-Identifier: GPL-2.0
// The lines of `mem report -D`, one for each access.
#pragma once

#include "analysis/memory/access_list.h"
#include "base/key_table.h"
#include "base/line_buffer.h"
#include "base/sink.h"

namespace perfx {

class AccessDump {
public:
    struct Style {
        std::string separator;
        bool with_physical_address;
        bool with_page_size;
    };

    // Nothing reaches the sink, not even the heading, until much has been added or flush() is
    // called.
    AccessDump(const Session& session, Style style, const Sink& sink);

    void add(const Access& access);
    void flush();

private:
    const std::string& code_name(const Access& access);

    const Session& session_;
    const Style style_;
    const Sink& sink_;
    LineBuffer out_;
    // Numbers each pair of a binary and a symbol, as an index into `names_`.
    KeyNumbers name_numbers_;
    std::vector<std::string> names_;
};

}  // namespace perfx
