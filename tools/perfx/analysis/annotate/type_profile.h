// SPDX-License-Identifier: GPL-2.0
// The sampled types, each laid out with its fields' samples and its holes.
#pragma once

#include "analysis/annotate/annotation.h"
#include "symbols/types/typed_access.h"

namespace perfx {

struct ProfiledField {
    enum class Kind : uint8_t { member, base, element, hole, padding };

    Kind kind = Kind::member;
    // An element's is "[2]", or "[]" for all those whose index is not known or not kept.
    std::string name;
    std::string type;
    // It counts from the start of the whole type.
    uint64_t offset = 0;
    uint64_t size = 0;
    // It is 0 unless this is a bit-field.
    uint64_t bits = 0;
    // In the order of TypeProfile::events. An access counts where it starts.
    std::vector<Hits> hits = {};
    // A struct has these only if it has samples, and an array only for its sampled elements.
    std::vector<ProfiledField> fields = {};
};

struct TypeProfile {
    const Binary* binary = nullptr;
    // Each one's `of_function` is the type's total.
    std::vector<AnnotatedEvent> events;
    ProfiledField whole;

    // Its largest percentage of any of the events.
    double share() const;
};

// The hottest comes first. The counts must be from a query `with_types`. Unless `name` is empty, it
// picks a type, with or without its keyword, namespaces and template arguments, or by a typedef.
std::vector<TypeProfile> profile_types(const Session& session, const CodeCounts& counts,
                                       std::span<const uint32_t> events, const std::string& name);
// The names of all sampled types, with no keywords.
std::vector<std::string> sampled_type_names(const CodeCounts& counts);

struct TypingCount {
    // As in JSON.
    std::string_view name;
    bool is_typed;
    uint64_t samples;
};

// How an event's samples were typed, or why not. There is an item for each Typing.
std::vector<TypingCount> count_typings(const CodeCounts& counts, uint32_t event);

}  // namespace perfx
