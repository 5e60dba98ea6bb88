// SPDX-License-Identifier: GPL-2.0
// Two runs in one table.
#pragma once

#include "output/table.h"

namespace perfx {

struct Comparison {
    // The name of the count whose change is shown, and orders the rows.
    std::string measure = "period";
    // A row is left out if it is under this share in both runs.
    double percent_limit = 0;
    // What the text calls the period.
    std::string period_heading = "Period";
};

// Tables are paired by event and rows by their keys' values, which must hold nothing that
// differs from run to run (KeyOptions::comparable). Counts stand side by side. Shares are
// dropped: they change whenever anything else does.
//
// `blank` has the tables' columns and no rows.
Document compare(const Document& baseline, const Document& current, const Table& blank,
                 const Comparison& how);

}  // namespace perfx
