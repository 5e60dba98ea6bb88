// SPDX-License-Identifier: GPL-2.0
#include "symbols/kernel.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fmt/core.h>

#include "base/error.h"
#include "symbols/elf_symbols.h"

namespace perfx {
namespace {

constexpr size_t usual_kallsyms_size = size_t{16} << 20;
constexpr const char* unrestrict_hint =
    "read it as root, or set the sysctls kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1";

std::shared_ptr<const Kallsyms> parse(std::optional<std::string> text) {
    return text ? std::make_shared<Kallsyms>(std::move(*text)) : nullptr;
}

Note restricted_note(std::string_view list) {
    return {fmt::format("every address in {} is zero, as kptr_restrict hides them", list),
            unrestrict_hint};
}

// "/lib/modules/.../snd-pcm.ko.xz" and "[snd_pcm]" are both "snd_pcm".
std::string module_name(std::string_view path) {
    path.remove_prefix(path.rfind('/') + 1);
    if (path.starts_with('[') && path.ends_with(']'))
        path = path.substr(1, path.size() - 2);
    std::string name(path.substr(0, path.rfind(".ko")));
    std::ranges::replace(name, '-', '_');
    return name;
}

// A module moves each time it is loaded, and its sections move apart. So a list is of use only
// if it has the module where the recording has.
std::unique_ptr<Binary> module_from_list(const std::shared_ptr<const Kallsyms>& list,
                                         const std::string& name, uint64_t base) {
    constexpr uint64_t page = 4096;
    const Kallsyms::Part* part = list && !name.empty() ? list->part(name) : nullptr;
    if (!part || (base != 0 && part->first_code - base >= page))
        return nullptr;
    return std::make_unique<Binary>(part->symbols, NameOwners{list});
}

}  // namespace

KernelLoader::KernelLoader(const SymbolSources& sources, const Locator& locator,
                           RunningKernel running)
    : sources_(sources), locator_(locator), running_(std::move(running)) {
    if (!sources.kallsyms.empty()) {
        constexpr const char* hint = "--kallsyms takes a copy of the recorded /proc/kallsyms";
        given_ = parse(read_trusted(sources.kallsyms, usual_kallsyms_size));
        if (!given_)
            throw Error(fmt::format("cannot read {}: {}", sources.kallsyms, strerror(errno)), hint);
        if (given_->empty() && !given_->restricted())
            throw Error(fmt::format("{} lists no symbols", sources.kallsyms), hint);
    }
    if (!sources.vmlinux.empty()) {
        const RegularFile file = open_regular(sources.vmlinux);
        if (!file.fd || !ElfFile::map(file, sources.vmlinux, false)) {
            throw Error(
                fmt::format("{} {}", sources.vmlinux,
                            file.fd ? "is not an ELF file" : file.failure),
                "--vmlinux takes the uncompressed vmlinux of the kernel's build or debug package");
        }
    }
}

KernelLoader::Identity KernelLoader::identity(const ObjectSpec& kernel) const {
    const bool anchored = !kernel.anchor.empty() && kernel.anchor_address != 0;
    Identity result{kernel.build_id.empty() ? sources_.kernel_build_id : kernel.build_id,
                    anchored ? kernel.anchor : sources_.kernel_anchor,
                    anchored ? kernel.anchor_address : sources_.kernel_anchor_address};
    if (result.anchor.empty())
        result.anchor_address = 0;
    return result;
}

KernelLoader::List KernelLoader::live_list() {
    std::call_once(live_.once, [&] {
        live_.list = parse(read_trusted(running_.kallsyms_path(), usual_kallsyms_size));
    });
    return live_.list;
}

KernelLoader::List KernelLoader::recorded_list() {
    std::call_once(recorded_.once, [&] {
        if (!sources_.recorded_kallsyms.empty())
            recorded_.list = parse(sources_.recorded_kallsyms);
    });
    return recorded_.list;
}

KernelLoader::List KernelLoader::cached_list(const BuildId& id) {
    const std::lock_guard lock(cached_mutex_);
    const auto [entry, is_new] = cached_.try_emplace(id);
    if (is_new) {
        for (const std::string& path : locator_.cached(id, "kallsyms")) {
            if (List list = parse(read_whole(open_regular(path))); list && !list->empty())
                return entry->second = list;
        }
    }
    return entry->second;
}

bool KernelLoader::is_running(const Identity& kernel) {
    const BuildId running_id = running_.build_id();
    if (!kernel.build_id.empty() && !running_id.empty())
        return same_build_id(kernel.build_id, running_id);
    if (locator_.has_symfs() || !is_own_architecture(sources_.architecture))
        return false;
    if (!sources_.kernel_release.empty())
        return sources_.kernel_release == running_.release();
    const List live = kernel.anchor_address != 0 ? live_list() : nullptr;
    return live && live->address_of(kernel.anchor) == kernel.anchor_address;
}

ElfPointer KernelLoader::given_vmlinux(const Identity& kernel, std::vector<Note>& warnings) const {
    if (sources_.vmlinux.empty())
        return nullptr;
    Found found = locator_.open(sources_.vmlinux, kernel.build_id);
    if (found.file && !found.file->section_of_type(SHT_SYMTAB))
        found = {nullptr, sources_.vmlinux + " has no symbol table"};
    if (found.file && kernel.anchor_address != 0 && !elf_symbol_address(*found.file, kernel.anchor))
        found = {nullptr, fmt::format("{} has no symbol {}", sources_.vmlinux, kernel.anchor)};
    if (!found.file) {
        warnings.push_back({found.failure + ", so it is not used",
                            "give --vmlinux the unstripped vmlinux of the recorded kernel"});
    }
    return found.file;
}

ElfPointer KernelLoader::search_vmlinux(const Identity& kernel, const std::string& recorded_path) {
    BuildId id = kernel.build_id;
    std::string release = sources_.kernel_release;
    if (id.empty() && !locator_.has_symfs()) {
        id = is_running(kernel) ? running_.build_id() : "";
        if (id.empty())
            return nullptr;
    }
    if (release.empty() && !id.empty())
        release = running_.release();

    std::vector<std::string> paths = locator_.by_build_id(id);
    if (recorded_path.starts_with('/'))
        paths.push_back(locator_.rooted(recorded_path));
    for (const std::string& path :
         {"/boot/vmlinux-" + release, "/usr/lib/debug/boot/vmlinux-" + release,
          "/lib/modules/" + release + "/build/vmlinux",
          "/usr/lib/debug/lib/modules/" + release + "/vmlinux",
          "/usr/lib/debug/boot/vmlinux-" + release + ".debug", std::string("/boot/vmlinux"),
          std::string("vmlinux")})
        paths.push_back(locator_.rooted(path));
    for (const std::string& path : paths) {
        if (ElfPointer file = locator_.open(path, id).file;
            file && file->section_of_type(SHT_SYMTAB))
            return file;
    }
    return nullptr;
}

namespace {

// How far KASLR moved the kernel from where a file has it. Nothing if the file cannot tell.
std::optional<uint64_t> slide(uint64_t recorded, std::optional<uint64_t> in_file) {
    if (recorded == 0)
        return 0;
    return in_file ? std::optional(recorded - *in_file) : std::nullopt;
}

std::optional<Layout> kernel_layout(const ElfPointer& file, std::string_view anchor,
                                    uint64_t address) {
    const auto moved = file ? slide(address, elf_symbol_address(*file, anchor)) : std::nullopt;
    return moved ? std::optional(Layout::of_kernel(*moved)) : std::nullopt;
}

}  // namespace

std::unique_ptr<Binary> KernelLoader::from_vmlinux(const ElfPointer& file,
                                                   const Identity& kernel) const {
    const std::optional<Layout> layout = kernel_layout(file, kernel.anchor, kernel.anchor_address);
    if (!layout)
        return nullptr;
    return std::make_unique<Binary>(read_elf_symbols({file}, *layout), NameOwners{file},
                                    SourceLines::of(file, *layout, locator_));
}

std::unique_ptr<Binary> KernelLoader::from_list(const List& list, const Identity& kernel,
                                                const ElfPointer& vmlinux) const {
    const Kallsyms::Part* part = list ? list->part("") : nullptr;
    const auto moved =
        part ? slide(kernel.anchor_address, list->address_of(kernel.anchor)) : std::nullopt;
    if (!moved)
        return nullptr;
    std::vector<Symbol> symbols = part->symbols;
    for (Symbol& symbol : symbols) {
        const uint64_t size = symbol.end - symbol.start;
        symbol.start += *moved;
        symbol.end = end_of(symbol.start, size);
    }
    const auto layout = kernel_layout(vmlinux, kernel.anchor, kernel.anchor_address);
    return std::make_unique<Binary>(std::move(symbols), NameOwners{list},
                                    layout ? SourceLines::of(vmlinux, *layout, locator_) : nullptr);
}

Note KernelLoader::why_no_kernel(const Identity& kernel) {
    constexpr const char* hint =
        "give --vmlinux its vmlinux, or --kallsyms a copy of its /proc/kallsyms";
    if (is_running(kernel)) {
        const List live = live_list();
        if (live && live->restricted())
            return restricted_note("/proc/kallsyms");
        if (live && !live->empty())
            return {fmt::format("/proc/kallsyms has no symbol {}", kernel.anchor), hint};
        return {"/proc/kallsyms cannot be read, and no vmlinux was found", hint};
    }
    if (const List recorded = recorded_list(); recorded && recorded->restricted())
        return {restricted_note("the recording's kallsyms").message, hint};

    std::string which = sources_.kernel_release;
    if (!kernel.build_id.empty())
        which += fmt::format("{}build id {}", which.empty() ? "" : ", ", kernel.build_id);
    return {fmt::format("the recorded kernel{} is not known to be the running one, and no copy of "
                        "its symbols was found",
                        which.empty() ? "" : " (" + which + ")"),
            hint};
}

Loaded KernelLoader::load_kernel(const ObjectSpec& spec) {
    const Identity kernel = identity(spec);
    const bool anchored = kernel.anchor_address != 0;
    Loaded result;
    const auto use = [&](std::unique_ptr<Binary> binary) {
        result.binary = std::move(binary);
        return result.binary != nullptr;
    };
    const auto use_live = [&] { return is_running(kernel) && use(from_list(live_list(), kernel)); };

    const ElfPointer vmlinux = given_vmlinux(kernel, result.warnings);
    if (use(from_list(given_, kernel, vmlinux)))
        return result;
    if (given_ && given_->restricted()) {
        result.warnings.push_back(restricted_note(sources_.kallsyms));
    } else if (given_) {
        result.warnings.push_back({fmt::format("{} has no symbol {}, so it is not used",
                                               sources_.kallsyms, kernel.anchor),
                                   "give --kallsyms a whole copy of the recorded /proc/kallsyms"});
    }

    // With no anchor to undo KASLR by, only a list from the recorded boot is right.
    if (!anchored && !vmlinux && (use(from_list(recorded_list(), kernel)) || use_live()))
        return result;

    // The cached list goes before the live one, which the kernel is slow to produce.
    if (use(from_vmlinux(vmlinux ? vmlinux : search_vmlinux(kernel, spec.path), kernel)) ||
        use(from_list(cached_list(kernel.build_id), kernel)) || use_live() ||
        use(from_list(recorded_list(), kernel))) {
        if (!anchored) {
            result.warnings.push_back(
                {"the recording does not say where the kernel was, so KASLR may make its names "
                 "wrong",
                 "record as root, or give --kallsyms a copy of /proc/kallsyms from that boot"});
        }
        return result;
    }
    result.failure = why_no_kernel(kernel);
    return result;
}

std::unique_ptr<Binary> KernelLoader::from_module_file(const ObjectSpec& spec,
                                                       std::string& failure) {
    if (spec.anchor_address == 0)
        return nullptr;
    std::vector<std::string> paths;
    if (spec.path.starts_with('/') &&
        (!spec.build_id.empty() || locator_.has_symfs() || is_running(identity({})))) {
        paths.push_back(locator_.rooted(spec.path));
        const std::string plain = spec.path.substr(0, spec.path.rfind(".ko")) + ".ko";
        paths.push_back(locator_.rooted("/usr/lib/debug" + plain));
    }
    const size_t named = paths.size();
    for (std::string& path : locator_.by_build_id(spec.build_id))
        paths.push_back(std::move(path));

    for (size_t i = 0; i < paths.size(); i++) {
        const Found found = locator_.open(
            paths[i], spec.build_id, i >= named || paths[i].rfind(".ko.") != std::string::npos);
        if (!found.file) {
            if (failure.empty() && (!found.missing || (i == 0 && named > 0)))
                failure = found.failure;
            continue;
        }
        std::vector<Symbol> symbols =
            read_elf_symbols({found.file}, Layout::of_module(*found.file, spec.anchor_address));
        if (found.file->header().e_type == ET_REL && !symbols.empty())
            return std::make_unique<Binary>(std::move(symbols), NameOwners{found.file});
    }
    return nullptr;
}

Loaded KernelLoader::load_module(const ObjectSpec& spec) {
    const std::string name = module_name(spec.path);
    const Identity kernel = identity({});
    const uint64_t base = spec.anchor_address;
    // With no address for the module, the kernel's own is all that tells one boot from another.
    const auto of_this_boot = [&](const List& list) {
        const bool same =
            list && (base != 0 || (kernel.anchor_address != 0 &&
                                   list->address_of(kernel.anchor) == kernel.anchor_address));
        return same ? list : nullptr;
    };

    Loaded result;
    result.binary = module_from_list(given_, name, base);
    // A list goes before the file, as only a list has the addresses of the module's data.
    const bool running = !result.binary && is_running(kernel);
    const BuildId loaded_id = running ? running_.module_build_id(name) : "";
    const bool rebuilt =
        !spec.build_id.empty() && !loaded_id.empty() && !same_build_id(spec.build_id, loaded_id);
    if (running && !rebuilt)
        result.binary = module_from_list(of_this_boot(live_list()), name, base);
    if (!result.binary)
        result.binary = module_from_list(recorded_list(), name, base);
    std::string failure;
    if (!result.binary)
        result.binary = from_module_file(spec, failure);
    // The cache's list may be older than a rebuilt module that took the same address.
    if (!result.binary && !rebuilt)
        result.binary = module_from_list(of_this_boot(cached_list(kernel.build_id)), name, base);
    if (result.binary)
        return result;

    if (const List live = running ? live_list() : nullptr; live && live->restricted())
        return {nullptr, restricted_note("/proc/kallsyms"), {}};
    return failed(fmt::format("the module {} is not loaded as it was recorded, and {}", name,
                              failure.empty() ? "no file of it was found" : failure),
                  "give --kallsyms a copy of /proc/kallsyms from the time of the recording, or "
                  "--symfs a directory that has the module at its recorded path");
}

}  // namespace perfx
