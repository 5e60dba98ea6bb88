// SPDX-License-Identifier: GPL-2.0
// The text of source files, each of which is read once.
#pragma once

#include "analysis/session/session.h"

namespace perfx {

// Where the sources are now, as objdump's --prefix and --prefix-strip say it.
struct SourcePrefix {
    std::string directory;
    unsigned stripped_names = 0;
};

class SourceFiles {
public:
    SourceFiles(const Session& session, SourcePrefix prefix)
        : session_(session), prefix_(std::move(prefix)) {}

    // Returns the line without the space around it, or nothing if it cannot be read. The first
    // is 1.
    std::optional<std::string_view> line(const Binary& binary, const std::string& path,
                                         unsigned number);

private:
    struct File {
        std::string text;
        // Where each line starts, and then one past the end of the last.
        std::vector<size_t> starts;
    };

    const Session& session_;
    const SourcePrefix prefix_;
    // By the binary's number and the path, since a server gives each build its own sources.
    std::map<std::pair<uint32_t, std::string>, File> files_;
};

}  // namespace perfx
