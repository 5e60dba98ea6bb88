// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/access_patterns.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fcntl.h>
#include <fmt/format.h>
#include <random>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "live/selftest/parsed_json.h"

namespace perfx {
namespace {

// The truth must not come from the recorder's reader of pagemap, which is among what is checked.
class OwnPagemap {
public:
    // Returns 0 if the page is absent, or its frame is hidden.
    uint64_t physical_address(const void* pointer) const {
        constexpr uint64_t present = uint64_t{1} << 63, frame_mask = (uint64_t{1} << 55) - 1;
        const auto address = reinterpret_cast<uintptr_t>(pointer);
        uint64_t entry = 0;
        if (pread(file_.get(), &entry, sizeof(entry),
                  static_cast<off_t>(address / page_size * sizeof(entry))) != sizeof(entry) ||
            (entry & present) == 0 || (entry & frame_mask) == 0)
            return 0;
        return (entry & frame_mask) * page_size + address % page_size;
    }

    const uint64_t page_size = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));

private:
    const Fd file_{open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
};

// It is never unmapped: PEBS samples can be translated some time after they were taken.
std::byte* map_pattern_region() {
    constexpr size_t huge_page = 2 << 20, size = pattern_nodes * node_spacing;
    constexpr size_t small_size = small_page_nodes * node_spacing;
    void* const mapping =
        mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        throw std::bad_alloc();
    std::byte* const region =
        static_cast<std::byte*>(mapping) + -reinterpret_cast<uintptr_t>(mapping) % huge_page;
    madvise(region, small_size, MADV_NOHUGEPAGE);
    madvise(region + small_size, size - small_size, MADV_HUGEPAGE);
    return region;
}

// Links `nodes` into a ring, in their order.
void link_nodes(const std::vector<std::byte*>& nodes) {
    for (size_t i = 0; i < nodes.size(); i++)
        memcpy(nodes[i], &nodes[(i + 1) % nodes.size()], sizeof(void*));
}

// It goes by CPU time, so that a busy machine takes as many samples as an idle one.
template <typename Work>
void repeat_for(uint64_t milliseconds, const Work& work) {
    const uint64_t end = nanoseconds_now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1'000'000;
    while (nanoseconds_now(CLOCK_THREAD_CPUTIME_ID) < end)
        work();
}

// Some prefetchers replay a sequence of misses that they have seen, so each round has a new order.
void load_flushed_nodes(std::vector<std::byte*> nodes) {
    std::minstd_rand random;
    repeat_for(500, [&] {
        std::ranges::shuffle(nodes, random);
        link_nodes(nodes);
        std::ranges::for_each(nodes, flush_line);
        wait_for_flushes();
        run_load_loop(nodes[0], nodes.size() / accesses_in_a_turn);
    });
}

void use_cached_nodes(const std::vector<std::byte*>& nodes) {
    constexpr uint64_t turns = 16384;
    link_nodes(nodes);
    repeat_for(300, [&] { run_load_loop(nodes[0], turns); });
    repeat_for(300, [&] {
        for (std::byte* node : nodes)
            run_store_loop(node + stored_word, turns / cached_nodes);
    });
}

}  // namespace

std::string_view name_of(AccessPattern pattern) {
    constexpr auto names = std::to_array<std::string_view>({"touches", "misses", "hits"});
    return names.at(static_cast<size_t>(pattern));
}

std::optional<uint64_t> AccessTruth::node_at(uint64_t address) const {
    const uint64_t node = (address - region) / node_spacing;
    return node < pattern_nodes && address == region + node_offset(node) ? std::optional(node)
                                                                         : std::nullopt;
}

std::string AccessTruth::as_json() const {
    return fmt::format(R"({{"region": {}, "page_size": {}, "loads": [{}, {}], "stores": [{}, {}], )"
                       R"("physical": [{}]}})",
                       region, page_size, loads.start, loads.end, stores.start, stores.end,
                       fmt::join(physical, ", "));
}

// No address of a process, and no physical one, has more than the 53 bits that a double holds.
AccessTruth AccessTruth::from_json(std::string_view text) {
    const ParsedJson json = ParsedJson::parse(text);
    const auto whole = [](const ParsedJson& value) {
        return static_cast<uint64_t>(value.number().value_or(0));
    };
    const auto range = [&](const ParsedJson& pair) {
        return LoopCode{whole(pair.items().at(0)), whole(pair.items().at(1))};
    };
    AccessTruth truth{whole(json["region"]),
                      whole(json["page_size"]),
                      range(json["loads"]),
                      range(json["stores"]),
                      {}};
    std::ranges::transform(json["physical"].items(), std::back_inserter(truth.physical), whole);
    return truth;
}

AccessTruth run_access_pattern(AccessPattern pattern) {
    const OwnPagemap pagemap;
    std::byte* const region = map_pattern_region();
    std::vector<std::byte*> nodes(pattern_nodes);
    std::vector<uint64_t> physical(pattern_nodes);
    // Going down, a huge page is first touched near its end, where the offset in it matters.
    for (uint64_t node = pattern_nodes; node-- > 0;) {
        nodes[node] = region + node_offset(node);
        run_store_loop(nodes[node] + stored_word, 1);
        physical[node] = pagemap.physical_address(nodes[node]);
    }

    if (pattern == AccessPattern::misses)
        load_flushed_nodes(nodes);
    else if (pattern == AccessPattern::hits)
        use_cached_nodes({nodes.begin(), nodes.begin() + cached_nodes});

    for (uint64_t node = 0; node < pattern_nodes; node++) {
        if (physical[node] != pagemap.physical_address(nodes[node]))
            physical[node] = 0;
    }
    return {reinterpret_cast<uintptr_t>(region), pagemap.page_size, load_loop_code(),
            store_loop_code(), std::move(physical)};
}

}  // namespace perfx
