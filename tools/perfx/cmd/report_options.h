// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/memory/access_time.h"
#include "browser/browsing.h"
#include "cmd/mem_options.h"
#include "cmd/page_maker.h"
#include "cmd/reading.h"
#include "output/perf_text/table_text.h"
#include "output/views/report_table.h"
#include "upstream/perf_config.h"

namespace perfx {

struct ReportOptions {
    // Of each table in the overview.
    static constexpr size_t top_rows = 10;

    explicit ReportOptions(bool is_mem_report);

    Usage usage() const;
    // The options refer to this object.
    std::vector<Option> table();
    // `command` is the section of perf's settings, "report" or "top".
    void configure(PerfConfig& config, const std::string& command);
    // Checks the options against each other.
    void finish(Arguments operands);

    // What the default sort keys go by, beyond the recording.
    void learn_from(const Session& session) {
        has_allocations = session.allocations() != nullptr;
        if (mem)
            mem->with_raw_source = session.spe() && !session.spe()->knows_its_cores();
    }
    // The PERF_SAMPLE_* fields that the keys of -s and -F need.
    uint64_t fields_of_keys() const;
    // Throws if the recording lacks what the options ask for.
    void check(const Recording& recording) const;
    // The defaults depend on what was recorded.
    std::pair<Query, ReportLayout> plan(const Recording& recording) const;
    // The same, with what the user has changed in the browser.
    std::pair<Query, ReportLayout> plan(const Recording& recording, const ProfileView& view) const;
    // What a reader must know about how the samples were taken.
    std::vector<std::string> notes_on(const Session& session) const;
    bool shows_timed_accesses(const Session& session) const {
        return reading.selection.only_accesses && !shows(MemOptions::View::shared) &&
               event_that_times_accesses(session.recording()) != nullptr;
    }
    // For --format pprof. Its keys are the labels, and `by_weight` only picks what is shown first.
    Query plan_stacks(const Recording& recording) const;
    // For --format folded. Its keys start each line.
    Query plan_folded(const Recording& recording) const;
    bool counts_samples() const {
        return graph_.measure == CallGraphStyle::Measure::count || (show_samples_ && !mem);
    }
    // The graph has the samples and the 100% of the table above it.
    FlameOptions flame_options(const Recording& recording) const;

    Reading reading;
    TextStyle style;
    std::optional<std::string> baseline;
    bool statistics = false;
    bool cost = false;
    bool dump = false;
    bool lists_threads = false;
    bool page_has_source = true;
    bool with_physical_address = false;
    bool has_allocations = false;
    // Only for `mem report`.
    std::optional<MemOptions> mem;

    // The result is rows of samples by sort keys, as text or data.
    bool is_plain_table() const;
    bool browses() const;
    // The sort keys, unless the user says. Empty leaves them to the recording.
    std::string_view usual_keys;
    // Plain `mem report` as text on a terminal: the summary, and the top of each table.
    bool is_overview() const;
    bool shows(MemOptions::View view) const { return mem && mem->view == view; }

private:
    std::vector<Option> shared_table();
    std::vector<Option> own_table();
    void refuse_clashes() const;
    void refuse_clashes_with_stacks() const;
    size_t most_stack_frames() const { return wants_graph_ == false ? 0 : reading.most_frames; }
    // Returns false for "none".
    bool set_call_graph(const std::string& argument);
    void plan_call_chains(const Recording& recording, Query& query) const;
    std::string_view usual_sort_order(const Recording& recording) const;
    std::string sort_order(const Recording& recording) const;

    // All of it that does not depend on the recording.
    Query query_;
    std::optional<std::string> sort_, fields_;
    bool show_samples_ = false, show_period_ = false, show_modes_ = false;
    bool children_ = true;
    bool has_asked_for_children_ = false;
    bool is_hierarchy_ = false, joins_events_ = false;
    CallGraphStyle graph_;
    std::optional<bool> wants_graph_, callers_first_;
    std::optional<double> least_in_graph_;
    // From the settings. The options win.
    std::optional<std::string> set_sort_;
    double set_limit_ = 0;
};

}  // namespace perfx
