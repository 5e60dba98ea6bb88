// SPDX-License-Identifier: GPL-2.0
// Opens the source files that DWARF or a jitdump names.
//
// Such a path can name any file, and its lines go into listings and pages that are passed on. So a
// file at its own path is read only if whoever could have chosen that path could read it too. Those
// are the recording's owner, and the suppliers of the binary, its debug file or the jitdump. Where
// a supplier is not known, or the recording came from elsewhere, it could be anybody. A file under
// --symfs or --prefix is the user's own choice, unless a link leads out of that directory.
#pragma once

#include "base/regular_file.h"
#include "symbols/symbols.h"

namespace perfx {

struct FoundSource {
    std::optional<std::string> text;
    // Without text: the supplier who may not read the file, if that is why.
    std::optional<uid_t> withheld_from;
};

// `prefix` is as in SymbolStore::source_text().
FoundSource find_source(const std::string& path, const std::string& prefix,
                        std::vector<uid_t> suppliers, const SymbolSources& sources);

}  // namespace perfx
