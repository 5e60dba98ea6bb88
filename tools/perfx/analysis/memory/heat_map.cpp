// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/heat_map.h"

#include "analysis/session/kernel_places.h"
#include "base/key_table.h"

namespace perfx {
namespace {

// Its steps are powers of two, and double only when what it holds does not fit. So a part of the
// samples never needs a coarser grid than all do, and the order in which they come is no matter.
class Grid {
public:
    void add(uint64_t address, uint64_t time, uint64_t samples, uint64_t weight) {
        uint64_t* sums = cells_[std::array{address >> address_shift_, time >> time_shift_}];
        sums[0] += samples;
        sums[1] += weight;
        if (cells_.size() > 2 * HeatMap::most_rows * HeatMap::most_columns) [[unlikely]]
            fit();
    }

    void add_all(const Grid& other) {
        coarsen(std::max(address_shift_, other.address_shift_),
                std::max(time_shift_, other.time_shift_));
        other.cells_.for_each([&](KeyTable::Key key, const uint64_t* sums) {
            add(key[0] << other.address_shift_, key[1] << other.time_shift_, sums[0], sums[1]);
        });
    }

    void finish(HeatMap& map) {
        if (cells_.size() == 0)
            return;
        fit();
        const Extent extent = find_extent();
        map.row_bytes = uint64_t{1} << address_shift_;
        for (const uint64_t row : extent.rows)
            map.row_starts.push_back(row << address_shift_);
        map.start_time = extent.first << time_shift_;
        map.column_time = uint64_t{1} << time_shift_;
        map.column_count = extent.last - extent.first + 1;
        cells_.for_each([&](KeyTable::Key key, const uint64_t* sums) {
            const auto row = std::ranges::lower_bound(extent.rows, key[0]) - extent.rows.begin();
            map.cells.push_back({static_cast<uint32_t>(row),
                                 static_cast<uint32_t>(key[1] - extent.first), sums[0], sums[1]});
        });
        std::ranges::sort(map.cells, {}, [](const HeatMap::Cell& cell) {
            return std::pair(cell.row, cell.column);
        });
    }

private:
    struct Extent {
        // In order.
        std::vector<uint64_t> rows;
        uint64_t first = UINT64_MAX;
        uint64_t last = 0;
    };

    static void drop_repeats(std::vector<uint64_t>& sorted) {
        sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    }

    Extent find_extent() const {
        Extent extent;
        cells_.for_each([&](KeyTable::Key key, const uint64_t*) {
            extent.rows.push_back(key[0]);
            extent.first = std::min(extent.first, key[1]);
            extent.last = std::max(extent.last, key[1]);
        });
        std::ranges::sort(extent.rows);
        drop_repeats(extent.rows);
        return extent;
    }

    void fit() {
        Extent extent = find_extent();
        unsigned address_shift = address_shift_, time_shift = time_shift_;
        for (; extent.rows.size() > HeatMap::most_rows; address_shift++) {
            for (uint64_t& row : extent.rows)
                row /= 2;
            drop_repeats(extent.rows);
        }
        for (; extent.last - extent.first >= HeatMap::most_columns; time_shift++) {
            extent.first /= 2;
            extent.last /= 2;
        }
        coarsen(address_shift, time_shift);
    }

    void coarsen(unsigned address_shift, unsigned time_shift) {
        const unsigned by_address = address_shift - std::exchange(address_shift_, address_shift);
        const unsigned by_time = time_shift - std::exchange(time_shift_, time_shift);
        std::exchange(cells_, KeyTable(2)).for_each([&](KeyTable::Key key, const uint64_t* sums) {
            uint64_t* coarse = cells_[std::array{key[0] >> by_address, key[1] >> by_time}];
            coarse[0] += sums[0];
            coarse[1] += sums[1];
        });
    }

    // At first a cache line, and about a microsecond.
    unsigned address_shift_ = 6;
    unsigned time_shift_ = 10;
    // From a row and a column to the samples and their weight.
    KeyTable cells_{2};
};

class HeatWorker {
public:
    static constexpr Feed feed = Feed::accesses;

    HeatWorker(const Session& session, const Selection& selection, bool image_apart)
        : resolver_(session, selection.needs_symbols()),
          filter_(selection, session),
          places_(session),
          image_apart_(image_apart) {}

    void take(const Sample& sample) {
        if (!sample.event->has(PERF_SAMPLE_PHYS_ADDR) || !filter_.picks_sample(sample, resolver_))
            return;
        if (!is_resolved(sample.phys_addr)) {
            unresolved++;
            return;
        }
        const auto offset = image_apart_ ? places_.offset_in_image(sample.addr) : std::nullopt;
        grid.add(offset ? HeatMap::image_base + *offset : sample.phys_addr, sample.time, 1,
                 sample.weight);
        has_image_apart |= offset.has_value();
    }

    Grid grid;
    uint64_t unresolved = 0;
    bool has_image_apart = false;

private:
    Resolver resolver_;
    Filter filter_;
    const KernelPlaces places_;
    const bool image_apart_;
};

}  // namespace

Pending<HeatMap> make_heat_map(Pass& pass, const Selection& selection, bool image_apart) {
    // The workers refer to it, and the pass keeps it for as long as it needs them.
    const auto accesses = std::make_shared<Selection>(selection);
    accesses->only_accesses = true;
    const auto workers = pass.add<HeatWorker>([&pass, accesses, image_apart] {
        return std::make_unique<HeatWorker>(pass.session(), *accesses, image_apart);
    });
    return [workers] {
        HeatMap map;
        Grid grid;
        for (const auto& worker : workers()) {
            grid.add_all(worker->grid);
            map.unresolved_samples += worker->unresolved;
            map.has_image_apart |= worker->has_image_apart;
        }
        grid.finish(map);
        return map;
    };
}

}  // namespace perfx
