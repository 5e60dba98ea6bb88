// SPDX-License-Identifier: GPL-2.0
#include "live/irq/handler_rows.h"

#include <cmath>
#include <numeric>

namespace perfx {
namespace {

void subtract(uint64_t& now, uint64_t before) {
    now -= std::min(now, before);
}

struct Sum {
    HandlerRow::Figure figure;
    // What the CPUs that measured any call add up to, and their calls.
    double value = 0;
    uint64_t covered = 0;
    uint64_t claimed = 0;
    Waits waits;

    // Each CPU is scaled by itself, as their calls may differ.
    void add(const HandlerCount& count) {
        figure.calls += count.calls;
        figure.missed += count.missed;
        const uint64_t measured = count.calls - count.missed;
        value +=
            static_cast<double>(count.value) *
            (measured > 0 ? static_cast<double>(count.calls) / static_cast<double>(measured) : 1);
        covered += measured > 0 ? count.calls : 0;
        claimed += count.claimed;
        waits = {waits.count + count.waits.count, waits.total + count.waits.total,
                 std::max(waits.max, count.waits.max)};
        figure.histogram.max = std::max(figure.histogram.max, count.histogram.max);
        std::ranges::transform(figure.histogram.buckets, count.histogram.buckets,
                               figure.histogram.buckets.begin(), std::plus());
    }

    HandlerRow::Figure finish() {
        if (covered > 0)
            figure.total = value * static_cast<double>(figure.calls) / static_cast<double>(covered);
        else if (figure.calls == 0)
            figure.total = value;
        return figure;
    }
};

}  // namespace

std::optional<double> HandlerRow::Figure::percentile(double part) const {
    const auto all =
        std::accumulate(histogram.buckets.begin(), histogram.buckets.end(), uint64_t{0});
    double left = std::ceil(part * static_cast<double>(all));
    for (size_t i = 0; all > 0 && i < Histogram::size; i++) {
        const auto here = static_cast<double>(histogram.buckets[i]);
        if (here > 0 && left <= here) {
            const uint64_t next =
                i + 1 < Histogram::size ? Histogram::start_of(i + 1) - 1 : histogram.max;
            const auto end = static_cast<double>(std::min(next, histogram.max));
            const double start = std::min(static_cast<double>(Histogram::start_of(i)), end);
            return start + (end - start) * left / here;
        }
        left -= here;
    }
    return std::nullopt;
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
        subtract(count.claimed, old.claimed);
        subtract(count.value, old.value);
        subtract(count.waits.count, old.waits.count);
        subtract(count.waits.total, old.waits.total);
        for (size_t i = 0; i < Histogram::size; i++)
            subtract(count.histogram.buckets[i], old.histogram.buckets[i]);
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
            row.cpus[count.cpu].value += count.value;
        }
    }

    std::vector<HandlerRow> rows;
    rows.reserve(found.size());
    for (auto& [key, entry] : found) {
        HandlerRow& row = rows.emplace_back(std::move(entry.first));
        std::tie(row.source, row.instance, row.name) = key;
        // The event that saw the most of it speaks for its calls.
        uint64_t most_measured = 0;
        for (auto& [event, sum] : entry.second) {
            row.figures[event] = sum.finish();
            row.calls = std::max(row.calls, sum.figure.calls);
            const uint64_t measured = sum.figure.calls - sum.figure.missed;
            if (measured <= most_measured || row.is_whole_thread)
                continue;
            most_measured = measured;
            row.claimed = sum.claimed;
            row.claimed_share =
                std::min(static_cast<double>(sum.claimed) / static_cast<double>(measured), 1.0);
            row.waits = sum.waits;
        }
    }
    return rows;
}

}  // namespace perfx
