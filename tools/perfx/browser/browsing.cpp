// SPDX-License-Identifier: GPL-2.0
#include "browser/browsing.h"

#include "base/text.h"
#include "base/text_width.h"
#include "output/perf_text/header_text.h"
#include "output/views/name_cells.h"

namespace perfx {

void fit_for_browsing(Table& table) {
    constexpr size_t room_for_a_name = 20;
    bool is_first = true;
    for (Column& column : table.columns) {
        const bool is_key = column.kind == Column::Kind::key;
        column.heading = std::string(trim(column.heading));
        column.least_width = holds_names(column) ? room_for_a_name : 0;
        column.importance = column.in_text && std::exchange(is_first, false)              ? 3
                            : holds_names(column) || column.kind == Column::Kind::percent ? 2
                            : is_key && column.cells.size() == 1 && table.row_count > 1   ? -1
                                                                                          : 0;
    }
}

PageAction information_action(const std::vector<std::string>& notes,
                              std::shared_ptr<const Session> session) {
    return {'i', "Show the notes, the machine and the events",
            [notes, session = std::move(session)](const std::string&) {
                constexpr size_t line_width = 78;
                std::vector<std::string> lines;
                for (const std::string& note : notes)
                    std::ranges::move(wrapped(printable(note), line_width),
                                      std::back_inserter(lines));
                const std::string header = header_text(session->recording(), false);
                for (const std::string_view line : split(header, "\n"))
                    std::ranges::move(wrapped(line, line_width), std::back_inserter(lines));
                return text_page("Notes and header", lines);
            }};
}

}  // namespace perfx
