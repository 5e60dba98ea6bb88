// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_flames.h"

#include <fmt/format.h>
#include <map>

#include "analysis/query/code_cells.h"
#include "analysis/session/event_labels.h"
#include "output/export/page_names.h"

namespace perfx {
namespace {

// Of all the events' graphs together.
constexpr size_t most_frames = 30'000;
// The numbers that the lists for searching can have, for each frame that a graph can have.
constexpr size_t set_numbers_per_frame = 4;
// Of what the filters pick, unless the user says.
constexpr double usual_least_percent = 0.001;
// In characters. The script shows the widest form that a frame has room for.
constexpr auto frame_name_widths = std::to_array<size_t>({90, 60, 40, 28, 21});
// In place of a frame's number.
constexpr uint32_t left_out = UINT32_MAX;

void list_frames(const CallNode& node, uint64_t least, std::vector<uint32_t>& frames) {
    frames.insert(frames.end(), node.run.frames.begin(), node.run.frames.end());
    for (const CallNode& child : node.children) {
        if (child.run.period >= least)
            list_frames(child, least, frames);
    }
}

void keep_each_once(std::vector<uint32_t>& frames) {
    std::ranges::sort(frames);
    frames.erase(std::unique(frames.begin(), frames.end()), frames.end());
}

struct FlameLabel {
    std::string name;
    std::string binary;
    std::string_view kind;
};

// A chain's frames are numbers in Stacks::frames, and the roots are numbered after those.
class Flame {
public:
    Flame(const Session& session, const Stacks& stacks, const FlameStyle& style, uint32_t event,
          size_t graphs)
        : session_(session),
          stacks_(stacks),
          style_(style),
          event_(event),
          frame_room_(most_frames / graphs),
          byte_room_(most_name_bytes / graphs) {}

    Json view() {
        const EventTotals& totals = stacks_.totals[event_];
        const uint64_t whole = style_.relative ? totals.picked_period : totals.period;
        CallGraphStyle graph;
        graph.least_percent = style_.least_percent.value_or(usual_least_percent);
        const uint64_t base = style_.least_percent ? whole : totals.picked_period;
        const CallNode root = call_tree(chains(), graph, base);
        least_ = least_period(graph, base);
        while (!fits(root) && least_ < UINT64_MAX)
            least_ += std::min(least_ / 4 + 1, UINT64_MAX - least_);
        add_children(root, 1);
        // A search that went by the drawn frames would miss what is in the others.
        const Json sets = cut_samples_ > 0 ? function_sets() : Json();
        const Json periods = cut_samples_ > 0 ? Json(periods_of_labels()) : Json();

        const bool is_weight =
            style_.by_weight && has_latencies(session_.recording().events.all()[event_]);
        return json_object(
            {{"kind", "flame"},
             {"measure", is_weight ? "weight" : "period"},
             {"samples", totals.picked_samples},
             {"period", totals.picked_period},
             {"whole", whole},
             {"callers_first", style_.callers_first},
             {"labels", labels_json()},
             {"sets", sets},
             {"label_periods", periods},
             {"frames", frames_},
             {"left_out",
              cut_samples_ == 0
                  ? ""
                  : fmt::format("Frames under {:.2g}% are not on this page, which cuts "
                                "short the stacks of {}. --format pprof has them all.",
                                percent_of(least_, whole), grouped(cut_samples_, "sample"))}});
    }

private:
    std::span<const uint32_t> frames_of(const Stack& stack) const {
        if (style_.with_callers)
            return stack.frames;
        return {std::ranges::find_if(stack.frames,
                                     [&](uint32_t i) { return !stacks_.frames[i].is_inlined; }),
                1};
    }

    bool fits(const CallNode& root) {
        std::vector<uint32_t> frames;
        list_frames(root, least_, frames);
        return frames.size() <= frame_room_ && has_room_for_names(std::move(frames));
    }

    bool has_room_for_names(std::vector<uint32_t> frames) {
        keep_each_once(frames);
        size_t bytes = 0;
        for (size_t i = 0; i < frames.size() && bytes <= byte_room_; i++)
            bytes += described(frames[i]).name.size();
        return frames.size() <= frame_room_ && bytes <= byte_room_;
    }

    // Each distinct set of functions that a stack has, as its period and then their labels. A
    // search needs no more, and recursion makes many stacks of few sets. It is null if they do not
    // fit.
    Json function_sets() {
        std::map<std::vector<uint32_t>, uint64_t> periods;
        std::vector<uint32_t> set, all;
        for (const Stack& stack : stacks_.all) {
            if (!stack.events.has(event_))
                continue;
            set.assign(frames_of(stack).begin(), frames_of(stack).end());
            keep_each_once(set);
            const auto [entry, is_new] = periods.try_emplace(set, 0);
            entry->second += stack.period;
            if (is_new)
                all.insert(all.end(), set.begin(), set.end());
            if (all.size() > set_numbers_per_frame * frame_room_)
                return {};
        }
        if (!has_room_for_names(std::move(all)))
            return {};
        std::vector<std::vector<uint64_t>> sets;
        for (const auto& [frames, period] : periods) {
            sets.push_back({period});
            for (const uint32_t frame : frames)
                sets.back().push_back(label_of(frame));
        }
        return sets;
    }

    // For each label, the period of the stacks that have its function.
    std::vector<uint64_t> periods_of_labels() const {
        std::vector<uint64_t> of_frame(stacks_.frames.size());
        std::vector<const Stack*> last_counted(of_frame.size());
        for (const Stack& stack : stacks_.all) {
            if (!stack.events.has(event_))
                continue;
            for (const uint32_t frame : frames_of(stack)) {
                if (std::exchange(last_counted[frame], &stack) != &stack)
                    of_frame[frame] += stack.period;
            }
        }
        std::vector<uint64_t> periods;
        periods.reserve(labels_.size());
        for (const uint32_t number : labels_)
            periods.push_back(number < of_frame.size() ? of_frame[number] : 0);
        return periods;
    }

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
            const std::span<const uint32_t> frames = frames_of(stack);
            if (style_.callers_first)
                numbers_.insert(numbers_.end(), frames.rbegin(), frames.rend());
            else
                numbers_.insert(numbers_.end(), frames.begin(), frames.end());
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
            labels_.push_back(number);
        return label;
    }

    // Each is its name, its binary, its kind, and then its name's shorter forms.
    Json labels_json() {
        std::vector<std::string> names;
        names.reserve(labels_.size());
        for (const uint32_t number : labels_)
            names.push_back(described(number).name);
        std::vector<std::vector<std::string>> all =
            short_forms(std::move(names), frame_name_widths);
        for (size_t i = 0; i < all.size(); i++) {
            const FlameLabel& label = described(labels_[i]);
            all[i].insert(all[i].begin(), {label.name, label.binary, std::string(label.kind)});
        }
        return all;
    }

    const FlameLabel& described(uint32_t number) {
        const auto found = descriptions_.find(number);
        return found != descriptions_.end() ? found->second
                                            : descriptions_[number] = describe(number);
    }

    FlameLabel describe(uint32_t number) const {
        if (number == left_out)
            return {"frames that are not on this page", "", "rest"};
        if (number >= stacks_.frames.size())
            return {stacks_.labels[0][number - stacks_.frames.size()].text, "", "root"};
        const Location& frame = stacks_.frames[number];
        std::string name = function_name(frame, session_);
        if (frame.binary == nullptr)
            return {name, "", "unresolved"};
        const Binary& binary = *frame.binary;
        const std::string& file = binary.short_name;
        if (frame.symbol == nullptr || binary.is_marker)
            return {name, file, "unresolved"};
        if (frame.is_inlined)
            name += inlined_suffix;
        return {name, file, binary.is_of_the_kernel() ? "kernel" : "user"};
    }

    const Session& session_;
    const Stacks& stacks_;
    const FlameStyle& style_;
    const uint32_t event_;
    // This graph's part of the page's limits.
    const size_t frame_room_, byte_room_;
    std::vector<uint32_t> numbers_;
    uint64_t least_ = 0;
    uint64_t cut_samples_ = 0;
    KeyNumbers label_numbers_;
    // The frame's number for each label.
    std::vector<uint32_t> labels_;
    std::map<uint32_t, FlameLabel> descriptions_;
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
                          {Flame(session, stacks, style, event.index, shown).view()}});
        if (event.index == stacks.leading_event)
            first = events.back().first;
    }
    return events_view(events, all, first);
}

}  // namespace perfx
