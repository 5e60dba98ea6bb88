// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/address_space.h"

#include <mutex>
#include <numeric>
#include <span>

namespace perfx {
namespace {

// Most processes have no more mappings than this. To go through them all is as quick as a tree, and
// takes no memory.
constexpr size_t most_without_a_tree = 32;

// The mappings are in order of time.
void find_among(std::span<const Mapping> mappings, uint64_t address, Moment moment,
                MappedRegion& region) {
    for (const Mapping& mapping : mappings) {
        for (const uint64_t bound : {mapping.start, mapping.end}) {
            if (bound <= address)
                region.first = std::max(region.first, bound);
            else
                region.last = std::min(region.last, bound - 1);
        }
        if (address < mapping.start || address >= mapping.end)
            continue;
        if (moment < mapping.since) {
            region.until = std::min(region.until, mapping.since);
        } else {
            region.mapping = &mapping;
            region.from = mapping.since;
        }
    }
}

}  // namespace

void AddressSpace::fork_from(const AddressSpace& parent, Moment moment, const Binary* heir) {
    // Past this many generations that each mapped something and did not exec, it is forgotten.
    constexpr unsigned most_ancestors = 256;
    const bool is_passed_over =
        parent.execs_.empty() && (parent.mappings_.empty() || parent.depth_ >= most_ancestors);
    parent_ = is_passed_over ? parent.parent_ : &parent;
    forked_ = is_passed_over ? parent.forked_ : moment;
    depth_ = parent.execs_.empty() ? parent.depth_ + (is_passed_over ? 0 : 1) : 1;
    heap_finder_ = parent.heap_finder_;
    heir_ = heir;
    if (parent.compiled_) {
        compiled_ = std::make_unique<AddressSpace>();
        compiled_->fork_from(*parent.compiled_, moment, nullptr);
        head_start_ = parent.head_start_;
    }
}

void AddressSpace::add(const Mapping& mapping) {
    mappings_.push_back(mapping);
    if (heap_finder_.is_heap(mapping))
        mappings_.back().kind = DataKind::heap;
}

void AddressSpace::exec(Moment moment) {
    execs_.push_back(moment);
    heap_finder_.exec();
    if (compiled_)
        compiled_->exec(moment);
}

void AddressSpace::add_compiled(const Mapping& function, uint64_t head_start) {
    if (!compiled_)
        compiled_ = std::make_unique<AddressSpace>();
    compiled_->mappings_.push_back(function);
    head_start_ = std::max(head_start_, head_start);
}

void AddressSpace::index() {
    if (compiled_) {
        std::ranges::stable_sort(compiled_->mappings_, {}, &Mapping::since);
        compiled_->index();
    }
    if (mappings_.size() > most_without_a_tree)
        build_tree();
    for (Mapping& mapping : mappings_) {
        if (!mapping.binary->is_anonymous())
            continue;
        const MappedRegion below = find_mapped(mapping.start - 1, mapping.since);
        if (below.mapping != nullptr && !below.is_stale &&
            below.mapping->binary->is(ObjectSpec::Kind::file))
            mapping.continues = below.mapping;
    }
}

void AddressSpace::build_tree() {
    bounds_.reserve(2 * mappings_.size());
    for (const Mapping& mapping : mappings_)
        bounds_.insert(bounds_.end(), {mapping.start, mapping.end});
    std::ranges::sort(bounds_);
    bounds_.erase(std::unique(bounds_.begin(), bounds_.end()), bounds_.end());

    const size_t leaves = bounds_.size() - 1;
    const auto leaf_at = [&](uint64_t bound, size_t near) {
        // A mapping seldom covers many others, so its end is soon after its start.
        size_t reach = 1;
        while (near + reach < bounds_.size() && bounds_[near + reach] < bound)
            reach *= 2;
        const auto within = std::span(bounds_).subspan(near, std::min(reach, leaves - near));
        return near + static_cast<size_t>(std::ranges::lower_bound(within, bound) - within.begin());
    };
    std::vector<std::pair<size_t, size_t>> spans;
    spans.reserve(mappings_.size());
    for (const Mapping& mapping : mappings_) {
        const auto first =
            static_cast<size_t>(std::ranges::lower_bound(bounds_, mapping.start) - bounds_.begin());
        spans.emplace_back(leaves + first, leaves + leaf_at(mapping.end, first));
    }
    const auto for_each_node = [&](size_t mapping, const auto& visit) {
        for (auto [low, high] = spans[mapping]; low < high; low /= 2, high /= 2) {
            if (low % 2 == 1)
                visit(low++);
            if (high % 2 == 1)
                visit(--high);
        }
    };
    node_starts_.resize(2 * leaves + 1);
    for (size_t i = 0; i < mappings_.size(); i++)
        for_each_node(i, [&](size_t node) { node_starts_[node]++; });
    std::partial_sum(node_starts_.begin(), node_starts_.end(), node_starts_.begin());
    listed_.resize(node_starts_.back());
    for (auto i = static_cast<uint32_t>(mappings_.size()); i-- > 0;)
        for_each_node(i, [&](size_t node) { listed_[--node_starts_[node]] = i; });
}

void AddressSpace::find_own(uint64_t address, Moment moment, MappedRegion& region) const {
    if (bounds_.empty())
        return find_among(mappings_, address, moment, region);
    const auto above = std::ranges::upper_bound(bounds_, address);
    if (above != bounds_.begin())
        region.first = std::max(region.first, above[-1]);
    if (above != bounds_.end())
        region.last = std::min(region.last, *above - 1);
    if (above == bounds_.begin() || above == bounds_.end())
        return;

    const size_t leaf = bounds_.size() - 2 + static_cast<size_t>(above - bounds_.begin());
    for (size_t node = leaf; node > 0; node /= 2) {
        const auto first = listed_.begin() + node_starts_[node];
        const auto end = listed_.begin() + node_starts_[node + 1];
        const auto later = std::partition_point(
            first, end, [&](uint32_t i) { return mappings_[i].since <= moment; });
        if (later != end)
            region.until = std::min(region.until, mappings_[*later].since);
        if (later != first && (region.mapping == nullptr || region.mapping < &mappings_[later[-1]]))
            region.mapping = &mappings_[later[-1]];
    }
    if (region.mapping != nullptr)
        region.from = region.mapping->since;
}

const Mapping* AddressSpace::as_inherited(const Mapping* ancestors) const {
    if (heir_ == nullptr || ancestors == nullptr || !ancestors->binary->is(ObjectSpec::Kind::jit))
        return ancestors;
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    const auto [entry, is_new] = inherited_jit_.try_emplace(ancestors, *ancestors);
    if (is_new)
        entry->second.binary = heir_;
    return &entry->second;
}

MappedRegion AddressSpace::find(uint64_t address, Moment moment) const {
    const MappedRegion mapped = find_mapped(address, moment);
    if (!compiled_)
        return mapped;
    const MappedRegion function = compiled_->find_mapped(address, moment);
    // A dump does not say when code is freed, and a library may since have been loaded there.
    const auto is_under_a_later_file = [&] {
        const Mapping* file = mapped.mapping;
        return file != nullptr && file->binary->is(ObjectSpec::Kind::file) &&
               file->since.time - std::min(file->since.time, head_start_) >
                   function.mapping->since.time;
    };
    const bool is_compiled = function.mapping != nullptr &&
                             (!function.is_stale || mapped.is_stale) && !is_under_a_later_file();
    MappedRegion both = is_compiled ? function : mapped;
    both.first = std::max(mapped.first, function.first);
    both.last = std::min(mapped.last, function.last);
    both.from = std::max(mapped.from, function.from);
    both.until = std::min(mapped.until, function.until);
    return both;
}

MappedRegion AddressSpace::find_mapped(uint64_t address, Moment moment) const {
    MappedRegion region;
    find_own(address, moment, region);
    const auto next_exec = std::ranges::upper_bound(execs_, moment);
    if (next_exec != execs_.end())
        region.until = std::min(region.until, *next_exec);
    if (next_exec != execs_.begin())
        region.from = std::max(region.from, next_exec[-1]);

    // An ancestor is seen as it was at the fork, so it narrows only the addresses. Nothing from
    // before the last exec but one is of any use.
    ptrdiff_t execs_since = 0;
    for (const AddressSpace* space = this;;) {
        const Moment made = region.mapping != nullptr ? region.mapping->since : Moment();
        execs_since += std::ranges::upper_bound(space->execs_, moment) -
                       std::ranges::upper_bound(space->execs_, made);
        if (region.mapping != nullptr || space->parent_ == nullptr || execs_since > 1)
            break;
        moment = space->forked_;
        space = space->parent_;
        MappedRegion inherited = region;
        space->find_own(address, moment, inherited);
        region = {as_inherited(inherited.mapping),
                  false,
                  inherited.first,
                  inherited.last,
                  region.from,
                  region.until};
    }
    region.is_stale = execs_since > 0;
    if (execs_since > 1)
        region.mapping = nullptr;
    return region;
}

}  // namespace perfx
