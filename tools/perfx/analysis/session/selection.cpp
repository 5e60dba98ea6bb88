// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/selection.h"

#include <fmt/core.h>

namespace perfx {
namespace {

template <typename Key, typename Decide>
bool remembered(std::unordered_map<Key, bool>& known, Key key, const Decide& decide) {
    const auto found = known.find(key);
    return found != known.end() ? found->second : (known[key] = decide());
}

// "ns::f(int) const" is also "ns::f".
std::string_view without_parameters(std::string_view name) {
    int depth = 0;
    for (size_t at = name.rfind(')') + 1; at-- > 0;) {
        depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
        if (depth == 0)
            return name.substr(0, at);
    }
    return name;
}

}  // namespace

bool records_field(const Recording& recording, uint64_t fields) {
    const auto& events = recording.events.all();
    const bool any_samples = std::ranges::any_of(events, &RecordedEvent::takes_samples);
    return std::ranges::any_of(events, [&](const RecordedEvent& event) {
        return (!any_samples || event.takes_samples()) && event.has(fields);
    });
}

Filter::Filter(const Selection& selection, const Session& session)
    : selection_(selection),
      session_(session),
      narrows_(selection.narrows() || selection.visibility),
      picks_(selection.picks()),
      only_accesses_(selection.only_accesses) {
    const Recording& recording = session.recording();
    if (only_accesses_)
        std::ranges::transform(recording.events.all(), std::back_inserter(accesses_), accesses_of);
    if (!selection.cpus.empty() && !records_field(recording, PERF_SAMPLE_CPU))
        throw Error(
            fmt::format("the samples in {} do not say which CPU they are from", recording.name),
            "record with --sample-cpu, or leave out -C");
    if (!selection.time.empty()) {
        const Scan& scan = recording.scan;
        times_ = parse_time_ranges(
            selection.time,
            {std::min(scan.first_sample_time, scan.last_sample_time), scan.last_sample_time});
        if (!records_field(recording, PERF_SAMPLE_TIME))
            throw Error(fmt::format("the samples in {} have no times", recording.name),
                        "record with -T, or leave out --time");
    }
    binaries_.push_back(selection.binaries.contains("[unknown]"));
    for (const Binary& binary : session.history().binaries().all())
        binaries_.push_back(selection.binaries.contains(binary.short_name) ||
                            selection.binaries.contains(binary.long_name));
}

bool Filter::check_scope(int cpu, uint64_t time) const {
    return (selection_.cpus.empty() || selection_.cpus.contains(cpu)) &&
           (times_.empty() || std::ranges::any_of(times_, [&](const TimeRange& range) {
                return time >= range.first && time <= range.last;
            }));
}

bool Filter::check_visible_scope(const Sample& sample, Resolver& resolver) {
    return check_scope(sample.cpu, sample.time) &&
           (!selection_.visibility || why_unseen(sample, resolver) == Unseen::no);
}

Unseen Filter::why_unseen(const Sample& sample, Resolver& resolver) {
    const Visibility& visible = *selection_.visibility;
    const EventVisibility& event = visible.events[sample.event->index];
    if (const Unseen why = event.modes[sample.cpu_mode()]; why != Unseen::no)
        return why;
    if (event.hides_idle && sample.tid == 0)
        return Unseen::idle;
    if (sample.weight < event.least_weight && sample.event->has(PERF_SAMPLE_WEIGHT_TYPE))
        return Unseen::latency;
    const uint64_t access = sample.data_src & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE);
    if (((access != 0 ? access : uint64_t{PERF_MEM_OP_NA}) & ~event.hidden_operations) == 0)
        return Unseen::operations;
    if (visible.handlers && !visible.handlers->contains(sample.handler))
        return Unseen::interrupts;
    if (visible.cpus && !visible.cpus->contains(sample.cpu))
        return Unseen::cpus;
    if (event.hides_new_threads && visible.new_threads.contains(sample.tid))
        return Unseen::new_threads;
    if (visible.pids && !visible.pids->contains(sample.pid))
        return Unseen::threads;
    if (!visible.thread_names)
        return Unseen::no;
    const Comm comm = resolver.enter(sample).comm;
    const auto has_visible_name = [&] {
        return visible.thread_names->contains(session_.history().name_of(comm));
    };
    return remembered(visible_comms_, comm, has_visible_name) ? Unseen::no : Unseen::threads;
}

bool Filter::check_symbol(const Symbol& symbol) const {
    const std::string name = session_.name_of(symbol);
    const Selection::Names& names = selection_.symbols;
    return name.find(selection_.part_of_symbol) != std::string::npos &&
           (names.empty() || names.contains(name) || names.contains(symbol.name) ||
            names.contains(without_parameters(name)));
}

bool Filter::check_thread(const Thread& thread) {
    const Selection& s = selection_;
    return (s.pids.empty() || s.pids.contains(thread.pid)) &&
           (s.tids.empty() || s.tids.contains(thread.tid)) &&
           (s.comms.empty() || remembered(comms_, thread.comm, [&] {
                return s.comms.contains(session_.history().name_of(thread.comm));
            }));
}

bool Filter::check_code(const Location& code) {
    const Selection& s = selection_;
    if (!s.binaries.empty() && !binaries_[code.binary != nullptr ? code.binary->number : 0])
        return false;
    return !s.needs_symbols() || (code.symbol != nullptr && remembered(symbols_, code.symbol, [&] {
                                      return check_symbol(*code.symbol);
                                  }));
}

}  // namespace perfx
