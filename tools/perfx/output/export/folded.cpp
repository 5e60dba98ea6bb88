// SPDX-License-Identifier: GPL-2.0
#include "output/export/folded.h"

#include <map>

#include "base/line_buffer.h"
#include "base/text.h"

namespace perfx {
namespace {

// The format has no escapes, so a name must not look like its punctuation.
std::string folded_name(std::string_view original) {
    std::string name = printable(original);
    std::ranges::replace(name, ';', ':');
    name.erase(name.find_last_not_of(' ') + 1);
    // A line that ends in two numbers is read as the difference of two profiles.
    if (const size_t before = name.find_last_not_of("0123456789.");
        before != std::string::npos && name[before] == ' ')
        name[before] = '_';
    return name.empty() ? "[unknown]" : name;
}

// Different frames can have one name. Lines hold the names' ranks, as a name can be very long.
class FoldedNames {
public:
    void add(std::string name) {
        all_.push_back(&ranks_.try_emplace(std::move(name), 0).first->second);
    }
    // Returns the names by their ranks. None may be added afterwards.
    std::vector<std::string_view> sort() {
        std::vector<std::string_view> sorted;
        for (auto& [name, rank] : ranks_) {
            rank = static_cast<uint32_t>(sorted.size());
            sorted.emplace_back(name);
        }
        return sorted;
    }
    // Names are numbered in the order in which they were added.
    uint32_t rank_of(size_t number) const { return *all_[number]; }
    size_t size() const { return all_.size(); }

private:
    std::map<std::string, uint32_t> ranks_;
    std::vector<const uint32_t*> all_;
};

}  // namespace

void write_folded(const Session& session, const Stacks& stacks, const FoldedStyle& style,
                  KernelMask& mask, const Sink& sink) {
    FoldedNames names;
    for (const Location& frame : stacks.frames)
        names.add(folded_name(mask.text(function_name(frame, session))));
    std::vector<size_t> first_labels;
    for (size_t i = 0; i < stacks.labels.size(); i++) {
        first_labels.push_back(names.size());
        for (const Cell& cell : stacks.labels[i]) {
            const std::string_view text = trim(cell.text);
            std::string name =
                folded_name(style.labels[i].key->is(SortKey::physical) ? mask.physical_text(text)
                                                                       : mask.text(text));
            // As stackcollapse-perf.pl does. It also keeps a line from starting like a comment.
            std::ranges::replace(name, ' ', '_');
            names.add(std::move(name));
        }
    }
    const std::vector<std::string_view> sorted = names.sort();

    std::map<std::vector<uint32_t>, uint64_t> lines;
    std::vector<uint32_t> ranks;
    for (const Stack& stack : stacks.all) {
        if (!stack.events.has(stacks.leading_event))
            continue;
        ranks.clear();
        for (size_t i = 0; i < stack.labels.size(); i++)
            ranks.push_back(names.rank_of(first_labels[i] + stack.labels[i]));
        for (size_t i = stack.frames.size(); i-- > 0;)
            ranks.push_back(names.rank_of(stack.frames[i]));
        lines[ranks] += style.counts_samples ? stack.samples : stack.period;
    }

    LineBuffer out;
    for (const auto& [line, amount] : lines) {
        for (const uint32_t& rank : line)
            out << sorted[rank] << (&rank == &line.back() ? ' ' : ';');
        out.decimal(amount) << '\n';
        if (out.size() >= size_t{1} << 17) {
            sink(out.view());
            out.clear();
        }
    }
    sink(out.view());
}

}  // namespace perfx
