// SPDX-License-Identifier: GPL-2.0
// What `mem report` has beyond the options of `report`.
#pragma once

#include "cmd/options.h"
#include "perfdata/recording.h"

namespace perfx {

inline constexpr OptionValue access_types = one_of("TYPES", "load store");

struct MemOptions {
    enum class View { accesses, summary, shared, numa, dump };

    // It refers to this object.
    std::vector<Option> table();

    // Throws if the recording lacks what the view needs.
    void check(const Recording& recording) const;
    // The default, without the keys that -p and --data-page-size add.
    std::string_view sort_order(const Recording& recording, bool with_physical_address) const;

    View view = View::accesses;
    bool with_page_size = false;
    // For SPE from a core whose numbers have no names.
    bool with_raw_source = false;

private:
    void set_view(View wanted);

    bool with_loads_ = true;
    bool by_type_ = false;
};

// The default of `report --mem-mode`.
inline constexpr std::string_view memory_order =
    "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,"
    "local_p_stage_cyc";
// The same for timed accesses, which have too many addresses for a row each.
inline constexpr std::string_view timed_order = "sym,variable,access,certainty";

// Whether every event that takes samples counts page faults, or times accesses.
bool is_of_page_faults(const Recording& recording);
bool is_of_timed_accesses(const Recording& recording);
// Page faults and watchpoints have only addresses, and the rest of an access can only be N/A.
bool has_only_addresses(const Recording& recording);
// Throws if no event has physical addresses.
void require_physical_addresses(const Recording& recording);

}  // namespace perfx
