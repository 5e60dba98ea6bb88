// SPDX-License-Identifier: GPL-2.0
#include <algorithm>
#include <fmt/core.h>

#include "symbols/cache_layout.h"
#include "symbols/elf_symbols.h"
#include "symbols/kernel.h"

namespace perfx {
namespace {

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
bool starts_at(const Kallsyms::Module& listed, uint64_t base) {
    constexpr uint64_t page = 4096;
    return listed.first_code - base < page;
}

std::unique_ptr<LoadedObject> module_from_list(const std::shared_ptr<const Kallsyms>& list,
                                               const std::string& name, uint64_t base) {
    const Kallsyms::Module* listed = list ? list->module(name) : nullptr;
    if (!listed || (base != 0 && !starts_at(*listed, base)))
        return nullptr;
    auto object = std::make_unique<LoadedObject>(listed->symbols, NameOwners{list});
    object->origin.list = list;
    return object;
}

std::unique_ptr<LoadedObject> module_from_elf(const ElfPointer& file, uint64_t base) {
    if (!file || file->header().e_type != ET_REL)
        return nullptr;
    std::vector<Symbol> symbols = read_elf_symbols({file}, Layout::of_module(*file, base));
    if (symbols.empty())
        return nullptr;
    auto object = std::make_unique<LoadedObject>(std::move(symbols), NameOwners{file});
    object->origin.file = file;
    return object;
}

}  // namespace

bool KernelLoader::has_module_in_place(const Kallsyms& list, const ObjectSpec& spec) {
    const Kallsyms::Module* listed = list.module(module_name(spec.path));
    return listed != nullptr && starts_at(*listed, spec.anchor_address);
}

bool KernelLoader::is_rebuilt(const ObjectSpec& spec) const {
    const BuildId loaded_id = running_.module_build_id(module_name(spec.path));
    return !spec.build_id.empty() && !loaded_id.empty() && !same_build_id(spec.build_id, loaded_id);
}

std::unique_ptr<LoadedObject> KernelLoader::from_module_file(const ObjectSpec& spec,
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
        // The cache does not keep the suffix that says so.
        const bool maybe_compressed = i >= named || paths[i].rfind(".ko.") != std::string::npos;
        const Found found = locator_.open(paths[i], spec.build_id, maybe_compressed);
        if (!found.file) {
            if (failure.empty() && (!found.missing || (i == 0 && named > 0)))
                failure = found.failure;
            continue;
        }
        if (auto object = module_from_elf(found.file, spec.anchor_address))
            return object;
    }
    return nullptr;
}

std::unique_ptr<LoadedObject> KernelLoader::download_module(const ObjectSpec& spec) const {
    if (spec.anchor_address == 0)
        return nullptr;
    // The module itself is far smaller than its debug file, and has the code.
    for (const auto kind : {Debuginfod::Kind::executable, Debuginfod::Kind::debug_file}) {
        if (auto object = module_from_elf(locator_.download(kind, spec.build_id, spec.path),
                                          spec.anchor_address))
            return object;
    }
    return nullptr;
}

std::vector<std::string> KernelLoader::cached_module_lists(const BuildId& kernel) const {
    const std::vector<std::string> whole = locator_.cached(kernel, "kallsyms");
    std::vector<std::string> paths;
    for (const std::string& path : whole) {
        for (std::string& list : module_lists_in(path.substr(0, path.rfind('/'))))
            paths.push_back(std::move(list));
    }
    paths.insert(paths.end(), whole.begin(), whole.end());
    return paths;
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
    for (const std::string& path : locator_.archived(kernel.build_id, module_list_prefix)) {
        if (!result.binary)
            result.binary = module_from_list(list_at(path), name, base);
    }
    // A list goes before the file, as only a list has the addresses of the module's data.
    const bool running = !result.binary && is_running(kernel);
    const bool rebuilt = running && is_rebuilt(spec);
    if (running && !rebuilt)
        result.binary = module_from_list(of_this_boot(live_list()), name, base);
    if (!result.binary)
        result.binary = module_from_list(recorded_list(), name, base);
    std::string failure;
    if (!result.binary)
        result.binary = from_module_file(spec, failure);
    // The cache's list may be older than a rebuilt module that took the same address.
    if (!result.binary && !rebuilt) {
        for (const std::string& path : cached_module_lists(kernel.build_id)) {
            if (!result.binary)
                result.binary = module_from_list(of_this_boot(list_at(path)), name, base);
        }
    }
    if (!result.binary)
        result.binary = download_module(spec);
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
