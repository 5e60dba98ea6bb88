// SPDX-License-Identifier: GPL-2.0
// One page of the browser: finished tables, and the ways that lead on from their rows.
#pragma once

#include "table/table.h"

namespace perfx {

struct BrowserPage;

// It runs on another thread than the screen's, and may throw an Error.
using MakePage = std::function<BrowserPage()>;

struct PageAction {
    // 0 if it is only in the menu.
    int key;
    std::string label;
    // It runs as MakePage does. `answer` is empty unless there is a question.
    std::function<BrowserPage(const std::string& answer)> make;
    // Otherwise the user can come back to the present page.
    bool replaces = false;
    std::string question = {};
    std::string usual_answer = {};
    // Enter does this, and shows no menu.
    bool takes_enter = false;
};

struct BrowserPage {
    std::string title;
    // One is shown at a time. With `shows_all_tables`, the first rows of the others are too.
    std::vector<Table> tables;
    bool shows_all_tables = false;
    std::vector<std::string> notes;
    // The rows of the first table that Tab goes through, from the one that the page opens at.
    std::vector<size_t> stops;
    // Whether a column's cells are names, which are shortened from the middle.
    std::function<bool(const Column&)> holds_names;
    // `table` is null if there is none, and `row` is nothing if that is empty.
    std::function<std::vector<PageAction>(const Table* table, std::optional<size_t> row)> actions;
    // What the tables refer to.
    std::shared_ptr<const void> owner;
};

// A page of plain lines, which may have any bytes.
BrowserPage text_page(std::string title, const std::vector<std::string>& lines);

}  // namespace perfx
