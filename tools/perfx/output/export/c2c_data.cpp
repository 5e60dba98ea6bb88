// SPDX-License-Identifier: GPL-2.0
#include "output/export/c2c_data.h"

#include "output/views/c2c_rows.h"
#include "table/table_data.h"

namespace perfx {
namespace {

// There can be millions of lines, so only this many are in one table.
constexpr size_t lines_at_once = 256;

// A table whose rows become objects, which the caller closes after it has nested more in them.
class NestedRows {
public:
    NestedRows(Table table, JsonWriter& json)
        : table_(std::move(table)),
          block_(table_.read_all()),
          rows_(table_, Reals::at_most_four_decimals, json),
          json_(json) {}

    size_t size() const { return table_.row_count; }

    JsonWriter& open(size_t row) {
        json_.open_object();
        rows_.write(block_, row);
        return json_;
    }

private:
    const Table table_;
    const RowBlock block_;
    JsonRows rows_;
    JsonWriter& json_;
};

std::span<const DetailedLine> lines_from(const ContentionReport& report, size_t first) {
    return std::span(report.lines)
        .subspan(first, std::min(lines_at_once, report.lines.size() - first));
}

void write_line_details(const DetailedLine& line, Coalescing coalescing, ContentionRows& tables,
                        JsonWriter& json, BufferedText& out) {
    json.new_line(3).name("threads").open_array();
    NestedRows threads(tables.threads(line), json);
    for (size_t row = 0; row < threads.size(); row++) {
        json.new_line(4);
        threads.open(row).close();
    }

    json.close().new_line(3).name("offsets").open_array();
    const std::vector<LineAccesses> by_offset = line.by_offset(),
                                    by_code = line.by_code(coalescing);
    NestedRows offsets(tables.offsets(line), json), code(tables.code(by_code), json);
    for (size_t row = 0, next = 0; row < offsets.size(); row++) {
        json.new_line(4);
        offsets.open(row).name("code").open_array();
        for (; next < code.size() && by_code[next][0].offset == by_offset[row][0].offset; next++) {
            json.new_line(5);
            code.open(next).close();
            out.flush_if_full();
        }
        json.close().close();
    }
    json.close();
}

}  // namespace

void write_contention_json(const ContentionReport& report, bool with_source, JsonWriter& json,
                           BufferedText& out) {
    ContentionRows tables(report, with_source);
    json.open_object().members({{"events", report.event_names()},
                                {"display", report.measure.name},
                                {"line_size", report.line_size},
                                {"hits", report.hits()}});
    if (is_timed(report.evidence()))
        json.members({{"time_unit", report.evidence() == LineEvidence::clock ? "ns" : "cycles"}});
    json.new_line(1).name("totals");
    NestedRows(tables.summary(), json).open(0).close();
    json.new_line(1).name("lines").open_array();
    for (size_t first = 0; first < report.lines.size(); first += lines_at_once) {
        NestedRows lines(tables.lines(lines_from(report, first), first), json);
        for (size_t row = 0; row < lines.size(); row++) {
            json.new_line(2);
            lines.open(row);
            write_line_details(report.lines[first + row], report.coalescing, tables, json, out);
            json.close();
        }
    }
    json.close();
}

void write_contention_csv(const ContentionReport& report, ContentionLevel level, bool with_source,
                          const Sink& sink) {
    ContentionRows tables(report, with_source);
    BufferedText out(sink);
    CsvWriter csv(out);
    const auto write_rows = [&](const Table& table) {
        CsvRows rows(table, Reals::at_most_four_decimals, csv);
        table.for_each_row([&](const RowBlock& block, size_t row) { rows.write(block, row); });
        out.flush_if_full();
    };

    // The heading is there even with no line, so it comes from a blank one.
    const DataName no_name;
    DetailedLine blank{};
    blank.accesses.emplace_back().tid = -1;
    blank.name = blank.names[0] = &no_name;
    if (level == ContentionLevel::summary) {
        const Table summary = tables.summary();
        write_csv_heading(summary.column_names(), csv);
        write_rows(summary);
    } else if (level == ContentionLevel::lines) {
        write_csv_heading(tables.lines({&blank, 1}, 0).column_names(), csv);
        for (size_t first = 0; first < report.lines.size(); first += lines_at_once)
            write_rows(tables.lines(lines_from(report, first), first));
    } else {
        write_csv_heading(tables.code_with_line(blank, 0).column_names(), csv);
        for (size_t i = 0; i < report.lines.size(); i++)
            write_rows(tables.code_with_line(report.lines[i], i));
    }
    out.flush();
}

}  // namespace perfx
