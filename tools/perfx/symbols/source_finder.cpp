// SPDX-License-Identifier: GPL-2.0
#include "symbols/source_finder.h"

#include <filesystem>

#include "base/path_walk.h"

namespace perfx {
namespace {

bool stays_under(const std::string& directory, const std::string& path) {
    std::error_code error;
    const std::filesystem::path top = std::filesystem::canonical(directory, error);
    const std::filesystem::path file = std::filesystem::canonical(path, error);
    return !top.empty() && !file.empty() &&
           std::mismatch(top.begin(), top.end(), file.begin(), file.end()).first == top.end();
}

FoundSource read_source_for(const std::vector<uid_t>& choosers, const std::string& path) {
    const RegularFile file = open_regular(path);
    for (const uid_t user : choosers) {
        if (!file.fd || !is_stranger(user))
            continue;
        if (const RegularFile theirs = open_regular(path, user);
            !theirs.fd || !is_same_file(theirs.status, file.status))
            return {std::nullopt, user};
    }
    return {read_whole(file), std::nullopt};
}

}  // namespace

FoundSource find_source(const std::string& path, const std::string& prefix,
                        std::vector<uid_t> suppliers, const SymbolSources& sources) {
    if (sources.archive || sources.written_here == 0)
        suppliers = {anybody};
    if (sources.owner)
        suppliers.push_back(*sources.owner);

    const std::string& directory = prefix.empty() ? sources.symfs : prefix;
    FoundSource found;
    if (!directory.empty()) {
        const std::string moved = directory + normalized_from_root(path);
        found = read_source_for(stays_under(directory, moved) ? std::vector<uid_t>() : suppliers,
                                moved);
        if (found.text || !prefix.empty())
            return found;
    }
    // Sources are often at their own paths here, even when the binaries are not.
    FoundSource own = read_source_for(suppliers, path);
    return own.text || own.withheld_from ? std::move(own) : std::move(found);
}

}  // namespace perfx
