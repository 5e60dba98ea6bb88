// SPDX-License-Identifier: GPL-2.0
#include "output/views/document.h"

#include "table/table_builder.h"

namespace perfx {

Document list_document(
    const std::vector<std::string>& column_names,
    const std::vector<std::pair<std::string, std::vector<std::vector<Value>>>>& rows_by_event) {
    Document document;
    document.column_names = column_names;
    for (const auto& [event, rows] : rows_by_event) {
        RowWriter table;
        for (const std::vector<Value>& row : rows) {
            table.start_row();
            for (size_t i = 0; i < row.size(); i++)
                table.value(column_names[i], row[i]);
        }
        document.tables.push_back(table.finish(event));
    }
    return document;
}

}  // namespace perfx
