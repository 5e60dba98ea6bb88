// SPDX-License-Identifier: GPL-2.0
#include "output/export/live_data.h"

#include <fmt/core.h>

#include "table/table_data.h"

namespace perfx {

std::string live_table_json(const LiveTable& live, const std::vector<size_t>& rows) {
    std::string out;
    JsonWriter json(out);
    json.open_object()
        .members({{"time", Decimal{live.time, 6}}, {"interval", Decimal{live.seconds, 6}}})
        .members(live.summary);
    json.name(live.table.event).open_array();
    JsonRows writer(live.table, Reals::at_most_four_decimals, json);
    for (const size_t row : rows) {
        json.open_object();
        writer.write(live.rows, row);
        if (live.more_of_row)
            json.members(live.more_of_row(row));
        json.close();
    }
    json.close().name("notes").value(live.notes).close();
    return out + "\n";
}

std::string live_table_csv(const LiveTable& live, const std::vector<size_t>& rows,
                           bool with_heading) {
    std::string out;
    CsvWriter csv(out);
    if (with_heading)
        write_csv_heading(live.table.column_names(), csv.text("time").text("interval"));
    CsvRows writer(live.table, Reals::at_most_four_decimals, csv);
    for (const size_t row : rows) {
        for (const double seconds : {live.time, live.seconds})
            csv.encoded(fmt::format("{:.6f}", seconds));
        writer.write(live.rows, row);
    }
    return out;
}

}  // namespace perfx
