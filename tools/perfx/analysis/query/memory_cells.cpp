// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/memory_cells.h"

#include <fmt/core.h>

#include "analysis/query/code_cells.h"

namespace perfx {
namespace {

// Keeps the page and the line at address 0 apart from an address that is unresolved.
constexpr uint64_t resolved_flag = 1;

enum NodeWord : uint64_t { unresolved, unknown, first_node };
enum LocalityWord : uint64_t { local = first_node, remote };

uint64_t node_word(std::optional<uint32_t> node) {
    return node ? first_node + *node : unknown;
}

uint64_t memory_node_word(const Point& point) {
    const uint64_t address = point.sample.phys_addr;
    return is_resolved(address) ? node_word(point.topology->node_of_memory(address)) : unresolved;
}

}  // namespace

void physical_page_words(const Point& point, uint64_t* out) {
    const uint64_t address = point.sample.phys_addr;
    out[0] = is_resolved(address) ? point.topology->page_of(address) | resolved_flag : 0;
}

void physical_line_words(const Point& point, uint64_t* out) {
    const uint64_t address = point.sample.phys_addr;
    out[0] = is_resolved(address) ? (address & point.options.line_mask) | resolved_flag : 0;
}

Cell physical_range_cell(const Naming&, const KeyWords& words) {
    return words[0] == 0 ? Cell{std::string(unresolved_text), {}}
                         : plain_address_cell(words[0] & ~resolved_flag);
}

std::optional<BareAddress> bare_physical_range(const Naming&, const uint64_t* words) {
    return words[0] != 0 ? std::optional(BareAddress{words[0] & ~resolved_flag, 0}) : std::nullopt;
}

void memory_node_words(const Point& point, uint64_t* out) {
    out[0] = memory_node_word(point);
}

void cpu_node_words(const Point& point, uint64_t* out) {
    out[0] = node_word(point.topology->node_of_cpu(point.sample.cpu));
}

Cell node_cell(const Naming&, const KeyWords& words) {
    if (words[0] < first_node)
        return {std::string(words[0] == unresolved ? unresolved_text : "N/A"), {}};
    return {std::to_string(words[0] - first_node), words[0] - first_node};
}

void locality_words(const Point& point, uint64_t* out) {
    const uint64_t memory = memory_node_word(point);
    const uint64_t cpu = node_word(point.topology->node_of_cpu(point.sample.cpu));
    if (memory < first_node || cpu < first_node)
        out[0] = std::min(memory, cpu);
    else
        out[0] = memory == cpu ? local : remote;
}

Cell locality_cell(const Naming&, const KeyWords& words) {
    const std::string name(std::array{"unresolved", "unknown", "local", "remote"}.at(words[0]));
    return {name, name};
}

void access_kind_words(const Point& point, uint64_t* out) {
    const Sample& sample = point.sample;
    const bool has_width = sample.event->times_accesses() || sample.event->has_nearby_stores();
    const uint64_t kept = PERF_MEM_S(OP, LOAD) | PERF_MEM_S(OP, STORE) | PERF_MEM_S(LOCK, LOCKED) |
                          (has_width ? TimedAccess{.width = TimedAccess::widest}.bits() : 0);
    out[0] = sample.data_src & kept;
}

Cell access_kind_cell(const Naming&, const KeyWords& words) {
    const bool loads = (words[0] & PERF_MEM_S(OP, LOAD)) != 0,
               stores = (words[0] & PERF_MEM_S(OP, STORE)) != 0;
    if (!loads && !stores)
        return {"N/A", {}};
    std::string name = (words[0] & PERF_MEM_S(LOCK, LOCKED)) != 0 ? "atomic"
                       : loads && stores                          ? "update"
                       : loads                                    ? "load"
                                                                  : "store";
    if (const unsigned width = TimedAccess::of(words[0]).width; width > 0)
        name += fmt::format(" {}{}", width, width == TimedAccess::widest ? "+" : "");
    return {name, name};
}

// The word is 0 for a sample of any other event.
void certainty_words(const Point& point, uint64_t* out) {
    const Sample& sample = point.sample;
    const bool is_timed = sample.event->times_accesses() || sample.event->has_nearby_stores();
    out[0] = is_timed ? (sample.data_src & TimedAccess::finding_bits) | 1 : 0;
}

Cell certainty_cell(const Naming&, const KeyWords& words) {
    const std::string name(name_of(TimedAccess::of(words[0]).finding));
    return words[0] != 0 ? Cell{name, name} : Cell{"N/A", {}};
}

Cell data_kind_cell(const Naming&, const KeyWords& words) {
    const auto kind = static_cast<DataKind>(words[0]);
    const std::string name(name_of(kind));
    return {name, kind == DataKind::unknown ? Value() : name};
}

}  // namespace perfx
