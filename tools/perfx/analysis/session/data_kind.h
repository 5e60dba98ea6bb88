// SPDX-License-Identifier: GPL-2.0
// What sort of memory an address is in.
#pragma once

#include "perfdata/features.h"

namespace perfx {

enum class DataKind : uint8_t {
    unknown,
    anonymous,
    heap,
    stack,
    file,
    code,
    globals,
    // What the kernel or a driver maps into a process, such as [vvar].
    device,
    shared_file,
    shared_anonymous,
    posix_shm,
    sysv_shm,
    memfd,
    kernel_image,
    module,
    direct_map,
    vmalloc,
    page_array,
    kernel,
};

std::string_view name_of(DataKind kind);
// What stands for such memory where there is no file to name it.
std::string_view object_name_of(DataKind kind);

// Of a process's mapping. A path cannot tell a program from any other `file`.
DataKind kind_of_mapping(std::string_view path, bool is_shared);
DataKind kind_of_area(KernelArea::Kind kind);

// For the kernel's addresses that no mmap record covers.
class KernelLayout {
public:
    explicit KernelLayout(const Features& features);

    DataKind kind_at(uint64_t address) const;

private:
    struct Area {
        uint64_t start;
        uint64_t size;
        DataKind kind;
    };

    // Smallest first, as one can lie inside another.
    std::vector<Area> areas_;
};

}  // namespace perfx
