// SPDX-License-Identifier: GPL-2.0
#include "table/table_data.h"

#include <gtest/gtest.h>

#include "table/table_builder.h"

namespace perfx {
namespace {

Table mixed_table() {
    RowWriter table;
    table.start_row();
    table.value("name", std::string("=a,\"b\"\n"));
    table.value("cpus", std::vector<int>{0, 1, 2, 8});
    table.value("fields", std::vector<std::string>{"x", "y"});
    table.number("share", Column::Kind::percent, 12.5);
    table.count("calls", uint64_t{7});
    table.start_row();
    table.value("name", {});
    table.value("cpus", std::vector<int>());
    table.value("fields", std::vector<std::string>());
    table.number("share", Column::Kind::percent, 1.0 / 3);
    table.count("calls", {});
    return table.finish();
}

TEST(TableData, CsvKeepsNamesAsText) {
    const Table table = mixed_table();
    std::string out;
    CsvWriter csv(out);
    write_csv_heading(table.column_names(), csv);
    CsvRows rows(table, Reals::four_decimals, csv);
    table.for_each_row([&](const RowBlock& block, size_t row) { rows.write(block, row); });
    EXPECT_EQ(out,
              "name,cpus,fields,share,calls\n"
              R"("'=a,""b""\x0a","0-2,8",x;y,12.5000,7)"
              "\n,,,0.3333,\n");
}

TEST(TableData, JsonHasListsAndNulls) {
    const Table table = mixed_table();
    std::string out;
    JsonWriter json(out);
    JsonRows rows(table, Reals::at_most_four_decimals, json);
    json.open_array();
    table.for_each_row([&](const RowBlock& block, size_t row) {
        json.new_line(1).open_object();
        rows.write(block, row);
        json.close();
    });
    json.close();
    EXPECT_EQ(out, R"([
 {"name": "=a,\"b\"\\x0a", "cpus": [0, 1, 2, 8], "fields": ["x", "y"], "share": 12.5, "calls": 7},
 {"name": null, "cpus": [], "fields": [], "share": 0.3333, "calls": null}])");
}

TEST(TableData, AStyleChangesOnlySpacingAndTexts) {
    const Json json = json_object({{"a", std::vector<Json>{true, Decimal{1, 2}, Json()}},
                                   {"b", json_object({})},
                                   {"c", "abcdefghij"}});
    EXPECT_EQ(json_text(json), R"({"a": [true, 1.00, null], "b": {}, "c": "abcdefghij"})");
    const std::function<std::string(std::string_view)> edit = [](std::string_view text) {
        return std::string(text.substr(0, 2)) + '"';
    };
    EXPECT_EQ(json_text(json, {":", ",", &edit}), R"({"a":[true,1.00,null],"b":{},"c":"ab\""})");
}

TEST(TableRows, EachRowComesOnceAcrossBlocks) {
    constexpr uint64_t count = 2500;
    RowWriter rows;
    for (uint64_t i = 0; i < count; i++) {
        rows.start_row();
        rows.count("dropped", uint64_t{0});
        rows.count("square", i == 0 ? Number() : Number(i * i));
    }
    Table table = rows.finish();
    table.columns.erase(table.columns.begin());
    uint64_t next = 0;
    table.for_each_row([&](const RowBlock& block, size_t row) {
        EXPECT_EQ(row, next++);
        EXPECT_EQ(block.number(table.columns[0], row), row == 0 ? Number() : Number(row * row));
    });
    EXPECT_EQ(next, count);
    EXPECT_EQ(table.columns[0].extremes,
              (std::vector<Number>{uint64_t{1}, (count - 1) * (count - 1)}));
}

}  // namespace
}  // namespace perfx
