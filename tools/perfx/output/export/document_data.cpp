// SPDX-License-Identifier: GPL-2.0
#include "output/export/document_data.h"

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

void write_csv(const Document& document, std::string_view separator, const Sink& sink) {
    BufferedText out(sink);
    CsvWriter csv(out, separator);
    write_csv_heading(document.column_names, csv.text("event"));
    for (const Table& table : document.tables) {
        CsvRows rows(table, Reals::four_decimals, csv);
        const std::string event = csv.encode(table.event);
        table.for_each_row([&](const RowBlock& block, size_t row) {
            csv.encoded(event);
            rows.write(block, row);
            out.flush_if_full();
        });
    }
    out.flush();
}

void write_json(const Document& document, const Sink& sink) {
    BufferedText out(sink);
    JsonWriter json(out);
    json.open_object().name("tables").open_array();
    for (const Table& table : document.tables)
        write_json_table(table, json, out);
    write_json_ending(document, json.close(), out);
}

void write_json_table(const Table& table, JsonWriter& json, BufferedText& out) {
    json.new_line(2).open_object().name("event").value(table.event);
    for (const auto& [name, total] : table.totals)
        json.name(name).value(total);
    json.members(table.summary).name("rows").open_array();
    JsonRows rows(table, Reals::four_decimals, json);
    table.for_each_row([&](const RowBlock& block, size_t row) {
        json.new_line(3).open_object();
        rows.write(block, row);
        if (table.call_graphs)
            write_chains(table, row, json);
        json.close();
        out.flush_if_full();
    });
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
