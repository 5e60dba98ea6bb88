// SPDX-License-Identifier: GPL-2.0
#include "analysis/annotate/code_counts.h"

#include <bit>
#include <fmt/format.h>

#include "analysis/query/type_cells.h"
#include "analysis/session/event_labels.h"
#include "analysis/session/irq_labels.h"
#include "model/irq_sources.h"

namespace perfx {
namespace {

// The words of an entry's key, after its EventChoice. Only a memory recording has the last two.
// With types, one more word ends the key.
enum : size_t { binary_word = 1, symbol_word, address_word, traits_word, variable_word };
// In `traits_word`, above Sample::handler.
constexpr uint64_t has_address_flag = uint64_t{1} << 32, has_latency_flag = uint64_t{1} << 33;

void code_place_words(const Point& point, uint64_t* out) {
    const Location& code = point.code;
    const bool is_named = code.symbol != nullptr;
    out[0] = is_named ? code.binary->number : 0;
    out[1] = reinterpret_cast<uintptr_t>(code.symbol);
    out[2] = is_named ? code.symbol_address : 0;
}

void sample_traits_words(const Point& point, uint64_t* out) {
    const Sample& sample = point.sample;
    out[0] = sample.handler | (sample.addr != 0 ? has_address_flag : 0) |
             (sample.weight != 0 && !sample.event->times_accesses() ? has_latency_flag : 0);
}

constexpr SortKey code_place_key = {
    "", "", 0, PERF_SAMPLE_IP, SortKey::of_symbol, 3, code_place_words, nullptr};
constexpr SortKey sample_traits_key = {"", "", 0, 0, 0, 1, sample_traits_words, nullptr};

bool is_among(uint32_t handler, const Selection::Names& irqs, const Features& features) {
    const std::optional<uint32_t> irq = irq_of(handler);
    if (!irq)
        return false;
    const auto source = static_cast<int>(*irq);
    std::vector<std::string> names = {spelling_of(source), irq_label(handler, features),
                                      fixed_name_of(source)};
    const SourceKind kind = kind_of(source);
    if (kind == SourceKind::irq || kind == SourceKind::thread) {
        const std::string prefix = kind == SourceKind::thread ? "thread:" : "";
        names.push_back(prefix + "all");
        if (const std::string* name = handler_of(*irq, features))
            names.push_back(prefix + *name);
    } else if (kind == SourceKind::softirq) {
        names.emplace_back("softirq:all");
    }
    return std::ranges::any_of(names, [&](const std::string& name) { return irqs.contains(name); });
}

class CodeCollector {
public:
    CodeCollector(const Session& session, const Selection::Names& irqs, const SortKey* variable,
                  bool with_types)
        : session_(session), irqs_(irqs), variable_(variable), with_types_(with_types) {
        for (const RecordedEvent& event : session.recording().events.all())
            has_accesses_.push_back(variable != nullptr && accesses_of(event) != Accesses::none);
        unresolved_.resize(has_accesses_.size());
    }

    void add(KeyTable::Key key, const uint64_t* sums) {
        if (!picks(static_cast<uint32_t>(key[traits_word])))
            return;
        const auto* symbol = std::bit_cast<const Symbol*>(static_cast<uintptr_t>(key[symbol_word]));
        EventChoice{key[0]}.for_each([&](uint32_t event) {
            if (with_types_)
                result_.typed.push_back(
                    {&typed_access_in(key.back()), event, {sums[sum::samples], sums[sum::period]}});
            if (symbol == nullptr) {
                unresolved_[event] += sums[sum::samples];
                return;
            }
            SampledFunction::Spot spot = {key[address_word] - symbol->start,
                                          event,
                                          {},
                                          {sums[sum::samples], sums[sum::period]}};
            if (has_accesses_[event] && (key[traits_word] & has_latency_flag) != 0) {
                spot.hits.latency = sums[sum::weight1];
                spot.hits.timed_samples = spot.hits.samples;
            }
            if (has_accesses_[event] && (key[traits_word] & has_address_flag) != 0)
                spot.data = data_index({key[variable_word], key[variable_word + 1]});
            SampledFunction& function = function_of(*symbol, key[binary_word]);
            function.totals[event] += spot.hits;
            function.spots.push_back(spot);
        });
    }

    CodeCounts finish(const SampleCounts& counts) {
        std::ranges::sort(result_.functions, {}, [](const SampledFunction& function) {
            return std::tuple(function.binary->number, function.symbol->start,
                              function.symbol->name, function.symbol);
        });
        result_.totals = counts.totals;
        result_.losses = counts.losses;
        for (const uint64_t samples : unresolved_)
            result_.unresolved_samples = std::max(result_.unresolved_samples, samples);
        return std::move(result_);
    }

private:
    bool picks(uint32_t handler) {
        if (irqs_.empty())
            return true;
        const auto [entry, is_new] = picked_handlers_.try_emplace(handler);
        if (is_new)
            entry->second = is_among(handler, irqs_, session_.recording().features);
        return entry->second;
    }

    // Binaries that are one file share their symbols, and the first of them stands for all.
    SampledFunction& function_of(const Symbol& symbol, uint64_t number) {
        const Binary& binary =
            session_.history().binaries().numbered(static_cast<uint32_t>(number));
        const auto [entry, is_new] = indexes_.try_emplace(&symbol, result_.functions.size());
        if (is_new)
            result_.functions.push_back({&binary, &symbol, {}, {}});
        SampledFunction& function = result_.functions[entry->second];
        if (binary.number < function.binary->number)
            function.binary = &binary;
        return function;
    }

    uint32_t data_index(const KeyWords& words) {
        const auto [number, is_new] = data_numbers_[words];
        if (is_new) {
            const KeyOptions options;
            const std::vector<std::string> texts;
            result_.data_names.push_back(variable_->cell({options, session_, texts}, words).text);
        }
        return number;
    }

    const Session& session_;
    const Selection::Names& irqs_;
    const SortKey* const variable_;
    const bool with_types_;
    // These two are by the event's index.
    std::vector<bool> has_accesses_;
    std::vector<uint64_t> unresolved_;
    std::unordered_map<uint32_t, bool> picked_handlers_;
    std::unordered_map<const Symbol*, size_t> indexes_;
    KeyNumbers data_numbers_;
    CodeCounts result_;
};

}  // namespace

double CodeCounts::share_of(const SampledFunction& function,
                            std::span<const uint32_t> events) const {
    double share = 0;
    for (const uint32_t event : events)
        share = std::max(share, percent_of(function.total_of(event).period, totals[event].period));
    return share;
}

std::vector<const SampledFunction*> CodeCounts::hottest_first(std::span<const uint32_t> events,
                                                              double least_percent) const {
    std::vector<std::pair<double, const SampledFunction*>> shares;
    for (const SampledFunction& function : functions) {
        const auto has_samples = [&](uint32_t event) { return function.totals.contains(event); };
        if (const double share = share_of(function, events);
            share >= least_percent && std::ranges::any_of(events, has_samples))
            shares.emplace_back(share, &function);
    }
    std::ranges::stable_sort(shares, std::greater(), [](const auto& one) { return one.first; });
    std::vector<const SampledFunction*> found;
    found.reserve(shares.size());
    for (const auto& [share, function] : shares)
        found.push_back(function);
    return found;
}

Pending<CodeCounts> count_code(Pass& pass, const CodeQuery& query) {
    const Session& session = pass.session();
    const Recording& recording = session.recording();
    if (!query.irqs.empty() && recording.features.extras.irq_method.empty())
        throw Error(fmt::format("the samples in {} do not say which interrupt they are from",
                                recording.name),
                    "record with -I, or leave out -I here");
    Query counted;
    counted.selection = query.selection;
    counted.by_weight = query.by_weight;
    counted.selection.only_accesses |= query.by_weight;
    counted.order = {{&code_place_key, nullptr, ""}, {&sample_traits_key, nullptr, ""}};
    const SortKey* variable = nullptr;
    if (records_field(recording, PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT_TYPE)) {
        variable = counted.order.emplace_back(term_named("variable", false)).key;
        counted.order.push_back(term_named("weight1", true));
    }
    if (query.with_types)
        counted.order.push_back(term_named("type", false));
    return [&session, variable, query, pending = count_samples(pass, counted)] {
        const SampleCounts counts = pending();
        CodeCollector collector(session, query.irqs, variable, query.with_types);
        counts.table.for_each(
            [&](KeyTable::Key key, const uint64_t* sums) { collector.add(key, sums); });
        return collector.finish(counts);
    };
}

std::vector<ShownEvents> event_groups(const Recording& recording, const CodeCounts& counts,
                                      Grouping grouping, bool skip_empty) {
    const std::vector<RecordedEvent>& events = recording.events.all();
    std::map<uint32_t, RecordedGroup> by_leader;
    if (grouping == Grouping::all)
        by_leader[0] = {"", 0, static_cast<uint32_t>(events.size())};
    for (const RecordedGroup& group : recording.features.groups) {
        if (grouping == Grouping::as_recorded)
            by_leader[group.leader] = group;
    }
    const auto is_empty = [&](uint32_t event) {
        return counts.totals[event].samples == 0 || events[event].has_nearby_stores();
    };

    std::vector<ShownEvents> groups;
    for (uint32_t next = 0; next < events.size();) {
        const RecordedGroup& recorded = by_leader[next];
        ShownEvents group;
        do
            group.events.push_back(next++);
        while (group.events.size() < recorded.size && next < events.size());
        if (std::ranges::all_of(group.events, is_empty))
            continue;
        if (skip_empty || grouping == Grouping::all)
            std::erase_if(group.events, is_empty);
        std::vector<std::string> labels;
        labels.reserve(group.events.size());
        for (const uint32_t event : group.events)
            labels.push_back(label_of(events[event], recording.features));
        group.label =
            labels.size() == 1
                ? labels[0]
                : fmt::format("{} {{ {} }}", recorded.name.empty() ? "anon group" : recorded.name,
                              fmt::join(labels, ", "));
        groups.push_back(std::move(group));
    }
    return groups;
}

}  // namespace perfx
