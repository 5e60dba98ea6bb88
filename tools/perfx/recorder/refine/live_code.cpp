// SPDX-License-Identifier: GPL-2.0
#include "recorder/refine/live_code.h"

#include <cerrno>
#include <csignal>
#include <utility>

namespace perfx {

LiveCode::Image* LiveCode::image_at(int pid, uint64_t time) {
    const auto process = processes_.find(pid);
    if (process == processes_.end())
        return nullptr;
    const auto later = process->second.upper_bound(time);
    return later != process->second.begin() ? &std::prev(later)->second : nullptr;
}

void LiveCode::add(Image& image, Code code) {
    const uint64_t first = code.region.first, last = code.region.last;
    for (auto at = image.present.lower_bound(first);
         at != image.present.end() && at->second.region.first <= last;) {
        Code old = std::move(at->second);
        at = image.present.erase(at);
        if (old.region.first < first)
            image.present.emplace(first - 1, old).first->second.region.last = first - 1;
        if (old.region.last > last)
            image.present.emplace(old.region.last, old).first->second.region.first = last + 1;
        old.until = code.since;
        image.replaced.push_back(std::move(old));
    }
    image.present.emplace(last, std::move(code));
}

void LiveCode::apply(const Change& change) {
    changed_[change.pid] = std::max(changed_[change.pid], change.time);
    latest_ = std::max(latest_, change.time);
    // The id may be a new process's.
    if (change.kind != Change::Kind::mapping) {
        leaderless_.erase(change.pid);
        gone_.erase(change.pid);
    }
    switch (change.kind) {
    case Change::Kind::mapping: {
        Image* image = image_at(change.pid, change.time);
        add(image != nullptr ? *image : processes_[change.pid][0],
            {change.region, change.table, change.time});
        break;
    }
    case Change::Kind::fork: {
        const Image* parents = image_at(change.parent, change.time);
        processes_[change.pid][change.time] = parents != nullptr ? *parents : Image();
        break;
    }
    case Change::Kind::exec:
        processes_[change.pid][change.time] = {};
        break;
    case Change::Kind::exit:
        leaderless_.insert(change.pid);
    }
}

void LiveCode::forget_the_past() {
    // A sample is unwound well within this many nanoseconds of any later record.
    constexpr uint64_t longest_disorder = 1'000'000'000;
    if (latest_ < forgotten_ + 2 * longest_disorder)
        return;
    const uint64_t time = forgotten_ = latest_ - longest_disorder;
    entered_ = nullptr;
    std::erase_if(changed_, [&](const auto& entry) {
        const auto process = processes_.find(entry.first);
        if (process == processes_.end())
            return true;
        Images& images = process->second;
        if (const auto later = images.upper_bound(time); later != images.begin())
            images.erase(images.begin(), std::prev(later));
        for (auto& [since, image] : images)
            std::erase_if(image.replaced, [&](const Code& code) { return code.until < time; });
        return entry.second < time;
    });
    // Other threads can outlive the first, and the records do not say which is the last. So a
    // process is forgotten only once it has been seen to be gone, and its last samples have had
    // their turn.
    std::erase_if(gone_, [&](const auto& entry) {
        if (entry.second < time)
            processes_.erase(entry.first);
        return entry.second < time;
    });
    const auto is_seen_gone = [&](int pid) {
        const bool is_gone = kill(pid, 0) != 0 && errno == ESRCH;
        if (is_gone)
            gone_.try_emplace(pid, latest_);
        return is_gone;
    };
    std::erase_if(leaderless_, is_seen_gone);
    // The record of an exit can be lost.
    if (latest_ >= swept_ + 60 * longest_disorder) {
        if (std::exchange(swept_, latest_) != 0) {
            for (const auto& [pid, images] : processes_)
                is_seen_gone(pid);
        }
    }
}

void LiveCode::enter(int pid, uint64_t time) {
    entered_ = nullptr;
    birth_ = 0;
    is_superseded_ = false;
    if (const auto process = processes_.find(pid); process != processes_.end()) {
        const auto later = process->second.upper_bound(time);
        is_superseded_ = later != process->second.end();
        if (later != process->second.begin()) {
            birth_ = std::prev(later)->first;
            entered_ = &std::prev(later)->second;
        }
    }
    time_ = time;
    latest_ = std::max(latest_, time);
}

CodeRegion LiveCode::code_at(uint64_t address) {
    if (entered_ == nullptr)
        return {};
    const auto found = entered_->present.lower_bound(address);
    if (found == entered_->present.end() || address < found->second.region.first)
        return {};
    if (found->second.since <= time_)
        return found->second.region;
    for (const Code& code : entered_->replaced) {
        if (code.region.first <= address && address <= code.region.last && code.since <= time_ &&
            time_ < code.until)
            return {code.region.kind, address, address, code.region.table, code.region.to_offset};
    }
    return {};
}

}  // namespace perfx
