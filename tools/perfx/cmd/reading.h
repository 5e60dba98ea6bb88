// SPDX-License-Identifier: GPL-2.0
// What the commands that read a recording share: their options, and their warnings.
#pragma once

#include "analysis/session/selection.h"
#include "cmd/options.h"
#include "cmd/terminal.h"
#include "output/views/document.h"

namespace perfx {

inline constexpr OptionValue color_value = one_of("[WHEN]", "always never auto");

// Whether stdout gets colour, by default and by the value of --stdio-color.
bool uses_color();
bool option_color(Text when);
double option_percent_limit(Text text);
// Whether an operand is more likely a recording's name than a symbol's.
bool names_a_recording(Text operand);

struct Reading {
    enum class Format { text, csv, json, html, pprof, folded };

    Reading();

    // Each returns part of a command's option table, which refers to this object.
    std::vector<Option> input_options();
    std::vector<Option> symbol_options();
    // `script` has another meaning for -d.
    std::vector<Option> selection_options(char letter_of_dsos);
    std::vector<Option> header_options();
    // --stdio and --tui.
    std::vector<Option> browser_options();
    // The command has the formats up to this one.
    std::vector<Option> format_options(Format last = Format::json);

    // Call it with what parse_options() returns.
    enum class Inputs { one, many };
    void finish(const Arguments& operands, Inputs allowed = Inputs::one);
    // Calls `show` with `input` set to each recording. Text says whose each part is, and any other
    // format is refused for several, unless its parts may simply follow each other.
    void in_turn(Output& output, const std::function<void()>& show, bool parts_add_up = false);
    // Whether the user is at a terminal, and has asked for nothing that only text has.
    bool may_browse() const;

    // After that: what to make of SPE data, unless the user has said.
    void prefer(const Itrace& itrace) {
        if (!has_chosen_itrace_)
            session.itrace = itrace;
    }

    // Throws if the format is for files, and stdout is a terminal.
    void refuse_terminal() const;

    Output make_output() const { return {may_page, strict_}; }
    // In CSV or JSON.
    void write_data(const Document& document, Output& output,
                    std::string_view separator = {}) const;

    // `losses` without what the user chose to leave out.
    Losses counted(Losses losses) const;
    // `source` tells recordings apart.
    void warn_of(const Losses& losses, Output& output, std::string_view source = {});
    void warn_of_symbols(const std::vector<SymbolProblem>& problems, Output& output) const;
    void warn_of_unwinding(const Recording& recording, Output& output) const;
    // Throws if --strict was given and anything was lost.
    void check_strictly() const;

    // The one that is being read, out of all.
    std::string input;
    std::vector<std::string> inputs;
    Format format = Format::text;
    SessionOptions session;
    Selection selection;
    size_t most_frames = SIZE_MAX;
    bool nanoseconds = false;
    bool verbose = false;
    bool may_page = true;
    bool wants_text = false;
    bool show_header = false;
    bool header_only = false;
    bool header_in_full = false;
    // A page or a profile has the recorded program's arguments and the kernel's addresses.
    bool show_private = false;

private:
    bool strict_ = false;
    bool has_chosen_itrace_ = false;
    bool without_traces_ = false;
    bool has_losses_ = false;
};

}  // namespace perfx
