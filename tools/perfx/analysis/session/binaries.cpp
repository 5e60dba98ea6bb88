// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/binaries.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include "base/mapped_file.h"

namespace perfx {
namespace {

using Kind = ObjectSpec::Kind;

constexpr std::string_view kernel_name = "[kernel.kallsyms]";

std::string_view base_name(std::string_view path) {
    return path.substr(path.find_last_of('/') + 1);
}

bool is_module(std::string_view path) {
    return path.starts_with('[') ? !path.starts_with("[kernel.") && !path.starts_with("[vdso")
                                 : base_name(path).find(".ko") != std::string_view::npos;
}

// "/lib/modules/6.1/snd-pcm.ko.xz" is "[snd_pcm]".
std::string module_name(std::string_view path) {
    if (path.starts_with('[') || !is_module(path))
        return std::string(base_name(path));
    std::string name(base_name(path).substr(0, base_name(path).rfind(".ko")));
    std::ranges::replace(name, '-', '_');
    return "[" + name + "]";
}

std::string jit_map_path(int pid) {
    return fmt::format("/tmp/perf-{}.map", pid);
}

std::string jit_name(int pid) {
    return fmt::format("[JIT] tid {}", pid);
}

}  // namespace

Binaries::Binaries(const Features& features) : kept_(features.extras.names) {
    for (const FileVersion& file : kept_.files)
        versions_[{file.major, file.minor, file.inode}][file.since] = &file;
    BuildId kernel_id;
    for (const BuildIdRecord& entry : features.build_ids) {
        if (entry.cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
            entry.cpu_mode == PERF_RECORD_MISC_GUEST_USER)
            continue;
        // The kernel's entry is under the path of its vmlinux, if the recorder found one.
        if (entry.cpu_mode == PERF_RECORD_MISC_KERNEL && kernel_id.empty() &&
            !is_module(entry.path))
            kernel_id = entry.id;
        build_ids_[entry.path] = entry.id;
    }
    for (const SimpleperfFile& file : features.simpleperf_files)
        simpleperf_files_[file.path] = {&file, 0};

    const std::string name(kernel_name);
    Binary& kernel = add(name, name);
    kernel.is_absolute = true;
    kernel.spec = spec_of(Kind::kernel, name, kernel_id, 0);
}

Binary& Binaries::add(std::string long_name, std::string short_name) {
    Binary& binary = all_.emplace_back();
    binary.number = static_cast<uint32_t>(all_.size());
    binary.namesake = by_short_name_.emplace(short_name, binary.number).first->second;
    binary.long_name = std::move(long_name);
    binary.short_name = std::move(short_name);
    return binary;
}

ObjectSpec Binaries::spec_of(Kind kind, std::string_view path, const BuildId& id,
                             uint64_t load_address) {
    ObjectSpec spec;
    spec.kind = kind;
    spec.path = path;
    spec.build_id = id;
    spec.anchor_address = load_address;
    if (const auto found = build_ids_.find(path); id.empty() && found != build_ids_.end())
        spec.build_id = found->second;

    // A path has one list, so it can fit only one of many binaries that claim the path.
    constexpr int most_copies = 4;
    if (const auto found = simpleperf_files_.find(path);
        found != simpleperf_files_.end() && found->second.second++ < most_copies) {
        const SimpleperfFile& file = *found->second.first;
        const bool moves = file.type == SimpleperfFile::Type::elf || kind == Kind::module;
        const uint64_t shift = moves ? load_address + file.code_offset - file.code_address : 0;
        for (const SimpleperfFile::Symbol& symbol : file.symbols)
            spec.recorded.push_back({symbol.address + shift, symbol.size, symbol.name});
    }
    return spec;
}

ObjectSpec Binaries::jit_spec_of(int pid, const ObjectSpec* inherited) const {
    ObjectSpec spec;
    spec.kind = Kind::jit;
    spec.path = jit_map_path(pid);
    spec.pid = pid;
    spec.inherited = inherited;
    if (const auto found = kept_.jit_processes.find(pid); found != kept_.jit_processes.end())
        spec.process = &found->second;
    return spec;
}

const FileVersion* Binaries::version_of(const MmapRecord& map, uint64_t time) const {
    const auto found = versions_.find({map.major, map.minor, map.inode});
    if (found == versions_.end() || !map.build_id.empty())
        return nullptr;
    const auto later = found->second.upper_bound(time);
    return (later == found->second.begin() ? later : std::prev(later))->second;
}

// A JIT that may not make anonymous memory executable maps a file twice, most often a memfd.
bool Binaries::holds_jit_code(const MmapRecord& map, const FileVersion* version) const {
    if ((map.protection & PROT_EXEC) == 0)
        return false;
    const auto process = kept_.jit_processes.find(map.pid);
    if (process != kept_.jit_processes.end() &&
        std::ranges::binary_search(process->second.file_mappings, map.start))
        return true;
    const bool is_program = !map.build_id.empty() || build_ids_.contains(map.path) ||
                            (version != nullptr && !version->content_id.empty());
    return map.is_anonymous() || (map.path.starts_with("/memfd:") && !is_program &&
                                  !simpleperf_files_.contains(map.path));
}

const Binary& Binaries::of_user(const MmapRecord& map, uint64_t time, const ObjectSpec* inherited) {
    const FileVersion* version = version_of(map, time);
    const bool anonymous = map.is_anonymous();
    const std::string_view path = map.path;
    // The library that `record --allocations` loads from a memfd is no JIT, and has no file to
    // read.
    const bool seems_jit = holds_jit_code(map, version);
    const bool is_tracker = seems_jit && without_deleted(path) == "/memfd:perfx-allocations";
    if (seems_jit && !is_tracker) {
        Binary*& known = by_identity_[fmt::format("jit {} {} {}", map.pid, fmt::ptr(inherited),
                                                  anonymous ? "" : path)];
        if (known == nullptr) {
            known = anonymous ? &add(jit_map_path(map.pid), jit_name(map.pid))
                              : &add(std::string(path), std::string(base_name(path)));
            known->is_absolute = true;
            known->spec = jit_spec_of(map.pid, inherited);
            known->spec->recorded = spec_of(Kind::jit, known->spec->path, "", 0).recorded;
        }
        return *known;
    }

    const bool is_lost = version != nullptr && version->is_lost;
    const BuildId& id = version != nullptr ? version->content_id : map.build_id;
    identity_.assign(is_lost ? "lost" : std::string_view(id)).append(":").append(path);
    Binary*& known = by_identity_[identity_];
    if (known == nullptr) {
        known = &add(std::string(path), std::string(base_name(path)));
        known->is_absolute = anonymous;
    }
    const bool is_code = (map.protection & PROT_EXEC) != 0 && path.starts_with('/');
    if (!known->spec && path == "[vdso]") {
        known->spec = spec_of(Kind::vdso, path, map.build_id, 0);
    } else if (!known->spec && !anonymous && !is_tracker &&
               (is_code || simpleperf_files_.contains(path))) {
        ObjectSpec& spec = known->spec.emplace(spec_of(Kind::file, path, map.build_id, 0));
        spec.content_id = version != nullptr ? id : "";
        spec.is_lost = is_lost;
        spec.inode = map.inode;
        if (const auto found = kept_.symbols.find(spec.file_id()); found != kept_.symbols.end())
            spec.recorded = found->second;
    }
    return *known;
}

const Binary* Binaries::heir_of(const Binary& parents, int pid) {
    constexpr int most_generations = 16;
    const ObjectSpec* inherited = &parents.spec.value();
    int generations = 0;
    for (const ObjectSpec* each = inherited; each != nullptr; each = each->inherited)
        generations++;
    if (generations > most_generations)
        return nullptr;
    // Workers that compile nothing themselves stay in one row with their parent.
    ObjectSpec spec = jit_spec_of(pid, inherited);
    Binary& heir = spec.process != nullptr && !spec.process->packed_map.empty()
                       ? add(spec.path, jit_name(pid))
                       : add(parents.long_name, parents.short_name);
    heir.is_absolute = true;
    heir.spec = std::move(spec);
    return &heir;
}

const Binary& Binaries::of_jitdump(int pid, const std::string& path,
                                   std::shared_ptr<const JitDump> dump, bool is_stored) {
    Binary& binary = add(path, jit_name(pid));
    ObjectSpec& spec = binary.spec.emplace();
    spec.kind = Kind::jit;
    spec.path = path;
    spec.pid = pid;
    spec.dump = std::move(dump);
    spec.is_dump_stored = is_stored;
    return binary;
}

void Binaries::expect_no_jit_map(const std::set<int>& pids) {
    for (Binary& binary : all_) {
        if (binary.spec && pids.contains(binary.spec->pid))
            binary.spec->has_jitdump = true;
    }
}

const Binary& Binaries::of_kernel(const MmapRecord& map) {
    const std::string path(map.path);
    if (path.starts_with(kernel_name.substr(0, kernel_name.size() - 1))) {
        ObjectSpec& spec = *all_.front().spec;
        if (!map.build_id.empty())
            spec.build_id = map.build_id;
        if (map.offset != 0 && path.size() > kernel_name.size()) {
            spec.anchor = path.substr(kernel_name.size());
            spec.anchor_address = map.offset;
        }
        return kernel();
    }
    Binary*& known = by_identity_[fmt::format("{:x}@{}", map.start, path)];
    if (known != nullptr)
        return *known;
    const std::string name = module_name(path);
    Binary& binary = add(build_ids_.contains(path) ? path : name, name);
    binary.is_absolute = true;
    binary.spec = spec_of(Kind::module, path, map.build_id, map.start);
    return *(known = &binary);
}

const Binary& Binaries::of_unfinished_stack(std::string_view name) {
    Binary& binary = add("[unfinished]", "[unfinished]");
    binary.is_absolute = true;
    binary.is_marker = true;
    binary.only_symbol = {0, 1, name};
    return binary;
}

const Binary& Binaries::of_kernel_code(const KsymbolRecord& code) {
    Binary& binary = add(std::string(code.name), std::string(code.name));
    binary.is_absolute = true;
    binary.only_symbol = {code.address, code.address + code.size, binary.long_name};
    return binary;
}

}  // namespace perfx
