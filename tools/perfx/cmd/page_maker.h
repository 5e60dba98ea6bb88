// SPDX-License-Identifier: GPL-2.0
// The page of --format html: a command's own tables, and every view that the recording allows.
#pragma once

#include "cmd/reading.h"
#include "output/export/page_code.h"
#include "output/export/page_flames.h"
#include "output/views/c2c_tables.h"

namespace perfx {

struct FlameOptions {
    FlameStyle style;
    size_t most_frames = SIZE_MAX;
    // The tables have rows for callers, so a filter on code picks each stack that has such a frame.
    bool picks_by_callers = false;
};

// The add_ methods that show samples join the command's pass, and their sections are made by
// finish_sections(). So all views together read the samples once. Sections come in the order in
// which they were added, but for the tables, which are first.
class PageMaker {
public:
    PageMaker(std::string_view command, Pass& pass, const Reading& reading);

    void add_fact(std::string label, std::string text);
    void add_flames(const FlameOptions& options);
    // Shows the hottest functions' instructions. Tables and flame graphs lead to them.
    void add_code(bool by_weight, CodeDetail detail);
    // `with_summary` puts the table of `mem report --summary` beneath the latencies.
    void add_latencies(bool with_summary);
    void add_heat_map();
    // Shows the lines that `c2c report` finds by default.
    void add_contention();
    // Shows a report that the command has made, as the first section. `percent_limit` is what its
    // lines were chosen by.
    void set_contention(const ContentionReport& report, DataNamer& namer,
                        const ContentionStyle& style, double percent_limit);

    void finish_sections();
    // Call it after finish_sections(), so that the tables start with the flame graphs' event.
    void add_tables(std::string_view title, const std::vector<Table>& tables);
    // The page has all that `output` has warned of.
    void write(const std::vector<std::string>& notes, Output& output);

private:
    Pending<Views> flame_views(const FlameOptions& options);
    Pending<Views> latency_section_views(bool with_summary);
    Pending<Views> heat_views();
    Pending<Views> usual_contention_views();
    Views views_of(const ContentionReport& report, DataNamer& namer, const ContentionStyle& style,
                   double percent_limit);
    // Call it only after the last add_ method that shows samples.
    KernelMask& mask();

    bool has(uint64_t fields) const { return records_field(session_.recording(), fields); }
    Json lacking(std::string_view what, std::string hint) const;
    Json none_picked(std::string_view what) const;

    Pass& pass_;
    const Session& session_;
    const Selection& selection_;
    const bool shows_private_;
    KernelMask mask_;
    // Null once the mask has it, and if the page has no physical addresses.
    Pending<PhysicalImage> physical_image_;
    Page page_;
    // Each section's id, title and views.
    std::vector<std::tuple<std::string_view, std::string_view, Pending<Views>>> pending_;
    std::string leading_event_;
};

}  // namespace perfx
