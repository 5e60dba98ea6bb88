// SPDX-License-Identifier: GPL-2.0
#include "output/export/type_data.h"

namespace perfx {
namespace {

std::vector<Json> inner_fields_json(const ProfiledField& outer, const AnnotatedEvent& event,
                                    uint64_t line_size, PercentType percent_type) {
    constexpr std::array kinds = {"member", "base", "element", "hole", "padding"};
    std::vector<Json> all;
    for (const ProfiledField& field : outer.fields) {
        JsonMembers members = {{"kind", kinds.at(static_cast<size_t>(field.kind))},
                               {"offset", field.offset},
                               {"size", field.size},
                               {"cache_line", field.offset / line_size}};
        for (const Hits& hits : field.hits) {
            members.insert(members.end(), {{"name", json_if(!field.name.empty(), field.name)},
                                           {"type", field.type},
                                           {"samples", hits.samples},
                                           {"period", hits.period},
                                           {"percent", Decimal{percent_type.of(hits, event), 4}}});
        }
        if (field.bits != 0)
            members.push_back({"bits", field.bits});
        if (!field.fields.empty())
            members.push_back({"fields", inner_fields_json(field, event, line_size, percent_type)});
        all.push_back(json_object(members));
    }
    return all;
}

}  // namespace

Json type_profile_json(const TypeProfile& profile, uint64_t line_size, PercentType percent_type) {
    const AnnotatedEvent& event = profile.events[0];
    return json_object(
        {{"event", event.label},
         {"type", profile.whole.type},
         {"dso", profile.binary->short_name},
         {"size", profile.whole.size},
         {"samples", event.of_function.samples},
         {"period", event.of_function.period},
         {"overhead", Decimal{percent_of(event.of_function.period, event.whole.period), 4}},
         {"fields", inner_fields_json(profile.whole, event, line_size, percent_type)}});
}

Json typing_counts_json(std::string_view event, std::span<const TypingCount> counts) {
    JsonMembers members = {{"event", event}};
    for (const TypingCount& count : counts)
        members.push_back({std::string(count.name), count.samples});
    return json_object(members);
}

}  // namespace perfx
