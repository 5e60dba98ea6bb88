// SPDX-License-Identifier: GPL-2.0
// From a data address to its mapping, its variable or allocation, and its field.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>

#include "analysis/c2c/contention.h"
#include "analysis/types/access_typer.h"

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

    // An allocation is a variable too, as in "allocated by main server.c:12".
    std::string variable;
    // Of the variable, of the segment, or of what the code took the data for.
    std::string type;
    // As in "stats.slots[2].count", or with no DWARF "stats+0x10".
    std::string field;
    std::string field_type;
    uint64_t offset_in_field = 0;
    // It is null unless the data is in an allocation whose site is known.
    const AllocationSpan* allocation = nullptr;
    std::string allocation_site;
    // For data that its address does not name, this is what stays the same in another run.
    std::string lasting_name;
    // The type is what the code took it for, and with the second that is a struct.
    bool is_typed_by_code = false;
    bool is_in_record = false;
    // Where a line has several objects of the type, and no allocation tells them apart, this counts
    // them from 1. It is 0 otherwise.
    unsigned instance = 0;

    const std::string& owner() const { return variable.empty() ? type : variable; }
    // The address of its allocation, or 0 if that is not known.
    uint64_t object_start() const;
};

// The higher it is, the more the name says.
int how_telling(const DataName& name);

class DataNamer {
public:
    // Throws if a type or its mapping is not found. A baseline only goes without, and prefers
    // its own binaries to a type's file, which has the later layout.
    DataNamer(const Session& session, const std::vector<SegmentType>& types, bool is_baseline);

    // Notes the objects that the accesses to one line touch, as a name can depend on its object's
    // neighbors. Every line must be given before any name is asked for.
    void find_objects(std::span<const LineAccess> line);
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

    // An allocation's start and identity, and the name of a type.
    using TypeInAllocation = std::tuple<uint64_t, uint64_t, std::string_view>;
    // A line's mapping and address, and the name of a type.
    using TypeInLine = std::tuple<const Mapping*, uint64_t, std::string_view>;

    std::string instance_suffix(const LineAccess& byte, const TypeOffset& place,
                                DataName& name) const;
    const DataName& name_by_address(const Location& data);
    void name_allocation(const AllocationSpan& span, uint64_t address, DataName& name);
    const TypedAccess* type_by_code(const LineAccess& access);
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
    // A watchpoint's sample has the address that was watched, which need not be that of the access.
    const bool has_watchpoints_;
    // The processes that map one place share its name.
    KeyNumbers name_numbers_;
    std::deque<DataName> names_;
    // By the mapping and the address, the allocation, the parts of a TypeOffset, and the width.
    std::map<std::tuple<const Mapping*, uint64_t, const AllocationSpan*, const DataType*, uint64_t,
                        uint64_t, unsigned>,
             DataName>
        object_names_;
    // The indexes that the sampled objects would have if the allocation were an array.
    std::map<TypeInAllocation, std::set<uint64_t>> elements_;
    // Where the sampled objects start, from the start of the line, if there are several.
    std::map<TypeInLine, std::set<int64_t>> instances_;
    // By the stack's number, the site and its function.
    std::map<uint32_t, std::pair<std::string, std::string>> sites_;
    AccessTyper typer_{session_};
};

// A line's mapping and offset, which are the same in every run.
std::string mapping_text(const DataName& name, uint64_t offset_in_line);

}  // namespace perfx
