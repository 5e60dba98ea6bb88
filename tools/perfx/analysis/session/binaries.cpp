// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/binaries.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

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

bool is_anonymous(const MmapRecord& map) {
    const std::string_view path = map.path;
    return path == "//anon" || path == "[heap]" || path.starts_with("[stack") ||
           path.starts_with("[anon:") || path.starts_with("/dev/zero") ||
           path.starts_with("/anon_hugepage") || path.starts_with("/SYSV");
}

}  // namespace

Binaries::Binaries(const Features& features) {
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

ObjectSpec Binaries::spec_of(Kind kind, const std::string& path, const BuildId& id,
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

const Binary& Binaries::of_user(const MmapRecord& map) {
    const bool anonymous = is_anonymous(map);
    const bool is_code = (map.protection & PROT_EXEC) != 0, is_jit = anonymous && is_code;
    const std::string path =
        is_jit ? fmt::format("/tmp/perf-{}.map", map.pid) : std::string(map.path);
    Binary*& known = by_identity_[map.build_id + ":" + path];
    if (known == nullptr) {
        known = &add(path,
                     is_jit ? fmt::format("[JIT] tid {}", map.pid) : std::string(base_name(path)));
        known->is_absolute = anonymous;
        known->device = makedev(map.major, map.minor);
        known->inode = map.inode;
    }
    if (known->spec)
        return *known;
    if (is_jit)
        known->spec = spec_of(Kind::jit, path, "", 0);
    else if (path == "[vdso]")
        known->spec = spec_of(Kind::vdso, path, map.build_id, 0);
    else if (!anonymous && ((is_code && path.starts_with('/')) || simpleperf_files_.contains(path)))
        known->spec = spec_of(Kind::file, path, map.build_id, 0);
    return *known;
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

const Binary& Binaries::of_kernel_code(const KsymbolRecord& code) {
    Binary& binary = add(std::string(code.name), std::string(code.name));
    binary.is_absolute = true;
    binary.only_symbol = {code.address, code.address + code.size, binary.long_name};
    return binary;
}

}  // namespace perfx
