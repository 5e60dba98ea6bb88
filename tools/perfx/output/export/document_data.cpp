// SPDX-License-Identifier: GPL-2.0
#include "output/export/document_data.h"

#include "base/stages.h"
#include "table/table_data.h"

namespace perfx {
namespace {

Json losses_json(const Losses& losses) {
    JsonMembers members;
    for (const auto& [loss, count] : losses.counts())
        members.push_back({std::string(name_of(loss)), count});
    return json_object(members);
}

void write_chains(const Table& table, size_t row, JsonWriter& json) {
    const CallGraphs& graphs = *table.call_graphs;
    json.name("callchains").open_array();
    for (const Chain& chain : distinct_chains(graphs.of_row(row), graphs.style, table.whole)) {
        json.open_object().members({{"samples", chain.samples}, {"period", chain.period}});
        json.name("frames").open_array();
        for (const uint32_t frame : chain.frames)
            json.value((*graphs.labels)[frame]);
        json.close().close();
    }
    json.close();
}

}  // namespace

void write_csv(const Document& document, std::string_view separator, unsigned jobs,
               const Sink& sink) {
    begin_stage("write");
    BufferedText out(sink);
    CsvWriter csv(out, separator);
    write_csv_heading(document.column_names, csv.text("event"));
    out.flush();
    for (const Table& table : document.tables) {
        std::vector<RowPrinter::Field> fields = csv_fields(table, csv, separator);
        std::string ending = "\n";
        (fields.empty() ? ending : fields[0].before).insert(0, csv.encode(table.event));
        RowPrinter(table, std::move(fields), ending).write(jobs, sink);
    }
}

void write_json(const Document& document, unsigned jobs, const Sink& sink) {
    begin_stage("write");
    BufferedText out(sink);
    JsonWriter json(out);
    json.open_object().name("tables").open_array();
    for (const Table& table : document.tables)
        write_json_table(table, json, out, jobs, sink);
    write_json_ending(document, json.close(), out);
}

void write_json_table(const Table& table, JsonWriter& json, BufferedText& out, unsigned jobs,
                      const Sink& sink) {
    json.new_line(2).open_object().name("event").value(table.event);
    for (const auto& [name, total] : table.totals)
        json.name(name).value(total);
    json.members(table.summary).name("rows").open_array();
    out.flush();

    // Every row is made with a comma before it, and the first one's is dropped.
    const RowPrinter printer(table, json_fields(table, ",\n   {"), table.call_graphs ? ", " : "}");
    const RowPrinter::AfterRow with_chains = [&](size_t row, unsigned, std::string& text) {
        JsonWriter chains(text);
        write_chains(table, row, chains);
        text += '}';
    };
    size_t dropped = 1;
    printer.write(
        jobs, [&](std::string_view rows) { sink(rows.substr(std::exchange(dropped, 0))); },
        table.call_graphs ? with_chains : nullptr);
    json.close().close();
}

void write_json_ending(const Document& document, JsonWriter& json, BufferedText& out) {
    JsonMembers members = document.summaries;
    if (!document.notes.empty())
        members.push_back({"notes", document.notes});
    members.push_back({"losses", losses_json(document.losses)});
    if (document.baseline_losses)
        members.push_back({"baseline_losses", losses_json(*document.baseline_losses)});
    for (const JsonMember& member : members)
        json.new_line(1).members({member});

    json.new_line(1).name("symbol_problems").open_array();
    for (const SymbolProblem& problem : document.symbol_problems)
        json.new_line(2).value(
            json_object({{"path", problem.path},
                         {"build_id", json_if(!problem.build_id.empty(), problem.build_id)},
                         {"message", problem.message}}));
    json.close().close();
    out += '\n';
    out.flush();
}

}  // namespace perfx
