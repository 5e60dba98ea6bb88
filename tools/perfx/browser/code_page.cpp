// SPDX-License-Identifier: GPL-2.0
#include "browser/code_page.h"

#include <fmt/core.h>

#include "analysis/annotate/annotation.h"
#include "analysis/merge/code_identity.h"
#include "analysis/merge/code_merger.h"
#include "analysis/query/code_cells.h"
#include "analysis/session/event_labels.h"
#include "base/text.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

struct HottestFunction {
    const CountedCode* code = nullptr;
    const SampledFunction* function = nullptr;
    uint32_t event = 0;
};

HottestFunction find_function(const std::vector<CountedCode>& all, const FunctionChoice& choice) {
    HottestFunction best;
    std::pair<bool, uint64_t> best_rank;
    for (const CountedCode& code : all) {
        const Recording& recording = code.session->recording();
        for (const SampledFunction& function : code.counts.functions) {
            for (const auto& [event, hits] : function.totals) {
                const std::pair rank(
                    label_of(recording.events.all()[event], recording.features) == choice.event,
                    hits.period);
                if (best.code == nullptr || rank > best_rank) {
                    best = {&code, &function, event};
                    best_rank = rank;
                }
            }
        }
    }
    if (best.code == nullptr && choice.name.ends_with(inlined_suffix))
        throw Error("an inlined function has no code of its own", "annotate its caller");
    if (best.code == nullptr)
        throw Error(fmt::format("no sample fell in a function named {}", choice.name),
                    "only code that has a symbol and samples of its own can be annotated");
    return best;
}

// An instruction, or a line of text before it.
struct ListingRow {
    const AnnotatedInstruction* instruction;
    std::optional<std::string> text;
};

std::string without_tabs(std::string_view line) {
    std::string text;
    for (const char c : line)
        text += c == '\t' ? std::string(4 - text.size() % 4, ' ') : std::string(1, c);
    return text;
}

std::vector<ListingRow> rows_of(const Annotation& annotation) {
    std::vector<ListingRow> rows;
    std::string last_path;
    for (const AnnotatedInstruction& one : annotation.instructions) {
        if (one.line && one.starts_line) {
            const std::string& path = one.line->path;
            if (std::exchange(last_path, path) != path || one.source.empty())
                rows.push_back(
                    {&one, fmt::format("{}:{}", path.substr(path.rfind('/') + 1), one.line->line)});
            for (const ShownSource& source : one.source)
                rows.push_back(
                    {&one, fmt::format("{} {}", source.number, without_tabs(source.text))});
        }
        rows.push_back({&one, std::nullopt});
    }
    return rows;
}

std::string code_text(const ListingRow& row) {
    const AnnotatedInstruction& one = *row.instruction;
    const char arrow = !one.jumps_to ? ' ' : *one.jumps_to > one.offset ? 'v' : '^';
    return row.text.value_or(fmt::format("{:>6} {} {:<6} {}",
                                         one.is_jumped_to ? fmt::format("{:x}:", one.offset) : "",
                                         arrow, one.mnemonic, one.brief_operands()));
}

// A call through the PLT gives only a name, and any other the very function.
FunctionChoice callee_of(const AnnotatedInstruction& call,
                         const AnnotatedInstruction::Referent& target,
                         const HottestFunction& caller, const FunctionChoice& choice) {
    FunctionChoice callee = {target.name.substr(0, target.name.rfind("@plt")), "", choice.event,
                             choice.query};
    if (!target.address)
        return callee;
    const Session& session = *caller.code->session;
    const Binary& binary = *caller.function->binary;
    const Symbol* symbol = session.symbol_at(
        binary, caller.function->symbol->start + call.offset + (*target.address - call.address));
    if (symbol != nullptr && session.name_of(*symbol) == callee.name)
        callee.digest = code_digest(binary, symbol);
    return callee;
}

BrowserPage code_page(const SharedBrowsing& browsing, const FunctionChoice& choice) {
    std::vector<CountedCode> all;
    CodeQuery query = choice.query;
    query.selection.symbols = {choice.name};
    query.selection.binaries.clear();
    for (const auto& session : browsing->sessions()) {
        Pass pass(*session);
        all.push_back({session, count_code(pass, query)()});
        std::erase_if(all.back().counts.functions, [&](const SampledFunction& function) {
            return (!choice.binary.empty() && function.binary->short_name != choice.binary) ||
                   (choice.digest != 0 &&
                    code_digest(*function.binary, function.symbol) != choice.digest);
        });
    }
    merge_code(all);
    const HottestFunction found = find_function(all, choice);
    const Annotation annotation = Annotator(*found.code->session, found.code->counts, {})
                                      .annotate(*found.function, {&found.event, 1});
    if (annotation.instructions.empty())
        throw Error(annotation.why_missing.message, annotation.why_missing.hint);

    const std::vector<ListingRow> rows = rows_of(annotation);
    const AnnotatedEvent& event = annotation.events[0];
    const auto hits_of = [](const ListingRow& row) {
        return row.text ? InstructionHits() : row.instruction->events[0];
    };
    TableBuilder<ListingRow> builder(event.label, rows);
    builder.numbers("percent", "Percent", Column::Kind::percent, [&](const ListingRow& row) {
        const Hits hits = hits_of(row).hits;
        return hits.samples > 0 ? Number(PercentType().of(hits, event)) : Number();
    });
    constexpr size_t room_for_code = 44;
    builder
        .cells("code", "Source and instructions",
               [](const ListingRow& row) {
                   return Cell{code_text(row), {}};
               })
        .least_width = room_for_code;
    Column& data = builder.cells("data", "Data", [&](const ListingRow& row) {
        return Cell{access_text(hits_of(row)), {}};
    });
    data.in_text =
        std::ranges::any_of(data.cells, [](const Cell& cell) { return !cell.text.empty(); });

    BrowserPage page;
    page.title = fmt::format("{} in {}", annotation.name, annotation.binary->short_name);
    page.tables = {builder.finish()};
    page.tables[0].caption = {fmt::format(
        "{} of event '{}', {:.2f}% of all", counted(event.of_function.samples, "sample"),
        event.label, percent_of(event.of_function.period, event.whole.period))};
    for (size_t row = 0; row < rows.size(); row++) {
        if (hits_of(rows[row]).hits.samples > 0)
            page.stops.push_back(row);
    }
    std::ranges::stable_sort(page.stops, std::greater(), [&](size_t row) {
        return rows[row].instruction->events[0].hits.period;
    });
    page.notes = annotation.notes;

    std::map<size_t, FunctionChoice> callees;
    for (size_t row = 0; row < rows.size(); row++) {
        const AnnotatedInstruction& one = *rows[row].instruction;
        if (!rows[row].text && one.flow != isa::Flow::ordinary && !one.jumps_to && one.referent &&
            !one.referent->name.empty())
            callees[row] = callee_of(one, *one.referent, found, choice);
    }
    page.actions = [browsing, callees,
                    information = information_action(page.notes, found.code->session)](
                       const Table*, std::optional<size_t> row) {
        std::vector<PageAction> actions;
        if (const auto callee = callees.find(row.value_or(SIZE_MAX)); callee != callees.end())
            actions.push_back(annotate_action(browsing, callee->second));
        actions.push_back(information);
        return actions;
    };
    return page;
}

}  // namespace

PageAction annotate_action(const SharedBrowsing& browsing, FunctionChoice function) {
    std::string label = "Annotate " + function.name;
    return {'a', std::move(label), [browsing, function = std::move(function)](const std::string&) {
                return code_page(browsing, function);
            }};
}

}  // namespace perfx
