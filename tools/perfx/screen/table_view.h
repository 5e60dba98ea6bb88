// SPDX-License-Identifier: GPL-2.0
// One table in the browser: its cursor, its search, and the call trees that are open beneath rows.
//
// A table can have millions of rows, so only those on the screen are read, and only their trees are
// built. What is open is remembered by name, so it stays open when a live table is replaced.
#pragma once

#include <map>

#include "screen/browser_page.h"
#include "screen/terminal_view.h"

namespace perfx {

class TableView {
public:
    enum class Fold { closed, open, all_open };

    // It keeps `table` until the next call. The cursor stays on the row of the same name.
    void show(const Table& table, std::function<bool(const Column&)> holds_names);

    const Table& table() const { return *table_; }
    std::optional<size_t> row() const;
    // Of the rows that the search has left: how many there are, and the cursor's.
    size_t size() const { return matches_ ? matches_->size() : table_->row_count; }
    size_t position() const { return cursor_.position; }
    const std::string& search() const { return search_; }

    void move(long steps);
    // Drops the search, and puts the row in the middle of the screen.
    void go_to(size_t row);
    void set_search(std::string text);
    // Leaves out more or fewer of the first keys, to make room for the last.
    void shift_columns(long steps);

    // These are about the cursor's line. The first returns false if that has nothing beneath it.
    bool toggle(Fold how);
    void close_row();
    void fold_all(Fold how);

    // The heading, and then as many lines as fit.
    std::vector<ScreenLine> draw(size_t width, size_t height, bool has_cursor);

private:
    // Line 0 is the row itself, and the others are its tree's.
    struct Place {
        size_t position = 0;
        size_t line = 0;

        bool operator==(const Place&) const = default;
    };
    struct TreeLine {
        // The key in `folds_`, or empty if nothing is beneath it.
        std::string path;
        bool is_open = false;
        size_t depth = 0;
        // Only the first frame of a run has one.
        std::string amount;
        double share = 0;
        uint32_t frame = 0;
    };

    size_t row_at(size_t position) const { return matches_ ? (*matches_)[position] : position; }
    const RowBlock& block_of(size_t row);
    std::string name_of(size_t row);
    std::string text_at(const Column& column, size_t row);
    void find_matches();
    bool has_tree(size_t row) const;
    Fold fold_of(const std::string& path, Fold above) const;
    const std::vector<TreeLine>& tree_of(size_t row);
    void add_branches(const CallNode& node, const std::string& path, Fold fold, size_t depth,
                      std::vector<TreeLine>& lines) const;
    void set_fold(const std::string& path, Fold how);
    bool step(Place& place, bool forward);
    void scroll_to_cursor(size_t lines);
    ScreenLine tree_line(const TreeLine& line, size_t width) const;

    const Table* table_ = nullptr;
    std::function<bool(const Column&)> holds_names_;
    RowBlock block_;
    std::string search_;
    std::optional<std::vector<size_t>> matches_;
    Place cursor_, top_;
    // That of the cursor's row when it was last drawn.
    std::string cursor_name_;
    bool is_centered_ = false;
    size_t skipped_keys_ = 0;
    // By the column's name. They only grow, so that the columns stand still.
    std::map<std::string, size_t> widths_;
    Fold usual_fold_ = Fold::closed;
    // By a row's name, and then the frames down to a branch.
    std::map<std::string, Fold> folds_;
    std::map<size_t, std::vector<TreeLine>> trees_;
};

}  // namespace perfx
