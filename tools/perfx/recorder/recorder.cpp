// SPDX-License-Identifier: GPL-2.0
#include "recorder/recorder.h"

#include <cmath>
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/privilege.h"
#include "base/proc_pids.h"
#include "live/host/pagemap.h"
#include "live/host/processes.h"
#include "live/host/sysfs.h"
#include "recorder/machine.h"
#include "recorder/record_prologue.h"
#include "spe/erase.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;

// The buffers are looked at often after a new binary or shared mapping, since more tend to
// follow and each can be reached only while its process lives.
constexpr std::chrono::nanoseconds shortest_pause = 1ms, longest_pause = 40ms;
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
      names_(config, output, recorded_events(), collector_.trace_count() > 0),
      features_(describe_recording(setup.list, recorded_events())),
      tracing_data_(describe_tracepoints(setup.list)),
      writer_(output, config.compression > 0, drainers_.backlog().limit,
              setup.handlers ? spare_cpus(watched_cpus_) : std::set<int>()) {
    const bool is_physical = any_samples(setup.list, PERF_SAMPLE_PHYS_ADDR);
    if (is_physical && !pagemap_shows_frames())
        warnings_.emplace_back("the pages of shared mappings are left out, as pagemap hides them",
                               "for `mem report --shared`, " + as_root("record"));
    else if (is_physical)
        snapshot_.emplace();
    if (config.sampling.clock)
        describe_clock(*config.sampling.clock, features_);
    if (config.compression > 0)
        features_.compression = {static_cast<uint32_t>(config.compression), 0};
    name_handlers();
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
    describe_the_kernel();
    // NameKeeper has been promised most of the descriptors.
    drainers_.start(spare_cpus(watched_cpus_), descriptors_to_spare() / 4,
                    config.realtime_priority);
    samplers_.enable_tracker();
    if (setup.has_tracker() || config.watches_workload())
        describe_processes();
    if (snapshot_)
        snapshot_->start(features_.extras);
    features_.extras.finished = false;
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

void Recorder::describe_the_kernel() {
    const bool with_data = any_samples(setup_.list, PERF_SAMPLE_ADDR);
    const bool is_sampled = std::ranges::any_of(
        setup_.list.events, [](const Event& event) { return event.attr.exclude_kernel == 0; });
    // Reading kallsyms takes longer than all the rest of the start.
    std::string kallsyms = is_sampled ? read_text("/proc/kallsyms").value_or("") : "";
    const KernelParts layout = is_sampled ? KernelParts::now(kallsyms) : KernelParts();
    if (setup_.refiner)
        setup_.refiner->set_symbols(std::move(kallsyms));
    if (is_sampled && layout.image.start == 0)
        warnings_.emplace_back(
            "the kernel hides its addresses, so its functions will have no names",
            as_root() + ", with the sysctl kernel.kptr_restrict below 2");
    features_.extras.names.kernel_landmarks = layout.landmarks;
    if (is_sampled && with_data)
        features_.extras.kernel_areas = kernel_areas(layout);
    records_ += describe_kernel(layout, {collector_.events()[0].attr.sample_type});
}

void Recorder::describe_processes() {
    const ProcessDescriber describer = {
        {collector_.events()[0].attr.sample_type},
        any_samples(setup_.list, PERF_SAMPLE_ADDR),
        [this](MmapRecord& map, const ProcessMaps& maps) { return notice_mapping(map, 0, &maps); }};
    if (config_.watches_workload()) {
        // Until the kernel reports its new name. It is perf's, which scripts may look for.
        records_ += make_comm({workload_, workload_, "perf-exec", false}, describer.origin);
        return;
    }

    if (config_.watches_cpus() && !is_in_first_pid_namespace())
        records_ += make_comm({0, 0, "idle-or-outside", false}, describer.origin);
    std::vector<int> named = config_.processes;
    named.insert(named.end(), config_.threads.begin(), config_.threads.end());
    std::set<int> pids;
    for (const int id : config_.watches_tasks() ? named : all_processes())
        pids.insert(config_.watches_tasks() ? process_of(id).value_or(id) : id);
    std::erase_if(pids, [&](int pid) { return describer.describe(pid, records_); });
    if (!pids.empty())
        warnings_.emplace_back(
            fmt::format(
                "the mappings of process {}{} may not be read, so that code will have no names",
                *pids.begin(), pids.size() > 1 ? fmt::format(" and {} more", pids.size() - 1) : ""),
            geteuid() != 0 || !is_in_first_user_namespace()
                ? as_root()
                : "that takes CAP_SYS_PTRACE, and a security policy that allows it");
}

std::vector<MmapRecord> Recorder::notice_mapping(MmapRecord& map, uint64_t time,
                                                 const ProcessMaps* maps) {
    if (refiner_ && (map.flags & MAP_SHARED) != 0)
        refiner_->notice_shared_mapping(map, time);
    NameKeeper::Mapped mapped = names_.notice_mapping(map, time, maps);
    map.build_id = std::move(mapped.build_id);
    if (refiner_ && (map.protection & PROT_EXEC) != 0) {
        refiner_->notice_mapping(map, time, mapped.files[0]);
        for (size_t i = 0; i < mapped.origins.size(); i++)
            refiner_->notice_mapping(mapped.origins[i], time, mapped.files[i + 1]);
    }
    const bool is_shared = snapshot_ && (map.flags & MAP_SHARED) != 0;
    if (is_shared)
        snapshot_->watch(map.pid);
    if (is_shared || mapped.is_news)
        pause_ = shortest_pause;
    return std::move(mapped.origins);
}

void Recorder::notice(const Record& record, std::span<char> bytes, uint64_t time) {
    if (record.type == record_type::auxtrace) {
        // perf gives up at one that is on no known CPU. The record names the thread anyway.
        // In a container a context packet has an id from outside, so the switch records must serve.
        if (config_.per_thread || !is_in_first_pid_namespace())
            erase_spe_contexts(std::as_writable_bytes(bytes.subspan(record.size)));
        return;
    }
    if (record.type == PERF_RECORD_FORK) {
        // It may have inherited a shared mapping.
        if (const TaskRecord task = read_task(record); snapshot_ && task.pid == task.tid)
            snapshot_->watch(task.pid);
    }
    if (record.type != PERF_RECORD_MMAP2) {
        if (refiner_)
            refiner_->notice_task(record, time);
        if (names_.notice_task(record, time))
            pause_ = shortest_pause;
        return;
    }

    // The kernel was not asked for build ids, but another profiler's request can leak its flag.
    clear_build_id_flag(bytes);
    MmapRecord map = read_mmap(record_at(std::as_bytes(bytes), false));
    const uint64_t sample_type = collector_.events()[0].attr.sample_type;
    for (const MmapRecord& origin : notice_mapping(map, time, nullptr))
        added_ += make_mmap(origin, PERF_RECORD_MISC_USER, {sample_type, 0, 0, time + 1});
    if (!map.build_id.empty())
        set_build_id(bytes, map.build_id);
}

// Also at the end, for the IRQs that came into being meanwhile.
void Recorder::name_handlers() {
    if (!setup_.handlers)
        return;
    features_.extras.irq_method = name_of(setup_.handlers->backend);
    const IrqSelection& selection = setup_.handlers->selection;
    auto& names = features_.extras.irq_names;
    for (const auto& [number, irq] : Interrupts::now().irqs) {
        for (const int source : {number, source_of(SourceKind::thread, number)}) {
            if (selection.contains(source) && !irq.handlers.empty())
                names.try_emplace(source, handler_names(irq.handlers));
        }
    }
    for (const int source : selection.numbers) {
        if (!fixed_name_of(source).empty())
            names.try_emplace(source, fixed_name_of(source));
    }
}

Sections Recorder::sections() const {
    Sections all = write_features(features_);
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
    if (config_.windows.empty())
        set_sampling(true);
    // The events that sample also track, so only now can nothing new escape.
    if (!setup_.has_tracker() && !config_.watches_workload())
        describe_processes();
    follow_windows();
}

void Recorder::set_sampling(bool on) {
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
    names_.poll();
    for (size_t i = 0; i < collector_.trace_count(); i++)
        collector_.collect_trace(i, round(), spill);
}

void Recorder::flush() {
    flushed_ = Clock::now();
    if (allocations_ != nullptr)
        allocations_->before_writing(records_);
    names_.notice_written(records_);
    writer_.hand_over(records_);
}

bool Recorder::is_full() const {
    if (writer_.has_failed() || !config_.max_size)
        return writer_.has_failed();
    // Behind a slow output, records wait uncollected. Only those that keep their size can count.
    const bool counts_waiting = writer_.is_backed_up() && config_.compression == 0 && !refiner_;
    return writer_.expected_size() + (counts_waiting ? drainers_.waiting_bytes() : 0) >=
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
    collector_.add_unreported_losses(records_, cost_ ? cost_->lost_samples() : std::nullopt);
    flush();
    if (cost_)
        features_.extras.cost = cost_->finish();
    if (features_.extras.cost && allocations_ != nullptr)
        features_.extras.cost->left_out.emplace_back("the logging of allocations");
    if (snapshot_)
        snapshot_->finish(features_.extras);
}

void Recorder::warn(std::vector<Error> problems) {
    std::ranges::move(problems, std::back_inserter(warnings_));
}

void Recorder::finish() {
    drainers_.stop();
    writer_.wait();
    warn(names_.describe(features_));
    if (tally().samples > 0)
        features_.sample_times = {tally().first_time, tally().last_time};
    if (features_.compression)
        features_.compression->ratio = static_cast<uint32_t>(std::lround(output_.ratio()));
    name_handlers();
    if (setup_.refiner) {
        features_.extras.own_samples = setup_.refiner->own_samples();
        features_.extras.uncut_chains = setup_.refiner->uncut_chains();
    }
    features_.extras.finished = true;
    output_.finish(sections());

    warn(names_.copy_binaries());
    if (const uint64_t pages = features_.extras.pages_left_out; pages > 0)
        warnings_.emplace_back(
            fmt::format("at least {} pages of shared mappings are past the snapshot's bounds",
                        pages),
            "`mem report --shared` shows such pages only if they were sampled");
}

}  // namespace perfx
