// SPDX-License-Identifier: GPL-2.0
#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include "base/privilege.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/record_options.h"
#include "cmd/record_steering.h"
#include "cmd/terminal.h"
#include "live/counting/run.h"
#include "live/host/attach.h"
#include "live/host/sysfs.h"
#include "output/views/cost_report.h"
#include "recorder/recorder.h"

namespace perfx {
namespace {

void warn(std::string_view message, std::string_view hint = {}) {
    write_all(STDERR_FILENO, complaint(message, hint));
}

void show_events(const EventList& list) {
    for (const Event& event : list.events)
        write_all(STDERR_FILENO,
                  fmt::format("{}:\n{}", printable(event.name), describe(event.attr)));
}

void run_in_real_time(int priority) {
    const sched_param parameters{.sched_priority = priority};
    if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &parameters) != 0)
        throw Error(
            fmt::format("cannot get the real-time priority {}: {}", priority, strerror(errno)),
            as_root() + ", or drop --realtime");
}

void warn_of_gaps(const RecordTally& tally) {
    const auto of_all = [&](uint64_t count, std::string_view what, std::string_view hint) {
        if (count > 0)
            warn(fmt::format("{} of {} trace buffers {}", count, tally.trace_buffers, what), hint);
    };
    of_all(tally.truncated, "were truncated, and sampling paused until they were read",
           "raise the second number of --mmap-pages, as in -m ,64M, or sample less often with -c");
    of_all(tally.partial, "end in a partial record", "sample less often with -c");
    of_all(tally.collided,
           "had collisions: samples were dropped while an earlier one was under way, which "
           "hides what follows slow operations",
           "sample less often with -c");
}

void warn_of_full_buffers(const Recorder& recorder) {
    const RecordTally& tally = recorder.tally();
    const std::string loss =
        fmt::format("{} records were lost because a buffer was full, beside {} samples kept",
                    tally.lost_for_room, tally.samples);
    if (recorder.backlog().has_been_full && recorder.has_waited_for_output())
        warn(fmt::format("{}; the output fell {} MiB behind", loss,
                         2 * recorder.backlog().limit >> 20),
             "write to a quicker disk or reader, try another level of -z, or sample less often");
    else if (recorder.backlog().has_been_full)
        warn(fmt::format("{}; perfx fell {} MiB behind", loss, recorder.backlog().limit >> 20),
             "sample less often, or leave perfx more CPU time");
    else if (recorder.chains() != nullptr && recorder.chains()->stacks() > 0)
        warn(loss,
             "sample less often, or take less of each stack with --call-graph dwarf,SIZE or none "
             "with --call-graph fp");
    else
        warn(loss, "raise --mmap-pages, or sample less often");
}

void warn_of_losses(const Recorder& recorder) {
    const RecordTally& tally = recorder.tally();
    warn_of_gaps(tally);
    if (tally.lost_for_room > 0)
        warn_of_full_buffers(recorder);
    if (tally.lost_records > tally.lost_for_room)
        warn(fmt::format("the kernel dropped {} while there was room, and did not say why",
                         counted(tally.lost_records - tally.lost_for_room, "record")));
    if (tally.lost_samples > 0)
        warn(fmt::format("the PMU dropped {} samples", tally.lost_samples), "sample less often");
    if (tally.throttles > 0)
        warn(fmt::format("the kernel throttled sampling {} times, so the totals are too low",
                         tally.throttles),
             "sample less often, or raise the sysctl kernel.perf_event_max_sample_rate");
}

// Once a process has threads, the kernel waits for an RCU grace period whenever its table of
// descriptors grows. By then a short-lived process's files would be out of reach.
void make_room_for_descriptors() {
    const size_t used = list_directory("/proc/self/fd").size();
    const Fd highest(
        fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, static_cast<int>(used + descriptors_to_spare())));
}

// The command cannot read perf's own clock. A trace has the CPU's counter, which it can.
RecordConfig with_clock_for_allocations(RecordConfig config) {
    if (config.tracks_allocations && !config.sampling.clock &&
        std::ranges::none_of(config.list.events, &Event::spe))
        config.sampling.clock = CLOCK_MONOTONIC;
    return config;
}

class RecordRun {
public:
    RecordRun(RecordConfig config, LiveReader* reader)
        : config_(with_clock_for_allocations(std::move(config))),
          reader_(reader),
          target_(find_target(config_)),
          setup_(config_, target_) {}

    int run() {
        if (config_.dry_run) {
            tell_notes();
            return 0;
        }
        RecordOutput output =
            reader_ != nullptr ? RecordOutput() : RecordOutput(config_.output, config_.compression);
        if (output.is_pipe() && config_.stamps_names)
            throw UsageError("--switch-output and --timestamp-filename need a file to rename",
                             "name one with -o");
        std::optional<ControlChannel> control;
        if (!config_.control.empty())
            control.emplace(config_.control);
        Signals signals;
        std::optional<AllocationTracker> allocations;
        if (config_.tracks_allocations)
            allocations.emplace(config_.sampling.clock, config_.command[0]);
        std::optional<Workload> workload;
        if (!config_.command.empty())
            workload.emplace(config_.command, output.is_stdout(),
                             allocations ? allocations->preload() : "");
        // Only now, or the workload would inherit it. A failed write is then an errno.
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
        if (config_.watches_workload()) {
            target_.threads = {workload->pid()};
            target_.start_on_exec = true;
        }

        output.create();
        if (config_.costs != RecordConfig::Costs::declined)
            prepare_calibration();
        if (const auto doubt = attach(config_, target_, [&] { setup_.open(target_); }))
            warn(*doubt);
        tell_notes();
        make_room_for_descriptors();
        Recorder recorder(config_, setup_, output, target_, workload ? workload->pid() : 0,
                          allocations ? &*allocations : nullptr);
        tell(recorder.take_warnings());
        if (config_.realtime_priority > 0)
            run_in_real_time(config_.realtime_priority);

        SteeredRecorder steered(config_, recorder, output, signals, control ? &*control : nullptr,
                                reader_, [&](const std::vector<Error>& all) { tell(all, told_); });
        const Run run =
            run_measured(config_, {}, steered, workload ? &*workload : nullptr, signals, {});
        const auto since_switch = steered.since_switch();
        recorder.finish();
        if (reader_ != nullptr) {
            if (const auto& failure = output.failure())
                throw Error(*failure);
            reader_->finish(run.timed_out || run.stopped_by != 0 ? Fd() : output.start_again(),
                            since_switch);
            run.die_if_interrupted();
            return run.exit_status();
        }
        tell(recorder.take_warnings());
        steered.put_away();
        return conclude(run, steered, recorder, output);
    }

private:
    void tell_notes() {
        if (config_.verbose)
            show_events(setup_.list);
        std::set<std::string> told;
        for (const auto& notes : {config_.notes, setup_.notes}) {
            for (const std::string& note : notes) {
                if (told.insert(note).second)
                    say(note, {});
            }
        }
    }

    void say(const std::string& message, const std::string& hint) const {
        if (reader_ != nullptr)
            reader_->take_note(hint.empty() ? message : fmt::format("{} ({})", message, hint));
        else if (!config_.quiet)
            warn(message, hint);
    }

    // One cause is told once, however many binaries or files it costs.
    void tell(const std::vector<Error>& warnings, std::set<std::string>& hints) const {
        for (const Error& warning : warnings) {
            if (hints.insert(warning.hint()).second)
                say(warning.what(), warning.hint());
        }
    }
    void tell(const std::vector<Error>& warnings) const {
        std::set<std::string> hints;
        tell(warnings, hints);
    }

    int conclude(const Run& run, const SteeredRecorder& steered, const Recorder& recorder,
                 const RecordOutput& output) const {
        const RecordTally& tally = recorder.tally();
        warn_of_losses(recorder);
        if (const auto& failure = output.failure())
            throw Error(
                fmt::format("{}{}", failure->what(),
                            output.has_what_fitted() ? "; it has all the records that fitted" : ""),
                failure->hint());
        if (const std::set<int> online = online_cpus(); online != online_at_start_)
            warn(
                fmt::format("the online CPUs changed from {} to {}, and only those that stayed "
                            "online were sampled throughout",
                            format_ranges(online_at_start_), format_ranges(online)));
        if (run.timed_out && !steered.was_stopped() && !config_.quiet)
            warn("the recording has reached --max-size");
        else if (run.workload_was_killed())
            warn(fmt::format("{}: {}", config_.command[0], strsignal(run.workload->signal)));
        const std::optional<Cost>& cost = recorder.cost();
        if (cost && config_.max_cost && share_of(cost->totals) > 1.25 * *config_.max_cost)
            warn("profiling cost more than --max-cost allows",
                 "a short run pays for its start, and a lower rate saves nothing on side-band "
                 "records; see `perfx report --cost`");
        if (!config_.quiet)
            write_all(STDERR_FILENO, summary(tally, steered.earlier_samples(), output) +
                                         what_was_refined(recorder));
        if (cost && (!config_.quiet || config_.costs == RecordConfig::Costs::required))
            write_all(STDERR_FILENO,
                      fmt::format("[ perfx record: profiling cost {} ]\n", cost_in_words(*cost)));

        run.die_if_interrupted();
        return run.exit_status();
    }

    std::string summary(const RecordTally& tally, uint64_t earlier_samples,
                        const RecordOutput& output) const {
        std::string details = fmt::format("{} samples", tally.samples - earlier_samples);
        if (earlier_samples > 0)
            details += fmt::format(", and {} in all files", tally.samples);
        if (setup_.is_traced()) {
            const bool has_others = std::ranges::any_of(setup_.list.events, [](const Event& event) {
                return event.role == Event::Role::user && !event.spe;
            });
            details = fmt::format("{}{} bytes of Arm SPE trace",
                                  has_others ? details + " and " : "", tally.trace_bytes);
        }
        for (const auto& [count, what] :
             {std::pair(tally.truncated, "truncated"), std::pair(tally.partial, "partial"),
              std::pair(tally.collided, "collided")}) {
            if (count > 0)
                details += fmt::format(", {} {}", count, what);
        }
        if (setup_.handlers)
            details +=
                fmt::format(" in handlers, by the {} method", name_of(setup_.handlers->backend));
        if (tally.lost_records + tally.lost_samples > 0)
            details += fmt::format(", {} lost", tally.lost_records + tally.lost_samples);
        if (config_.compression > 0)
            details += fmt::format(", compressed {:.1f} times", output.ratio());
        return fmt::format("[ perfx record: Captured and wrote {:.3f} MB {} ({}) ]\n",
                           static_cast<double>(output.size()) / (1 << 20), printable(output.name()),
                           details);
    }

    std::string what_was_refined(const Recorder& recorder) const {
        std::string lines;
        if (config_.slower_than > 0)
            lines += fmt::format("[ perfx record: kept only the samples of {} ]\n",
                                 counted(recorder.slow_calls(), "slow call"));
        if (const uint64_t own = setup_.refiner ? setup_.refiner->own_samples() : 0; own > 0)
            lines += fmt::format("[ perfx record: left out {} in perfx's own measuring ]\n",
                                 counted(own, "sample"));
        if (const uint64_t uncut = setup_.refiner ? setup_.refiner->uncut_chains() : 0; uncut > 0)
            lines += fmt::format("[ perfx record: left {} whole, with no handler's entry ]\n",
                                 counted(uncut, "call chain"));
        if (const ChainMaker* stacks = recorder.chains(); stacks && stacks->unfinished_stacks() > 0)
            lines += fmt::format("[ perfx record: could not finish {} of {} ]\n",
                                 stacks->unfinished_stacks(), counted(stacks->stacks(), "stack"));
        return lines;
    }

    const RecordConfig config_;
    LiveReader* const reader_;
    // The hints of what has been told while the run went on.
    std::set<std::string> told_;
    const std::set<int> online_at_start_ = online_cpus();
    Target target_;
    SamplingSetup setup_;
};

}  // namespace

int record(RecordConfig config, LiveReader* reader) {
    raise_descriptor_limit();
    return RecordRun(std::move(config), reader).run();
}

std::unique_ptr<Command> make_record() {
    return std::make_unique<RecordingCommand>();
}

}  // namespace perfx
