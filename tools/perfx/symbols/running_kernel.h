// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <elf.h>
#include <span>
#include <string>
#include <string_view>

#include "base/build_id.h"
#include "base/file.h"

namespace perfx {

// What this machine says about its kernel. Whatever is unreadable is empty.
class RunningKernel {
public:
    // `root` is where /proc and /sys are.
    explicit RunningKernel(std::string root = {}) : root_(std::move(root)) {}

    std::string release() const;
    BuildId build_id() const;
    BuildId module_build_id(std::string_view module) const;
    // Differs for each boot, and whenever a module comes, goes or moves. Empty with no modules.
    std::string module_state() const;
    std::string kallsyms_path() const { return root_ + "/proc/kallsyms"; }
    std::string kcore_path() const { return root_ + "/proc/kcore"; }

private:
    std::string root_;
};

// /proc/kcore or a copy of it. It claims to be as large as the address space, so it is not mapped.
class CoreFile {
public:
    // Unless `file` is open and is a 64-bit ELF file, there are no segments.
    explicit CoreFile(Fd file);
    static CoreFile of_running_kernel();

    unsigned machine() const { return machine_; }
    const std::vector<Elf64_Phdr>& segments() const { return segments_; }
    // Returns how many of the first bytes were read. It stops at a segment's end.
    size_t read(uint64_t address, std::span<std::byte> into) const;
    // Only the image and the direct map have one.
    std::optional<uint64_t> physical_address_of(uint64_t address) const;

private:
    size_t read_file(uint64_t offset, std::span<std::byte> into) const;

    Fd file_;
    unsigned machine_ = 0;
    std::vector<Elf64_Phdr> segments_;
};

// A copy of the ELF file that the kernel maps into this process.
std::string own_vdso();

// Whether this program could be the one that a recording on `architecture` describes.
bool is_own_architecture(std::string_view architecture);

}  // namespace perfx
