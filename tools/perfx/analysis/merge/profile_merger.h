// SPDX-License-Identifier: GPL-2.0
// Results that span several recordings, or only a part of one's rows.
//
// Each recording is counted by itself, so only one need be open at a time. Its rows are then added
// to those before, by what their cells say. Events are matched by name. A function is the same one
// only if it is in the same build of its binary, wherever that was installed or mapped.
//
// A zoom keeps the samples for which a sort key has one value. That key joins the query, and the
// rows with other values are dropped here, so any key can be zoomed into.
#pragma once

#include "analysis/query/profile.h"

namespace perfx {

struct Zoom {
    Term term;
    // As its cell shows it.
    std::string text;
    // Tells a function from its namesakes, as code_digest_of() does. 0 takes them all.
    uint64_t digest = 0;
};

// The code_digest() of a cell of the key `sym`, and otherwise 0. The cell is of that session's
// profile, or of a merged one.
uint64_t code_digest_of(const Cell& cell, const SortKey& key, const Session& session);

class ProfileMerger {
public:
    explicit ProfileMerger(Query query, std::vector<Zoom> zooms = {});
    ~ProfileMerger();

    // Runs the pass, and returns that recording's losses.
    Losses add(Pass& pass);
    // Of the recordings so far, as in a Profile.
    uint64_t non_accesses() const { return whole_.non_accesses; }
    // The events are in the order in which they were first met, and have no index.
    Profile finish();

private:
    class MergedEvent;

    const Query query_;
    const std::vector<Zoom> zooms_;
    std::vector<std::unique_ptr<MergedEvent>> events_;
    Profile whole_;
};

}  // namespace perfx
