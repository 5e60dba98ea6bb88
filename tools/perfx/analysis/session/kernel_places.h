// SPDX-License-Identifier: GPL-2.0
// Says where an address of the kernel is without saying where KASLR has put the kernel.
#pragma once

#include <map>

#include "analysis/session/pass.h"

namespace perfx {

class KernelPlaces {
public:
    explicit KernelPlaces(const Session& session);

    // Whether a number, wherever it comes from, may be an address that KASLR has moved.
    bool is_randomized(uint64_t address) const;
    // Returns how far the address is from the start of the kernel's text, if it is in the image.
    std::optional<uint64_t> offset_in_image(uint64_t address) const;
    // Returns the module, or the code that the kernel made, that was there last. It can be null.
    const Mapping* module_at(uint64_t address) const;

private:
    const Session& session_;
    // Where the image starts, or 0 if the recording does not say.
    uint64_t origin_;
    bool is_alone_in_its_area_;
};

// The physical memory in which samples have found the kernel's image. KASLR moves that too.
class PhysicalImage {
public:
    // Joins the pass only if the recording has physical addresses.
    static Pending<PhysicalImage> find(Pass& pass);

    void add(uint64_t physical_address, uint64_t offset_in_image);
    std::optional<uint64_t> offset_of(uint64_t physical_address) const;

private:
    // The image is aligned to 64 KiB at least, which is also the largest page that a report rounds
    // an address down to.
    static constexpr unsigned block_shift = 16;

    void add_block(uint64_t block, uint64_t origin);

    // For each block that was sampled, the physical address that has the offset 0.
    std::map<uint64_t, uint64_t> origins_;
};

}  // namespace perfx
