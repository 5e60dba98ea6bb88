// SPDX-License-Identifier: GPL-2.0
#include "output/export/live_data.h"

#include <fmt/core.h>

#include "table/table_data.h"

namespace perfx {

std::string frame_as_json(const Frame& frame, const std::vector<size_t>& rows) {
    std::string out;
    JsonWriter json(out);
    json.open_object()
        .members({{"time", Decimal{frame.time, 6}}, {"interval", Decimal{frame.seconds, 6}}})
        .members(frame.summary);
    json.name(frame.table.event).open_array();
    JsonRows writer(frame.table, Reals::at_most_four_decimals, json);
    for (const size_t row : rows) {
        json.open_object();
        writer.write(frame.rows, row);
        if (frame.more_of_row)
            json.members(frame.more_of_row(row));
        json.close();
    }
    json.close().name("notes").value(frame.notes).close();
    return out + "\n";
}

std::string frame_as_csv(const Frame& frame, const std::vector<size_t>& rows, bool with_heading) {
    std::string out;
    CsvWriter csv(out);
    if (with_heading)
        write_csv_heading(frame.table.column_names(), csv.text("time").text("interval"));
    CsvRows writer(frame.table, Reals::at_most_four_decimals, csv);
    for (const size_t row : rows) {
        for (const double seconds : {frame.time, frame.seconds})
            csv.encoded(fmt::format("{:.6f}", seconds));
        writer.write(frame.rows, row);
    }
    return out;
}

}  // namespace perfx
