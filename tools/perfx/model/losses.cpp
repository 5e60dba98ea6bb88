// SPDX-License-Identifier: GPL-2.0
#include "model/losses.h"

#include <array>
#include <fmt/core.h>

namespace perfx {
namespace {

constexpr size_t max_sentences_of_a_kind = 10;

struct Wording {
    std::string_view name;
    std::string_view sentence;
};

// In the order of the enum.
constexpr auto wordings = std::to_array<Wording>({
    {"unfinished_recordings", "recordings that were not finished"},
    {"missing_bytes", "bytes of data that were cut off"},
    {"damaged_bytes", "damaged bytes that were skipped"},
    {"damaged_sections", "damaged header sections that were ignored"},
    {"unknown_features", "header sections of unknown kinds that were skipped"},
    {"unknown_records", "records of unknown types that were skipped"},
    {"unknown_sample_fields", "events with sample fields that this version does not know"},
    {"malformed_records", "malformed records that were skipped"},
    {"samples_of_unknown_events", "samples that name no recorded event, and were skipped"},
    {"lost_records", "records that the kernel dropped"},
    {"lost_samples", "samples that the kernel reported as lost"},
    {"throttles", "times that the kernel throttled sampling, which makes totals too low"},
    {"truncated_traces", "hardware trace buffers with gaps"},
    {"partial_traces", "of those, buffers that end inside a record"},
    {"collided_traces",
     "SPE buffers with collisions, where slow operations kept others from being sampled"},
    {"spe_bad_packets", "places where a bad or missing SPE packet cost its record"},
    {"spe_skipped_bytes", "bytes of SPE data that were skipped there"},
    {"undecoded_trace_bytes", "bytes of hardware trace, which only Linux's own perf decodes"},
    {"unresolved_physical_addresses", "samples whose physical address is unresolved"},
    {"unread_shared_pages", "pages of shared mappings that the recorder's snapshot left out"},
    {"unlisted_shared_pages", "pages that may be shared, and are too many to list"},
    {"stacks_beyond_the_copy", "stacks that go beyond the part that was copied"},
    {"stacks_in_code_without_tables",
     "stacks that end in code where neither unwind tables nor frame pointers served"},
    {"stacks_in_missing_binaries", "stacks that end in a binary that could not be read"},
    {"stacks_with_bad_frames", "stacks that end where the unwind tables led to no code"},
    {"stacks_with_broken_frame_pointers",
     "stacks from frame pointers that were ended where they left the mapped code"},
    {"stacks_not_unwound", "stacks that the recorder had no time to unwind"},
    {"bad_jitdump_bytes", "damaged bytes of jitdump files that were skipped"},
});

}  // namespace

std::string_view name_of(Loss loss) {
    return wordings.at(static_cast<size_t>(loss)).name;
}

void Losses::add(Loss loss, uint64_t count) {
    if (count > 0)
        kinds_[loss].count += count;
}

void Losses::add(Loss loss, uint64_t count, std::string sentence) {
    Kind& kind = kinds_[loss];
    kind.count += count;
    if (kind.sentences.size() < max_sentences_of_a_kind) {
        kind.told += count;
        kind.sentences.emplace_back(std::move(sentence), count);
    }
}

void Losses::add_all(const Losses& other) {
    for (const auto& [loss, kind] : other.kinds_) {
        for (const auto& [sentence, count] : kind.sentences)
            add(loss, count, sentence);
        add(loss, kind.count - kind.told);
    }
}

Losses Losses::only(Loss loss) const {
    Losses part = *this;
    std::erase_if(part.kinds_, [&](const auto& kind) { return kind.first != loss; });
    return part;
}

uint64_t Losses::count(Loss loss) const {
    const auto found = kinds_.find(loss);
    return found == kinds_.end() ? 0 : found->second.count;
}

std::map<Loss, uint64_t> Losses::counts() const {
    std::map<Loss, uint64_t> counts;
    for (const auto& [loss, kind] : kinds_)
        counts[loss] = kind.count;
    return counts;
}

std::vector<std::string> Losses::sentences() const {
    std::vector<std::string> all;
    for (const auto& [loss, kind] : kinds_) {
        for (const auto& [sentence, count] : kind.sentences)
            all.push_back(sentence);
        if (kind.count > kind.told)
            all.push_back(fmt::format("{}{}: {}", kind.sentences.empty() ? "" : "further ",
                                      wordings.at(static_cast<size_t>(loss)).sentence,
                                      kind.count - kind.told));
    }
    return all;
}

}  // namespace perfx
