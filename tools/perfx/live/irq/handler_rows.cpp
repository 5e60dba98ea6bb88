// SPDX-License-Identifier: GPL-2.0
#include "live/irq/handler_rows.h"

#include <cmath>

#include "live/irq/call_log.h"

namespace perfx {
namespace {

void subtract(uint64_t& now, uint64_t before) {
    now -= std::min(now, before);
}

struct Sum {
    HandlerRow::Figure figure;
    // What the CPUs that measured any call add up to, and their calls.
    double value = 0, fixed = 0, fixed_error = 0, stolen = 0;
    uint64_t covered = 0;
    uint64_t answered = 0;
    uint64_t claimed = 0;
    Waits waits;
    // The handler's own count on each CPU, and the calls there of which none was measured.
    std::map<int, std::pair<double, uint64_t>> cpus;

    // Each CPU is scaled by itself, as their calls may differ.
    void add(const HandlerCount& count) {
        figure.calls += count.calls;
        figure.missed += count.missed;
        figure.stolen += count.not_own.stolen;
        figure.histogram += count.histogram;
        answered += count.answered;
        claimed += count.claimed;
        waits = {waits.count + count.waits.count, waits.total + count.waits.total,
                 std::max(waits.max, count.waits.max)};

        const uint64_t measured = count.calls - count.missed;
        if (measured == 0 && count.calls > 0) {
            cpus[count.cpu].second += count.calls;
            return;
        }
        const auto scaled = [&](uint64_t part) {
            return static_cast<double>(part) *
                   (measured > 0 ? static_cast<double>(count.calls) / static_cast<double>(measured)
                                 : 1);
        };
        const double own = scaled(count.value - std::min(count.value, count.not_own.total()));
        covered += count.calls;
        figure.total = figure.total.value_or(0) + own;
        cpus[count.cpu].first += own;
        value += scaled(count.value);
        fixed += scaled(count.not_own.fixed);
        fixed_error += scaled(count.not_own.fixed_error);
    }

    // The other CPUs' calls are taken to be like the mean of these.
    HandlerRow::Figure finish() {
        figure.raw_total = value;
        if (covered == 0) {
            figure.total = figure.calls == 0 ? figure.total : std::nullopt;
            return figure;
        }
        const auto calls = static_cast<double>(covered);
        const double mean = figure.total.value_or(0) / calls;
        for (auto& [cpu, there] : cpus)
            there.first += mean * static_cast<double>(there.second);
        figure.total = mean * static_cast<double>(figure.calls);
        figure.raw_total = value / calls * static_cast<double>(figure.calls);
        figure.fixed = fixed / calls;
        figure.fixed_error = fixed_error / calls;
        return figure;
    }
};

}  // namespace

std::optional<double> HandlerRow::Figure::mean() const {
    return total && calls > 0 ? std::optional(*total / static_cast<double>(calls)) : std::nullopt;
}

std::vector<HandlerCount> handlers_since(const std::vector<HandlerCount>& before,
                                         std::vector<HandlerCount> now) {
    const auto key = [](const HandlerCount& c) {
        return std::tuple(c.cpu, c.source, c.instance, c.event, std::string_view(c.name));
    };
    std::map<decltype(key(HandlerCount())), const HandlerCount*> earlier;
    for (const HandlerCount& count : before)
        earlier[key(count)] = &count;

    for (HandlerCount& count : now) {
        const auto found = earlier.find(key(count));
        if (found == earlier.end())
            continue;
        const HandlerCount& old = *found->second;
        subtract(count.calls, old.calls);
        subtract(count.missed, old.missed);
        count.missed = std::min(count.missed, count.calls);
        subtract(count.answered, old.answered);
        subtract(count.claimed, old.claimed);
        subtract(count.value, old.value);
        subtract(count.waits.count, old.waits.count);
        subtract(count.waits.total, old.waits.total);
        count.not_own -= old.not_own;
        count.histogram -= old.histogram;
    }
    return now;
}

std::vector<HandlerRow> make_handler_rows(const std::vector<HandlerCount>& counts,
                                          const std::vector<Event>& events) {
    std::map<std::tuple<int, uint32_t, std::string_view>,
             std::pair<HandlerRow, std::map<size_t, Sum>>>
        found;
    for (const HandlerCount& count : counts) {
        if (count.calls == 0 && count.value == 0)
            continue;
        auto& [row, sums] = found[{count.source, count.instance, count.name}];
        row.is_whole_thread = count.is_whole_thread;
        sums[events[count.event].row].add(count);
        if (events[count.event].row == events[0].row) {
            row.cpus[count.cpu].calls += count.calls;
            keep_slowest(row.slowest, count.slowest);
        }
    }

    std::vector<HandlerRow> rows;
    rows.reserve(found.size());
    for (auto& [key, entry] : found) {
        HandlerRow& row = rows.emplace_back(std::move(entry.first));
        std::tie(row.source, row.instance, row.name) = key;
        // The event that saw the most of it speaks for its calls.
        uint64_t most_answered = 0;
        for (auto& [event, sum] : entry.second) {
            row.figures[event] = sum.finish();
            row.calls = std::max(row.calls, sum.figure.calls);
            if (event == events[0].row) {
                for (const auto& [cpu, there] : sum.cpus)
                    row.cpus[cpu].value = there.first;
            }
            if (sum.answered <= most_answered)
                continue;
            most_answered = sum.answered;
            row.claimed_share =
                std::min(static_cast<double>(sum.claimed) / static_cast<double>(sum.answered), 1.0);
            row.waits = sum.waits;
        }
        row.claimed = static_cast<uint64_t>(
            std::llround(row.claimed_share.value_or(0) * static_cast<double>(row.calls)));
    }
    return rows;
}

}  // namespace perfx
