// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/common_view.h"

#include <cmath>
#include <fmt/format.h>
#include <linux/perf_irq.h>

#include "analysis/query/sample_census.h"
#include "analysis/session/recorded_scope.h"
#include "base/ranges.h"

namespace perfx {
namespace {

struct UnseenWording {
    std::string_view what;
    // The subject of the sentence, and what the recording that sets the limit did.
    std::string_view subject, cause;
};

// In the order of the enum.
constexpr auto unseen_wordings = std::to_array<UnseenWording>({
    {},
    {"kernel", "The kernel is", "excludes it"},
    {"user_space", "User space is", "excludes it"},
    {"hypervisor", "The hypervisor is", "excludes it"},
    {"guests", "Guests are", "excludes them"},
    {"host", "The host is", "excludes it"},
    {"idle", "The idle task is", "excludes it"},
    {"latency", "The fastest accesses are", "has a higher least latency"},
    {"operations", "Some kinds of operation are", "filters them out"},
    {"interrupts", "Some interrupt handlers are", "was not sampling them"},
    {"cpus", "Some CPUs are", "was not sampling them"},
    {"threads", "Other threads are", "is of one workload, and the other of whole CPUs"},
    {"new_threads", "New threads and processes are", "did not follow them"},
});
static_assert(unseen_wordings.size() == static_cast<size_t>(Unseen::count));

class ViewFinder {
public:
    ViewFinder(Both<const Session*> sessions, bool with_chains) : with_chains_(with_chains) {
        view_.sessions = sessions;
        for (const size_t side : {0U, 1U})
            visible_[side].events.resize(recording(side).events.all().size());
    }

    CommonView find(const Selection& selection) {
        std::vector<EventPair> pairs = pair_events({&recording(0), &recording(1)});
        std::erase_if(pairs, [&](const EventPair& pair) {
            return selection.only_accesses &&
                   accesses_of(*pair[pair[0] != nullptr ? 0 : 1]) == Accesses::none;
        });
        limit_events(pairs);
        limit_interrupts();
        const Both<RecordedScope> scopes = {find_recorded_scope(*view_.sessions[0]),
                                            find_recorded_scope(*view_.sessions[1])};
        limit_cpus(scopes);
        if (scopes[0].is_of_cpus != scopes[1].is_of_cpus)
            limit_threads(scopes, scopes[0].is_of_cpus ? 0 : 1);
        else if (!scopes[0].is_of_cpus)
            limit_new_threads(scopes, pairs);

        Both<SampleCensus> censuses;
        for (const size_t side : {0U, 1U}) {
            view_.selections[side] = selection;
            view_.selections[side].visibility =
                std::make_shared<const Visibility>(std::move(visible_[side]));
            censuses[side] = take_census(*view_.sessions[side], view_.selections[side]);
            if (censuses[side].missing_samples > 0)
                view_.remarks.push_back(remark_on_losses(side, censuses[side].missing_samples));
        }
        list_unseen(censuses);
        if ((!selection.pids.empty() || !selection.tids.empty() || !selection.time.empty()) &&
            censuses[0].has_picked_samples != censuses[1].has_picked_samples)
            give_up("filters",
                    fmt::format("ids and times differ between runs, and --pid, --tid or --time "
                                "picks nothing in {}",
                                recording_called(censuses[0].has_picked_samples ? 1 : 0)));
        for (const EventPair& pair : pairs)
            view_.events.push_back({pair, rates_of(pair, view_.sessions, censuses)});
        return std::move(view_);
    }

private:
    const Recording& recording(size_t side) const { return view_.sessions[side]->recording(); }

    // Notes that this recording is the one that could not see something.
    void blame(size_t side, Unseen why) { blamed_[static_cast<size_t>(why)][side] = true; }

    void leave_out(std::string_view what, const std::string& why) {
        if (std::ranges::count(view_.left_out, why, &LeftOut::why) == 0)
            view_.left_out.push_back({std::string(what), why});
    }

    void give_up(std::string_view what, std::string_view why) {
        view_.is_comparable = false;
        leave_out(what, fmt::format("No figure is compared: {}.", why));
    }

    void limit_events(const std::vector<EventPair>& pairs) {
        // For each recording, the modes that none of its events could see.
        Both<std::optional<EventVisibility>> blind;
        for (const EventPair& pair : pairs) {
            for (const size_t side : {0U, 1U}) {
                if (pair[side] == nullptr)
                    continue;
                const EventVisibility own = visibility_of(*pair[side], recording(side));
                auto& modes = (blind[side] ? *blind[side] : blind[side].emplace(own)).modes;
                for (size_t mode = 0; mode < modes.size(); mode++)
                    modes[mode] = own.modes[mode] == Unseen::no ? Unseen::no : modes[mode];
            }
        }
        // `c2c` adds up all events, so one with no partner is held to those modes.
        for (const EventPair& pair : pairs) {
            Both<EventVisibility> own;
            for (const size_t side : {0U, 1U})
                own[side] = pair[side] != nullptr ? visibility_of(*pair[side], recording(side))
                                                  : blind[side].value_or(EventVisibility());
            EventVisibility common = common_modes(own);
            if (pair[0] != nullptr && pair[1] != nullptr) {
                limit_samples(own, common);
                if (with_chains_)
                    limit_chains(own, pair, common);
            }
            for (const size_t side : {0U, 1U}) {
                if (pair[side] != nullptr)
                    visible_[side].events[pair[side]->index] = common;
            }
        }
    }

    // What both exclude needs no limit, and a sample that has skidded there stays.
    EventVisibility common_modes(const Both<EventVisibility>& own) {
        EventVisibility common;
        for (size_t mode = 0; mode < common.modes.size(); mode++) {
            for (const size_t side : {0U, 1U}) {
                if (own[side].modes[mode] != Unseen::no && own[1 - side].modes[mode] == Unseen::no)
                    blame(side, common.modes[mode] = own[side].modes[mode]);
            }
        }
        return common;
    }

    void limit_samples(const Both<EventVisibility>& own, EventVisibility& common) {
        for (const size_t side : {0U, 1U}) {
            const EventVisibility &one = own[side], &other = own[1 - side];
            if (one.hides_idle && !other.hides_idle) {
                common.hides_idle = true;
                blame(side, Unseen::idle);
            }
            if (one.least_weight > other.least_weight) {
                common.least_weight = one.least_weight;
                blame(side, Unseen::latency);
            }
            if ((one.hidden_operations & ~other.hidden_operations) != 0) {
                common.hidden_operations |= one.hidden_operations;
                blame(side, Unseen::operations);
            }
        }
    }

    void limit_chains(const Both<EventVisibility>& own, const EventPair& pair,
                      EventVisibility& common) {
        constexpr unsigned kernel = 1U << PERF_RECORD_MISC_KERNEL,
                           user = 1U << PERF_RECORD_MISC_USER;
        if (own[0].most_frames != own[1].most_frames) {
            const size_t side = own[0].most_frames < own[1].most_frames ? 0 : 1;
            common.most_frames = own[side].most_frames;
            leave_out("callers",
                      common.most_frames == 0
                          ? fmt::format("Callers are left out for events that have no call chains "
                                        "in {}.",
                                        recording_called(side))
                          : fmt::format("Callers beyond {} frames are left out, as {} has no more.",
                                        common.most_frames, recording_called(side)));
        }
        if (own[0].most_frames == 0 || own[1].most_frames == 0)
            return;
        for (const size_t side : {0U, 1U}) {
            const unsigned lacking = own[side].hidden_frames & ~own[1 - side].hidden_frames;
            common.hidden_frames |= lacking;
            if ((lacking & kernel) != 0 && common.modes[PERF_RECORD_MISC_KERNEL] == Unseen::no)
                leave_out("kernel_frames",
                          fmt::format("Callers in the kernel are left out, as {} has none.",
                                      recording_called(side)));
            if ((lacking & user) != 0)
                leave_out("user_frames",
                          fmt::format("Callers in user space are left out, as {} has none.",
                                      recording_called(side)));
        }
        const uint64_t methods =
            pair[0]->attr.branch_sample_type ^ pair[1]->attr.branch_sample_type;
        if ((methods & PERF_SAMPLE_BRANCH_CALL_STACK) != 0 && (common.hidden_frames & user) == 0) {
            common.hidden_frames |= user;
            leave_out("user_frames",
                      "Callers in user space are left out, as only one recording has them from "
                      "the LBR.");
        }
    }

    // Handlers are matched by name, as the next boot may number the IRQs differently.
    void limit_interrupts() {
        const Both<const Extras*> extras = {&recording(0).features.extras,
                                            &recording(1).features.extras};
        if (extras[0]->irq_method.empty() != extras[1]->irq_method.empty())
            return give_up("interrupts",
                           fmt::format("only {} is limited to interrupt handlers",
                                       recording_called(extras[0]->irq_method.empty() ? 1 : 0)));
        for (const size_t side : {0U, 1U}) {
            std::set<std::string_view> others;
            for (const auto& [irq, name] : extras[1 - side]->irq_names)
                others.insert(name);
            std::set<uint32_t> common;
            for (const auto& [irq, name] : extras[side]->irq_names) {
                if (others.contains(name))
                    common.insert(irq | PERF_IRQ_IN_HANDLER);
            }
            if (common.size() < extras[side]->irq_names.size()) {
                visible_[side].handlers = std::move(common);
                blame(1 - side, Unseen::interrupts);
            }
        }
    }

    void limit_cpus(const Both<RecordedScope>& scopes) {
        for (const size_t side : {0U, 1U}) {
            const std::set<int>&own = scopes[side].cpus, &other = scopes[1 - side].cpus;
            if (own.empty() || (!other.empty() && std::ranges::includes(own, other)))
                continue;
            if (!records_field(recording(1 - side), PERF_SAMPLE_CPU)) {
                give_up("cpus", fmt::format("{} has only CPUs {}, and the other does not say which "
                                            "CPU a sample is from; record it with --sample-cpu",
                                            recording_called(side), format_ranges(own)));
                continue;
            }
            visible_[1 - side].cpus = own;
            blame(side, Unseen::cpus);
        }
    }

    // Ids differ from run to run, so the workload is found by its threads' names.
    void limit_threads(const Both<RecordedScope>& scopes, size_t wide) {
        // The thread that an interrupt finds running says nothing about its handler.
        if (!recording(wide).features.extras.irq_method.empty())
            return;
        const RecordedScope& workload = scopes[1 - wide];
        const auto is_the_workloads = [&](const std::string& name) {
            return workload.thread_names.contains(name);
        };
        if (std::ranges::none_of(scopes[wide].thread_names, is_the_workloads))
            return give_up("threads", fmt::format("{} is of whole CPUs, and has no thread with the "
                                                  "name of one in the other's workload",
                                                  recording_called(wide)));
        visible_[wide].thread_names = workload.thread_names;
        blame(1 - wide, Unseen::threads);

        // If both saw the workload start, a namesake that ran already is no part of it.
        std::set<int> new_pids;
        bool saw_it_start = false;
        for (const auto& [pid, programs] : scopes[wide].new_processes) {
            new_pids.insert(pid);
            saw_it_start |= std::ranges::any_of(programs, is_the_workloads);
        }
        if (workload.has_only_new_processes && saw_it_start)
            visible_[wide].pids = std::move(new_pids);
    }

    void limit_new_threads(const Both<RecordedScope>& scopes, const std::vector<EventPair>& pairs) {
        for (const size_t side : {0U, 1U}) {
            const auto inherits = [&](const EventPair& pair, size_t which) {
                return opened_attr(*pair[which], recording(which)).inherit != 0;
            };
            for (const EventPair& pair : pairs) {
                if (pair[0] == nullptr || pair[1] == nullptr || !inherits(pair, side) ||
                    inherits(pair, 1 - side))
                    continue;
                visible_[side].events[pair[side]->index].hides_new_threads = true;
                blame(1 - side, Unseen::new_threads);
            }
            visible_[side].new_threads = scopes[side].new_threads;
        }
    }

    void list_unseen(const Both<SampleCensus>& censuses) {
        std::vector<LeftOut> unseen;
        for (size_t why = 1; why < unseen_wordings.size(); why++) {
            const Both<uint64_t> samples = {censuses[0].unseen[why], censuses[1].unseen[why]};
            // A limit that hides no sample has changed nothing.
            if (samples[0] + samples[1] == 0)
                continue;
            const UnseenWording& words = unseen_wordings[why];
            const auto [before, now] = blamed_[why];
            unseen.push_back(
                {std::string(words.what),
                 fmt::format("{} left out, as {} {} (samples: {} in the baseline, {} now).",
                             words.subject,
                             before && now ? "one recording" : recording_called(before ? 0 : 1),
                             words.cause, samples[0], samples[1]),
                 samples});
        }
        view_.left_out.insert(view_.left_out.begin(), unseen.begin(), unseen.end());
    }

    static std::string remark_on_losses(size_t side, double missing) {
        if (std::isinf(missing))
            return fmt::format(
                "As {} was not finished, a figure that is lower there is not marked as a change.",
                recording_called(side));
        return fmt::format(
            "Up to about {:.0f} samples are missing from {}. They could be any row's, so a figure "
            "that is lower there has them in its error.",
            std::ceil(missing), recording_called(side));
    }

    const bool with_chains_;
    CommonView view_;
    Both<Visibility> visible_;
    std::array<Both<bool>, unseen_wordings.size()> blamed_{};
};

}  // namespace

std::string_view recording_called(size_t side) {
    return side == 0 ? "the baseline" : "this recording";
}

CommonView find_common_view(Both<const Session*> sessions, const Selection& selection,
                            bool with_chains) {
    return ViewFinder(sessions, with_chains).find(selection);
}

}  // namespace perfx
