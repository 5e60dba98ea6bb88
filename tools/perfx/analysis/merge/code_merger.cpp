// SPDX-License-Identifier: GPL-2.0
#include "analysis/merge/code_merger.h"

#include "analysis/merge/code_identity.h"
#include "analysis/session/event_labels.h"

namespace perfx {
namespace {

std::vector<std::string> event_labels_of(const CountedCode& code) {
    const Recording& recording = code.session->recording();
    std::vector<std::string> labels;
    for (const RecordedEvent& event : recording.events.all())
        labels.push_back(label_of(event, recording.features));
    return labels;
}

// The index of `text` among `texts`, or their number.
uint32_t index_among(const std::vector<std::string>& texts, const std::string& text) {
    return static_cast<uint32_t>(std::ranges::find(texts, text) - texts.begin());
}

// Leaves in `from` the samples of the events that the other recording lacks.
void move_spots(SampledFunction& from, const CountedCode& source, SampledFunction& to,
                CountedCode& target) {
    const std::vector<std::string> labels = event_labels_of(source),
                                   known = event_labels_of(target);
    std::vector<std::string>& names = target.counts.data_names;
    std::erase_if(from.spots, [&](SampledFunction::Spot spot) {
        const uint32_t event = index_among(known, labels[spot.event]);
        if (event == known.size())
            return false;
        from.totals.erase(std::exchange(spot.event, event));
        if (spot.data) {
            const std::string& name = source.counts.data_names[*spot.data];
            if ((spot.data = index_among(names, name)) == names.size())
                names.push_back(name);
        }
        to.totals[event] += spot.hits;
        to.spots.push_back(spot);
        return true;
    });
}

}  // namespace

void merge_code(std::vector<CountedCode>& recordings) {
    if (recordings.size() < 2)
        return;
    std::map<std::string, EventTotals> totals;
    std::map<std::string, std::pair<CountedCode*, SampledFunction*>> owners;
    for (CountedCode& code : recordings) {
        for (size_t i = 0; const std::string& label : event_labels_of(code))
            totals[label] += code.counts.totals[i++];
        for (SampledFunction& function : code.counts.functions) {
            const std::string name = fmt::format("{} {}", function.symbol->name,
                                                 code_identity(*function.binary, function.symbol));
            const auto [owner, first] = owners.try_emplace(name, &code, &function).first->second;
            if (owner != &code)
                move_spots(function, code, *first, *owner);
        }
    }
    for (CountedCode& code : recordings) {
        std::erase_if(code.counts.functions,
                      [](const SampledFunction& function) { return function.spots.empty(); });
        for (size_t i = 0; const std::string& label : event_labels_of(code))
            code.counts.totals[i++] = totals[label];
    }
}

}  // namespace perfx
