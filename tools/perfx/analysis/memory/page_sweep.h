// SPDX-License-Identifier: GPL-2.0
// From what each process is known to have of one file, to the pages that they have in common.
#pragma once

#include "analysis/memory/sharing.h"

namespace perfx {

// Consecutive pages of a file, in one process. All is in bytes, and whole pages.
struct Sighting {
    int pid;
    Evidence evidence;
    uint64_t offset;
    uint64_t size;
    // Of the first page. The physical address may be unknown.
    uint64_t address;
    std::optional<uint64_t> physical;
    uint64_t samples;
    // Through MAP_PRIVATE, so it may be a copy. It counts if a shared mapping has the same page.
    bool is_private = false;
};

// Sightings are never cut into pages unless those are shared, so a run's length costs nothing.
class PageSweep {
public:
    // It stops listing pages once they would have more than `most_uses` in all.
    PageSweep(uint64_t page_size, uint64_t most_uses) : page_size_(page_size), room_(most_uses) {}

    // Adds the file's shared pages that have samples, or else those that have none.
    void add(uint32_t file, std::span<const Sighting> sightings, bool with_samples,
             std::vector<Sharing::Page>& pages);

    uint64_t pages_left_out() const { return pages_left_out_; }

private:
    uint64_t page_size_;
    uint64_t room_;
    uint64_t pages_left_out_ = 0;
};

}  // namespace perfx
