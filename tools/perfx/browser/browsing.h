// SPDX-License-Identifier: GPL-2.0
// The browser's pages for recordings: which query each runs, and where its rows lead.
//
// A page is made from one or more open recordings. For `report` those are its inputs, and for `top`
// its last few intervals, so the two have the same pages. A row leads on by a zoom: the next page
// has only the samples with that row's value of a sort key, under other keys.
#pragma once

#include "analysis/c2c/survey.h"
#include "analysis/merge/profile_merger.h"
#include "output/views/c2c_tables.h"
#include "output/views/report_table.h"
#include "screen/browser_page.h"

namespace perfx {

using Sessions = std::vector<std::shared_ptr<const Session>>;

// What the user has changed since the command line.
struct ProfileView {
    std::vector<Zoom> zooms = {};
    std::optional<std::string> sort = {};
    std::optional<bool> callers_first = {};
    std::optional<bool> is_relative = {};
    std::optional<double> percent_limit = {};
    // Samples count only where they fell, and have no call trees.
    bool is_flat = false;
};

// What all of one command's pages share. Only the thread that makes pages calls these functions.
struct Browsing {
    // The title of the first page.
    std::function<std::string()> title;
    // At least one. The first chooses the defaults.
    std::function<Sessions()> sessions;
    // What to call the first, if there can be others. Contended lines are of that one alone.
    std::string name_of_first;
    std::function<std::pair<Query, ReportLayout>(const Session&, const ProfileView&)> plan;
    // What a reader must know of one recording, given the losses of a pass over it.
    std::function<std::vector<std::string>(const Session&, const Losses&)> notes;
    Selection selection;
    ContentionChoice contention;
    ContentionStyle contention_style;
};

using SharedBrowsing = std::shared_ptr<const Browsing>;

// Sets a table's columns up for a screen.
void fit_for_browsing(Table& table);
// The key i, which shows the page's notes whole, and the recording's header.
PageAction information_action(const std::vector<std::string>& notes,
                              std::shared_ptr<const Session> session);

}  // namespace perfx
