// SPDX-License-Identifier: GPL-2.0
// What `c2c report` shows to people, as text or on a page.
#pragma once

#include "output/views/c2c_fields.h"
#include "table/table_builder.h"

namespace perfx {

struct ContentionStyle {
    bool only_summary = false;
    // Every row of code, and every member of a list.
    bool shows_all = false;
    bool full_symbols = false;
    bool with_source = true;
    // How often -N was given.
    unsigned node_detail = 0;
    bool color = false;
};

struct ContentionTable {
    // Without the columns that say nothing.
    Table table;
    // A sentence, or empty if the table is whole.
    std::string left_out;
};

class ContentionTables {
public:
    ContentionTables(const ContentionReport& report, const ContentionStyle& style)
        : report_(report),
          measure_(report.measure),
          topology_(report.session.topology()),
          style_(style),
          code_names_(report, style.with_source) {}

    ContentionTable lines() const;
    // With the verdict and its reason.
    std::string title(size_t index) const;
    // Labels and their texts, which are empty if they are unknown.
    std::vector<std::pair<std::string, std::string>> facts(const DetailedLine& line) const;
    ContentionTable offsets(const DetailedLine& line) const;
    ContentionTable code(const DetailedLine& line);

private:
    void add_hits(const AccessSums& sums, RowWriter& table) const;
    std::string hits_text(uint64_t hits, uint64_t weight) const;
    std::string threads_text(const DetailedLine& line) const;
    std::vector<LineAccesses> chosen_rows(const std::vector<LineAccesses>& rows) const;
    void add_code(const LineAccess& access, RowWriter& table);
    std::string nodes_text(LineAccesses run, const AccessSums& whole) const;
    std::string cut(const std::string& name) const;
    std::string cut_function(const std::string& name) const;
    std::string symbol_text(const std::string& name);
    std::string list(const std::set<int>& numbers) const;

    const ContentionReport& report_;
    const HitMeasure& measure_;
    const Topology& topology_;
    const ContentionStyle& style_;
    CodeNames code_names_;
    // By their text, the whole names of symbols, each with its number.
    std::map<std::string, std::map<std::string, size_t>> cut_symbols_;
};

}  // namespace perfx
