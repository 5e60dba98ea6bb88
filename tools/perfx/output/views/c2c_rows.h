// SPDX-License-Identifier: GPL-2.0
// What `c2c report` gives to programs, as tables. CSV writes one of them, and JSON nests them.
#pragma once

#include "output/views/c2c_fields.h"
#include "table/table_builder.h"

namespace perfx {

class ContentionRows {
public:
    ContentionRows(const ContentionReport& report, bool with_source)
        : report_(report), code_names_(report, with_source) {}

    // The totals, as one row.
    Table summary() const;
    // A row for each of these lines. The first has the index `first_index`.
    Table lines(std::span<const DetailedLine> lines, uint64_t first_index) const;

    Table threads(const DetailedLine& line) const;
    // A row for each run of DetailedLine::by_offset().
    Table offsets(const DetailedLine& line) const;
    // A row for each of these runs of DetailedLine::by_code().
    Table code(const std::vector<LineAccesses>& runs);
    // The line's rows of code, each after the columns of its line and its offset.
    Table code_with_line(const DetailedLine& line, uint64_t index);

private:
    void add_field(const DetailedLine& line, LineAccesses run, RowWriter& table) const;
    void add_sums(const AccessSums& sums, RowWriter& table) const;
    void add_code(LineAccesses run, RowWriter& table);
    void add_parties(LineAccesses accesses, RowWriter& table) const;
    Value comm_of(const LineAccess& access) const;

    const ContentionReport& report_;
    CodeNames code_names_;
};

}  // namespace perfx
