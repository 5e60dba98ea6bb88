// SPDX-License-Identifier: GPL-2.0
#include "symbols/program.h"

#include <algorithm>
#include <fmt/core.h>

#include "base/clock.h"
#include "base/mapped_file.h"
#include "symbols/elf_symbols.h"
#include "symbols/plt.h"
#include "symbols/running_kernel.h"

namespace perfx {
namespace {

bool names_any_code(const ElfFile& runtime, const std::vector<Symbol>& symbols) {
    const Section* text = runtime.section(".text");
    if (!text || text->sh_size == 0)
        return !symbols.empty();
    return std::ranges::any_of(symbols, [&](const Symbol& symbol) {
        return symbol.start - text->sh_offset < text->sh_size;
    });
}

// To read one name in a mapped file brings in the 64 KB around it. So a small binary's names are
// copied, which takes less.
void copy_few_names(std::vector<Symbol>& symbols, NameOwners& owners) {
    constexpr size_t most_bytes = size_t{128} << 10;
    size_t bytes = 0;
    for (const Symbol& symbol : symbols)
        bytes += symbol.name.size() + 1;
    if (bytes > most_bytes)
        return;
    const auto names = std::make_shared<std::string>(bytes, '\0');
    char* next = names->data();
    for (Symbol& symbol : symbols) {
        symbol.name = {next, symbol.name.copy(next, symbol.name.size())};
        next += symbol.name.size() + 1;
    }
    owners = NameOwners{names};
}

}  // namespace

ElfPointer separate_debug_file(const ElfFile& runtime, const std::string& path,
                               const Locator& locator, const BuildId& content_id) {
    const bool is_whole =
        runtime.section_of_type(SHT_SYMTAB) != nullptr && runtime.has_line_table();
    return is_whole ? nullptr : locator.debug_file(runtime, path, content_id);
}

Loaded read_program(const ElfPointer& runtime, const ElfPointer& debug, const Locator& locator) {
    const bool has_symtab = runtime->section_of_type(SHT_SYMTAB) != nullptr;
    std::vector<ElfPointer> tables{debug ? debug : runtime};
    if (const ElfPointer mini = debug || has_symtab ? nullptr : runtime->mini_debug_info())
        tables.insert(tables.begin(), mini);

    const Layout layout = Layout::of_mapped_file(*runtime);
    std::vector<Symbol> symbols = read_elf_symbols(tables, layout);

    Loaded result;
    if (!names_any_code(*runtime, symbols)) {
        result.failure = {
            fmt::format("{} is {}, and no debug file of it was found", runtime->path(),
                        runtime->sections().empty() ? "truncated or has no sections" : "stripped"),
            "install its debug package, or add an unstripped copy with `perf buildid-cache -a "
            "FILE`"};
    }

    NameOwners owners(tables.begin(), tables.end());
    owners.push_back(add_plt_symbols(*runtime, layout, symbols));
    copy_few_names(symbols, owners);
    const ElfPointer& dwarf = debug && debug->has_line_table() ? debug : runtime;
    result.binary = std::make_unique<LoadedObject>(std::move(symbols), std::move(owners),
                                                   DebugInfo::of(dwarf, layout, locator));
    result.binary->origin = {.file = runtime, .debug = debug};
    result.binary->layout = layout;
    return result;
}

namespace {

Loaded read_found(const ElfPointer& runtime, const std::string& path, const Locator& locator,
                  const BuildId& content_id = {}) {
    ElfPointer debug = separate_debug_file(*runtime, path, locator, content_id);
    const auto download = [runtime, path, &locator] {
        return locator.download(Debuginfod::Kind::debug_file, runtime->build_id(), path);
    };
    const bool has_names = debug || runtime->section_of_type(SHT_SYMTAB) != nullptr ||
                           runtime->section(".gnu_debugdata") != nullptr;
    if (const ElfPointer file = has_names ? nullptr : download();
        file && file->section_of_type(SHT_SYMTAB) != nullptr)
        debug = file;

    Loaded loaded = read_program(runtime, debug, locator);
    const bool has_lines = runtime->has_line_table() || (debug && debug->has_line_table());
    if (has_names && !has_lines && locator.can_download()) {
        loaded.binary->download_later([runtime, download, &locator] {
            const ElfPointer file = download();
            return LateDebugFile{file,
                                 DebugInfo::of(file, Layout::of_mapped_file(*runtime), locator)};
        });
        loaded.binary->download_for_inlined_calls();
    }
    return loaded;
}

// Null unless debuginfod has the file that was mapped.
ElfPointer download_runtime(const ObjectSpec& spec, const Locator& locator) {
    ElfPointer file = locator.download(Debuginfod::Kind::executable, spec.build_id, spec.path);
    return file && file->has_code() ? file : nullptr;
}

// The first of `paths` that can be what was mapped, or the most telling refusal.
Found first_runtime(const std::vector<std::string>& paths, const BuildId& id,
                    const Locator& locator) {
    Found refusal;
    for (const std::string& path : paths) {
        Found found = locator.open(path, id);
        if (found.file && found.file->has_code())
            return found;
        if (found.file)
            found.failure =
                path + " has only debug information, which does not say how it was mapped";
        if (refusal.failure.empty())
            refusal = {nullptr, found.failure, found.missing, found.foreign};
        else if (!found.missing && refusal.missing)
            refusal = {nullptr, refusal.failure + ", and " + found.failure};
    }
    return refusal;
}

// The kernel's names for memory that no file backs.
bool is_anonymous(std::string_view path) {
    return path.empty() || path.starts_with('[') || path.starts_with("//") ||
           path.starts_with("/SYSV") || path.starts_with("/dev/zero") ||
           path.starts_with("/anon_hugepage") || path.starts_with("anon_inode:");
}

// With no id to check, why the file that now has the recorded path is known to be another.
std::optional<std::string> why_not_at_its_path(const ObjectSpec& spec, const Locator& locator) {
    if (spec.is_lost)
        return fmt::format(
            "{} was removed, changed or out of reach before the recorder could read it", spec.path);
    if (locator.written_here() == 0)
        return std::nullopt;
    const RegularFile file = locator.open_file(spec.path);
    const bool has_another_inode = spec.inode != 0 && !has_inode(file.status, spec.inode);
    if (!file.fd ||
        !(has_another_inode || nanoseconds_of(file.status.st_mtim) > locator.written_here()))
        return std::nullopt;
    return fmt::format(
        "{} has been replaced, or is not the one that the process saw, and the recording has no "
        "build id for it",
        spec.path);
}

}  // namespace

Loaded load_file(const ObjectSpec& spec, const Locator& locator) {
    if (spec.build_id.empty() && is_anonymous(spec.path))
        return {};

    // Only an id can show that what is there now is what was deleted.
    const BuildId& id = spec.file_id();
    const std::string path(id.empty() ? spec.path : without_deleted(spec.path));
    if (const auto doubt =
            id.empty() && !locator.has_symfs() ? why_not_at_its_path(spec, locator) : std::nullopt)
        return failed(*doubt, fmt::format("put the recorded file at DIR{} and give --symfs DIR; "
                                          "--symfs / takes the one that is there now",
                                          path));

    std::vector<std::string> paths = locator.by_build_id(id);
    paths.insert(paths.begin(), locator.rooted(path));
    const Found found = first_runtime(paths, id, locator);
    if (found.file)
        return read_found(found.file, path, locator, spec.content_id);
    if (const ElfPointer file = download_runtime(spec, locator))
        return read_found(file, path, locator);
    // An emulator maps such files. A directory such as x86_64-linux-gnu holds the same
    // architecture on every machine, and the system's other paths do not.
    const bool names_its_architecture = path.find("-linux-") != std::string::npos;
    const bool is_of_the_system = path.starts_with("/usr/") || path.starts_with("/lib") ||
                                  path.starts_with("/bin/") || path.starts_with("/sbin/");
    if (found.foreign && found.foreign->has_code() &&
        (names_its_architecture || !is_of_the_system)) {
        Loaded loaded = read_found(found.foreign, path, locator);
        if (!names_its_architecture)
            loaded.warnings.push_back(
                {found.failure + ", so its names may be wrong",
                 "unless it ran in an emulator, give the recorded file with --symfs"});
        return loaded;
    }
    return failed(found.failure,
                  fmt::format("put the recorded file at DIR{}{} and give --symfs DIR{}",
                              path.starts_with('/') ? "" : "/", path,
                              spec.build_id.empty()
                                  ? ""
                                  : ", or add it to the cache with `perf buildid-cache -a FILE`"));
}

Loaded load_vdso(const ObjectSpec& spec, const SymbolSources& sources, const Locator& locator) {
    const Found cached =
        first_runtime(spec.build_id.empty() ? locator.archived(spec.build_id, "vdso")
                                            : locator.by_build_id(spec.build_id, "vdso"),
                      spec.build_id, locator);
    if (cached.file)
        return read_found(cached.file, spec.path, locator);

    const auto same_kernel = [&] {
        const RunningKernel running;
        if (const BuildId id = running.build_id(); !id.empty() && !sources.kernel_build_id.empty())
            return same_build_id(id, sources.kernel_build_id);
        return !locator.has_symfs() && is_own_architecture(sources.architecture) &&
               !sources.kernel_release.empty() && sources.kernel_release == running.release();
    };
    // 32-bit processes have "[vdso32]" or "[vdsox32]", which are other files.
    const ElfPointer own = ElfFile::from_memory(own_vdso(), spec.path);
    if (own && (spec.build_id.empty() ? spec.path == "[vdso]" && same_kernel()
                                      : same_build_id(own->build_id(), spec.build_id)))
        return read_found(own, spec.path, locator);
    if (const ElfPointer file = download_runtime(spec, locator))
        return read_found(file, spec.path, locator);
    return failed("the recorded vdso is not known to be this kernel's, and is not in the cache",
                  "run `perfx archive` on the recorded machine, and give -i the result");
}

}  // namespace perfx
