// SPDX-License-Identifier: GPL-2.0
// From a data address to its mapping, its variable and its field.
#pragma once

#include <map>

#include "analysis/c2c/contention.h"

namespace perfx {

// What the user says that a mapping holds.
struct SegmentType {
    // A path, a base name or a pattern.
    std::string mapping;
    uint64_t start = 0;
    std::string type;
    bool is_array = false;
    // Where to look for the type. Empty for the recording's binaries.
    std::string file;
};

// Each text is empty if it is unknown.
struct DataName {
    std::string mapping;
    std::string short_mapping;
    // In its file, or from the start of anonymous memory.
    std::optional<uint64_t> mapping_offset;
    DataKind kind = DataKind::unknown;

    std::string variable;
    // Of the variable, or of the segment.
    std::string type;
    // As in "stats.slots[2].count", or with no DWARF "stats+0x10".
    std::string field;
    std::string field_type;
    uint64_t offset_in_field = 0;

    const std::string& owner() const { return variable.empty() ? type : variable; }
};

class DataNamer {
public:
    // Throws if a type or its mapping is not found. A baseline only goes without, and prefers
    // its own binaries to a type's file, which has the later layout.
    DataNamer(const Session& session, const std::vector<SegmentType>& types, bool is_baseline);

    // Names the byte at `offset` in the access's line, as that access saw it. The name lives as
    // long as this object.
    const DataName& name_of(const LineAccess& access, unsigned offset);
    const DataName& name_of(const LineAccess& access) { return name_of(access, access.offset); }
    // The types that a baseline goes without.
    const std::vector<Error>& failures() const { return failures_; }

private:
    struct Segment {
        SegmentType asked;
        const Object* definer;
        uint64_t size;
    };

    const DataName& name_by_address(const Location& data);
    Segment find_segment(const SegmentType& type, bool is_baseline);
    void name_variable(const Location& data, DataName& name);
    bool name_in_segment(const Location& data, DataName& name) const;

    const Session& session_;
    // Not the session's, which would warn of every binary that is searched for a type.
    SymbolStore store_;
    // A type's file is on this machine, wherever the recording's are.
    std::optional<SymbolStore> own_files_;
    std::vector<Segment> segments_;
    std::vector<Error> failures_;
    std::map<std::pair<const Mapping*, uint64_t>, DataName> names_;
};

// A line's mapping and offset, which are the same in every run.
std::string mapping_text(const DataName& name, uint64_t offset_in_line);

}  // namespace perfx
