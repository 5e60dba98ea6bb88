// SPDX-License-Identifier: GPL-2.0
#include <climits>
#include <fmt/core.h>

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/mem_options.h"
#include "cmd/record_options.h"
#include "live/events/event_terms.h"
#include "live/events/ibs.h"
#include "live/events/mem_events.h"
#include "model/timed_access.h"
#include "symbols/running_kernel.h"

namespace perfx {
namespace {

constexpr std::string_view page_fault_events = "minor-faults,major-faults";

class MemRecordCommand : public RecordingCommand {
public:
    Usage usage() const override { return record_usage("mem record"); }

    void finish(const Arguments& operands) override {
        Arguments command = operands;
        // As in perf, options after "--" are those of `record`.
        if (!command.empty() && command[0].starts_with('-'))
            command =
                parse_options(record_usage("record"), record_options(config_, events_), command);
        config_.sampling.fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_CPU;
        if (events_.empty() || is_typed_)
            choose_events();
        else
            config_.sampling.fields |= PERF_SAMPLE_WEIGHT;
        finish_record_options(std::move(command), events_, config_);
        prepare_events();
    }

    // As in perf, -e, -p and -t mean here what they mean to `mem`.
    std::vector<Option> options() override {
        std::vector<Option> of_record = record_options(config_, events_);
        const auto of = [&](std::string_view name) {
            return std::ranges::find(of_record, name, &Option::name);
        };
        of("pid")->letter = of("tid")->letter = 0;
        of("phys-data")->letter = 'p';
        of("all-kernel")->letter = 'K';
        of("all-user")->letter = 'U';
        of("freq")->help = "take this many samples a second, or max; a clock's default is 2000";
        of_record.erase(of("event"));
        // clang-format off
        const std::vector<Option> own = {
            {'t', "type", one_of("load,store", access_types.choices), "the accesses to sample; the default is both",
             [&](Text t) { set_types(t); }},
            {0, "ldlat", "CYCLES", "sample only loads that take at least this long",
             [&](Text t) { request_.least_latency = option_number("--ldlat", t, 0, INT_MAX); }},
            {'e', "event", events_value, "a memory event, any event, or list to show the former",
             [&](Text t) { add_events(t); }},
        };
        // clang-format on
        return joined({own, of_record});
    }

private:
    void ask_for(bool loads, bool stores) {
        const bool is_first = !std::exchange(is_typed_, true);
        request_.loads = loads || (request_.loads && !is_first);
        request_.stores = stores || (request_.stores && !is_first);
    }

    void set_types(Text text) {
        const auto types = split(text, ",");
        for (const std::string_view type :
             types.empty() ? std::vector{std::string_view()} : types) {
            const bool is_load = access_types.choose("--type", type) == 0;
            ask_for(is_load, !is_load);
        }
    }

    void add_events(Text text) {
        if (text == "list") {
            print(list_mem_events(events_.pmus()));
            throw HelpShown();
        }
        if (const size_t at = ("," + text + ",").find(fmt::format(",{},", page_faults_name));
            at != std::string::npos) {
            takes_every_fault_ = true;
            events_.add(std::string(text).replace(at, page_faults_name.size(), page_fault_events));
            return;
        }
        const auto names = split(text, ",");
        if (names.empty() || !std::ranges::all_of(names, [](std::string_view name) {
                return mem_event_named(name).has_value();
            })) {
            events_.add(text);
            return;
        }
        for (const std::string_view name : names)
            ask_for(mem_event_named(name)->loads, mem_event_named(name)->stores);
    }

    bool is_cut_trace(const std::vector<std::string>& events) const {
        return config_.is_read_live &&
               std::ranges::any_of(events, [](Text event) { return event.starts_with("arm_spe"); });
    }

    void choose_events() {
        request_.physical_addresses = config_.samples(PERF_SAMPLE_PHYS_ADDR);
        const std::optional<Error> obstacle = why_ibs_shows_no_accesses(events_.pmus());
        if (const auto chosen = choose_mem_events(events_.pmus(), request_);
            chosen && !obstacle && !is_cut_trace(chosen->events)) {
            config_.sampling.fields |= PERF_SAMPLE_WEIGHT;
            config_.notes.push_back(fmt::format("sampling with {}", chosen->hardware));
            for (const std::string& event : chosen->events)
                events_.add(event);
            return;
        }
        const std::string cause =
            obstacle ? fmt::format("{} (hint: {})", obstacle->what(), obstacle->hint())
            : choose_mem_events(events_.pmus(), request_)
                ? "an Arm SPE trace cannot be cut into intervals"
                : why_no_mem_events(events_.pmus());
        if (!request_.loads || !request_.stores || request_.least_latency)
            throw Error(fmt::format("cannot sample {}: {}",
                                    request_.least_latency ? "loads by their latency"
                                    : request_.loads       ? "only loads"
                                                           : "only stores",
                                    cause),
                        "without -t and --ldlat, `perfx mem record` finds the time spent at loads "
                        "and stores; `perfx mem report -s access` tells them apart");
        // The kernel fires no clock more often than this, so a shorter period counts something
        // else.
        constexpr uint64_t least_nanoseconds = 10'000;
        takes_every_fault_ = true;
        if (!can_refine_registers() ||
            config_.sampling.period.value_or(UINT64_MAX) < least_nanoseconds) {
            config_.notes.push_back(fmt::format(
                "sampling page faults, which are first touches and not heat, because {}{}", cause,
                can_refine_registers() ? ", and -c is too short for a clock" : ""));
            events_.add(page_fault_events);
            return;
        }
        config_.notes.push_back(timed_accesses_note(cause));
        // A clock misses the pages that are touched once, and cannot tell a page's size.
        if (config_.samples(PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE)) {
            config_.notes.emplace_back(
                "every page fault is sampled too, for each page's first touch");
            events_.add(page_fault_events);
            rate_is_the_clocks_ = true;
        }
        events_.add("cpu-clock");
        config_.sampling.fields |= PERF_SAMPLE_WEIGHT;
    }

    void prepare_events() {
        SamplingOptions& sampling = config_.sampling;
        for (Event& event : config_.list.events) {
            if (takes_every_fault_ && (event.is_software(PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
                                       event.is_software(PERF_COUNT_SW_PAGE_FAULTS_MAJ)))
                event.settings.try_emplace(rate_is_the_clocks_ ? "period" : default_period_setting,
                                           "1");
            sampling.times_accesses |= can_refine_registers() && config_.irqs.empty() &&
                                       can_time_accesses(event.attr) && !event.max_precise;
        }
        sampling.reads_kernel_code =
            sampling.times_accesses && !CoreFile::of_running_kernel().segments().empty();
    }

    MemRequest request_;
    bool is_typed_ = false;
    bool takes_every_fault_ = false;
    // -c and -F then leave the faults alone.
    bool rate_is_the_clocks_ = false;
};

}  // namespace

std::unique_ptr<RecordingCommand> make_memory_recording() {
    return std::make_unique<MemRecordCommand>();
}

std::unique_ptr<Command> make_mem_record() {
    return make_memory_recording();
}

}  // namespace perfx
