// SPDX-License-Identifier: GPL-2.0
#include "analysis/annotate/type_profile.h"

#include <fmt/core.h>
#include <set>

#include "analysis/session/event_labels.h"
#include "analysis/types/access_typer.h"

namespace perfx {
namespace {

// Unions of unions would multiply the rows.
constexpr size_t most_nested_fields = 20'000;

constexpr auto typing_names = std::to_array<std::string_view>(
    {"by_code", "by_address", "stack_operation", "stack_canary", "no_symbol", "no_dwarf", "no_code",
     "no_access", "no_variable", "stack_temporary", "conflict", "bad_offset"});
static_assert(typing_names.size() == static_cast<size_t>(Typing::count));

struct TypeSpot {
    uint64_t offset;
    // As in TypeOffset, for the arrays from here on down.
    uint64_t folded_arrays;
    // An index into the shown events.
    size_t column;
    Hits hits;
};

struct SampledType {
    const Binary* binary = nullptr;
    const DataType* type = nullptr;
    std::vector<TypeSpot> spots;
};

class FieldLister {
public:
    explicit FieldLister(size_t columns) : columns_(columns) {}

    // `spots` are those inside the field.
    ProfiledField list(ProfiledField field, const DataType& type,
                       const std::vector<TypeSpot>& spots) {
        field.type = type.name;
        field.hits.resize(columns_);
        for (const TypeSpot& spot : spots)
            field.hits[spot.column] += spot.hits;
        if (spots.empty() || field.bits != 0 || ++listed_ > most_nested_fields)
            return field;
        if (type.element != nullptr)
            add_elements(field, *type.element, spots);
        else if (type.is(DataType::Kind::record))
            add_members(field, type, spots);
        return field;
    }

private:
    void add_elements(ProfiledField& array, const DataType& element,
                      const std::vector<TypeSpot>& spots) {
        // By whether the index is known, and then by the index.
        std::map<std::pair<bool, uint64_t>, std::vector<TypeSpot>> sampled;
        for (TypeSpot spot : spots) {
            const bool is_known = (spot.folded_arrays & 1) == 0;
            spot.folded_arrays >>= 1;
            sampled[{is_known, (spot.offset - array.offset) / element.size}].push_back(spot);
        }
        // One row for any scalar would only repeat the array's.
        if (element.members.empty() && !sampled.rbegin()->first.first)
            return;
        for (const auto& [which, inside] : sampled)
            array.fields.push_back(list({ProfiledField::Kind::element,
                                         which.first ? fmt::format("[{}]", which.second) : "[]", "",
                                         array.offset + which.second * element.size, element.size},
                                        element, inside));
    }

    void add_members(ProfiledField& record, const DataType& type,
                     const std::vector<TypeSpot>& spots) {
        using enum ProfiledField::Kind;
        uint64_t end = 0;
        const auto add_gap = [&](ProfiledField::Kind kind, uint64_t until) {
            if (until > end)
                record.fields.push_back({kind, "", "", record.offset + end, until - end});
        };
        for (const TypeMember& one : type.members) {
            add_gap(hole, one.offset);
            end = std::max(end, one.offset + one.size);
            std::vector<TypeSpot> inside;
            std::ranges::copy_if(spots, std::back_inserter(inside), [&](const TypeSpot& spot) {
                return one.covers(spot.offset - record.offset) &&
                       !is_in_later(type, one, spot.offset - record.offset);
            });
            record.fields.push_back(list({one.is_base ? base : member, one.name, "",
                                          record.offset + one.offset, one.size, one.bits},
                                         *one.type, inside));
        }
        add_gap(padding, type.size);
    }

    // A derived class can put its members in the padding of its base.
    static bool is_in_later(const DataType& type, const TypeMember& base, uint64_t offset) {
        return base.is_base && std::ranges::any_of(type.members, [&](const TypeMember& other) {
                   return other.offset > base.offset && other.covers(offset);
               });
    }

    const size_t columns_;
    size_t listed_ = 0;
};

bool has_type_name(const Session& session, const SampledType& sampled, const std::string& wanted) {
    const std::string_view whole = sampled.type->name, plain = without_keyword(whole);
    if (wanted.empty() || wanted == whole)
        return true;
    for (const std::string_view name : {plain, plain.substr(0, plain.find('<'))}) {
        const size_t start = name.size() - std::min(name.size(), wanted.size());
        // A template's argument is no name for the template.
        if (name.ends_with(wanted) && start <= name.find('<') &&
            (start == 0 || name.substr(0, start).ends_with("::")))
            return true;
    }
    const DataType* meant = session.types_of(*sampled.binary)->typedef_named(wanted);
    return meant != nullptr && meant->is(DataType::Kind::record) &&
           is_same_type(*meant, *sampled.type);
}

// Each unit has its own copy of a type, and the first in the file stands for them all.
std::vector<SampledType> sampled_types(const Session& session, const CodeCounts& counts,
                                       std::span<const uint32_t> events) {
    std::map<std::tuple<std::string, std::string, uint64_t, std::string>, SampledType> types;
    for (const TypedHits& one : counts.typed) {
        const auto column = std::ranges::find(events, one.event);
        const TypeOffset& place = one.access->place;
        if (column == events.end() || place.type == nullptr)
            continue;
        const Binary& binary = session.history().binaries().numbered(one.access->binary);
        std::string members;
        for (const TypeMember& member : place.type->members)
            members += fmt::format("{} {};", member.offset, member.name);
        // Arrays that differ only in length are one, as they are to the sort key.
        const bool is_array = place.type->element != nullptr;
        SampledType& sampled =
            types[{place.type->name, binary.long_name, is_array ? 0 : place.type->size, members}];
        if (sampled.type == nullptr ||
            std::tuple(sampled.type->size, binary.number, place.type->position) <
                std::tuple(place.type->size, sampled.binary->number, sampled.type->position))
            sampled = {&binary, place.type, std::move(sampled.spots)};
        sampled.spots.push_back({place.offset, place.folded_arrays,
                                 static_cast<size_t>(column - events.begin()), one.hits});
    }
    std::vector<SampledType> all;
    all.reserve(types.size());
    for (auto& [key, sampled] : types)
        all.push_back(std::move(sampled));
    return all;
}

}  // namespace

double TypeProfile::share() const {
    double largest = 0;
    for (const AnnotatedEvent& event : events)
        largest = std::max(largest, percent_of(event.of_function.period, event.whole.period));
    return largest;
}

std::vector<TypeProfile> profile_types(const Session& session, const CodeCounts& counts,
                                       std::span<const uint32_t> events, const std::string& name) {
    const Recording& recording = session.recording();
    std::vector<TypeProfile> profiles;
    for (const SampledType& sampled : sampled_types(session, counts, events)) {
        if (!has_type_name(session, sampled, name))
            continue;
        TypeProfile profile = {sampled.binary,
                               {},
                               FieldLister(events.size())
                                   .list({.name = "", .type = "", .size = sampled.type->size},
                                         *sampled.type, sampled.spots)};
        for (size_t i = 0; i < events.size(); i++)
            profile.events.push_back(
                {label_of(recording.events.all()[events[i]], recording.features),
                 profile.whole.hits[i], counts.totals[events[i]]});
        profiles.push_back(std::move(profile));
    }
    std::ranges::stable_sort(profiles, std::greater(), &TypeProfile::share);
    return profiles;
}

std::vector<std::string> sampled_type_names(const CodeCounts& counts) {
    std::set<std::string> names;
    for (const TypedHits& one : counts.typed) {
        if (const DataType* type = one.access->place.type)
            names.emplace(without_keyword(type->name));
    }
    return {names.begin(), names.end()};
}

std::vector<TypingCount> count_typings(const CodeCounts& counts, uint32_t event) {
    std::vector<TypingCount> all;
    all.reserve(typing_names.size());
    for (const std::string_view name : typing_names)
        all.push_back({name, is_typed(static_cast<Typing>(all.size())), 0});
    for (const TypedHits& one : counts.typed) {
        if (one.event == event)
            all[static_cast<size_t>(one.access->typing)].samples += one.hits.samples;
    }
    return all;
}

}  // namespace perfx
