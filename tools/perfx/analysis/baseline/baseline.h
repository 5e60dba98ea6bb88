// SPDX-License-Identifier: GPL-2.0
// Joins the tables of two runs, for --baseline, and says which differences are changes.
#pragma once

#include "analysis/query/common_view.h"
#include "table/table.h"

namespace perfx {

// The column that has, for each row, the sum of the squares of what its measure adds up.
inline constexpr std::string_view squares_column = "squares";

// One recording's part in a comparison.
struct ComparedSide {
    // The rows are paired by their keys' values, which must hold nothing that differs from run to
    // run (KeyOptions::comparable). The two tables have the same columns.
    Table table;
    SamplingModel model;
    // Multiplies every count that is not of samples, to bring both recordings to one unit.
    double scale = 1;
};

struct Comparison {
    // The name of the count whose change is shown, and orders the rows.
    std::string measure = "period";
    // A row is left out if it is under this share in both runs.
    double percent_limit = 0;
    // Otherwise the counts only stand side by side.
    bool is_comparable = true;
    // The keys that one recording has no values for, and that must not tell rows apart.
    std::set<std::string, std::less<>> blank_keys = {};
};

// Counts stand side by side. Shares are dropped, since they change whenever anything else does.
// The result has both tables' totals, and its caption only has advice on reading the rows.
Table compare_tables(const Both<ComparedSide>& sides, const Comparison& how);

// The change in one total.
class TotalChange {
public:
    // The sums and their squares are not yet scaled. The sides' tables are not read.
    TotalChange(Both<uint64_t> sums, Both<double> squares, const Both<ComparedSide>& sides,
                bool is_comparable);

    const Both<uint64_t>& counts() const { return counts_; }
    // As in "Period: 400 in the baseline, 100 now (-75.0% +- 11.2%)".
    std::string text(std::string_view heading) const;
    // The same fields as a row has.
    JsonMembers json() const;

private:
    Both<uint64_t> counts_;
    std::optional<Judgement> judgement_;
};

}  // namespace perfx
