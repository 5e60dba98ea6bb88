// SPDX-License-Identifier: GPL-2.0
#include "recorder/page_snapshot.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "live/host/pagemap.h"
#include "live/host/processes.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;

// What a mapping costs beside its pages, so that many small ones are bounded too.
constexpr uint64_t pages_per_mapping = 32;

uint64_t page_size() {
    return static_cast<uint64_t>(getpagesize());
}

std::chrono::nanoseconds thread_cpu_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void PageSnapshot::watch(int pid) {
    const std::lock_guard lock(mutex_);
    if (newcomers_.empty())
        news_.notify_one();
    newcomers_.insert(pid);
}

void PageSnapshot::start(Extras& so_far) {
    read_all();
    copy_to(so_far, std::chrono::steady_clock::now());
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void PageSnapshot::finish(Extras& extras) {
    thread_ = {};
    const auto last_round = std::chrono::steady_clock::now();
    read_all();
    copy_to(extras, last_round);
}

// Often while pages keep coming, seldom once they do not, and in a fiftieth of one CPU's time
// after the first few milliseconds.
void PageSnapshot::run(const std::stop_token& stop) {
    constexpr int rest_per_work = 50;
    constexpr std::chrono::nanoseconds shortest = 2ms, longest = 200ms, in_advance = 250ms;
    auto paid_until = std::chrono::steady_clock::now();
    for (auto pause = shortest; !stop.stop_requested();) {
        const auto before = thread_cpu_time();
        pause = read_all() ? shortest : std::min(2 * pause, longest);
        paid_until = std::max(paid_until, std::chrono::steady_clock::now()) +
                     rest_per_work * (thread_cpu_time() - before);

        std::unique_lock lock(mutex_);
        news_.wait_until(lock, stop, paid_until - in_advance, [] { return false; });
        if (news_.wait_for(lock, stop, pause, [&] { return !newcomers_.empty(); }))
            pause = shortest;
    }
}

bool PageSnapshot::read_all() {
    {
        const std::lock_guard lock(mutex_);
        watched_.insert(newcomers_.begin(), newcomers_.end());
        newcomers_.clear();
    }
    watched_.erase(getpid());
    bool found = false;
    for (const int pid : std::set(watched_)) {
        try {
            found |= read_process(pid);
        } catch (const Error&) {
            // Descriptors ran out. There may be one in the next round.
        }
    }
    return found;
}

bool PageSnapshot::read_process(int pid) {
    const ProcessMaps maps(pid);
    std::vector<MmapRecord> shared = maps.all();
    std::erase_if(shared, [](const MmapRecord& map) { return (map.flags & MAP_SHARED) == 0; });
    const auto status = shared.empty() ? std::nullopt : status_of(pid);
    if (!status) {
        watched_.erase(pid);
        return false;
    }
    const Fd pagemap(open((maps.directory() + "/pagemap").c_str(), O_RDONLY | O_CLOEXEC));
    // Small ones first, so that a large one cannot use up their room.
    std::ranges::stable_sort(shared, {}, &MmapRecord::size);
    bool found = false;
    for (const MmapRecord& map : shared)
        found |= read_mapping(pagemap, map, status->name);
    return found;
}

bool PageSnapshot::read_mapping(const Fd& pagemap, const MmapRecord& map,
                                const std::string& command) {
    const Key key = {map.pid, map.start, map.offset, map.major, map.minor, map.inode};
    if (!mappings_.contains(key)) {
        // Past the bound, one entry stands for all that is left out.
        if (room_ < pages_per_mapping) {
            uint64_t& size = mappings_[{}].known.size;
            size = std::max(size, map.size);
            return false;
        }
        room_ -= pages_per_mapping;
        mappings_[key].known = {map.pid,   command,    map.start,
                                0,         map.offset, map.major,
                                map.minor, map.inode,  std::string(map.path),
                                {}};
    }
    Mapping& mapping = mappings_[key];
    mapping.known.command = command;
    mapping.known.size = std::max(mapping.known.size, map.size);
    const uint64_t pages =
        std::min({map.size / page_size(), most_of_a_mapping, mapping.frames.size() + room_});
    if (pages > mapping.frames.size()) {
        room_ -= pages - mapping.frames.size();
        mapping.frames.resize(pages);
    }

    entries_.resize(pages);
    bool found = false;
    const size_t count = read_frames(pagemap, map.start, entries_);
    for (size_t i = 0; i < count; i++) {
        if (const uint64_t frame = entries_[i])
            found |= std::exchange(mapping.frames[i], frame) != frame;
    }
    const auto now = std::chrono::steady_clock::now();
    if (found || mapping.changed == decltype(now)())
        mapping.changed = now;
    if (count == pages)
        mapping.read = now;
    return found;
}

void PageSnapshot::copy_to(Extras& extras, std::chrono::steady_clock::time_point last_round) const {
    // A process that had just mapped it may have gone on to fill it, and exited unseen.
    constexpr auto settling_time = 100ms;
    extras.has_snapshot = true;
    extras.shared_mappings.clear();
    extras.pages_left_out = 0;
    for (const auto& [key, mapping] : mappings_) {
        SharedMapping copy = mapping.known;
        const uint64_t left_out = copy.size / page_size() - mapping.frames.size();
        extras.pages_left_out += left_out;
        copy.is_whole = left_out == 0 && (mapping.read >= last_round ||
                                          mapping.read - mapping.changed >= settling_time);
        for (size_t i = 0; i < mapping.frames.size(); i++) {
            const uint64_t frame = mapping.frames[i];
            if (frame == 0)
                continue;
            if (i == 0 || mapping.frames[i - 1] == 0 || mapping.frames[i - 1] + 1 != frame)
                copy.runs.push_back({copy.start + i * page_size(), frame * page_size(), 0});
            copy.runs.back().pages++;
        }
        if (!copy.runs.empty() || copy.is_whole)
            extras.shared_mappings.push_back(std::move(copy));
    }
}

}  // namespace perfx
