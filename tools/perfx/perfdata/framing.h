// SPDX-License-Identifier: GPL-2.0
// Telling records from damage. perf.data has no checksums and no markers, so a record is known
// only by its own form and by the records that follow it.
#pragma once

#include "perfdata/input.h"
#include "perfdata/sample.h"

namespace perfx {

class Framing {
public:
    enum class Verdict {
        // It is all that its type demands.
        good,
        // It has a length, but an unknown type or a content that does not fit its type.
        doubtful,
        // It starts like a record, and runs past the end.
        cut_short,
        bad,
    };

    // With no events yet, any sample is good.
    Framing(const Input& input, uint64_t end, bool swapped, const EventSet& events)
        : input_(input), window_(input, end), end_(end), swapped_(swapped), events_(events) {}

    // The record and sample() stay valid until the next call of any method.
    Verdict judge(uint64_t offset, Record& record);
    // What judge() made of a good sample. Its event is null if there are no events.
    const Sample& sample() const { return sample_; }
    // What is at hand from `offset` on, which judge() was just given.
    Bytes buffered(uint64_t offset) { return window_.at(offset, 0); }

    // The first offset in [from, until) where a run of good records starts.
    std::optional<uint64_t> find_records(uint64_t from, uint64_t until);

    // How many bytes before `offset`, of the `length` there, belong to a zeroed block that
    // goes on past it.
    uint64_t zeroed_before(uint64_t offset, uint64_t length);

private:
    Verdict judge_content(const Record& record);
    bool starts_a_run(uint64_t offset);
    // The first byte from `offset` on that is not 0, or else `until` or an offset beyond it.
    uint64_t end_of_zeros(uint64_t offset, uint64_t until);

    const Input& input_;
    Window window_;
    uint64_t end_;
    bool swapped_;
    const EventSet& events_;
    Sample sample_;
};

}  // namespace perfx
