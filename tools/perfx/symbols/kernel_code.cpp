// SPDX-License-Identifier: GPL-2.0
// Finds the code of the recorded kernel and its modules.
//
// The kernel patches its code as it boots and runs: alternatives, static keys, tracing calls and
// return thunks. So its memory is a truer source than its file, and comes first unless the user
// has named a vmlinux. A file serves for whatever the memory lacks.
#include <filesystem>
#include <fmt/core.h>
#include <unistd.h>

#include "base/privilege.h"
#include "symbols/elf_symbols.h"
#include "symbols/kernel.h"

namespace perfx {

std::optional<uint64_t> KernelLoader::slide_in(const Kallsyms& list, const ObjectSpec& spec) const {
    const bool is_module = spec.kind == ObjectSpec::Kind::module;
    const Identity kernel = identity(is_module ? ObjectSpec() : spec);
    const std::optional<uint64_t> listed =
        kernel.anchor_address != 0 ? list.address_of(kernel.anchor) : std::nullopt;
    if (!listed)
        return std::nullopt;
    if (!is_module)
        return kernel.anchor_address - *listed;
    // A module's calls into the kernel are right only if neither has moved.
    return *listed == kernel.anchor_address && has_module_in_place(list, spec)
               ? std::optional<uint64_t>(0)
               : std::nullopt;
}

CodeReader KernelLoader::open_copied_core(const ObjectSpec& spec) {
    std::vector<std::pair<std::string, List>> copies;
    if (given_ && !given_->misplaced(landmarks_of(identity({}))))
        copies.emplace_back(
            std::filesystem::path(sources_.kallsyms).replace_filename("kcore").string(), given_);
    if (!sources_.kcore_directory.empty())
        copies.emplace_back(sources_.kcore_directory + "/kcore",
                            list_at(sources_.kcore_directory + "/kallsyms"));
    for (const auto& [path, list] : copies) {
        RegularFile file = list ? locator_.open_file(path) : RegularFile();
        if (const auto slide = file.fd ? slide_in(*list, spec) : std::nullopt)
            return core_reader(std::move(file), path, *slide);
    }
    return nullptr;
}

CodeReader KernelLoader::open_live_core(const ObjectSpec& spec, Advice& failure) {
    const bool is_module = spec.kind == ObjectSpec::Kind::module;
    if (!is_running(identity(is_module ? ObjectSpec() : spec))) {
        failure.message = "the recorded kernel is not known to be the running one";
        return nullptr;
    }
    const std::string path = running_.kcore_path();
    RegularFile file = locator_.open_file(path);
    if (!file.fd) {
        failure.message = "/proc/kcore " + file.failure;
        if (!file.missing && geteuid() != 0)
            failure.hint = as_root() + ", or ";
        return nullptr;
    }
    const List live = live_list();
    const auto slide = live ? slide_in(*live, spec) : std::nullopt;
    if (slide && !(is_module && is_rebuilt(spec)))
        return core_reader(std::move(file), path, *slide);
    failure.message =
        !live || live->empty() ? "/proc/kallsyms has no addresses to read /proc/kcore by"
        : identity({}).anchor_address == 0 ? "the recording does not say where the kernel was"
        : is_module                        ? "the module is not loaded as it was recorded"
                    : "/proc/kallsyms has no symbol " + identity(spec).anchor;
    return nullptr;
}

CodeReader KernelLoader::open_code_file(const ObjectSpec& spec, ElfPointer file, bool may_download,
                                        std::string& failure) {
    if (spec.kind == ObjectSpec::Kind::module) {
        if (!file || !file->has_code()) {
            std::unique_ptr<LoadedObject> found = from_module_file(spec, failure);
            if (!found && may_download)
                found = download_module(spec);
            file = found ? found->origin.file : nullptr;
        }
    } else if (!file) {
        file = search_vmlinux(identity(spec), spec.path);
        if (!file && may_download)
            file = download_vmlinux(identity(spec));
    }
    if (file && !file->has_code())
        failure = file->path() + " has only debug information";
    if (!file || !file->has_code())
        return nullptr;
    if (spec.kind == ObjectSpec::Kind::module)
        return module_file_reader(file, spec.anchor_address);
    const Identity kernel = identity(spec);
    const std::optional<uint64_t> linked =
        kernel.anchor_address != 0 ? elf_symbol_address(*file, kernel.anchor) : 0;
    if (linked)
        return linked_file_reader(file, Layout::of_kernel(kernel.anchor_address - *linked));
    failure = fmt::format("{} has no symbol {}", file->path(), kernel.anchor);
    return nullptr;
}

CodeReader KernelLoader::open_code(const ObjectSpec& spec, const ElfPointer& known_file,
                                   bool may_download) {
    const bool is_module = spec.kind == ObjectSpec::Kind::module;
    std::string no_file;
    CodeReader file = open_code_file(spec, known_file, may_download, no_file);
    if (file && !is_module && !sources_.vmlinux.empty())
        return file;

    Advice no_core;
    CodeReader core = open_copied_core(spec);
    if (!core)
        core = open_live_core(spec, no_core);
    if (core && file) {
        return [core, file](const Symbol& function) {
            MachineCode code = core(function);
            return code.bytes.empty() ? file(function) : std::move(code);
        };
    }
    if (core || file)
        return core ? core : file;
    if (no_file.empty())
        no_file = is_module ? "no file of it was found" : "no vmlinux of it was found";
    if (!may_download && locator_.can_download())
        no_core.hint += "run `perfx annotate`, which asks debuginfod, or ";
    return failing_reader(
        fmt::format("the code of {} cannot be had: {}, and {}",
                    is_module ? spec.path : "the kernel", no_core.message, no_file),
        no_core.hint + (is_module
                            ? "give --symfs a directory that has the module at its recorded path"
                            : "install the kernel's debug package, or give --vmlinux its vmlinux"));
}

}  // namespace perfx
