// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_trends.h"

namespace perfx {
namespace {

// A table with no such column does not know its sampling error.
bool may_be_a_change(const Column* significant, const RowBlock& block, size_t row) {
    return significant == nullptr || json_text(block.cell(*significant, row).value) == "true";
}

}  // namespace

std::optional<Json> trend_column(const Table& table, const RowBlock& block) {
    const Column* delta = table.column_named("delta");
    if (delta == nullptr)
        return std::nullopt;
    enum Place { better, same, worse };
    const Column* significant = table.column_named("significant");
    std::vector<int> places(block.end, same);
    for (size_t row = 0; row < block.end; row++) {
        const double change = as_double(block.number(*delta, row)).value_or(0);
        if (change != 0 && may_be_a_change(significant, block, row))
            places[row] = change < 0 ? better : worse;
    }
    // Contention is counted in hits, which are no measure of speed.
    const auto texts = table.column_named("hits") != nullptr
                           ? std::vector<std::string>{"▼ fewer", "", "▲ more"}
                           : std::vector<std::string>{"▼ faster", "", "▲ slower"};
    return json_object(
        {{"heading", "Trend"}, {"type", "trend"}, {"texts", texts}, {"places", places}});
}

}  // namespace perfx
