// SPDX-License-Identifier: GPL-2.0
// The lines of `mem report -D`, one for each access.
#pragma once

#include "analysis/memory/access_list.h"

namespace perfx {

// This is an AccessPrinter.
class AccessDump {
public:
    struct Style {
        std::string separator;
        bool with_physical_address;
        bool with_page_size;
    };

    AccessDump(const Session& session, Style style) : session_(session), style_(std::move(style)) {}

    std::string heading() const;
    void operator()(const Sample& sample, const Location& code, LineBuffer& out);

private:
    const std::string& name_of(const Location& code);

    const Session& session_;
    const Style style_;
    std::map<std::pair<const Binary*, const Symbol*>, std::string> names_;
};

}  // namespace perfx
