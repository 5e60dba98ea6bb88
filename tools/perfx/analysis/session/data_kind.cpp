// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/data_kind.h"

#include <array>

namespace perfx {
namespace {

// A kernel has a handful, and each look-up tries them all.
constexpr size_t most_recorded_areas = 32;

struct KindNames {
    std::string_view kind;
    std::string_view object = "[unknown]";
};

// In the order of the enum.
constexpr auto kind_names = std::to_array<KindNames>({
    {"unknown"},
    {"anonymous"},
    {"heap", "[heap]"},
    {"stack"},
    {"file"},
    {"code"},
    {"globals"},
    {"device"},
    {"shared file"},
    {"shared anonymous"},
    {"POSIX shm"},
    {"SysV shm"},
    {"memfd"},
    {"kernel image", "[kernel.kallsyms]"},
    {"module", "[modules]"},
    {"direct map", "[direct map]"},
    {"vmalloc", "[vmalloc]"},
    {"page array", "[page array]"},
    {"kernel", "[kernel]"},
});
static_assert(kind_names.size() == static_cast<size_t>(DataKind::kernel) + 1);

}  // namespace

std::string_view name_of(DataKind kind) {
    return kind_names.at(static_cast<size_t>(kind)).kind;
}

std::string_view object_name_of(DataKind kind) {
    return kind_names.at(static_cast<size_t>(kind)).object;
}

DataKind kind_of_mapping(std::string_view path, bool is_shared) {
    using enum DataKind;
    const auto starts = [&](auto... prefixes) { return (path.starts_with(prefixes) || ...); };
    if (path == "[heap]")
        return heap;
    if (starts("[stack"))
        return stack;
    if (starts("//anon", "[anon:", "[anon_shmem:", "/dev/zero", "/anon_hugepage"))
        return is_shared ? shared_anonymous : anonymous;
    if (starts("/SYSV"))
        return sysv_shm;
    if (starts("/memfd:"))
        return memfd;
    if (starts("/dev/shm/", "/run/shm/"))
        return posix_shm;
    if (!starts("/") || (starts("/dev/", "/sys/") && !starts("/dev/hugepages")))
        return device;
    return is_shared ? shared_file : file;
}

DataKind kind_of_area(KernelArea::Kind kind) {
    switch (kind) {
    case KernelArea::Kind::direct_map:
        return DataKind::direct_map;
    case KernelArea::Kind::vmalloc:
        return DataKind::vmalloc;
    case KernelArea::Kind::page_array:
        return DataKind::page_array;
    case KernelArea::Kind::modules:
        return DataKind::module;
    }
    return DataKind::unknown;
}

KernelLayout::KernelLayout(const Features& features) {
    for (const KernelArea& area : features.extras.kernel_areas) {
        const DataKind kind = kind_of_area(area.kind);
        if (kind != DataKind::unknown && areas_.size() < most_recorded_areas)
            areas_.push_back({area.start, area.size, kind});
    }
    std::ranges::stable_sort(areas_, {}, &Area::size);

    // Only what holds in every configuration, wherever KASLR has put the rest.
    const auto add = [&](uint64_t start, uint64_t end, DataKind kind) {
        areas_.push_back({start, end - start, kind});
    };
    if (features.architecture == "x86_64") {
        add(0xffffffff80000000, 0xffffffffa0000000, DataKind::kernel_image);
        add(0xffffffffc0000000, 0xffffffffff000000, DataKind::module);
        add(0xff00000000000000, UINT64_MAX, DataKind::kernel);
    } else if (features.architecture == "aarch64" || features.architecture == "arm64") {
        add(0xfff0000000000000, UINT64_MAX, DataKind::kernel);
    }
}

DataKind KernelLayout::kind_at(uint64_t address) const {
    for (const Area& area : areas_) {
        if (address >= area.start && address - area.start < area.size)
            return area.kind;
    }
    return DataKind::unknown;
}

}  // namespace perfx
