// SPDX-License-Identifier: GPL-2.0
// Turns a sample's user registers and its copy of the stack into a call chain, for x86-64 and arm64
// on a host of either kind. The recorder and the reading commands run this same code.
//
// Each step from a frame to its caller takes the best of three sources. The first is the binary's
// call frame information, which frame_section.h turns into flat rows, once for each function that
// is met. Where there is none, the machine code may tell (code_rules.h). The last is the frame
// pointer, which is all that JIT code has. Where the copy runs out, the kernel's own walk of the
// frame pointers takes over, for as long as the tables say that each function keeps one.
//
// No frame is invented. Every return address must be in executable memory, and one that the tables
// did not give must also follow a call. Each frame must lie above the one before. A stack that
// fails these checks ends there, and its StackEnd says why.
//
// The tables are shared and never change. Each thread has its own Unwinder, whose cache answers
// nearly every step with one probe, so the loop takes no lock and allocates nothing.
#pragma once

#include "perfdata/sample.h"
#include "unwind/frame_state.h"
#include "unwind/frame_table.h"
#include "unwind/stack_end.h"

namespace perfx {

// A stretch of a process's addresses that have one answer.
struct CodeRegion {
    enum class Kind : uint8_t { not_code, jit, missing_binary, binary };

    Kind kind = Kind::not_code;
    uint64_t first = 1;
    uint64_t last = 0;
    // These two are for a binary. A runtime address plus `to_offset` is a file offset.
    const FrameTable* table = nullptr;
    uint64_t to_offset = 0;
};

// The sampled process's code, at the moment of the sample.
class CodeMap {
public:
    virtual CodeRegion code_at(uint64_t address) = 0;

protected:
    ~CodeMap() = default;
};

class Unwinder {
public:
    // What stands for a caller in a chain.
    enum class Callers {
        // As in the kernel's chains, the byte before it is in the instruction that the frame was
        // executing. It is also in the caller's function, so that any reader names it right.
        returns,
        // As perf shows an unwound frame, it is in that instruction.
        calls,
    };

    Unwinder(Architecture architecture, Callers callers);

    // Whether the sample has the registers of a 64-bit thread, and has or could have had its stack.
    bool can_unwind(const Sample& sample) const;

    // Appends at most `most` frames to `chain`, innermost first. The first is the sampled address.
    // A thread whose memory is gone gives no frames.
    StackEnd unwind(const Sample& sample, CodeMap& code, size_t most, std::vector<uint64_t>& chain);

    // After unwind(): where the copy starts, and where the tables put a return address that it
    // lacked, or 0.
    uint64_t stack_start() const { return stack_.start(); }
    uint64_t missed_address() const { return missed_address_; }

    // An arm64 function makes no frame record before it needs one, so a chain from frame pointers
    // can lack the caller of the code at `address`. This gives that from the link register.
    std::optional<uint64_t> caller_without_record(const Sample& sample, uint64_t address,
                                                  CodeMap& code);

private:
    struct CacheEntry {
        uint64_t table = 0;
        uint64_t key = 0;
        FrameFacts facts;
    };
    struct Frame {
        uint64_t address = 0;
        bool is_return = false;
        CodeRegion::Kind kind = CodeRegion::Kind::not_code;
        FrameFacts facts = {};
    };
    // The outcome of one way to find a frame's caller.
    enum class Step { taken, outermost, beyond_the_copy, failed };

    void start(const Sample& sample, CodeMap& code);
    void enter_region(uint64_t address);
    Frame frame_at(uint64_t address, bool is_return);
    Frame caller_at(uint64_t return_address, bool is_return);
    std::optional<uint64_t> recover(const Recovery& recovery, uint64_t cfa);
    std::optional<uint64_t> recover_register(const Recovery& recovery, unsigned which,
                                             uint64_t cfa);
    std::optional<uint64_t> cfa_of(const FrameRule& rule);
    bool step_as_usual(Frame& frame);
    Step step_by_rule(Frame& frame);
    Step step_by_frame_pointer(Frame& frame, bool came_by_one);
    Step failure() { return stack_.take_shortage() ? Step::beyond_the_copy : Step::failed; }
    bool keeps_frame_record(const Frame& frame) const;
    StackEnd unwind_from(const Sample& sample, Frame frame, size_t most,
                         std::vector<uint64_t>& chain);
    std::optional<size_t> place_in_kernels_chain(const Sample& sample);
    StackEnd follow_kernels_chain(const Sample& sample, Frame frame, size_t end,
                                  std::vector<uint64_t>& chain);
    void add_unchecked_callers(const Sample& sample, bool knows_code, size_t end,
                               std::vector<uint64_t>& chain);
    uint64_t entry_of(const Frame& frame) const;

    const Architecture architecture_;
    const RegisterRoles roles_;
    const Callers callers_;
    std::vector<CacheEntry> cache_;

    // These are of the sample that is being unwound.
    CodeMap* code_ = nullptr;
    CodeRegion region_, earlier_region_;
    FrameRegisters registers_;
    StackCopy stack_{0, {}};
    uint64_t first_frame_pointer_ = 0;
    uint64_t missed_address_ = 0;
    // The registers may not be of the same instant as the address or the stack.
    bool is_skewed_ = false;
    // The present frame does not start below this.
    uint64_t floor_ = 0;
};

}  // namespace perfx
