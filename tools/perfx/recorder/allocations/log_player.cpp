// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/log_player.h"

#include <cerrno>
#include <csignal>

namespace perfx {
namespace {

using NewsKind = ProcessNews::Kind;

// The largest copy that realloc() makes takes a tenth of this.
constexpr uint64_t longest_call_us = 500'000;
// A program that has not loaded the library by then will not do so.
constexpr uint64_t longest_start_ns = 1'000'000'000;

void note_program(const std::string& path, std::set<std::string>& paths) {
    constexpr size_t most_paths = 1000;
    if (!path.empty() && paths.size() < most_paths)
        paths.insert(path);
}

void extend(AllocationSpan& span, uint64_t time) {
    span.first_time = std::min(span.first_time, time);
    span.last_time = std::max(span.last_time, time);
}

}  // namespace

LogPlayer::LogPlayer(SharedLogs& shared, const TickClock& clock, int workload, uint64_t skid)
    : shared_(shared), clock_(clock), workload_(workload), skid_(skid) {}

uint64_t LogPlayer::read_logs() {
    const auto now = [&] { return alloc_ticks(shared_.tick_clock()); };
    // A store can take a moment to be seen from another CPU.
    const uint64_t microsecond = shared_.ticks_per_microsecond(), before = now() - microsecond;
    for (std::unique_ptr<SharedLogs::Slot>& slot : shared_.take_opened_slots()) {
        const uint64_t opened = std::max(std::min(slot->memory().opened, now()), read_until_);
        auto log = std::make_unique<ThreadLog>(slot->memory(), opened, pool_, stacks_);
        news_.push_back({NewsKind::log, log->pid(), 0, ++last_number_, opened});
        logs_[last_number_] = {std::move(slot), std::move(log)};
    }
    for (const alloc_notice& notice : shared_.take_notices())
        news_.push_back({NewsKind::failure, notice.pid, 0, notice.failure, notice.ticks});

    read_until_ = std::max(read_until_, before);
    uint64_t horizon = read_until_;
    for (const auto& [number, open] : logs_) {
        ThreadLog& log = *open.log;
        if (log.horizon() + longest_call_us * microsecond < before)
            log.give_up_on_call();
        const bool was_damaged = log.is_damaged();
        const uint64_t known_until = log.horizon();
        log.read(before, now);
        if (log.is_damaged() && !was_damaged)
            news_.push_back({NewsKind::failure, log.pid(), 0, ALLOC_NO_FAILURE, known_until});
        horizon = std::min(horizon, log.horizon());
    }
    return horizon;
}

void LogPlayer::add(ProcessNews news) {
    news.ticks = clock_.ticks_of(news.time);
    if (news.kind == NewsKind::sample)
        news.ticks -= std::min(news.ticks, skid_);
    news_.push_back(news);
}

void LogPlayer::add_mapping(int pid, uint64_t time, std::string path) {
    paths_[++last_number_] = std::move(path);
    add({NewsKind::mapping, pid, time, last_number_});
}

void LogPlayer::play_until(uint64_t ticks) {
    ticks -= std::min(ticks, skid_);
    const auto order = [](const ProcessNews& news) { return std::pair(news.ticks, news.kind); };
    const auto unsorted = news_.begin() + static_cast<ptrdiff_t>(sorted_news_);
    std::ranges::sort(unsorted, news_.end(), {}, order);
    std::ranges::inplace_merge(news_, unsorted, {}, order);

    auto next = news_.begin();
    for (; next != news_.end() && next->ticks < ticks; ++next)
        play(*next);
    news_.erase(news_.begin(), next);
    sorted_news_ = news_.size();

    played_until_ = std::max(played_until_, ticks);
    for (auto& [pid, process] : processes_) {
        if (process.objects && !shared_.has_lost_notices()) {
            process.objects->advance(ticks);
            continue;
        }
        process.objects.reset();
        for (const uint64_t number : process.logs) {
            for (ThreadLog& log = *logs_.at(number).log; !log.empty();)
                log.pop();
        }
    }
    if (stacks_.is_crowded())
        forget_unused_stacks();
}

void LogPlayer::play(const ProcessNews& news) {
    if (news.kind == NewsKind::sample && news.pid == ProcessNews::any_process) {
        for (auto& [pid, process] : processes_)
            play_sample(news, pid, process);
    } else if (news.kind == NewsKind::sample) {
        play_sample(news, news.pid, processes_[news.pid]);
    } else if (news.kind == NewsKind::log) {
        play_log(news);
    } else if (news.kind == NewsKind::failure) {
        play_failure(news);
    } else if (news.kind == NewsKind::mapping) {
        // The kernel maps the program before its loader.
        std::string path = std::move(paths_.extract(news.value).mapped());
        if (Process& process = processes_[news.pid]; process.path.empty())
            process.path = std::move(path);
    } else if (const Process& known = processes_[news.pid]; known.since > news.ticks) {
        // The record is late, and the process's own log has already told of it.
    } else if (news.kind == NewsKind::fork) {
        play_fork(news);
    } else {
        start_process(news.pid, news.ticks, true);
    }
}

LogPlayer::Process& LogPlayer::start_process(int pid, uint64_t ticks, bool by_exec) {
    Process& process = processes_[pid];
    const bool is_of_the_workload = by_exec && (process.is_of_the_workload || pid == workload_);
    end_process(process, by_exec);
    process = Process();
    process.since = ticks;
    process.is_of_the_workload = is_of_the_workload;
    process.was_executed = by_exec;
    return process;
}

void LogPlayer::end_process(Process& process, bool by_exec) {
    if (process.untracked)
        records_.spans.push_back(*process.untracked);
    if (process.is_of_the_workload && process.was_executed && process.image == 0)
        note_program(process.path, by_exec ? gaps_.launchers : gaps_.without_library);
    if ((process.program_flags & ALLOC_HAS_OWN_MALLOC) != 0)
        note_program(process.path, gaps_.with_own_malloc);
    if ((process.program_flags & ALLOC_IS_GO) != 0)
        note_program(process.path, gaps_.in_go);
    process.objects.reset();
    for (const uint64_t number : process.logs)
        logs_.erase(number);
}

void LogPlayer::play_fork(const ProcessNews& news) {
    Process& child = start_process(news.pid, news.ticks, false);
    Process& parent = processes_[static_cast<int>(news.value)];
    child.is_of_the_workload = parent.is_of_the_workload;
    child.path = parent.path;
    child.image = parent.image;
    // After a late record, the parent's objects are no longer those that the child got.
    if (parent.objects && news.ticks >= played_until_) {
        parent.objects->advance(news.ticks);
        child.objects = parent.objects->fork();
    }
}

void LogPlayer::play_log(const ProcessNews& news) {
    ThreadLog& log = *logs_.at(news.value).log;
    Process& process = processes_[news.pid];
    // The record of an exec can be lost.
    if (process.image != 0 && process.image != log.image())
        start_process(news.pid, news.ticks, true);
    if (process.image == 0) {
        // Nothing can have been allocated while the loader ran.
        process.untracked.reset();
        process.objects = std::make_unique<ProcessObjects>();
        process.image = log.image();
        process.since = news.ticks;
    }
    process.has_own_log = true;
    process.gone = 0;
    process.program_flags = log.program_flags();
    process.logs.push_back(news.value);
    if (process.objects)
        process.objects->add_log(log);
}

void LogPlayer::play_failure(const ProcessNews& news) {
    if (news.value == ALLOC_NO_FAILURE)
        gaps_.damaged_logs++;
    else
        gaps_.failures[static_cast<uint32_t>(std::min<uint64_t>(news.value, UINT8_MAX))]++;
    Process& named = processes_[news.pid];
    if (news.value != ALLOC_IN_OTHER_NAMESPACE) {
        named.objects.reset();
        // It did load the library, so that is not what to warn of.
        named.was_executed = false;
        return;
    }
    // It is one of the descendants that have logged nothing.
    for (auto& [pid, process] : processes_) {
        if (pid != news.pid && process.image == named.image && !process.has_own_log)
            process.objects.reset();
    }
}

void LogPlayer::play_sample(const ProcessNews& news, int pid, Process& process) {
    if (!process.objects) {
        if (!process.untracked)
            process.untracked = {
                .pid = pid, .end = without_tag(UINT64_MAX), .first_time = news.time};
        extend(*process.untracked, news.time);
        return;
    }
    auto span = process.objects->find(news.value, news.ticks, news.ticks + skid_);
    if (!span)
        return;
    span->pid = pid;
    span->stack = number_of_stack(span->stack);
    span->first_time = span->last_time = news.time;
    if (!span->is_object()) {
        records_.spans.push_back(*span);
        return;
    }
    const SpanKey key = {pid, span->low, span->end, span->identity, span->stack};
    extend(open_spans_.try_emplace(key, *span).first->second, news.time);
}

uint32_t LogPlayer::number_of_stack(uint32_t index) {
    AllocatingStack& stack = stacks_[index].stack;
    if (index != 0 && stack.number == 0) {
        stack.number = ++written_stacks_;
        records_.stacks.push_back(stack);
        records_.stacks.back().time = clock_.time_of(stack.time);
    }
    return stack.number;
}

// The kernel tells of each thread's exit, but those records can be lost, and a log's slot must not
// be given away while its thread can still write it.
void LogPlayer::forget_the_dead() {
    for (auto next = processes_.begin(); next != processes_.end();) {
        auto& [pid, process] = *next;
        if (process.gone == 0 && (pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH)))
            process.gone = alloc_ticks(shared_.tick_clock());
        if (process.gone == 0 || process.gone >= played_until_) {
            ++next;
            continue;
        }
        end_process(process, false);
        next = processes_.erase(next);
    }
}

void LogPlayer::forget_unused_stacks() {
    std::vector<bool> is_used(stacks_.capacity());
    for (const auto& [number, open] : logs_)
        open.log->mark_stacks(is_used);
    for (const auto& [pid, process] : processes_) {
        if (process.objects)
            process.objects->mark_stacks(is_used);
    }
    stacks_.keep_only(is_used);
}

AllocationRecords LogPlayer::take_records(bool is_last) {
    const uint64_t until = is_last ? UINT64_MAX : clock_.time_of(played_until_);
    if (!is_last)
        forget_the_dead();
    for (auto& [pid, process] : processes_) {
        if (is_last) {
            end_process(process, false);
        } else if (process.untracked && process.untracked->first_time + longest_start_ns < until) {
            records_.spans.push_back(*process.untracked);
            process.untracked.reset();
        }
    }
    for (const auto& [key, span] : open_spans_)
        records_.spans.push_back(span);
    open_spans_.clear();
    records_.complete_until = until;
    return std::exchange(records_, {});
}

}  // namespace perfx
