// SPDX-License-Identifier: GPL-2.0
// The fields of `script`, and which of them each event shows.
#pragma once

#include <bitset>

#include "analysis/session/session.h"

namespace perfx {

class SampleText;

// In the order in which they are printed.
enum class Field : size_t {
    comm,
    pid,
    tid,
    cpu,
    irq,
    misc,
    tod,
    time,
    period,
    event,
    trace,
    addr,
    data_src,
    weight,
    ins_lat,
    retire_lat,
    cgroup,
    ip,
    sym,
    symoff,
    dso,
    dsoff,
    srcline,
    iregs,
    uregs,
    brstack,
    brstacksym,
    brstackoff,
    bpf_output,
    phys_addr,
    data_page_size,
    code_page_size,
    typeoff,
    alloc_size,
    alloc_offset,
    alloc_site,
    alloc_stack,
    count,
};

class FieldSet {
public:
    FieldSet(std::initializer_list<Field> fields = {}) {
        for (const Field field : fields)
            set(field, true);
    }
    bool has(Field field) const { return bits_[static_cast<size_t>(field)]; }
    void set(Field field, bool wanted) { bits_[static_cast<size_t>(field)] = wanted; }
    bool any() const { return bits_.any(); }

private:
    std::bitset<static_cast<size_t>(Field::count)> bits_;
};

struct ScriptField {
    std::string_view name;
    // The PERF_SAMPLE_* fields of which it needs one, and how to record them.
    uint64_t needs;
    std::string_view how_to_record;
    // Null if it only changes how another is printed.
    void (SampleText::*print)();
};

// By Field.
std::span<const ScriptField> script_fields();

// What the user said with -F.
class FieldChoice {
public:
    // "comm,tid", "+addr,-period" or "trace:time,trace".
    void add(std::string_view argument);

    // By the event's index. Throws if a field that was asked for is in no event.
    std::vector<FieldSet> for_events(const Session& session, bool with_call_chains) const;

private:
    struct Change {
        // The attr's type, or nothing for all.
        std::optional<uint32_t> type;
        bool replaces;
        std::vector<std::pair<Field, bool>> fields;
    };

    std::vector<Change> changes_;
};

}  // namespace perfx
