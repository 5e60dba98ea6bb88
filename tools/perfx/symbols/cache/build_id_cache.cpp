// SPDX-License-Identifier: GPL-2.0
#include "symbols/cache/build_id_cache.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/pending_file.h"
#include "base/privilege.h"
#include "base/text.h"
#include "symbols/cache/cache_limit.h"
#include "symbols/cache_layout.h"
#include "symbols/elf_file.h"
#include "symbols/kallsyms.h"

namespace perfx {
namespace {

constexpr size_t most_module_lists = 32;

template <typename Work>
std::optional<Error> error_of(const Work& work) {
    try {
        work();
        return std::nullopt;
    } catch (const Error& error) {
        return error;
    }
}

bool has_id(const ElfPointer& file, const BuildId& id) {
    return file && file->has_id(id);
}

// Opens a cached file, and marks it as used. It is invalid for a hard link, which may change.
RegularFile use_cached(const std::string& path) {
    RegularFile file = open_regular(path);
    if (!file.fd || file.status.st_nlink > 1)
        return {};
    if (is_trimmable(file.status))
        futimens(file.fd.get(), nullptr);
    return file;
}

ElfPointer lasting_copy(const std::string& path) {
    return elf_of(use_cached(path).fd);
}

// Stripping keeps the build id, so files with one id can differ in what they tell.
int worth(const ElfFile& file) {
    return int{!file.sections().empty()} + int{file.section_of_type(SHT_SYMTAB) != nullptr} +
           int{file.has_line_table()};
}

// Reads only the start, as the kernel is slow to produce the whole.
bool shows_addresses(const std::string& kallsyms) {
    const Fd fd(open(kallsyms.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    std::string start(size_t{1} << 16, '\0');
    size_t filled = 0;
    while (filled < start.size()) {
        const ssize_t size = read(fd.get(), start.data() + filled, start.size() - filled);
        if (size <= 0)
            break;
        filled += static_cast<size_t>(size);
    }
    start.resize(filled);
    return !Kallsyms(std::move(start)).empty();
}

// Nothing, with errno set, on failure.
std::optional<OutputPlace> place_in_cache(const std::string& path) {
    return OutputPlace::find(path, {.makes_directories = true, .follows_last_link = false});
}

}  // namespace

BuildIdCache::BuildIdCache() : BuildIdCache(default_cache(), RunningKernel()) {}

BuildIdCache::BuildIdCache(std::string directory, RunningKernel running)
    : directory_(std::move(directory)), running_(std::move(running)) {}

std::string BuildIdCache::link_path(const BuildId& id) const {
    if (!is_cacheable(id))
        throw Error(fmt::format("cannot cache a file with the build id \"{}\"", printable(id)));
    return fmt::format("{}/{}", directory_, cache_link(id));
}

// The entry's name, or nothing with errno set.
std::string BuildIdCache::make_entry(const BuildId& id, std::string_view path) const {
    // A file may be in the way, or the file system may refuse the name.
    for (const std::string& entry : {cache_entry(path, id), cache_entry("", id)}) {
        if (place_in_cache(fmt::format("{}/{}/.", directory_, entry)))
            return entry;
    }
    return {};
}

void BuildIdCache::store(const BuildId& id, std::string_view path, std::string_view name,
                         const Writer& write) const {
    const auto check = [&](bool succeeded) {
        if (succeeded)
            return;
        const char* cause = strerror(errno);
        throw Error(
            fmt::format("cannot copy {} to the cache {}: {}", printable(path), directory_, cause),
            "set PERF_BUILDID_DIR to a writable directory with room");
    };
    const std::string link = link_path(id);
    std::error_code error;
    // An entry that exists is kept, as it may have a debug file too.
    const bool linked = std::filesystem::is_directory(link, error);
    const std::string entry = linked ? cache_link(id) : make_entry(id, path);
    check(!entry.empty());

    const auto place = place_in_cache(fmt::format("{}/{}/{}", directory_, entry, name));
    if (!place)
        return check(false);
    PendingFile file(*place);
    check(file.fd() && write(file.fd()) && file.commit());
    has_grown_ = true;
    if (linked)
        return;

    const auto link_place = place_in_cache(link);
    if (!link_place)
        return check(false);
    const int directory = link_place->directory();
    const std::string fresh = temporary_name();
    check(symlinkat(("../../" + entry).c_str(), directory, fresh.c_str()) == 0);
    if (renameat(directory, fresh.c_str(), directory, link_place->name().c_str()) != 0) {
        const int cause = errno;
        unlinkat(directory, fresh.c_str(), 0);
        errno = cause;
        check(false);
    }
}

void BuildIdCache::store_text(const BuildId& id, std::string_view path, std::string_view name,
                              std::string_view text) const {
    store(id, path, name, [&](const Fd& copy) { return write_all(copy.get(), text); });
}

std::optional<Error> BuildIdCache::add_file(const BuildId& id, const std::string& path,
                                            const Fd& file, uid_t supplier) const {
    const auto verified = [&](const Fd& fd) {
        ElfPointer elf = elf_of(fd);
        if (!has_id(elf, id)) {
            throw Error(fmt::format("{} is no longer the recorded file, which had the build id {}",
                                    printable(path), id),
                        "add a copy of the recorded file with `perf buildid-cache -a FILE`");
        }
        return elf;
    };
    return error_of([&] {
        if (covers(id, file))
            return;
        verified(file);
        // The original may be rewritten meanwhile, so the copy is checked too.
        store(id, path, "elf", [&](const Fd& copy) {
            note_supplier(copy, supplier);
            return copy_content(file, copy) && verified(copy);
        });
    });
}

std::optional<Error> BuildIdCache::add_debug_file(const BuildId& id, const std::string& path,
                                                  const Fd& file, uid_t supplier) const {
    return error_of([&] {
        if (!covers(id, file, "debug"))
            store(id, path, "debug", [&](const Fd& copy) {
                note_supplier(copy, supplier);
                return copy_content(file, copy);
            });
    });
}

// The kernel's own symbols move together, so its first list serves every boot. Modules do not,
// and replacing the list would take their names from older recordings. So each arrangement of
// them gets a short list of its own.
void BuildIdCache::store_kallsyms(const BuildId& kernel) const {
    constexpr std::string_view path = "[kernel.kallsyms]";
    const std::string entry = link_path(kernel);
    if (!same_build_id(kernel, running_.build_id()))
        throw Error(fmt::format("the running kernel does not have the build id {}", kernel));

    const std::string state = running_.module_state();
    const std::string modules =
        fmt::format("{}{:016x}", module_list_prefix, std::hash<std::string>()(state));
    const bool needs_modules = !state.empty() && !use_cached(entry + '/' + modules).fd;
    // perf caches a list even if its addresses are hidden.
    const bool needs_kernel =
        !use_cached(entry + "/kallsyms").fd || !shows_addresses(entry + "/kallsyms");
    if (!needs_kernel && !needs_modules)
        return;

    const std::string live = running_.kallsyms_path();
    const auto text = shows_addresses(live) ? read_trusted(live, size_t{16} << 20) : std::nullopt;
    if (!text) {
        throw Error("the kernel's symbols are not cached, as /proc/kallsyms shows no addresses",
                    as_root("record") +
                        ", or set the sysctls kernel.kptr_restrict=0 and "
                        "kernel.perf_event_paranoid=1");
    }
    if (needs_kernel)
        store_text(kernel, path, "kallsyms", *text);
    if (needs_modules) {
        store_text(kernel, path, modules, module_lines(*text));
        const std::vector<std::string> lists = module_lists_in(entry);
        for (size_t i = most_module_lists; i < lists.size(); i++) {
            if (const auto place = place_in_cache(lists[i]))
                unlinkat(place->directory(), place->name().c_str(), 0);
        }
    }
}

std::optional<Error> BuildIdCache::add_kallsyms(const BuildId& kernel) const {
    return error_of([&] { store_kallsyms(kernel); });
}

std::optional<Error> BuildIdCache::add_vdso() const {
    return error_of([&] {
        const BuildId id = own_vdso_build_id();
        if (!id.empty() && !covers(id, Fd(), "vdso"))
            store_text(id, "[vdso]", "vdso", own_vdso());
    });
}

bool BuildIdCache::covers(const BuildId& id, const Fd& file, std::string_view kind) const {
    if (!is_cacheable(id))
        return false;
    const ElfPointer cached = lasting_copy(fmt::format("{}/{}", link_path(id), kind));
    const ElfPointer offered = cached ? elf_of(file) : nullptr;
    // A debug file has no id of its own where its program has only a content id.
    const bool is_right =
        cached && (kind == "debug" ? offered && cached->build_id() == offered->build_id()
                                   : cached->has_id(id) && cached->has_code());
    return is_right && (!offered || worth(*offered) <= worth(*cached));
}

void BuildIdCache::trim(uint64_t limit, uint64_t used_since) const {
    if (has_grown_)
        trim_cache(directory_, limit, used_since);
}

ElfPointer elf_of(const Fd& fd, const std::string& path) {
    struct stat status {};
    if (fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode))
        return nullptr;
    const RegularFile file{.fd = Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)),
                           .size = static_cast<uint64_t>(status.st_size),
                           .failure = {}};
    const ElfPointer plain = ElfFile::map(file, path, false);
    return plain ? plain : ElfFile::map(file, path, true);
}

BuildId own_vdso_build_id() {
    const ElfPointer vdso = ElfFile::from_memory(own_vdso(), {});
    return vdso ? vdso->build_id() : BuildId();
}

}  // namespace perfx
