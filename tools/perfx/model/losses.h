// SPDX-License-Identifier: GPL-2.0
// Everything that a recording should have told and did not, each kind under a name.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

enum class Loss {
    unfinished_recordings,
    missing_bytes,
    damaged_bytes,
    damaged_sections,
    unknown_features,
    unknown_records,
    unknown_sample_fields,
    malformed_records,
    samples_of_unknown_events,
    lost_records,
    lost_samples,
    throttles,
    truncated_traces,
    partial_traces,
    collided_traces,
    spe_bad_packets,
    spe_skipped_bytes,
    undecoded_trace_bytes,
    unresolved_physical_addresses,
    unread_shared_pages,
    unlisted_shared_pages,
    // In the order of StackEnd.
    stacks_beyond_the_copy,
    stacks_in_code_without_tables,
    stacks_in_missing_binaries,
    stacks_with_bad_frames,
    stacks_with_broken_frame_pointers,
    stacks_not_unwound,
    bad_jitdump_bytes,
};

// Its name in JSON.
std::string_view name_of(Loss loss);

class Losses {
public:
    void add(Loss loss, uint64_t count = 1);
    // With a sentence that says where, in place of the kind's usual one.
    void add(Loss loss, uint64_t count, std::string sentence);
    void add_all(const Losses& other);
    void forget(Loss loss) { kinds_.erase(loss); }
    Losses only(Loss loss) const;

    uint64_t count(Loss loss) const;
    bool any() const { return !kinds_.empty(); }
    // Of the kinds that occurred.
    std::map<Loss, uint64_t> counts() const;
    std::vector<std::string> sentences() const;

private:
    struct Kind {
        uint64_t count = 0;
        // The part of `count` that `sentences` covers.
        uint64_t told = 0;
        std::vector<std::pair<std::string, uint64_t>> sentences;
    };

    std::map<Loss, Kind> kinds_;
};

}  // namespace perfx
