// SPDX-License-Identifier: GPL-2.0
#include "symbols/locator.h"

#include <algorithm>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <zlib.h>

#include "base/path_walk.h"
#include "perfdata/archive.h"
#include "symbols/cache_layout.h"

namespace perfx {
namespace {

constexpr std::string_view debug_root = "/usr/lib/debug";

// "ab/cdef...", also without the zeros that pad a short id in an old recording.
std::vector<std::string> id_names(const BuildId& id) {
    std::vector<std::string> names;
    if (!is_cacheable(id))
        return names;
    for (const size_t length : {id.size(), size_t{32}, size_t{16}}) {
        if (names.empty() ||
            (length < id.size() && id.find_first_not_of('0', length) == std::string::npos))
            names.push_back(id.substr(0, 2) + '/' + id.substr(2, length - 2));
    }
    return names;
}

std::string directory_of(const std::string& path) {
    return std::filesystem::path(path).parent_path();
}

// Equal for any two ids that same_build_id() takes as one.
BuildId id_key(std::string_view id) {
    id = id.substr(0, 40);
    return BuildId(id.substr(0, id.find_last_not_of('0') + 1));
}

std::string_view last_part(std::string_view name) {
    return name.substr(name.rfind('/') + 1);
}

uint32_t checksum(Bytes bytes) {
    return static_cast<uint32_t>(
        crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace

std::string normalized_from_root(std::string_view path) {
    return (std::filesystem::path("/") / path).lexically_normal();
}

Locator::Locator(const SymbolSources& sources)
    : owner_(sources.owner),
      written_here_(sources.written_here),
      named_{sources.symfs, sources.vmlinux, sources.build_id_directory},
      symfs_(sources.symfs),
      architecture_(sources.architecture),
      debuginfod_(sources.debuginfod),
      archive_(sources.archive) {
    std::erase(named_, "");
    caches_.push_back(sources.build_id_directory.empty() ? default_cache()
                                                         : sources.build_id_directory);
    if (!symfs_.empty())
        caches_.push_back(symfs_.substr(0, symfs_.find_last_not_of('/') + 1) + "/.debug");
    if (!archive_)
        return;
    for (const auto& [name, file] : archive_->files) {
        if (name.starts_with(archive_cache))
            archived_.emplace(id_key(last_part(name.substr(0, name.rfind('/')))), name);
    }
}

std::string Locator::rooted(std::string_view path) const {
    if (!has_symfs())
        return std::string(path);
    const std::string normal = normalized_from_root(path);
    if (const std::string name = std::string(archive_symfs) + normal;
        archive_ && (symfs_.empty() || archive_->files.contains(name)))
        return fmt::format("{}:{}", archive_->name, name);
    return symfs_.substr(0, symfs_.find_last_not_of('/') + 1) + normal;
}

std::vector<std::string> Locator::archived(const BuildId& id, std::string_view kind) const {
    std::vector<std::string> paths;
    const auto [first, end] = archived_.equal_range(id_key(id_or_stand_in(id)));
    for (auto each = first; each != end; ++each) {
        if (last_part(each->second).starts_with(kind))
            paths.push_back(fmt::format("{}:{}", archive_->name, each->second));
    }
    return paths;
}

bool Locator::was_named_by_the_user(std::string_view path) const {
    return std::ranges::any_of(named_, [&](std::string_view named) {
        named = named.substr(0, named.find_last_not_of('/') + 1);
        const std::string_view rest = path.substr(std::min(path.size(), named.size()));
        return path.starts_with(named) && (rest.empty() || rest.starts_with('/')) &&
               rest.find("/../") == std::string_view::npos;
    });
}

RegularFile Locator::open_outside_archive(const std::string& path) const {
    RegularFile file = open_regular(path, was_named_by_the_user(path) ? std::nullopt : owner_);
    // Another user could note anything on their own file.
    if (!file.fd || is_stranger(file.supplier))
        return file;
    // A hard link in a cache is the original itself.
    const bool is_copy =
        file.status.st_nlink == 1 && std::ranges::any_of(caches_, [&](const std::string& cache) {
            return path.starts_with(cache + "/.build-id/");
        });
    file.supplier = noted_supplier(file.fd).value_or(is_copy ? anybody : file.supplier);
    return file;
}

RegularFile Locator::open_file(const std::string& path) const {
    if (!archive_ || !path.starts_with(archive_->name + ':'))
        return open_outside_archive(path);
    const auto found = archive_->files.find(path.substr(archive_->name.size() + 1));
    if (found == archive_->files.end())
        return {.fd = {}, .size = 0, .failure = "does not exist", .missing = true};
    const Input& file = *found->second;
    Fd fd(file.size() == 0 ? -1 : fcntl(file.fd().get(), F_DUPFD_CLOEXEC, 0));
    const char* failure = fd ? "" : file.size() == 0 ? "is empty" : "cannot be opened";
    return {.fd = std::move(fd), .size = file.size(), .failure = failure};
}

std::vector<std::string> Locator::cached(const BuildId& id, std::string_view kind) const {
    std::vector<std::string> paths;
    if (is_cacheable(id))
        paths = archived(id, kind);
    for (const std::string& name : id_names(id)) {
        for (const std::string& cache : caches_) {
            const std::string entry = fmt::format("{}/.build-id/{}", cache, name);
            // In the older layout the entry is the file itself.
            std::error_code error;
            paths.push_back(std::filesystem::is_regular_file(entry, error)
                                ? entry
                                : fmt::format("{}/{}", entry, kind));
        }
    }
    return paths;
}

std::vector<std::string> Locator::by_build_id(const BuildId& id, std::string_view kind) const {
    std::vector<std::string> paths = cached(id, kind);
    for (std::string& path : cached(id, "debug"))
        paths.push_back(std::move(path));
    for (const std::string& name : id_names(id)) {
        const std::string path = fmt::format("{}/.build-id/{}.debug", debug_root, name);
        if (has_symfs())
            paths.push_back(rooted(path));
        paths.push_back(path);
    }
    return paths;
}

Found Locator::open(const std::string& path, const BuildId& id, bool maybe_compressed) const {
    return check(open_file(path), path, id, maybe_compressed);
}

ElfPointer Locator::download(Debuginfod::Kind kind, const BuildId& id,
                             const std::string& path) const {
    if (!debuginfod_)
        return nullptr;
    Debuginfod::Download download = debuginfod_->fetch(kind, id, path);
    if (!download.file.fd)
        return nullptr;
    download.file.supplier = anybody;
    // Distributions compress their modules.
    const Found found =
        check(download.file, download.path, id, kind == Debuginfod::Kind::executable);
    if (!found.file)
        debuginfod_->add_problem(
            {path, id, fmt::format("debuginfod's file for {} is not used: {}", path, found.failure),
             "remove it from that cache, and check the servers in DEBUGINFOD_URLS"});
    return found.file;
}

Found Locator::check(const RegularFile& regular, const std::string& path, const BuildId& id,
                     bool maybe_compressed) const {
    const auto refuse = [&](std::string_view why, bool missing = false) {
        return Found{nullptr, fmt::format("{} {}", path, why), missing};
    };
    if (!regular.fd)
        return refuse(regular.failure, regular.missing);
    ElfPointer file = ElfFile::map(regular, path, maybe_compressed);
    if (!file)
        return refuse("is not an ELF file");

    if (id.empty()) {
        if (!file->runs_on(architecture_))
            return {nullptr,
                    fmt::format("{} is not for the recorded architecture, {}", path, architecture_),
                    false, std::move(file)};
    } else if (!file->has_id(id)) {
        return refuse(
            file->build_id().empty()
                ? fmt::format("has no build id, and is not the recorded file, {}", id)
                : fmt::format("has build id {}, not the recorded {}", file->build_id(), id));
    }
    return {std::move(file), {}};
}

ElfPointer Locator::debug_file(const ElfFile& runtime, const std::string& path,
                               const BuildId& content_id) const {
    const BuildId& id = runtime.build_id();
    std::vector<std::string> paths = id.empty() ? cached(content_id, "debug") : by_build_id(id);

    GElf_Word crc = 0;
    const char* link = dwelf_elf_gnu_debuglink(runtime.handle(), &crc);
    if (path.starts_with('/') && (link || !id.empty())) {
        if (link) {
            const std::string directory = directory_of(path);
            paths.push_back(rooted(fmt::format("{}/{}", directory, link)));
            paths.push_back(rooted(fmt::format("{}/.debug/{}", directory, link)));
            paths.push_back(rooted(fmt::format("{}{}/{}", debug_root, directory, link)));
        }
        paths.push_back(rooted(fmt::format("{}{}.debug", debug_root, path)));
        paths.push_back(rooted(fmt::format("{}{}", debug_root, path)));
        // Packages from before /lib became a link to /usr/lib.
        if (path.starts_with("/usr/"))
            paths.push_back(rooted(fmt::format("{}{}", debug_root, path.substr(4))));
    }

    ElfPointer without_lines;
    for (const std::string& candidate : paths) {
        ElfPointer file = open(candidate, id).file;
        if (!file || !file->section_of_type(SHT_SYMTAB) ||
            (id.empty() && checksum(file->image()) != crc))
            continue;
        if (file->has_line_table())
            return file;
        if (!without_lines)
            without_lines = file;
    }
    return without_lines;
}

ElfPointer Locator::shared_debug_file(const ElfFile& debug) const {
    const auto part = debug.shared_part();
    if (!part)
        return nullptr;
    const auto& [name, id] = *part;
    std::vector<std::string> paths = by_build_id(id);
    std::error_code error;
    const std::string real = std::filesystem::canonical(debug.path(), error);
    if (name.starts_with('/'))
        paths.push_back(rooted(name));
    else
        paths.push_back(fmt::format("{}/{}", directory_of(debug.path()), name));
    if (!name.starts_with('/') && !error)
        paths.push_back(fmt::format("{}/{}", directory_of(real), name));
    for (const std::string& path : paths) {
        if (ElfPointer file = open(path, id).file)
            return file;
    }
    return download(Debuginfod::Kind::debug_file, id, std::string(name));
}

}  // namespace perfx
