// SPDX-License-Identifier: GPL-2.0
#include "output/views/name_cells.h"

#include <algorithm>
#include <array>

namespace perfx {

bool holds_names(const Column& column) {
    // The sort keys, then the summary's column, then those of c2c.
    constexpr auto names = std::to_array<std::string_view>(
        {"sym", "symbol", "symoff", "srcline", "symbol_iaddr", "symbol_daddr", "dcacheline",
         "variable", "name", "data", "Data", "Field", "Symbol"});
    return column.kind == Column::Kind::key && std::ranges::count(names, column.name) > 0;
}

std::string whole_text(const Cell& cell) {
    constexpr std::string_view mark = "...";
    const auto* name = std::get_if<std::string>(&cell.value);
    if (name == nullptr || !cell.text.ends_with(mark))
        return cell.text;
    const std::string_view kept =
        std::string_view(cell.text).substr(0, cell.text.size() - mark.size());
    // The text can start with a mode, as in "[k] ", which the value lacks.
    for (const size_t mode : {0U, 4U}) {
        if (mode < kept.size() && name->starts_with(kept.substr(mode)))
            return cell.text.substr(0, mode) + *name;
    }
    return cell.text;
}

}  // namespace perfx
