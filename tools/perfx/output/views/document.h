// SPDX-License-Identifier: GPL-2.0
// Finished results as tables and sentences, which every format is then written from.
//
// Each file here shapes one result: it names the columns, and words the captions and notes. What
// the figures are, and what they mean, was decided in live/ or analysis/.
#pragma once

#include "model/losses.h"
#include "symbols/symbols.h"
#include "table/json.h"
#include "table/table.h"

namespace perfx {

// All that a command found in a recording.
struct Document {
    std::vector<Table> tables;
    // The tables' columns, for a format that names them even when there is no table.
    std::vector<std::string> column_names;
    // What a reader must know about how the samples were taken.
    std::vector<std::string> notes;
    // JSON has these beside the tables. Text says the same in the notes.
    JsonMembers summaries;
    Losses losses;
    std::optional<Losses> baseline_losses;
    std::vector<SymbolProblem> symbol_problems;
};

// A plain list for programs, with a table for each event.
Document list_document(
    const std::vector<std::string>& column_names,
    const std::vector<std::pair<std::string, std::vector<std::vector<Value>>>>& rows_by_event);

}  // namespace perfx
