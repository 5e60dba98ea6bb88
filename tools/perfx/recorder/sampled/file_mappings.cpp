// SPDX-License-Identifier: GPL-2.0
#include "recorder/sampled/file_mappings.h"

#include <algorithm>
#include <utility>

namespace perfx {

const FileMappings::Region* FileMappings::Regions::at(uint64_t address, uint64_t time) const {
    const auto found = present.lower_bound(address);
    if (found != present.end() && found->second.first <= address && found->second.since <= time)
        return &found->second;
    for (auto old = replaced.rbegin(); old != replaced.rend() && time < old->until; ++old) {
        if (old->first <= address && address <= old->last && old->since <= time)
            return &*old;
    }
    return nullptr;
}

FileMappings::Process& FileMappings::change(int pid, uint64_t time) {
    until_ = 0;
    changes_++;
    changed_.insert(pid);
    Process& process = processes_[pid];
    process.changed = std::max(process.changed, time);
    if (process.images.empty())
        process.images.emplace_back(0, std::make_shared<Regions>());
    return process;
}

void FileMappings::map(int pid, Region region) {
    std::shared_ptr<Regions>& regions = change(pid, region.since).images.back().second;
    if (region.continues) {
        const auto below = regions->present.find(region.first - 1);
        if (below != regions->present.end() && !below->second.continues) {
            region.file = below->second.file;
            region.to_offset = below->second.to_offset;
            region.mapped_end = region.first + region.to_offset;
        }
    }
    const auto next_covered = [&] {
        const auto found = regions->present.lower_bound(region.first);
        return found != regions->present.end() && found->second.first <= region.last
                   ? found
                   : regions->present.end();
    };
    if (region.file == 0 && next_covered() == regions->present.end())
        return;

    if (regions.use_count() > 1)
        regions = std::make_shared<Regions>(*regions);
    std::map<uint64_t, Region>& present = regions->present;
    for (auto covered = next_covered(); covered != present.end(); covered = next_covered()) {
        Region old = covered->second;
        present.erase(covered);
        if (old.first < region.first)
            present.emplace(region.first - 1, old).first->second.last = region.first - 1;
        if (old.last > region.last)
            present.emplace(old.last, old).first->second.first = region.last + 1;
        old.until = region.since;
        regions->replaced.push_back(old);
    }
    if (region.file != 0)
        present.emplace(region.last, region);
}

void FileMappings::start_thread(int pid, int tid) {
    change(pid, 0).threads.insert(tid);
}

void FileMappings::fork(int pid, int parent, uint64_t time) {
    const std::shared_ptr<Regions> inherited = change(parent, time).images.back().second;
    // The id may have been another process's.
    Process& child = change(pid, time);
    child.images.emplace_back(time, inherited);
    child.threads.clear();
    child.has_lost_its_leader = false;
}

// The thread that calls exec becomes the leader, and the others are gone.
void FileMappings::exec(int pid, uint64_t time) {
    Process& process = change(pid, time);
    process.images.emplace_back(time, std::make_shared<Regions>());
    process.threads.clear();
    process.has_lost_its_leader = false;
}

void FileMappings::exit(int pid, int tid, uint64_t time) {
    Process& process = change(pid, time);
    process.threads.erase(tid);
    process.has_lost_its_leader |= tid == pid;
}

void FileMappings::forget_before(uint64_t time) {
    until_ = 0;
    changes_++;
    std::erase_if(changed_, [&](int pid) {
        Process& process = processes_.at(pid);
        const bool is_settled = process.changed < time;
        if (is_settled && process.has_lost_its_leader && process.threads.empty()) {
            processes_.erase(pid);
            return true;
        }
        auto& images = process.images;
        while (images.size() > 1 && images[1].first < time)
            images.erase(images.begin());
        std::erase_if(images.back().second->replaced,
                      [&](const Region& old) { return old.until < time; });
        return is_settled;
    });
}

void FileMappings::enter(int pid, uint64_t time) {
    time_ = time;
    if (pid == pid_ && time >= from_ && time < until_)
        return;
    pid_ = pid;
    from_ = 0;
    until_ = UINT64_MAX;
    entered_ = stale_ = nullptr;
    last_found_ = nullptr;
    const auto process = processes_.find(pid);
    if (process == processes_.end())
        return;
    for (const auto& [since, regions] : process->second.images) {
        if (since > time) {
            until_ = since;
            break;
        }
        from_ = since;
        stale_ = std::exchange(entered_, regions.get());
    }
}

const FileMappings::Region* FileMappings::search(uint64_t address, bool stale_too) {
    if (const Region* found = entered_ != nullptr ? entered_->at(address, time_) : nullptr)
        return last_found_ = found;
    return stale_too && stale_ != nullptr ? stale_->at(address, time_) : nullptr;
}

}  // namespace perfx
