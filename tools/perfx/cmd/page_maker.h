// SPDX-License-Identifier: GPL-2.0
// The page of --format html: a command's own tables, and every view that the recording allows.
#pragma once

#include "cmd/reading.h"
#include "output/export/page_flames.h"
#include "output/views/c2c_tables.h"

namespace perfx {

struct FlameOptions {
    FlameStyle style;
    size_t most_frames = SIZE_MAX;
};

// Sections come in the order in which they are added, but for the tables, which are first.
class PageMaker {
public:
    PageMaker(std::string_view command, const Session& session, const Reading& reading);

    void add_fact(std::string label, std::string text);
    // After the flame graphs, they start with the same event as those.
    void add_tables(std::string_view title, const std::vector<Table>& tables);
    void add_flames(const FlameOptions& options);
    // `with_summary` puts the table of `mem report --summary` beneath them.
    void add_latencies(bool with_summary);
    void add_heat_map();
    // As `c2c report` finds it by default.
    void add_contention();
    // `percent_limit` is what the report's lines were chosen by.
    void add_contention(const ContentionReport& report, DataNamer& namer,
                        const ContentionStyle& style, double percent_limit);

    // With all that `output` has warned of.
    void write(const std::vector<std::string>& notes, Output& output);

private:
    bool has(uint64_t fields) const { return records_field(session_.recording(), fields); }
    Json lacking(std::string_view what, std::string hint) const;
    Json none_picked(std::string_view what) const;

    const Session& session_;
    const Selection& selection_;
    Page page_;
    std::string leading_event_;
};

}  // namespace perfx
