// SPDX-License-Identifier: GPL-2.0
#include "live/irq/bpf_object.h"

#include <array>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace perfx {
namespace {

[[noreturn]] void refuse_bpf(std::string_view what, int error) {
    throw_if_out_of_descriptors(error);
    const bool is_locked_down =
        read_text("/sys/kernel/security/lockdown").value_or("").find("[confidentiality]") !=
        std::string::npos;
    throw BpfRefused(
        fmt::format("the kernel refuses {}: {}", what, strerror(error)),
        error == ENOSYS  ? "BPF needs CONFIG_BPF_SYSCALL, and a seccomp filter that allows it"
        : is_locked_down ? "the kernel is locked down for confidentiality"
        : error == EPERM ? "BPF needs root, or CAP_BPF and CAP_PERFMON, outside any user namespace"
        : error == ENOMEM
            ? "watch fewer CPUs, or raise this process's memory limit"
            : "the BPF method needs a 64-bit Linux 5.5 or later, with CONFIG_BPF_EVENTS");
}

// libbpf returns a negative errno.
void check_bpf(int result, std::string_view what) {
    if (result < 0)
        refuse_bpf(what, -result);
}

bpf_object* open_hooks() {
    libbpf_set_print(nullptr);
    bpf_object_open_opts options{};
    options.sz = sizeof(options);
    options.object_name = "perfx";
    const std::string_view file = irq_hooks_object();
    bpf_object* object = bpf_object__open_mem(file.data(), file.size(), &options);
    if (object == nullptr)
        throw BpfRefused(fmt::format("libbpf cannot read perfx's programs: {}", strerror(errno)),
                         "install libbpf 1.1 or later");
    return object;
}

template <typename Info>
bool read_info(const Fd& object, Info& info) {
    uint32_t size = sizeof(info);
    return object && bpf_obj_get_info_by_fd(object.get(), &info, &size) == 0;
}

// Anybody may be able to make a map of any name, but only the privileged can load a program for a
// tracepoint. Looking needs CAP_SYS_ADMIN.
Fd map_of_another_perfx(std::string_view name) {
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        std::array<uint32_t, 32> map_ids{};
        bpf_prog_info program{};
        program.nr_map_ids = map_ids.size();
        program.map_ids = reinterpret_cast<uintptr_t>(map_ids.data());
        if (!read_info(Fd(bpf_prog_get_fd_by_id(id)), program) ||
            program.type != BPF_PROG_TYPE_RAW_TRACEPOINT ||
            !std::string_view(program.name).starts_with("perfx_"))
            continue;
        for (const uint32_t map_id : map_ids) {
            Fd map(map_id != 0 ? bpf_map_get_fd_by_id(map_id) : -1);
            if (bpf_map_info info{}; read_info(map, info) && info.name == name)
                return map;
        }
    }
    return {};
}

}  // namespace

BpfObject::BpfObject() : object_(open_hooks(), bpf_object__close) {
    bpf_program* program = nullptr;
    while ((program = bpf_object__next_program(object_.get(), program)) != nullptr)
        bpf_program__set_autoload(program, false);
}

bpf_map* BpfObject::find(const char* map) const {
    return bpf_object__find_map_by_name(object_.get(), map);
}

void BpfObject::use_program(const std::string& name) {
    bpf_program__set_autoload(bpf_object__find_program_by_name(object_.get(), name.c_str()), true);
}

void BpfObject::set_constants(const void* constants, size_t size) {
    check_bpf(bpf_map__set_initial_value(find(".rodata"), constants, size), "BPF's constants");
}

void BpfObject::set_entries(const char* map, size_t count) {
    bpf_map__set_max_entries(find(map), static_cast<uint32_t>(std::max<size_t>(count, 1)));
}

void BpfObject::set_array(const char* map, size_t count, size_t value_size) {
    set_entries(map, count);
    bpf_map__set_value_size(find(map), static_cast<uint32_t>(value_size));
    bpf_map__set_map_flags(find(map), BPF_F_MMAPABLE);
}

void BpfObject::share_map(const char* map) {
    if (const Fd other = map_of_another_perfx(map))
        check_bpf(bpf_map__reuse_fd(find(map), other.get()), "a map of another perfx");
}

void BpfObject::load() {
    check_bpf(bpf_object__load(object_.get()), "perfx's BPF programs");
}

int BpfObject::program(const std::string& name) const {
    return bpf_program__fd(bpf_object__find_program_by_name(object_.get(), name.c_str()));
}

Fd BpfObject::attach(const std::string& name, const std::string& tracepoint) const {
    const int link = bpf_raw_tracepoint_open(tracepoint.c_str(), program(name));
    if (link == -ENOENT)
        return {};
    check_bpf(link, "a BPF program on the tracepoint " + tracepoint);
    return Fd(link);
}

void BpfObject::attach(const std::string& name, const Fd& event) const {
    if (ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program(name)) != 0)
        refuse_bpf("a BPF program on an event", errno);
}

std::span<std::byte> BpfObject::mapped(const char* map) {
    const bpf_map* found = find(map);
    const size_t size = size_t{bpf_map__max_entries(found)} * bpf_map__value_size(found);
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(found), 0);
    if (memory == MAP_FAILED)
        refuse_bpf("to map a BPF array", errno);
    mappings_.emplace_back(memory, [size](void* start) { munmap(start, size); });
    return {static_cast<std::byte*>(memory), size};
}

void BpfObject::update(const char* map, const void* key, const void* value) const {
    check_bpf(bpf_map_update_elem(bpf_map__fd(find(map)), key, value, BPF_ANY),
              fmt::format("an entry of the BPF map \"{}\"", map));
}

bool BpfObject::lookup(const char* map, const void* key, void* value) const {
    return bpf_map_lookup_elem(bpf_map__fd(find(map)), key, value) == 0;
}

void BpfObject::erase(const char* map, const void* key) const {
    bpf_map_delete_elem(bpf_map__fd(find(map)), key);
}

bool BpfObject::next_key(const char* map, const void* key, void* next) const {
    return bpf_map_get_next_key(bpf_map__fd(find(map)), key, next) == 0;
}

}  // namespace perfx
