// SPDX-License-Identifier: GPL-2.0
#include "symbols/archive_layout.h"

#include <fmt/core.h>

#include "symbols/cache_layout.h"
#include "symbols/kallsyms.h"

namespace perfx {
namespace {

constexpr std::string_view kernel_path = "[kernel.kallsyms]";

}  // namespace

void ArchiveLayout::add_cached(const BuildId& id, std::string_view path, std::string_view kind,
                               const Content& content) {
    const BuildId key = id_or_stand_in(id);
    const std::string& entry =
        entries_.emplace(cache_link(key), cache_entry(path, key)).first->second;
    files_.emplace(fmt::format("{}{}/{}", archive_cache, entry, kind), content);
}

void ArchiveLayout::add_at_path(const std::string& path, const Content& content) {
    files_.emplace(std::string(archive_symfs) + normalized_from_root(path), content);
}

void ArchiveLayout::add_binary(const std::string& path, const BuildId& id, const ElfPointer& file) {
    // perf finds a file with no build id only at its path, which has room for one version.
    const bool is_path_taken =
        files_.contains(std::string(archive_symfs) + normalized_from_root(path));
    if (is_cacheable(id) && (!file->build_id().empty() || is_path_taken))
        add_cached(id, path, "elf", content_of(file));
    else
        add_at_path(path, content_of(file));
}

void ArchiveLayout::add_debug_files(const std::string& path, const BuildId& id,
                                    const Origin& origin) {
    // A program that has symbols but no lines can be its own debug file.
    const bool separate =
        origin.debug && text_of(origin.debug->image()) != text_of(origin.file->image());
    if (separate && is_cacheable(origin.file->build_id()))
        add_cached(origin.file->build_id(), path, "debug", content_of(origin.debug));
    else if (separate && is_cacheable(id))
        add_cached(id, path, "debug", content_of(origin.debug));
    else if (separate)
        add_at_path(fmt::format("/usr/lib/debug{}.debug", path), content_of(origin.debug));

    for (const ElfPointer& file : {origin.file, origin.debug}) {
        const ElfPointer shared = file ? locator_.shared_debug_file(*file) : nullptr;
        if (shared && is_cacheable(shared->build_id()))
            add_cached(shared->build_id(), "[dwz]", "debug", content_of(shared));
    }
}

void ArchiveLayout::add_module_list(const std::shared_ptr<const Kallsyms>& list) {
    if (!module_lists_.insert(list.get()).second)
        return;
    const auto lines = std::make_shared<std::string>(module_lines(list->text()));
    add_cached(kernel_, kernel_path, fmt::format("{}{}", module_list_prefix, module_lists_.size()),
               {bytes_of(*lines), lines});
}

void ArchiveLayout::add(ObjectSpec::Kind kind, const std::string& path, const BuildId& id,
                        const Origin& origin) {
    switch (kind) {
    case ObjectSpec::Kind::kernel:
        if (origin.list)
            add_cached(kernel_, kernel_path, "kallsyms",
                       {bytes_of(origin.list->text()), origin.list});
        if (origin.file)
            add_cached(kernel_, kernel_path, "elf", content_of(origin.file));
        break;
    case ObjectSpec::Kind::module:
        if (origin.list)
            add_module_list(origin.list);
        [[fallthrough]];
    case ObjectSpec::Kind::file:
        if (origin.file)
            add_binary(path, id, origin.file);
        break;
    case ObjectSpec::Kind::vdso:
        add_cached(id, path, "vdso", content_of(origin.file));
        break;
    case ObjectSpec::Kind::jit:
        if (origin.text)
            add_at_path(path, {bytes_of(*origin.text), origin.text});
        break;
    }
    if (kind != ObjectSpec::Kind::module)
        add_debug_files(path, id, origin);
}

std::vector<ArchiveMember> ArchiveLayout::finish() {
    std::vector<ArchiveMember> members;
    members.reserve(files_.size() + entries_.size() + 1);
    for (const auto& [name, content] : files_)
        members.push_back({name, content.bytes, content.owner, {}});
    // The links are for perf, and for whoever unpacks the archive.
    for (const auto& [link, entry] : entries_)
        members.push_back({std::string(archive_cache) + link, {}, nullptr, "../../" + entry});
    // With --symfs, perf takes the cache to be in there.
    if (const std::string link = fmt::format("{}/.debug", archive_symfs);
        !entries_.empty() && !files_.contains(link))
        members.push_back({link, {}, nullptr, "../.debug"});
    return members;
}

}  // namespace perfx
