// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <map>
#include <set>

#include "perfdata/archive.h"
#include "symbols/loaded_object.h"
#include "symbols/locator.h"

namespace perfx {

// Lays out the files that symbols came from, so that a Locator finds the same in an archive.
class ArchiveLayout {
public:
    // Keeps the reference.
    ArchiveLayout(const Locator& locator, BuildId kernel)
        : locator_(locator), kernel_(std::move(kernel)) {}

    // `path` and `id` are as recorded.
    void add(ObjectSpec::Kind kind, const std::string& path, const BuildId& id,
             const Origin& origin);
    std::vector<ArchiveMember> finish();

private:
    struct Content {
        Bytes bytes;
        std::shared_ptr<const void> owner;
    };

    static Content content_of(const ElfPointer& file) { return {file->image(), file}; }

    void add_cached(const BuildId& id, std::string_view path, std::string_view kind,
                    const Content& content);
    void add_at_path(const std::string& path, const Content& content);
    void add_binary(const std::string& path, const BuildId& id, const ElfPointer& file);
    void add_debug_files(const std::string& path, const BuildId& id, const Origin& origin);
    void add_module_list(const std::shared_ptr<const Kallsyms>& list);

    const Locator& locator_;
    BuildId kernel_;
    // By the name of their link.
    std::map<std::string, std::string> entries_;
    std::map<std::string, Content> files_;
    std::set<const Kallsyms*> module_lists_;
};

}  // namespace perfx
