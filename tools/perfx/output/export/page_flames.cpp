// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_flames.h"

#include <fmt/format.h>

#include "analysis/session/event_labels.h"

namespace perfx {
namespace {

// Of all the events' graphs together.
constexpr size_t most_frames = 30'000;
// In place of a frame's number.
constexpr uint32_t left_out = UINT32_MAX;

size_t count_frames(const CallNode& node, uint64_t least) {
    size_t count = node.run.frames.size();
    for (const CallNode& child : node.children)
        count += child.run.period >= least ? count_frames(child, least) : 0;
    return count;
}

// A chain's frames are numbers in Stacks::frames, and the roots are numbered after those.
class Flame {
public:
    Flame(const Session& session, const Stacks& stacks, const FlameStyle& style, uint32_t event)
        : session_(session), stacks_(stacks), style_(style), event_(event) {}

    Json view(size_t room) {
        const EventTotals& totals = stacks_.totals[event_];
        CallGraphStyle graph;
        graph.least_percent = style_.least_percent;
        const CallNode root = call_tree(chains(), graph, totals.picked_period);
        least_ = least_period(graph, totals.picked_period);
        while (count_frames(root, least_) > room && least_ < UINT64_MAX)
            least_ += std::min(least_ / 4 + 1, UINT64_MAX - least_);
        add_children(root, 1);

        const bool is_weight =
            style_.by_weight && has_latencies(session_.recording().events.all()[event_]);
        return json_object(
            {{"kind", "flame"},
             {"measure", is_weight ? "weight" : "period"},
             {"samples", totals.picked_samples},
             {"period", totals.picked_period},
             {"callers_first", style_.callers_first},
             {"labels", labels_},
             {"frames", frames_},
             {"left_out", cut_samples_ == 0
                              ? ""
                              : fmt::format("Frames under {:.2g}% are not on this page, which cuts "
                                            "short the stacks of {}. --format pprof has them all.",
                                            percent_of(least_, totals.picked_period),
                                            grouped(cut_samples_, "sample"))}});
    }

private:
    std::vector<Chain> chains() {
        size_t size = 0;
        for (const Stack& stack : stacks_.all)
            size += stack.events.has(event_) ? 1 + stack.frames.size() : 0;
        // With room for all, it never moves.
        numbers_.reserve(size);
        std::vector<Chain> chains;
        for (const Stack& stack : stacks_.all) {
            if (!stack.events.has(event_))
                continue;
            const size_t first = numbers_.size();
            numbers_.push_back(static_cast<uint32_t>(stacks_.frames.size() + stack.labels[0]));
            if (style_.callers_first)
                numbers_.insert(numbers_.end(), stack.frames.rbegin(), stack.frames.rend());
            else
                numbers_.insert(numbers_.end(), stack.frames.begin(), stack.frames.end());
            chains.push_back({std::span(numbers_).subspan(first), stack.samples, stack.period});
        }
        return chains;
    }

    void add_children(const CallNode& node, uint64_t depth) {
        uint64_t samples_left = node.deeper_samples, period_left = node.deeper_period;
        for (const CallNode& child : node.children) {
            if (child.run.period < least_)
                continue;
            samples_left -= child.run.samples;
            period_left -= child.run.period;
            uint64_t deeper = depth;
            for (const uint32_t frame : child.run.frames)
                frames_.insert(frames_.end(),
                               {deeper++, label_of(frame), child.run.samples, child.run.period});
            add_children(child, deeper);
        }
        if (samples_left > 0)
            frames_.insert(frames_.end(), {depth, label_of(left_out), samples_left, period_left});
        cut_samples_ += samples_left;
    }

    uint64_t label_of(uint32_t number) {
        const auto [label, is_new] = label_numbers_[std::array<uint64_t, 1>{number}];
        if (is_new)
            labels_.push_back(describe(number));
        return label;
    }

    // Its name, its binary and its kind.
    std::vector<std::string> describe(uint32_t number) const {
        if (number == left_out)
            return {"frames that are not on this page", "", "rest"};
        if (number >= stacks_.frames.size())
            return {stacks_.labels[0][number - stacks_.frames.size()].text, "", "root"};
        const Location& frame = stacks_.frames[number];
        if (frame.binary == nullptr)
            return {"[unknown]", "", "unresolved"};
        const Binary& binary = *frame.binary;
        const std::string& file = binary.short_name;
        if (frame.symbol == nullptr)
            return {file.starts_with('[') ? file : "[" + file + "]", file, "unresolved"};
        const bool is_kernel = binary.is(ObjectSpec::Kind::kernel) ||
                               binary.is(ObjectSpec::Kind::module) || binary.only_symbol;
        return {session_.name_of(*frame.symbol), file, is_kernel ? "kernel" : "user"};
    }

    const Session& session_;
    const Stacks& stacks_;
    const FlameStyle& style_;
    const uint32_t event_;
    std::vector<uint32_t> numbers_;
    uint64_t least_ = 0;
    uint64_t cut_samples_ = 0;
    KeyNumbers label_numbers_;
    std::vector<std::vector<std::string>> labels_;
    // Each frame's depth, label, samples and period, with a frame's children after it.
    std::vector<uint64_t> frames_;
};

}  // namespace

Json flames_view(const Session& session, const Stacks& stacks, const FlameStyle& style) {
    const Recording& recording = session.recording();
    const auto all = static_cast<size_t>(std::ranges::count_if(
        stacks.totals, [](const EventTotals& totals) { return totals.picked_samples > 0; }));
    const size_t shown = std::min(all, most_page_events);
    std::vector<std::pair<std::string, Views>> events;
    std::string first;
    for (const RecordedEvent& event : recording.events.all()) {
        if (events.size() == shown || stacks.totals[event.index].picked_samples == 0)
            continue;
        events.push_back({label_of(event, recording.features),
                          {Flame(session, stacks, style, event.index).view(most_frames / shown)}});
        if (event.index == stacks.leading_event)
            first = events.back().first;
    }
    return events_view(events, all, first);
}

}  // namespace perfx
