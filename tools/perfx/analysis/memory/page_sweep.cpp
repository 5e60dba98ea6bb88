// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/page_sweep.h"

namespace perfx {
namespace {

// The sightings that cover one offset.
class Cover {
public:
    void toggle(const Sighting& sighting) {
        const bool enters = members_.insert(&sighting).second;
        if (!enters)
            members_.erase(&sighting);
        const int step = enters ? 1 : -1;
        if ((by_pid_[sighting.pid] += step) == 0)
            by_pid_.erase(sighting.pid);
        located_ += sighting.physical && !sighting.is_private ? step : 0;
        sampled_ += sighting.samples > 0 ? step : 0;
    }

    const std::set<const Sighting*>& members() const { return members_; }
    bool may_be_shared() const { return by_pid_.size() > 1 && located_ > 0; }
    bool has_samples() const { return sampled_ > 0; }

private:
    std::set<const Sighting*> members_;
    std::map<int, int64_t> by_pid_;
    int64_t located_ = 0;
    int64_t sampled_ = 0;
};

// Leaves one use for each process and address, with its strongest evidence.
void merge_uses(Sharing::Page& page) {
    std::ranges::sort(page.uses, {}, [](const Sharing::Use& use) {
        return std::tuple(use.pid, use.address, use.evidence);
    });
    std::vector<Sharing::Use> merged;
    for (const Sharing::Use& use : page.uses) {
        const bool is_new_process = merged.empty() || merged.back().pid != use.pid;
        page.processes += is_new_process ? 1 : 0;
        page.samples += use.samples;
        if (is_new_process || merged.back().address != use.address)
            merged.push_back(use);
        else
            merged.back().samples += use.samples;
    }
    page.uses = std::move(merged);
}

void add_pages_at(uint32_t file, uint64_t offset, const Cover& cover,
                  std::vector<Sharing::Page>& pages) {
    // There are several if the page was moved, or evicted and read again.
    std::map<uint64_t, std::vector<Sharing::Use>> by_physical;
    std::vector<Sharing::Use> unlocated;
    for (const bool is_private : {false, true}) {
        for (const Sighting* seen : cover.members()) {
            const uint64_t into = offset - seen->offset,
                           physical = seen->physical.value_or(0) + into;
            if (seen->is_private == is_private && (!is_private || by_physical.contains(physical)))
                (seen->physical ? by_physical[physical] : unlocated)
                    .push_back({seen->pid, seen->evidence, seen->address + into, seen->samples});
        }
    }
    for (auto& [physical, uses] : by_physical) {
        if (by_physical.size() == 1)
            uses.insert(uses.end(), unlocated.begin(), unlocated.end());
        Sharing::Page page = {physical, file, offset, 0, 0, std::move(uses)};
        merge_uses(page);
        if (page.processes > 1)
            pages.push_back(std::move(page));
    }
}

}  // namespace

void PageSweep::add(uint32_t file, std::span<const Sighting> sightings, bool with_samples,
                    std::vector<Sharing::Page>& pages) {
    std::vector<std::pair<uint64_t, const Sighting*>> edges;
    for (const Sighting& sighting : sightings) {
        if (sighting.offset + sighting.size <= sighting.offset)
            continue;
        edges.emplace_back(sighting.offset, &sighting);
        edges.emplace_back(sighting.offset + sighting.size, &sighting);
    }
    std::ranges::sort(edges);

    Cover cover;
    for (size_t i = 0; i + 1 < edges.size(); i++) {
        cover.toggle(*edges[i].second);
        if (!cover.may_be_shared() || cover.has_samples() != with_samples)
            continue;
        const uint64_t count = (edges[i + 1].first - edges[i].first) / page_size_;
        const uint64_t listed = std::min(count, room_ / cover.members().size());
        room_ -= listed * cover.members().size();
        pages_left_out_ += std::min(count - listed, UINT64_MAX - pages_left_out_);
        for (uint64_t page = 0; page < listed; page++)
            add_pages_at(file, edges[i].first + page * page_size_, cover, pages);
    }
}

}  // namespace perfx
