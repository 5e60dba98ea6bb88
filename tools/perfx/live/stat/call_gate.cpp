// SPDX-License-Identifier: GPL-2.0
#include "live/stat/call_gate.h"

#include <algorithm>
#include <fmt/format.h>

#include "base/append_new.h"
#include "base/text.h"

namespace perfx {
namespace {

std::string first_few(std::vector<std::string> labels) {
    constexpr size_t shown = 5;
    if (const size_t total = labels.size(); total > shown + 1) {
        labels.resize(shown);
        labels.push_back(fmt::format("{} more", total - shown));
    }
    return join_with(labels, "and");
}

// As in "cycles in nvme0q1 (+7.10% +- 0.52%)".
std::string label_with_rise(const CallChange& change) {
    return fmt::format("{} ({}{})", change.now.label(),
                       change.percent ? fmt::format("{:+.2f}%", *change.percent) : "from nothing",
                       change.error ? fmt::format(" +- {:.2f}%", *change.error) : "");
}

}  // namespace

std::vector<std::string> remarks_on(const CallChanges& changes) {
    std::vector<std::string> remarks, only_now, only_before, hidden;
    for (const CallFigure& row : changes.only_before)
        only_before.push_back(row.label());
    for (const CallChange& row : changes.rows) {
        if (row.verdict == CallChange::Verdict::no_baseline && row.now.per_call)
            only_now.push_back(row.now.label());
        if (row.verdict == CallChange::Verdict::no_figure)
            only_before.push_back(row.now.label());
        if (changes.limit && row.exceeds(*changes.limit) && !row.fails(*changes.limit))
            hidden.push_back(label_with_rise(row));
        if (row.is_compared() && row.before && row.before->backend != row.now.backend) {
            std::string remark = fmt::format(
                "the baseline's method was {} and this run's is {}, which can change the figures "
                "by itself (hint: give both runs the same --backend)",
                row.before->backend, row.now.backend);
            append_new(remarks, {std::move(remark)});
        }
    }
    if (std::ranges::any_of(changes.rows, [](const CallChange& row) {
            return row.is_compared() && row.before && !row.before->fixed;
        }))
        remarks.emplace_back(
            "the baseline's figures include the measuring's part, and these do not (hint: record "
            "the baseline again with this perfx)");
    if (!only_now.empty())
        remarks.push_back("not compared, as only this run has a figure: " + first_few(only_now));
    if (!only_before.empty())
        remarks.push_back("not compared, as only the baseline has a figure: " +
                          first_few(only_before));
    if (!hidden.empty())
        remarks.push_back(
            fmt::format("above the limit but within the noise, so not a failure: {} (hint: raise "
                        "-r, here and for the baseline)",
                        first_few(hidden)));
    return remarks;
}

std::optional<std::string> gate_failure(const CallChanges& changes) {
    if (!changes.limit)
        return std::nullopt;
    const auto failure = [&](std::string_view cause) {
        return fmt::format("--fail-above {:g}% failed: {}", *changes.limit, cause);
    };
    const auto& rows = changes.rows;
    if (std::ranges::none_of(rows, [](const CallChange& row) { return row.now.calls > 0; }))
        return failure("there were no interrupts (hint: run a command that makes the handler run)");
    if (std::ranges::none_of(rows, &CallChange::is_compared))
        return failure(
            "no row has a figure both here and in the baseline (hint: give both runs the same -I, "
            "-e, --per-irq and -A)");

    std::vector<std::string> risen;
    for (const CallChange& row : rows) {
        if (row.fails(*changes.limit))
            risen.push_back(label_with_rise(row));
    }
    if (risen.empty())
        return std::nullopt;
    return failure("the count per call rose for " + join_with(risen, "and"));
}

}  // namespace perfx
