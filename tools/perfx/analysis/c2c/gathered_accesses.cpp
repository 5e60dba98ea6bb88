// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/gathered_accesses.h"

#include <bit>

#include "analysis/allocations/allocation_index.h"
#include "base/parallel.h"

namespace perfx {
namespace {

// Samples that agree in all of this have one LineAccess.
struct RawAccess {
    using Words = std::array<uint64_t, 9>;

    static RawAccess of(KeyTable::Key key) {
        Words words;
        std::ranges::copy(key, words.begin());
        return std::bit_cast<RawAccess>(words);
    }
    uint64_t spread() const {
        return ip + (address << 16) + (static_cast<uint64_t>(tid) << 8) + line;
    }

    uint64_t ip, address;
    const Mapping *code, *data;
    const AllocationSpan* allocation;
    Comm comm;
    int pid, tid;
    int cpu;
    tally::Kinds kinds;
    uint32_t line, period;
};

// A key is the words of a RawAccess, and then one with the mode and the offset in the line.
constexpr size_t raw_words = RawAccess::Words().size();
static_assert(std::has_unique_object_representations_v<RawAccess>);

namespace raw_sum {
enum : size_t { samples, weight, time, position, count };
}

void add_raw_sums(uint64_t* sums, uint64_t samples, uint64_t weight, Moment moment) {
    sums[raw_sum::samples] += samples;
    sums[raw_sum::weight] += weight;
    sums[raw_sum::time] = moment.time;
    sums[raw_sum::position] = moment.position;
}

LineAccess described(KeyTable::Key key, const uint64_t* sums, Resolver& resolver,
                     const Session& session) {
    const RawAccess raw = RawAccess::of(key.first(raw_words));
    Sample sample;
    sample.moment = {sums[raw_sum::time], sums[raw_sum::position]};
    sample.misc = static_cast<uint16_t>(key[raw_words] >> 8);
    sample.pid = raw.pid;
    sample.tid = raw.tid;
    sample.cpu = raw.cpu;
    sample.ip = raw.ip;
    sample.addr = raw.address;
    resolver.enter(sample);
    LineAccess access;
    access.describe(sample, resolver.anywhere(sample.addr, sample.cpu_mode()), resolver, session);
    access.allocation = raw.allocation;
    access.kinds = raw.kinds;
    access.offset = static_cast<uint8_t>(key[raw_words]);
    access.period = raw.period;
    access.samples = sums[raw_sum::samples];
    access.weight = sums[raw_sum::weight];
    return access;
}

}  // namespace

GatheredAccesses::GatheredAccesses(const ContentionFinder::Scope& scope)
    : session_(scope.session),
      resolver_(scope.session, false),
      line_size_(scope.line_size),
      with_symbols_(scope.selection.needs_symbols()),
      with_periods_(scope.selection.visibility),
      table_(raw_sum::count) {}

// Nothing else in the kernel changes with time.
const Mapping* GatheredAccesses::in_kernel(uint64_t address, Moment moment) const {
    return session_.history().kernel_extras().find(address, moment).mapping;
}

void GatheredAccesses::add(uint32_t line, const Sample& sample) {
    const unsigned mode = sample.cpu_mode();
    const bool is_kernel = mode == PERF_RECORD_MISC_KERNEL;
    RawAccess raw{};
    raw.comm = resolver_.enter(sample).comm;
    raw.ip = sample.ip;
    raw.address = sample.addr;
    raw.code =
        is_kernel ? in_kernel(sample.ip, sample.moment) : resolver_.code(sample.ip, mode).mapping;
    raw.data = resolver_.code(sample.addr, PERF_RECORD_MISC_USER).mapping;
    if (raw.data == nullptr && (is_kernel || sample.addr >> 63 != 0))
        raw.data = in_kernel(sample.addr, sample.moment);
    if (const AllocationIndex* index = session_.allocations())
        raw.allocation = index->find(sample.pid, sample.addr, sample.time);
    raw.pid = sample.pid;
    raw.tid = sample.tid;
    raw.cpu = sample.cpu;
    raw.kinds = tally::kinds_of(sample.data_src);
    raw.line = line;
    if (with_periods_ && (raw.kinds & tally::contended) != 0)
        raw.period = static_cast<uint32_t>(std::clamp<uint64_t>(sample.period, 1, UINT32_MAX));

    std::array<uint64_t, raw_words + 1> key;
    std::ranges::copy(std::bit_cast<RawAccess::Words>(raw), key.begin());
    key.back() = uint64_t{mode} << 8 |
                 ((sample.addr != 0 ? sample.addr : sample.phys_addr) & (line_size_ - 1) & 0xff);
    add_raw_sums(table_.find(key, raw.spread()), 1, sample.weight, sample.moment);
}

void GatheredAccesses::describe(const std::vector<std::unique_ptr<GatheredAccesses>>& parts,
                                const std::vector<ContendedLine*>& lines) {
    if (parts.empty())
        return;
    const Session& session = parts[0]->session_;
    const unsigned jobs = session.options().read.jobs;
    const auto line_of = [](KeyTable::Key key) { return RawAccess::of(key.first(raw_words)).line; };

    // Each shard is merged into the first part's, and notes how many accesses each line has in it.
    std::vector<KeyTable>& merged = parts[0]->table_.shards;
    std::vector<std::atomic<size_t>> sizes(lines.size());
    parallel_for(merged.size(), jobs, [&](size_t shard, unsigned) {
        for (const auto& part : std::span(parts).subspan(1)) {
            const KeyTable more = std::move(part->table_.shards[shard]);
            more.for_each([&](KeyTable::Key key, const uint64_t* sums) {
                if (lines[line_of(key)] != nullptr)
                    add_raw_sums(merged[shard][key], sums[raw_sum::samples], sums[raw_sum::weight],
                                 {sums[raw_sum::time], sums[raw_sum::position]});
            });
        }
        merged[shard].close();
        merged[shard].for_each([&](KeyTable::Key key, const uint64_t*) {
            if (lines[line_of(key)] != nullptr)
                sizes[line_of(key)].fetch_add(1, std::memory_order_relaxed);
        });
    });
    parallel_for(lines.size(), jobs, [&](size_t line, unsigned) {
        if (lines[line] != nullptr)
            lines[line]->accesses.resize(sizes[line]);
    });

    std::vector<std::unique_ptr<Resolver>> resolvers(jobs);
    const bool with_symbols = parts[0]->with_symbols_;
    parallel_for(merged.size(), jobs, [&](size_t shard, unsigned worker) {
        if (!resolvers[worker])
            resolvers[worker] = std::make_unique<Resolver>(session, with_symbols);
        const KeyTable table = std::move(merged[shard]);
        table.for_each([&](KeyTable::Key key, const uint64_t* sums) {
            if (const uint32_t line = line_of(key); lines[line] != nullptr)
                lines[line]->accesses[sizes[line].fetch_sub(1, std::memory_order_relaxed) - 1] =
                    described(key, sums, *resolvers[worker], session);
        });
    });
}

}  // namespace perfx
