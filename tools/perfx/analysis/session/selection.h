// SPDX-License-Identifier: GPL-2.0
// Which samples the user wants to see.
#pragma once

#include <set>
#include <unordered_map>

#include "analysis/session/accesses.h"
#include "analysis/session/resolver.h"
#include "analysis/session/time_ranges.h"
#include "analysis/session/visibility.h"

namespace perfx {

// An empty part selects everything.
struct Selection {
    using Names = std::set<std::string, std::less<>>;

    // As in perf, these three narrow what counts as 100%, and the others do not.
    std::set<int> cpus;
    std::string time;
    bool only_resolved = false;

    Names comms, binaries, symbols;
    std::string part_of_symbol;
    std::set<int> pids, tids;

    // Only a comparison has this. It narrows what counts as 100%, and is none of the user's
    // filters.
    std::shared_ptr<const Visibility> visibility;

    // A memory view has this. It too narrows what counts as 100%, and is no filter of the user's.
    bool only_accesses = false;

    bool needs_symbols() const {
        return !symbols.empty() || !part_of_symbol.empty() || only_resolved;
    }
    bool names_code() const {
        return !symbols.empty() || !part_of_symbol.empty() || !binaries.empty();
    }
    bool needs_code() const { return names_code() || only_resolved; }
    bool picks() const { return needs_code() || !comms.empty() || !pids.empty() || !tids.empty(); }
    bool narrows() const { return !cpus.empty() || !time.empty(); }
    bool filters() const { return picks() || narrows(); }
};

// A Selection at work in one thread. It compares each name once.
class Filter {
public:
    // Throws if the recording lacks what the selection goes by.
    Filter(const Selection& selection, const Session& session);

    bool is_in_scope(int cpu, uint64_t time) const { return !narrows_ || check_scope(cpu, time); }
    // The same within the selection's visibility, and its choice of accesses. It may enter the
    // sample in the resolver.
    bool is_in_scope(const Sample& sample, Resolver& resolver) {
        if (only_accesses_ && !is_access(sample)) {
            non_accesses_ +=
                is_in_scope(sample.cpu, sample.time) && !sample.event->has_nearby_stores() ? 1 : 0;
            return false;
        }
        return !narrows_ || check_visible_scope(sample, resolver);
    }
    // The samples that is_in_scope() has refused for being no accesses.
    uint64_t non_accesses() const { return non_accesses_; }
    // The selection must have a visibility.
    Unseen why_unseen(const Sample& sample, Resolver& resolver);
    bool picks_thread(const Thread& thread) { return !picks_ || check_thread(thread); }
    bool picks_code(const Location& code) { return !picks_ || check_code(code); }
    // All three, with no more resolving than they need.
    bool picks_sample(const Sample& sample, Resolver& resolver) {
        return is_in_scope(sample, resolver) &&
               (!picks_ || (check_thread(resolver.enter(sample)) &&
                            (!selection_.needs_code() ||
                             check_code(resolver.code(sample.ip, sample.cpu_mode())))));
    }

private:
    bool is_access(const Sample& sample) const {
        const Accesses kind = accesses_[sample.event->index];
        return kind == Accesses::some ? shows_an_access(sample) : kind == Accesses::all;
    }
    bool check_scope(int cpu, uint64_t time) const;
    bool check_visible_scope(const Sample& sample, Resolver& resolver);
    bool check_thread(const Thread& thread);
    bool check_code(const Location& code);
    bool check_symbol(const Symbol& symbol) const;

    const Selection& selection_;
    const Session& session_;
    const bool narrows_;
    const bool picks_;
    const bool only_accesses_;
    // By the event's index.
    std::vector<Accesses> accesses_;
    uint64_t non_accesses_ = 0;
    std::vector<TimeRange> times_;
    std::unordered_map<Comm, bool> comms_, visible_comms_;
    std::vector<bool> binaries_;
    std::unordered_map<const Symbol*, bool> symbols_;
};

// Whether any event that takes samples has one of these PERF_SAMPLE_* fields.
bool records_field(const Recording& recording, uint64_t fields);

}  // namespace perfx
