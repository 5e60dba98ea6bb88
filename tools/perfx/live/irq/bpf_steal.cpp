// SPDX-License-Identifier: GPL-2.0
#include "live/irq/bpf_steal.h"

#include <bpf/btf.h>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "live/host/steal_time.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

const btf_type* btf_type_named(const btf* types, const char* name, uint32_t kind) {
    const int id = btf__find_by_name_kind(types, name, kind);
    return id > 0 ? btf__type_by_id(types, static_cast<uint32_t>(id)) : nullptr;
}

std::optional<uint32_t> member_offset(const btf* types, const char* structure,
                                      std::string_view member) {
    const btf_type* type = btf_type_named(types, structure, BTF_KIND_STRUCT);
    for (uint32_t i = 0; type != nullptr && i < btf_vlen(type); i++) {
        if (btf__name_by_offset(types, btf_members(type)[i].name_off) == member)
            return btf_member_bit_offset(type, i) / 8;
    }
    return std::nullopt;
}

std::optional<uint32_t> per_cpu_offset(const btf* types, std::string_view variable) {
    const btf_type* section = btf_type_named(types, ".data..percpu", BTF_KIND_DATASEC);
    if (section == nullptr)
        return std::nullopt;
    for (const btf_var_secinfo& place : std::span(btf_var_secinfos(section), btf_vlen(section))) {
        if (btf__name_by_offset(types, btf__type_by_id(types, place.type)->name_off) == variable)
            return place.offset;
    }
    return std::nullopt;
}

}  // namespace

void find_steal_time(irq_config& config) {
    if (steal_time(online_cpus()) == 0)
        return;
    const std::unique_ptr<btf, void (*)(btf*)> types(
        btf__parse_raw(sysfs_path("kernel/btf/vmlinux").c_str()), btf__free);
    if (!types)
        return;
    // A task points to its group's run queue on its CPU, and that to the CPU's own.
    const auto entity = member_offset(types.get(), "task_struct", "se");
    const auto group = member_offset(types.get(), "sched_entity", "cfs_rq");
    const auto queue = member_offset(types.get(), "cfs_rq", "rq");
    const auto queues = per_cpu_offset(types.get(), "runqueues");
    const auto report = per_cpu_offset(types.get(), "steal_time");
    const auto steal = member_offset(types.get(), "kvm_steal_time", "steal");
    if (!entity || !group || !queue || !queues || !report || !steal)
        return;
    config.cfs_rq_offset = *entity + *group;
    config.rq_offset = *queue;
    config.steal_offset = static_cast<int32_t>(*report + *steal - *queues);
}

}  // namespace perfx
