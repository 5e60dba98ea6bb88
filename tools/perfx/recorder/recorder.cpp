// SPDX-License-Identifier: GPL-2.0
#include "recorder/recorder.h"

#include <cmath>
#include <fmt/core.h>

#include "base/privilege.h"
#include "live/host/pagemap.h"
#include "live/host/sysfs.h"
#include "recorder/machine.h"
#include "recorder/record_prologue.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;

// With the longest pause, a record waits for at most a fifth of a second.
constexpr auto flush_period = 160ms;
// Small enough to stay in the cache between the copy and the write.
constexpr size_t flush_size = 256 << 10;
// The output is asked this often whether it has room again.
constexpr std::chrono::nanoseconds pause_for_output = 5ms;

// When the `edge`th start or end of a window is, if there is one.
std::optional<std::chrono::milliseconds> time_of(const std::vector<RecordConfig::Window>& windows,
                                                 size_t edge) {
    if (edge / 2 >= windows.size())
        return std::nullopt;
    return edge % 2 == 0 ? windows[edge / 2].from : windows[edge / 2].until;
}

Spool::Trim trim_for(const Refiner* refiner) {
    if (refiner == nullptr)
        return nullptr;
    return [refiner](Bytes record, bool is_urgent, std::string& records) {
        refiner->append_trimmed(record, is_urgent, records);
    };
}

}  // namespace

Recorder::Recorder(const RecordConfig& config, SamplingSetup& setup, RecordOutput& output,
                   const Target& target, int workload, AllocationTracker* allocations)
    : config_(config),
      setup_(setup),
      samplers_(*setup.samplers),
      output_(output),
      workload_(workload),
      allocations_(allocations),
      watched_cpus_(target.cpus),
      refiner_(any_samples(setup.list, PERF_SAMPLE_STACK_USER)
                   ? std::make_unique<Refiner>(samplers_.events(), config.sampling.times_accesses)
                   : nullptr),
      drainers_(samplers_, trim_for(refiner_.get())),
      collector_(setup.list, samplers_, drainers_,
                 {setup.method.get(), setup.refiner ? &*setup.refiner : nullptr,
                  config.slower_than > 0 ? &slow_samples_ : nullptr},
                 refiner_.get(), setup.filter, output.is_pipe() ? most_ids_in_a_pipe : SIZE_MAX,
                 [this](const Record& record, std::span<char> bytes, uint64_t time) {
                     notice(record, bytes, time);
                 }),
      features_(describe_recording(setup.list, recorded_events())),
      part_(make_part()),
      tracing_data_(describe_tracepoints(setup.list)),
      writer_(output, config.compression > 0, drainers_.backlog().limit,
              setup.handlers ? spare_cpus(watched_cpus_) : std::set<int>()) {
    if (any_samples(setup.list, PERF_SAMPLE_PHYS_ADDR) && !part_->snapshot)
        warnings_.emplace_back("the pages of shared mappings are left out, as pagemap hides them",
                               "for `mem report --shared`, " + as_root("record"));
    if (config.compression > 0)
        features_.compression = {static_cast<uint32_t>(config.compression), 0};
    setup.filter.follow(target);
    setup.filter.take_over_own_hits(setup.list);
    // The samples that the filter drops have cost their CPUs all the same.
    const Target cpus = {.cpus = target.cpus.empty() ? online_cpus() : target.cpus, .threads = {}};
    if (config.costs != RecordConfig::Costs::declined)
        meter(setup.filter.on_whole_cpus().empty() ? target : cpus);
    // The first stream is of the user's first event.
    slow_samples_.set_threshold(config.slower_than, cost_ ? cost_->meter().cost_of_a_sample(0) : 0);
    if (setup.handlers)
        varier_.emplace(setup.list, collector_);

    if (collector_.trace_count() > 0)
        describe_the_trace();
    if (allocations_ != nullptr)
        track_allocations();
    records_ += describe_the_system();
    // NameKeeper has been promised most of the descriptors.
    drainers_.start(spare_cpus(watched_cpus_), descriptors_to_spare() / 4,
                    config.realtime_priority);
    samplers_.enable_tracker();
    if (setup.has_tracker() || config.watches_workload())
        describe_the_target();
    begin_file();
}

std::unique_ptr<RecordPart> Recorder::make_part() const {
    auto part = std::make_unique<RecordPart>(config_, output_, recorded_events(),
                                             collector_.trace_count() > 0);
    if (any_samples(setup_.list, PERF_SAMPLE_PHYS_ADDR) && pagemap_shows_frames())
        part->snapshot.emplace();
    return part;
}

void Recorder::begin_file() {
    Features& features = part_->features = features_;
    if (config_.sampling.clock)
        describe_clock(*config_.sampling.clock, features);
    name_handlers(features.extras);
    if (part_->snapshot)
        part_->snapshot->start(features.extras);
    features.extras.finished = false;
    output_.begin(recorded_events(), sections());
    flush();
    writer_.wait();
    if (output_.failure())
        throw Error(*output_.failure());
}

std::vector<RecordedEvent> Recorder::recorded_events() const {
    std::vector<RecordedEvent> events = collector_.events();
    if (refiner_ && refiner_->nearby_stores())
        events.push_back(refiner_->nearby_stores().value());
    return events;
}

void Recorder::meter(const Target& target) {
    if (!cost_.emplace(config_, setup_, collector_, target).meter().has_gaps())
        return;
    const char* cause = "the calibration got too few samples";
    const char* hint =
        "check that kernel.perf_event_max_sample_rate is 100 or more, and that `ulimit -l` leaves "
        "room for another buffer";
    if (config_.costs == RecordConfig::Costs::required || config_.max_cost)
        throw Error(fmt::format("cannot tell what profiling will cost: {}", cause), hint);
    warnings_.emplace_back(fmt::format("the cost will lack its estimate: {}", cause), hint);
    if (!cost_->meter().is_measured())
        cost_.reset();
}

void Recorder::describe_the_trace() {
    const Samplers::Buffer& first = samplers_.buffers()[0];
    if (const auto scale = first.ring ? first.ring->counter_scale() : std::nullopt)
        records_ += make_time_conv(*scale);
    else
        warnings_.emplace_back(
            "the kernel does not say how the trace's timestamps relate to its own clock, so "
            "records may get the wrong thread or mapping",
            "use a kernel with CONFIG_ARM_PMUV3, whose timer needs no workaround");
    records_ += make_spe_info(setup_.list.events[first.groups[0]->events[0]].attr.type,
                              !config_.per_thread);

    features_.extras.midrs = read_midrs();
}

void Recorder::track_allocations() {
    const bool has_skid = std::ranges::any_of(setup_.list.events, [](const Event& event) {
        return !event.spe && event.attr.type != PERF_TYPE_SOFTWARE &&
               event.attr.type != PERF_TYPE_BREAKPOINT && event.attr.type != PERF_TYPE_TRACEPOINT;
    });
    const std::optional<Ring>& ring = samplers_.buffers()[0].ring;
    allocations_->start({recorded_events(), has_skid,
                         ring && setup_.is_traced() ? ring->counter_scale() : std::nullopt,
                         workload_});
    warn(allocations_->take_warnings());
}

// The hardware keeps its trace until it is stopped, and the allocations' logs cannot wait long.
void Recorder::flush_traces() {
    for (size_t i = 0; i < collector_.trace_count() && samplers_.is_enabled(); i++) {
        samplers_.stop_trace(samplers_.buffers()[i]);
        samplers_.resume_trace(samplers_.buffers()[i]);
    }
}

Sections Recorder::sections() const {
    Sections all = write_features(part_->features);
    if (!tracing_data_.empty())
        all[feature::tracing_data] = tracing_data_;
    if (collector_.trace_count() > 0)
        all[feature::auxtrace] = write_trace_index();
    return all;
}

void Recorder::enable() {
    start_ = flushed_ = Clock::now();
    pause_ = shortest_pause;
    is_running_ = true;
    if (setup_.handlers)
        binding_.emplace(spare_cpus(watched_cpus_));
    if (config_.windows.empty() && !config_.starts_disabled)
        set_sampling(true);
    // The events that sample also track, so only now can nothing new escape.
    if (!setup_.has_tracker() && !config_.watches_workload())
        describe_the_target();
    follow_windows();
}

void Recorder::set_sampling(bool on) {
    if (on == samplers_.is_enabled())
        return;
    if (setup_.method && on)
        setup_.method->turn(true);
    if (on)
        samplers_.enable();
    else
        samplers_.disable();
    if (setup_.method && !on)
        setup_.method->turn(false);
    if (cost_ && on)
        cost_->start();
    else if (cost_)
        cost_->stop();
}

void Recorder::started() {
    output_.install();
}

void Recorder::follow_windows() {
    while (const auto time = time_of(config_.windows, edges_passed_)) {
        if (Clock::now() < start_ + *time)
            break;
        set_sampling(edges_passed_++ % 2 == 0);
    }
}

std::optional<std::chrono::nanoseconds> Recorder::poll_timeout() const {
    const auto edge = is_running_ ? time_of(config_.windows, edges_passed_) : std::nullopt;
    return edge ? std::min<std::chrono::nanoseconds>(pause_, start_ + *edge - Clock::now())
                : pause_;
}

void Recorder::drain() {
    pause_ = std::min<std::chrono::nanoseconds>(pause_ + pause_ / 4,
                                                refiner_ ? ring_holds / 2 : longest_pause);
    if (allocations_ != nullptr)
        pause_ = std::min(pause_, allocations_->longest_pause());
    drainers_.acknowledge();
    if (!is_running_)
        return;
    follow_windows();
    if (writer_.is_backed_up()) {
        has_waited_for_output_ = true;
        pause_ = std::min(pause_, pause_for_output);
        return;
    }
    if (allocations_ != nullptr) {
        allocations_->begin_round();
        flush_traces();
    }
    collect();
    if (allocations_ != nullptr)
        allocations_->end_round(round());
    if (cost_ && samplers_.is_enabled())
        cost_->update(round());
    if (varier_ && samplers_.is_enabled())
        varier_->update(round());
    if (refiner_)
        refiner_->exchange(unrefined_, records_);
    if (allocations_ != nullptr)
        allocations_->exchange(records_);
    if (records_.size() >= flush_size || Clock::now() - flushed_ >= flush_period)
        flush();
}

void Recorder::collect() {
    // A round can be all of a backlog, or megabytes from each of hundreds of CPUs.
    const Collector::Spill spill = [this] {
        if (records_.size() >= flush_size)
            flush();
    };
    collector_.collect(round(), spill);
    round() += std::exchange(added_, {});
    part_->names.poll();
    for (size_t i = 0; i < collector_.trace_count(); i++)
        collector_.collect_trace(i, round(), spill);
}

void Recorder::flush() {
    flushed_ = Clock::now();
    if (allocations_ != nullptr)
        allocations_->before_writing(records_);
    part_->names.notice_written(records_);
    writer_.hand_over(records_);
}

bool Recorder::is_full() const {
    if (writer_.has_failed() || !config_.max_size)
        return writer_.has_failed();
    // Behind a slow output, records wait uncollected. Only those that keep their size can count.
    const bool counts_waiting = writer_.is_backed_up() && config_.compression == 0 && !refiner_;
    return earlier_bytes_ + writer_.expected_size() +
               (counts_waiting ? drainers_.waiting_bytes() : 0) >=
           *config_.max_size;
}

void Recorder::disable() {
    is_running_ = false;
    set_sampling(false);
    samplers_.disable_tracker();
    binding_.reset();
    collect();
    if (refiner_)
        refiner_->finish(unrefined_, records_);
    if (allocations_ != nullptr) {
        allocations_->finish(records_);
        warn(allocations_->take_warnings());
    }
    collector_.add_unreported_losses(records_);
    end_file();
}

// The file's last round has been collected and refined.
void Recorder::end_file() {
    Extras& extras = part_->features.extras;
    collector_.add_lost_samples(records_, cost_ ? cost_->lost_samples() : std::nullopt);
    flush();
    if (cost_) {
        Cost now = cost_->so_far();
        if (allocations_ != nullptr)
            now.left_out.emplace_back("the logging of allocations");
        extras.cost = cost_so_far_ ? cost_since(*cost_so_far_, now) : now;
        cost_so_far_ = std::move(now);
    }
    if (part_->snapshot)
        part_->snapshot->finish(extras);
}

void Recorder::switch_files(const std::function<void()>& make_next) {
    collect();
    std::unique_ptr<RecordPart> next = make_part();
    next->is_catching_up = true;
    std::set<int> described = watched_processes();
    std::string opening = describe_the_system();
    opening += describe_processes(*next, described);

    TimedRecords overlap;
    overlap_ = &overlap;
    collect();
    opening += describe_orphans(*next, described);
    overlap_ = nullptr;
    if (refiner_)
        refiner_->catch_up(unrefined_, records_);
    end_file();
    complete_file();
    if (output_.failure())
        return;

    earlier_bytes_ += output_.size();
    make_next();
    collector_.start_next_file();
    part_ = std::move(next);
    records_ = std::move(opening);
    replay(overlap, described);
    part_->is_catching_up = false;
    begin_file();
    output_.install();
}

void Recorder::warn(std::vector<Error> problems) {
    std::ranges::move(problems, std::back_inserter(warnings_));
}

void Recorder::finish() {
    drainers_.stop();
    // A file that failed at a switch has been completed there.
    if (!part_->features.extras.finished)
        complete_file();
}

void Recorder::complete_file() {
    Features& features = part_->features;
    writer_.wait();
    warn(part_->names.describe(features));
    if (tally().first_time <= tally().last_time)
        features.sample_times = {tally().first_time, tally().last_time};
    if (features.compression)
        features.compression->ratio = static_cast<uint32_t>(std::lround(output_.ratio()));
    name_handlers(features.extras);
    if (setup_.refiner) {
        const uint64_t own = setup_.refiner->own_samples(), uncut = setup_.refiner->uncut_chains();
        features.extras.own_samples = own - std::exchange(earlier_own_samples_, own);
        features.extras.uncut_chains = uncut - std::exchange(earlier_uncut_chains_, uncut);
    }
    features.extras.finished = true;
    output_.finish(sections());

    warn(part_->names.copy_binaries());
    if (const uint64_t pages = features.extras.pages_left_out; pages > 0)
        warnings_.emplace_back(
            fmt::format("at least {} pages of shared mappings are past the snapshot's bounds",
                        pages),
            "`mem report --shared` shows such pages only if they were sampled");
}

}  // namespace perfx
