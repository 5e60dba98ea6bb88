// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/allocation_tracker.h"

#include <fmt/core.h>
#include <mutex>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "recorder/allocations/sample_news.h"
#include "recorder/allocations/tracking_warnings.h"

namespace perfx {
namespace {

// No recording has this type.
constexpr uint32_t round_mark = 0xfffe;

constexpr uint64_t millisecond = 1'000'000;
// The rings are looked at this often, which bounds the last window of a thread that goes quiet.
constexpr uint64_t look_period = millisecond, idle_look_period = 4 * millisecond;
// The hardware must be stopped for each round of a trace, which costs more.
constexpr uint64_t round_period = 4 * millisecond, round_period_with_traces = 20 * millisecond;
// The kernel can be held up between timing a sample and writing it. The logs wait for that as long
// as they do not take much memory.
constexpr uint64_t usual_delay_us = 100'000, shortest_delay_us = 500;
constexpr size_t comfortable_backlog = 2 << 20;
// Beyond this the rings are left to fill, and their threads wait.
constexpr size_t largest_backlog = 256 << 20;
// A backlog is played in slices of this length, so that the rings do not fill meanwhile.
constexpr uint64_t slice_us = 200;
constexpr uint64_t pmu_skid_us = 2;

// The tables grow with the objects that live, and must not take the memory that the program needs.
void check_own_memory() {
    rlimit limit{};
    getrlimit(RLIMIT_RSS, &limit);
    const auto page_size = static_cast<uint64_t>(getpagesize());
    const uint64_t most = std::min<uint64_t>(
        limit.rlim_cur, static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * page_size / 4);
    // The second figure is the resident pages.
    const std::string figures = read_text("/proc/self/statm").value_or("0 0");
    if (parse_unsigned(split(figures, " ").at(1)).value_or(0) * page_size > most)
        throw Error(
            fmt::format("so many objects live that the recorder took more than {} MiB, which is "
                        "a quarter of the memory or `ulimit -m`",
                        most >> 20));
}

constexpr uint64_t span_period = 200 * millisecond;
constexpr size_t most_open_spans = 1 << 14;

// perf's clocks are those of the first time namespace. In another, clock_gettime() is ahead by
// this.
uint64_t time_namespace_offset(clockid_t clock) {
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_RAW && clock != CLOCK_BOOTTIME)
        return 0;
    const std::string offsets = read_text("/proc/self/timens_offsets").value_or("");
    const auto words = split(offsets, " \n");
    const auto name = std::ranges::find(words, clock == CLOCK_BOOTTIME ? "boottime" : "monotonic");
    if (words.end() - name < 3)
        return 0;
    const auto number = [](std::string_view word) {
        return static_cast<uint64_t>(strtoll(std::string(word).c_str(), nullptr, 10));
    };
    return number(name[1]) * 1000 * millisecond + number(name[2]);
}

}  // namespace

class AllocationTracker::Impl {
public:
    Impl(std::optional<clockid_t> clock, const std::string& command)
        : clock_(clock), clock_offset_(clock ? time_namespace_offset(*clock) : 0), shared_(clock) {
        if (auto why = why_command_is_untracked(command, shared_.loader()))
            warnings.push_back(std::move(*why));
        else
            preload = shared_.library_path();
    }
    ~Impl() { stop(); }

    uint64_t now() const { return alloc_ticks(shared_.tick_clock()); }

    void start(Sources sources) {
        if (!clock_ && !sources.scale) {
            warnings.emplace_back("allocations are not tracked, as the trace's times are unknown");
            shared_.close();
            done_ = make_allocation_records({});
            return;
        }
        scale_ = sources.scale;
        reader_.emplace(std::move(sources.events), scale_);
        player_.emplace(shared_, ticks_, sources.workload,
                        sources.has_skid ? pmu_skid_us * shared_.ticks_per_microsecond() : 0);
        // The recording says from its start that allocations are tracked.
        done_ = make_allocation_records({});
        read_clocks();
        thread_ = std::thread([this] { run(); });
    }

    // Takes the marks out, and returns the size that is left.
    size_t read(std::span<char> records) {
        size_t kept = 0;
        uint64_t mark = 0;
        for (size_t at = 0; at < records.size();) {
            const Bytes rest = std::as_bytes(records.subspan(at));
            const Record record = record_at(rest, false);
            if (record.type == round_mark) {
                mark = record.body().read<uint64_t>();
            } else {
                if (reader_)
                    reader_->read(record, rest, read_);
                if (kept != at)
                    std::memmove(&records[kept], &records[at], record.length);
                kept += record.length;
            }
            at += record.length;
        }
        const std::lock_guard lock(mutex_);
        if (!failure_) {
            std::ranges::copy(read_.news, std::back_inserter(queued_.news));
            std::ranges::move(read_.mappings, std::back_inserter(queued_.mappings));
        }
        read_.news.clear();
        read_.mappings.clear();
        sampled_until_ = std::max(sampled_until_, mark);
        return kept;
    }

    std::string take_done() {
        const std::lock_guard lock(mutex_);
        return std::exchange(done_, {});
    }

    void finish() {
        stop();
        if (failure_)
            warnings.emplace_back(
                fmt::format("the tracking of allocations ended early: {}", *failure_),
                "later samples are shown as [not tracked]");
        if (player_)
            std::ranges::move(warnings_of(gaps(), shared_.loader()), std::back_inserter(warnings));
    }

    std::string preload;
    std::vector<Error> warnings;
    uint64_t round_start = 0;

private:
    // Nothing can be tracked below a command that is not, and the user has been told of that.
    TrackingGaps gaps() const {
        return player_ && !preload.empty() ? player_->gaps() : TrackingGaps();
    }

    void stop() {
        if (thread_.joinable()) {
            {
                const std::lock_guard lock(mutex_);
                is_ending_ = true;
            }
            shared_.wake();
            thread_.join();
        }
        shared_.close();
    }

    // The tightest of a few tries is one that no interrupt fell into.
    void read_clocks() {
        TickClock::Reading best{};
        uint64_t narrowest = UINT64_MAX;
        for (int tries = 0; tries < 4; tries++) {
            const uint64_t before = now();
            const uint64_t time = clock_   ? nanoseconds_now(*clock_) - clock_offset_
                                  : scale_ ? time_of_counter(*scale_, before)
                                           : 0;
            if (const uint64_t width = clock_ ? now() - before : 0; width < narrowest) {
                narrowest = width;
                best = {before + width / 2, time};
            }
        }
        ticks_.add(best);
    }

    // Returns the time up to which all samples have come, or nothing after the last.
    std::optional<uint64_t> take_news(LogPlayer& player) {
        std::unique_lock lock(mutex_);
        std::swap(taken_, queued_);
        const bool is_last = is_ending_;
        const uint64_t until = std::exchange(last_sampled_until_, sampled_until_);
        const uint64_t latest = sampled_until_;
        lock.unlock();

        if (latest != until || is_last || !taken_.news.empty() || !taken_.mappings.empty())
            read_clocks();
        for (const ProcessNews& news : taken_.news)
            player.add(news);
        for (RoundNews::MappedProgram& map : taken_.mappings)
            player.add_mapping(map.pid, map.time, std::move(map.path));
        taken_.news.clear();
        taken_.mappings.clear();
        return is_last ? std::nullopt : std::optional(latest);
    }

    void write_spans(LogPlayer& player, bool is_last) {
        const std::string records = make_allocation_records(player.take_records(is_last));
        const std::lock_guard lock(mutex_);
        done_ += records;
    }

    void run() try {
        LogPlayer& player = player_.value();
        uint64_t logged_until = 0, played_until = 0, written = nanoseconds_now(CLOCK_MONOTONIC);
        const uint64_t first_tick = now();
        while (const auto sampled_until = take_news(player)) {
            if (player.unplayed_bytes() < largest_backlog || logged_until <= *sampled_until)
                logged_until = player.read_logs();
            const bool is_pressed = player.unplayed_bytes() > comfortable_backlog;
            const uint64_t delay =
                (is_pressed ? shortest_delay_us : usual_delay_us) * shared_.ticks_per_microsecond();
            const uint64_t playable =
                std::min(logged_until, *sampled_until - std::min(*sampled_until, delay));
            const uint64_t slice_end =
                std::max(played_until, first_tick) + slice_us * shared_.ticks_per_microsecond();
            played_until = is_pressed ? std::min(playable, slice_end) : playable;
            player.play_until(played_until);

            if (const uint64_t time = nanoseconds_now(CLOCK_MONOTONIC);
                time - written > span_period || player.span_count() > most_open_spans) {
                write_spans(player, false);
                written = time;
                check_own_memory();
            }
            shared_.wait(played_until < playable       ? 0
                         : is_pressed                  ? slice_us * 1000
                         : player.unplayed_bytes() > 0 ? look_period
                                                       : idle_look_period);
        }
        player.read_logs();
        player.play_until(UINT64_MAX);
        write_spans(player, true);
    } catch (const std::exception& error) {
        shared_.close();
        const std::lock_guard lock(mutex_);
        failure_ = error.what();
    }

    const std::optional<clockid_t> clock_;
    const uint64_t clock_offset_;
    SharedLogs shared_;
    std::optional<CounterScale> scale_;

    // These are the draining thread's.
    std::optional<NewsReader> reader_;
    RoundNews read_;

    // These are the playing thread's.
    TickClock ticks_;
    std::optional<LogPlayer> player_;
    RoundNews taken_;
    uint64_t last_sampled_until_ = 0;

    // This guards what follows.
    std::mutex mutex_;
    RoundNews queued_;
    uint64_t sampled_until_ = 0;
    std::string done_;
    bool is_ending_ = false;
    std::optional<std::string> failure_;

    std::thread thread_;
};

AllocationTracker::AllocationTracker(std::optional<clockid_t> clock, const std::string& command)
    : impl_(std::make_unique<Impl>(clock, command)),
      longest_pause_(clock ? round_period : round_period_with_traces) {}

AllocationTracker::~AllocationTracker() = default;

std::string AllocationTracker::preload() const {
    return impl_->preload;
}

void AllocationTracker::start(Sources sources) {
    impl_->start(std::move(sources));
}

void AllocationTracker::begin_round() {
    impl_->round_start = impl_->now();
}

void AllocationTracker::end_round(std::string& round) {
    round += make_record(round_mark, 0, ByteWriter().u64(impl_->round_start).bytes());
}

void AllocationTracker::exchange(std::string& records) {
    records.resize(seen_ + impl_->read(std::span(records).subspan(seen_)));
    records += impl_->take_done();
    seen_ = records.size();
}

void AllocationTracker::before_writing(std::string& records) {
    exchange(records);
    seen_ = 0;
}

void AllocationTracker::finish(std::string& records) {
    exchange(records);
    impl_->finish();
    exchange(records);
}

std::vector<Error> AllocationTracker::take_warnings() {
    return std::exchange(impl_->warnings, {});
}

}  // namespace perfx
