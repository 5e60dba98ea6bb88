// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/stacks.h"

#include <bit>
#include <numeric>

#include "analysis/query/frame_sources.h"
#include "analysis/query/key_column.h"
#include "base/sharded/shared_numbers.h"
#include "base/sharded/slices.h"

namespace perfx {
namespace {

uint64_t word_of(const void* pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
}

template <typename T>
const T* pointer_in(uint64_t word) {
    return std::bit_cast<const T*>(static_cast<uintptr_t>(word));
}

// Where a sample fell. A chain need not start there: that of a precise event starts after the skid.
constexpr size_t leaf_words = 2;

void function_words(const Point& point, uint64_t* out) {
    out[0] = word_of(point.code.binary);
    out[1] = word_of(point.code.symbol);
}

void address_words(const Point& point, uint64_t* out) {
    out[0] = word_of(point.code.mapping);
    out[1] = point.code.address;
}

constexpr SortKey leaf_key(unsigned traits, void (*words)(const Point&, uint64_t*)) {
    return {"", "", 0, PERF_SAMPLE_IP, traits, leaf_words, words, nullptr};
}

constexpr SortKey function_key = leaf_key(SortKey::of_symbol, function_words);
constexpr SortKey address_key =
    leaf_key(SortKey::of_instruction | SortKey::raw_address, address_words);

Location leaf_in(const uint64_t* words, FrameDetail detail, const Session& session) {
    if (detail == FrameDetail::function)
        return {0, 0, nullptr, pointer_in<Binary>(words[0]), pointer_in<Symbol>(words[1])};
    const auto* mapping = pointer_in<Mapping>(words[0]);
    if (mapping == nullptr)
        return {words[1], words[1]};
    const uint64_t symbol_address = mapping->symbol_address_of(words[1]);
    return {words[1], symbol_address, mapping, mapping->binary,
            session.symbol_at(*mapping->binary, symbol_address)};
}

auto identity_of(const Location& frame) {
    static constexpr Mapping unmapped;
    const Mapping& mapping = frame.mapping != nullptr ? *frame.mapping : unmapped;
    // An inlined function is the same wherever it was inlined.
    return std::tuple(
        frame.binary != nullptr ? frame.binary->number : 0, frame.symbol != nullptr,
        frame.symbol != nullptr && !frame.is_inlined ? frame.symbol->start : 0,
        frame.symbol != nullptr && frame.is_inlined ? frame.symbol->name : std::string_view(),
        frame.address, mapping.start, mapping.end, mapping.file_offset, frame.is_return);
}

// Puts each distinct one of `found` in `frames`, and returns where.
std::vector<uint32_t> sort_frames(std::vector<Location> found, FrameDetail detail,
                                  std::vector<Location>& frames, unsigned jobs) {
    for (Location& frame : found) {
        if (detail == FrameDetail::function)
            frame = {
                .binary = frame.binary, .symbol = frame.symbol, .is_inlined = frame.is_inlined};
    }
    // The start of an identity nearly always decides, and is at hand without a cache miss.
    std::vector<std::pair<std::array<uint64_t, 3>, uint32_t>> order(found.size());
    parallel_in_batches(found.size(), jobs, [&](size_t i) {
        const auto whole = identity_of(found[i]);
        order[i] = {
            {uint64_t{std::get<0>(whole)} << 1 | uint64_t{std::get<1>(whole)}, std::get<2>(whole),
             std::get<3>(whole).empty() ? found[i].address : UINT64_MAX},
            static_cast<uint32_t>(i)};
    });
    sort_in_buckets(std::span(order), jobs, [&](const auto& a, const auto& b) {
        const auto first = a.first <=> b.first;
        return std::is_neq(first) ? std::is_lt(first)
                                  : identity_of(found[a.second]) < identity_of(found[b.second]);
    });
    std::vector<uint32_t> indexes(found.size());
    for (const auto& [start, i] : order) {
        if (frames.empty() || identity_of(frames.back()) != identity_of(found[i]))
            frames.push_back(found[i]);
        indexes[i] = static_cast<uint32_t>(frames.size() - 1);
    }
    return indexes;
}

using CountedStacks = std::span<const ShardedTable::Entry>;

// Names the key whose words start at `word`, and returns each entry's index in `cells`.
LargeVector<uint32_t> label_entries(CountedStacks entries, const SortKey& key, size_t word,
                                    const Naming& naming, std::vector<Cell>& cells) {
    KeyColumn column(key, naming);
    LargeVector<uint32_t> indexes =
        column.number_all(entries.size(), [&](size_t i, uint64_t* words) {
            std::copy_n(entries[i].key().data() + word, key.word_count, words);
            return true;
        });
    cells = column.name_and_sort(indexes, naming.session.options().read.jobs);
    return indexes;
}

// A stack's labels and frames lie end to end.
std::span<const uint32_t> numbers_of(const Stack& stack) {
    return {stack.labels.data(), stack.labels.size() + stack.frames.size()};
}

void sort_and_merge(std::vector<Stack>& stacks, unsigned jobs) {
    const auto order = [](const Stack& a, const Stack& b) {
        const auto left = numbers_of(a), right = numbers_of(b);
        const auto first = std::lexicographical_compare_three_way(left.begin(), left.end(),
                                                                  right.begin(), right.end());
        return std::is_neq(first) ? first : a.events.word <=> b.events.word;
    };
    sort_in_buckets(std::span(stacks), jobs,
                    [&](const Stack& a, const Stack& b) { return std::is_lt(order(a, b)); });
    size_t kept = 0;
    for (const Stack& stack : stacks) {
        if (kept == 0 || std::is_neq(order(stacks[kept - 1], stack))) {
            stacks[kept++] = stack;
            continue;
        }
        stacks[kept - 1].samples += stack.samples;
        stacks[kept - 1].period += stack.period;
        stacks[kept - 1].weight += stack.weight;
    }
    stacks.resize(kept);
}

// The first with samples. The user does not order a trace's events, so there it is the broadest.
uint32_t leading_event(const std::vector<EventTotals>& totals, bool is_trace) {
    uint32_t best = 0;
    for (uint32_t event = 1; event < totals.size(); event++) {
        const uint64_t own = totals[event].picked_samples, other = totals[best].picked_samples;
        if (own > 0 && (other == 0 || (is_trace && own >= other)))
            best = event;
    }
    return best;
}

// An entry of `counts` has the words of `keys`, those of the leaf, and a call stack.
Stacks stacks_from(const SampleCounts& counts, const Session& session,
                   const std::vector<const SortKey*>& keys, const KeyOptions& options,
                   FrameDetail detail) {
    Stacks stacks;
    stacks.totals = counts.totals;
    stacks.leading_event = leading_event(counts.totals, session.spe().has_value());
    stacks.losses = counts.losses;

    const Naming naming = {options, session, counts.texts};
    const unsigned jobs = session.options().read.jobs;
    const LargeVector<ShardedTable::Entry> entries = counts.table.entries();
    std::vector<LargeVector<uint32_t>> labels;
    labels.reserve(keys.size());
    size_t leaf_word = 1;
    for (const SortKey* key : keys) {
        labels.push_back(
            label_entries(entries, *key, leaf_word, naming, stacks.labels.emplace_back()));
        leaf_word += key->word_count;
    }

    const NumberedKeys leaves =
        number_keys(entries.size(), leaf_words, jobs, [&](size_t i, uint64_t* words) {
            std::copy_n(entries[i].key().data() + leaf_word, leaf_words, words);
            return true;
        });
    std::vector<Location> found = counts.frames;
    for (const uint32_t i : leaves.items)
        found.push_back(leaf_in(entries[i].key().data() + leaf_word, detail, session));
    const std::vector<uint32_t> indexes =
        sort_frames(std::move(found), detail, stacks.frames, jobs);

    const Slices slices(entries.size(), jobs, 1024);
    stacks.numbers.resize(slices.size());
    stacks.all.resize(entries.size());
    slices.for_each([&](const Slice& slice) {
        std::vector<uint32_t> numbers, chain;
        std::vector<size_t> ends;
        for (size_t i = slice.first; i < slice.end; i++) {
            for (const LargeVector<uint32_t>& label : labels)
                numbers.push_back(label[i]);
            const uint32_t leaf = indexes[counts.frames.size() + leaves.numbers[i]];
            chain.clear();
            counts.stacks.append_frames(entries[i].key().back(), chain);
            // If the chain starts in the leaf's function, the leaf takes that frame's place, after
            // the calls that were inlined there.
            const auto outer = std::ranges::find_if(
                chain, [&](uint32_t frame) { return !counts.frames[frame].is_inlined; });
            const bool starts_in_leaf =
                outer != chain.end() &&
                counts.frames[*outer].binary == stacks.frames[leaf].binary &&
                counts.frames[*outer].symbol == stacks.frames[leaf].symbol;
            if (!starts_in_leaf)
                numbers.push_back(leaf);
            for (auto frame = chain.begin(); frame != chain.end(); ++frame)
                numbers.push_back(starts_in_leaf && frame == outer ? leaf : indexes[*frame]);
            ends.push_back(numbers.size());
        }
        numbers.shrink_to_fit();
        const std::span<uint32_t> kept = stacks.numbers[slice.index] = std::move(numbers);
        for (size_t i = slice.first, first = 0; i < slice.end; first = ends[i++ - slice.first]) {
            const auto own = kept.subspan(first, ends[i - slice.first] - first);
            const uint64_t* const sums = entries[i].values();
            stacks.all[i] = {{entries[i].key()[0] & ~only_callers_flag},
                             own.first(keys.size()),
                             own.subspan(keys.size()),
                             sums[sum::samples],
                             sums[sum::period],
                             sums[sum::weight1]};
        }
    });
    sort_and_merge(stacks.all, jobs);
    return stacks;
}

}  // namespace

Pending<Stacks> gather_stacks(Pass& pass, Query query, FrameDetail detail) {
    const std::vector<const SortKey*> keys = query.keys();
    query.order.push_back({detail == FrameDetail::function ? &function_key : &address_key, {}, {}});
    query.order.push_back(term_named("weight1", true));
    query.call_graph.emplace();
    query.with_inlined_frames &= detail == FrameDetail::function;
    return [counts = count_samples(pass, query), &pass, keys, options = query.key_options, detail] {
        return stacks_from(counts(), pass.session(), keys, options, detail);
    };
}

std::string function_name(const Location& frame, const Session& session) {
    if (frame.binary == nullptr)
        return "[unknown]";
    if (frame.symbol != nullptr)
        return session.name_of(*frame.symbol);
    const std::string& file = frame.binary->short_name;
    return file.starts_with('[') ? file : "[" + file + "]";
}

void merge_by_source_line(const Session& session, Stacks& stacks) {
    using Lines = std::vector<std::tuple<const Symbol*, std::string, unsigned>>;
    std::map<Lines, uint32_t> firsts;
    const FrameSources sources(stacks.frames, session);
    std::vector<std::optional<uint32_t>> of_place(sources.place_count());
    std::vector<uint32_t> stand_ins(stacks.frames.size());
    std::iota(stand_ins.begin(), stand_ins.end(), 0);
    for (uint32_t& number : stand_ins) {
        if (stacks.frames[number].symbol == nullptr)
            continue;
        std::optional<uint32_t>& known = of_place[sources.place_of(number)];
        if (!known) {
            Lines lines;
            for (const SourceFrame& each : sources[number]) {
                const SourceLine line = each.line.value_or(SourceLine{});
                lines.emplace_back(each.function, line.path, line.line);
            }
            known = firsts.try_emplace(std::move(lines), number).first->second;
        }
        number = *known;
    }
    const unsigned jobs = session.options().read.jobs;
    Slices(stacks.all.size(), jobs).for_each_item([&](size_t i) {
        for (uint32_t& number : stacks.all[i].frames)
            number = stand_ins[number];
    });
    sort_and_merge(stacks.all, jobs);
}

}  // namespace perfx
