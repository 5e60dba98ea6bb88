// SPDX-License-Identifier: GPL-2.0
// The addresses of a sample's frames, from wherever the recording has them: its call chain, a later
// record, the branch stack, or registers and a copy of the stack, which are unwound here.
#pragma once

#include <memory>

#include "analysis/session/session.h"
#include "perfdata/sample.h"
#include "unwind/stack_end.h"

namespace perfx {

struct CodeRegion;

// `mapping` may be null.
CodeRegion code_region_of(const Mapping* mapping, const Session& session);

// Each thread of pass 2 has its own.
class FrameList {
public:
    struct Entry {
        uint64_t address;
        unsigned mode;
        // As in Location.
        bool is_return;
    };
    // The sampled process's mapping at an address, at the moment of the sample.
    using FindRegion = std::function<MappedRegion(uint64_t address)>;

    FrameList(const Session& session, FindRegion find_region);
    ~FrameList();

    // Lists at most `most` frames, innermost first, in place of the last sample's.
    void list(const Sample& sample, size_t most);

    const std::vector<Entry>& entries() const { return entries_; }
    StackEnd end() const { return end_; }
    // The user's frames are the kernel's walk of the frame pointers, which nothing has checked.
    bool is_unchecked() const { return is_unchecked_; }

private:
    class Unwinding;

    void add(uint64_t entry);
    void add_recorded(const Sample& sample);
    void add_unwound(const Sample& sample);
    void add_caller_without_record(const Sample& sample);

    // simpleperf unwinds while it records, and POWER's chains have gaps by design.
    const bool walks_frame_pointers_;
    // Null if the recording has no user registers that can serve.
    std::unique_ptr<Unwinding> unwinding_;

    std::vector<Entry> entries_;
    size_t most_ = 0;
    unsigned mode_ = 0;
    StackEnd end_ = StackEnd::whole;
    bool is_unchecked_ = false;
};

// Whether the reader finds the user's frames of this event's samples by unwinding.
bool is_unwound_on_reading(const RecordedEvent& event, const Features& features);

}  // namespace perfx
