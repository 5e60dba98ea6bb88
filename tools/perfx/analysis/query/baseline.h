// SPDX-License-Identifier: GPL-2.0
// Joins the tables of two runs, for --baseline.
#pragma once

#include "table/table.h"

namespace perfx {

struct Comparison {
    // The name of the count whose change is shown, and orders the rows.
    std::string measure = "period";
    // A row is left out if it is under this share in both runs.
    double percent_limit = 0;
    // What the text calls the period.
    std::string period_heading = "Period";
};

// Rows are paired by their keys' values, which must hold nothing that differs from run to run
// (KeyOptions::comparable). Counts stand side by side. Shares are dropped, since they change
// whenever anything else does. The two tables must have the same columns.
Table compare_tables(const Table& baseline, const Table& current, const Comparison& how);

// Pairs the tables by event, and compares each pair. A table with no partner is compared with
// `blank`, which has the tables' columns and no rows.
std::vector<Table> compare_by_event(const std::vector<Table>& baseline,
                                    const std::vector<Table>& current, const Table& blank,
                                    const Comparison& how);

}  // namespace perfx
