// SPDX-License-Identifier: GPL-2.0
// What the commands that read a recording share: their options, and their warnings.
#pragma once

#include "analysis/selection.h"
#include "cmd/options.h"
#include "cmd/terminal.h"

namespace perfx {

struct Reading {
    Reading();

    // Each returns part of a command's option table, which refers to this object.
    std::vector<Option> input_options();
    std::vector<Option> symbol_options();
    // `script` has another meaning for -d.
    std::vector<Option> selection_options(char letter_of_dsos);
    std::vector<Option> header_options();

    // Call it with what parse_options() returns.
    void finish(const Arguments& operands);

    // `losses` without what the user chose to leave out.
    Losses counted(Losses losses) const;
    // Says each loss once, however often it is given. `source` tells recordings apart.
    void warn_of(const Losses& losses, Output& output, std::string_view source = {});
    void warn_of_symbols(const std::vector<SymbolProblem>& problems, Output& output) const;
    void warn_of_unwinding(const Recording& recording, Output& output) const;
    // Throws if --strict was given and anything was lost.
    void check_strictly() const;

    std::string input;
    SessionOptions session;
    Selection selection;
    size_t most_frames = SIZE_MAX;
    bool nanoseconds = false;
    bool verbose = false;
    bool may_page = true;
    bool show_header = false;
    bool header_only = false;
    bool header_in_full = false;

private:
    bool strict_ = false;
    bool without_traces_ = false;
    std::set<std::string> warned_;
};

std::vector<Option> joined(std::initializer_list<std::vector<Option>> parts);

// `names` as a paragraph of a command's help.
std::string help_paragraph(std::string_view title, const std::vector<std::string>& names);

}  // namespace perfx
