// SPDX-License-Identifier: GPL-2.0
// Keeps the kernel's addresses out of what is made to be sent around, since any one of them undoes
// KASLR on the recorded machine until it boots again.
//
// An address can reach the output through a sort key, a tracepoint's text or a warning. So pages
// and profiles pass every text through here as they write it, and no new column can be forgotten.
//
//   0xffffffff9c6012a0  in the image    [kernel]+0x12a0
//   0xffffffffc0a41040  in a module     [ext4]+0x1040
//   0xffff8f2c41a7e2c0  anywhere else   [direct map page 3]+0x2c0
//
// Such pages are numbered in the order in which the output names them.
#pragma once

#include "analysis/session/kernel_places.h"
#include "analysis/session/resolver.h"
#include "base/key_table.h"

namespace perfx {

class KernelMask {
public:
    // Without `is_on`, every method returns what it is given.
    KernelMask(const Session& session, bool is_on)
        : session_(session), places_(session), is_on_(is_on) {}

    void set_physical_image(PhysicalImage image) { image_ = std::move(image); }

    // A number counts as a physical address only after the word "physical".
    std::string text(std::string_view original);
    // For a cell whose numbers are all physical addresses.
    std::string physical_text(std::string_view original) const;

    // For a format that needs a number. It is one that no machine uses: its lower half is the
    // offset, and its upper half tells the image, each module and all other pages apart.
    uint64_t code_address(const Location& frame);
    bool moves(const Mapping& mapping) const;
    static uint64_t start_of(uint64_t moved_address) { return moved_address >> 32 << 32; }

private:
    std::string place_of(uint64_t address);
    uint64_t page_number(uint64_t address);
    void blank_raw_pointers(std::string& digits) const;

    const Session& session_;
    const KernelPlaces places_;
    const bool is_on_;
    PhysicalImage image_;
    KeyNumbers pages_;
};

// "[kernel]+0x12a0".
std::string place_in_image(uint64_t offset);

}  // namespace perfx
