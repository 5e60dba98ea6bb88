// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "symbols/kallsyms.h"
#include "symbols/loaded_object.h"
#include "symbols/locator.h"
#include "symbols/running_kernel.h"

namespace perfx {

// Finds the symbols of the recorded kernel and its modules. Any thread may call any method.
class KernelLoader {
public:
    // Throws if the user named an unusable vmlinux or kallsyms. Keeps both references.
    KernelLoader(const SymbolSources& sources, const Locator& locator, RunningKernel running);

    Loaded load_kernel(const ObjectSpec& spec);
    Loaded load_module(const ObjectSpec& spec);
    // `known_file` is the one that the symbols of the kernel or module came with, or null.
    CodeReader open_code(const ObjectSpec& spec, const ElfPointer& known_file,
                         bool may_download = false);

private:
    using List = std::shared_ptr<const Kallsyms>;

    // What the recording says about its kernel.
    struct Identity {
        BuildId build_id;
        std::string anchor;
        uint64_t anchor_address;
    };

    struct LazyList {
        std::once_flag once;
        List list;
    };

    static Note restricted_note(std::string_view list);

    Identity identity(const ObjectSpec& kernel) const;
    // Each gives null if there is no such list.
    List live_list();
    List list_at(const std::string& path);
    List first_list(const std::vector<std::string>& paths);
    List recorded_list();

    // Those that BuildIdCache made, newest first, and then the kernel's own.
    std::vector<std::string> cached_module_lists(const BuildId& kernel) const;

    bool is_running(const Identity& kernel);
    // From the recording, or else from a list that is known to be of that build.
    std::vector<KernelLandmark> landmarks_of(const Identity& kernel);
    ElfPointer search_vmlinux(const Identity& kernel, const std::string& recorded_path);
    ElfPointer archived_vmlinux(const Identity& kernel) const;
    ElfPointer download_vmlinux(const Identity& kernel) const;
    ElfPointer given_vmlinux(const Identity& kernel, std::vector<Note>& warnings) const;
    std::unique_ptr<LoadedObject> from_vmlinux(const ElfPointer& file,
                                               const Identity& kernel) const;
    std::unique_ptr<LoadedObject> from_list(const List& list, const Identity& kernel,
                                            const ElfPointer& vmlinux = nullptr) const;
    Note why_no_kernel(const Identity& kernel);
    std::unique_ptr<LoadedObject> from_module_file(const ObjectSpec& spec, std::string& failure);
    std::unique_ptr<LoadedObject> download_module(const ObjectSpec& spec) const;
    static bool has_module_in_place(const Kallsyms& list, const ObjectSpec& spec);
    // Whether the running kernel has another build of the module.
    bool is_rebuilt(const ObjectSpec& spec) const;

    // What to add to an address in `list` to get the recorded one, if the list has that code.
    std::optional<uint64_t> slide_in(const Kallsyms& list, const ObjectSpec& spec) const;
    // Each gives null if there is no such source of code.
    CodeReader open_copied_core(const ObjectSpec& spec);
    CodeReader open_live_core(const ObjectSpec& spec, Advice& failure);
    CodeReader open_code_file(const ObjectSpec& spec, ElfPointer file, bool may_download,
                              std::string& failure);

    const SymbolSources& sources_;
    const Locator& locator_;
    RunningKernel running_;
    List given_;
    LazyList live_;
    bool is_live_withheld_ = false;
    LazyList recorded_;
    std::mutex lists_mutex_;
    // By path.
    std::map<std::string, List> lists_;
};

}  // namespace perfx
