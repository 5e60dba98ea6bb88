// SPDX-License-Identifier: GPL-2.0
#include "symbols/kernel.h"

#include <cerrno>
#include <cstring>
#include <fmt/core.h>

#include "base/error.h"
#include "base/path_walk.h"
#include "base/privilege.h"
#include "symbols/elf_symbols.h"

namespace perfx {
namespace {

constexpr size_t usual_kallsyms_size = size_t{16} << 20;

std::shared_ptr<const Kallsyms> parse(std::optional<std::string> text) {
    return text ? std::make_shared<Kallsyms>(std::move(*text)) : nullptr;
}

// How far KASLR moved the kernel from where `list` has it. Nothing if the list cannot tell.
std::optional<uint64_t> slide(const Kallsyms& list, std::string_view anchor, uint64_t address) {
    if (address == 0)
        return 0;
    const std::optional<uint64_t> listed = list.address_of(anchor);
    return listed ? std::optional(address - *listed) : std::nullopt;
}

std::optional<Layout> kernel_layout(const ElfPointer& file, std::string_view anchor,
                                    uint64_t address) {
    if (!file)
        return std::nullopt;
    if (address == 0)
        return Layout::of_kernel(0);
    const std::optional<uint64_t> linked = elf_symbol_address(*file, anchor);
    return linked ? std::optional(Layout::of_kernel(address - *linked)) : std::nullopt;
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

Note KernelLoader::restricted_note(std::string_view list) {
    return {fmt::format("every address in {} is zero, as kptr_restrict hides them", list),
            as_root("read it") +
                ", or set the sysctls kernel.kptr_restrict=0 and "
                "kernel.perf_event_paranoid=1"};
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
        // The kernel's address is kept from other users, unless their recording has it already.
        is_live_withheld_ =
            sources_.owner && is_stranger(*sources_.owner) && live_.list && !live_.list->empty() &&
            live_.list->address_of(sources_.kernel_anchor) != sources_.kernel_anchor_address;
        if (is_live_withheld_)
            live_.list = nullptr;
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

KernelLoader::List KernelLoader::list_at(const std::string& path) {
    const std::lock_guard lock(lists_mutex_);
    const auto [entry, is_new] = lists_.try_emplace(path);
    if (is_new) {
        if (List list = parse(read_whole(locator_.open_file(path))); list && !list->empty())
            entry->second = list;
    }
    return entry->second;
}

KernelLoader::List KernelLoader::first_list(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
        if (List list = list_at(path))
            return list;
    }
    return nullptr;
}

bool KernelLoader::is_running(const Identity& kernel) {
    const BuildId running_id = running_.build_id();
    if (!kernel.build_id.empty() && !running_id.empty())
        return same_build_id(kernel.build_id, running_id);
    if (locator_.has_symfs() || !is_own_architecture(sources_.architecture))
        return false;
    if (!sources_.kernel_release.empty()) {
        const bool same_release = sources_.kernel_release == running_.release();
        // A release alone cannot stand in for a build id that this machine does not show.
        if (!same_release || kernel.build_id.empty())
            return same_release;
    }
    const List live = kernel.anchor_address != 0 ? live_list() : nullptr;
    return live && live->address_of(kernel.anchor) == kernel.anchor_address;
}

std::vector<KernelLandmark> KernelLoader::landmarks_of(const Identity& kernel) {
    if (!sources_.kernel_landmarks.empty() || kernel.build_id.empty())
        return sources_.kernel_landmarks;
    List known = first_list(locator_.cached(kernel.build_id, "kallsyms"));
    if (!known && same_build_id(kernel.build_id, running_.build_id()))
        known = live_list();
    return landmarks_in(known ? known->text() : "");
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

ElfPointer KernelLoader::archived_vmlinux(const Identity& kernel) const {
    for (const std::string& path : locator_.archived(kernel.build_id, "elf")) {
        if (ElfPointer file = locator_.open(path, kernel.build_id).file;
            file && file->section_of_type(SHT_SYMTAB))
            return file;
    }
    return nullptr;
}

ElfPointer KernelLoader::download_vmlinux(const Identity& kernel) const {
    ElfPointer file = locator_.download(Debuginfod::Kind::debug_file, kernel.build_id, "vmlinux");
    return file && file->section_of_type(SHT_SYMTAB) ? file : nullptr;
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

std::unique_ptr<LoadedObject> KernelLoader::from_vmlinux(const ElfPointer& file,
                                                         const Identity& kernel) const {
    const std::optional<Layout> layout = kernel_layout(file, kernel.anchor, kernel.anchor_address);
    if (!layout)
        return nullptr;
    auto object =
        std::make_unique<LoadedObject>(read_elf_symbols({file}, *layout), NameOwners{file},
                                       DebugInfo::of(file, *layout, locator_));
    object->origin.file = file;
    return object;
}

std::unique_ptr<LoadedObject> KernelLoader::from_list(const List& list, const Identity& kernel,
                                                      const ElfPointer& vmlinux) const {
    const auto moved = list ? slide(*list, kernel.anchor, kernel.anchor_address) : std::nullopt;
    std::vector<Symbol> symbols = moved ? list->kernel_symbols(*moved) : std::vector<Symbol>();
    if (symbols.empty())
        return nullptr;
    const auto layout = kernel_layout(vmlinux, kernel.anchor, kernel.anchor_address);
    auto object = std::make_unique<LoadedObject>(
        std::move(symbols), NameOwners{list},
        layout ? DebugInfo::of(vmlinux, *layout, locator_) : nullptr);
    object->origin = {.file = layout ? vmlinux : nullptr, .list = list};
    // A vmlinux has hundreds of megabytes, so it waits until more than names are needed.
    if (!layout && locator_.can_download()) {
        object->download_later([this, kernel] {
            const ElfPointer file = download_vmlinux(kernel);
            const auto own = kernel_layout(file, kernel.anchor, kernel.anchor_address);
            return own ? LateDebugFile{file, DebugInfo::of(file, *own, locator_)} : LateDebugFile();
        });
    }
    return object;
}

Note KernelLoader::why_no_kernel(const Identity& kernel) {
    constexpr const char* hint =
        "give --vmlinux its vmlinux, or --kallsyms a copy of its /proc/kallsyms";
    if (is_running(kernel)) {
        const List live = live_list();
        if (is_live_withheld_)
            return {
                "/proc/kallsyms is not used, as the recording is another user's and does not "
                "have the kernel's present address",
                "if you trust the recording, chown it"};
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
    const auto use = [&](std::unique_ptr<LoadedObject> binary) {
        result.binary = std::move(binary);
        return result.binary != nullptr;
    };
    const auto use_live = [&] { return is_running(kernel) && use(from_list(live_list(), kernel)); };

    ElfPointer vmlinux = given_vmlinux(kernel, result.warnings);
    const auto misplaced = given_ ? given_->misplaced(landmarks_of(kernel)) : std::nullopt;
    if (!misplaced && use(from_list(given_, kernel, vmlinux)))
        return result;
    if (misplaced) {
        result.warnings.push_back(
            {fmt::format("{} is of another build than the recorded kernel, which has {} elsewhere, "
                         "so it is not used",
                         sources_.kallsyms, *misplaced),
             "give --kallsyms a copy of /proc/kallsyms from the recorded kernel"});
    } else if (given_ && given_->restricted()) {
        result.warnings.push_back(restricted_note(sources_.kallsyms));
    } else if (given_) {
        result.warnings.push_back({fmt::format("{} has no symbol {}, so it is not used",
                                               sources_.kallsyms, kernel.anchor),
                                   "give --kallsyms a whole copy of the recorded /proc/kallsyms"});
    }

    // An archive has what was chosen on the recorded machine, which knew better than this one.
    if (!vmlinux) {
        const ElfPointer file = archived_vmlinux(kernel);
        if (use(from_list(first_list(locator_.archived(kernel.build_id, "kallsyms")), kernel,
                          file)))
            return result;
        vmlinux = file;
    }

    // With no anchor to undo KASLR by, only a list from the recorded boot is right.
    if (!anchored && !vmlinux && (use(from_list(recorded_list(), kernel)) || use_live()))
        return result;

    // The cached list goes before the live one, which the kernel is slow to produce.
    if (use(from_vmlinux(vmlinux ? vmlinux : search_vmlinux(kernel, spec.path), kernel)) ||
        use(from_list(first_list(locator_.cached(kernel.build_id, "kallsyms")), kernel)) ||
        use_live() || use(from_list(recorded_list(), kernel)) ||
        use(from_vmlinux(download_vmlinux(kernel), kernel))) {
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

}  // namespace perfx
