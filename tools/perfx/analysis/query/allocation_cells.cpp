// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/allocation_cells.h"

#include <fmt/format.h>

#include "analysis/allocations/allocation_index.h"
#include "analysis/allocations/allocator_code.h"
#include "analysis/query/code_cells.h"

namespace perfx {
namespace {

// In the first word of `variable`, it says that the second is an allocation's.
constexpr uint64_t allocated_variable = UINT64_MAX;

struct AllocatingFrame {
    std::string function;
    // This is the source line, or else the binary. It is empty if the function has no name.
    std::string place;
    bool is_of_the_allocator = false;

    std::string text() const { return place.empty() ? function : function + " " + place; }
};

AllocatingFrame named_frame(const Session& session, const Location& code,
                            const SourceFrame& frame) {
    const Binary& binary = *code.binary;
    const std::string name = frame.function != nullptr ? session.name_of(*frame.function) : "";
    const std::string source = frame.line ? frame.line->path : "";
    const bool is_of_the_allocator = allocates_for_its_caller(
        {binary.short_name, frame.function != nullptr ? frame.function->name : "", name, source});
    if (name.empty())
        return {binary.is_absolute
                    ? comparable_name(binary)
                    : fmt::format("{}+{:#x}", binary.short_name, code.symbol_address),
                "", is_of_the_allocator};
    if (!frame.line)
        return {name, fmt::format("({})", comparable_name(binary)), is_of_the_allocator};
    const size_t shown = session.options().full_source_paths ? 0 : source.find_last_of('/') + 1;
    return {name, fmt::format("{}:{}", source.substr(shown), frame.line->line),
            is_of_the_allocator};
}

// In a stripped library, a wrapper can reach malloc() through a function that has no name.
bool is_inside_a_wrapper(const Session& session, const Location& code, const Location& caller) {
    if (code.binary != caller.binary ||
        session.symbol_at(*code.binary, code.symbol_address - 1) != nullptr)
        return false;
    const Symbol* function = session.symbol_at(*caller.binary, caller.symbol_address - 1);
    return function != nullptr && is_malloc_wrapper(function->name);
}

// Without `all`, it stops after the first frame that is the program's own.
std::vector<AllocatingFrame> allocating_frames(const Session& session, uint32_t stack, bool all) {
    std::vector<AllocatingFrame> frames;
    const std::vector<Location> locations = locations_of_allocating_stack(session, stack);
    for (const Location& code : locations) {
        if (code.binary == nullptr) {
            frames.push_back({"[unknown]", ""});
        } else {
            for (const SourceFrame& frame :
                 session.frames_with_full_paths(*code.binary, code.symbol_address - 1))
                frames.push_back(named_frame(session, code, frame));
            frames.back().is_of_the_allocator |=
                &code != &locations.back() && is_inside_a_wrapper(session, code, (&code)[1]);
        }
        if (!all && !std::ranges::all_of(frames, &AllocatingFrame::is_of_the_allocator))
            break;
    }
    return frames;
}

std::string name_without_stack(uint64_t word) {
    return word == no_allocation          ? "[no allocation]"
           : word == uncertain_allocation ? "[uncertain]"
           : word == untracked_allocation ? "[not tracked]"
                                          : "[unknown]";
}

AllocatingFrame allocation_site(const Session& session, uint64_t word) {
    const auto frames = word < no_allocation
                            ? allocating_frames(session, static_cast<uint32_t>(word), false)
                            : std::vector<AllocatingFrame>();
    if (frames.empty())
        return {name_without_stack(word), ""};
    const auto own = std::ranges::find(frames, false, &AllocatingFrame::is_of_the_allocator);
    return own != frames.end() ? *own : frames[0];
}

const AllocationSpan* span_of(const Point& point) {
    const Sample& sample = point.sample;
    return point.allocations->find(sample.pid, sample.addr, sample.time);
}

}  // namespace

std::vector<Location> locations_of_allocating_stack(const Session& session, uint32_t stack) {
    const AllocationIndex* index = session.allocations();
    const AllocatingStack* found = index != nullptr ? index->stack(stack) : nullptr;
    if (found == nullptr)
        return {};
    const Moment moment = {found->time, UINT64_MAX};
    const AddressSpace* space = session.history().thread(found->pid, found->pid, moment).space;
    std::vector<Location> locations;
    for (const uint64_t address : found->frames) {
        Location& code = locations.emplace_back(Location{address, address});
        code.mode = PERF_RECORD_MISC_USER;
        code.is_return = true;
        const MappedRegion region =
            space != nullptr ? space->find(address - 1, moment) : MappedRegion();
        if (region.mapping == nullptr || region.is_stale)
            continue;
        code.mapping = region.mapping;
        code.binary = region.mapping->binary;
        code.symbol_address = region.mapping->symbol_address_of(address);
    }
    return locations;
}

uint64_t allocation_word(const AllocationSpan* span) {
    if (span == nullptr)
        return no_allocation;
    if (span->has_stack())
        return span->stack;
    return span->kind == AllocationSpan::Kind::uncertain ? uncertain_allocation
                                                         : untracked_allocation;
}

std::string allocation_site_name(const Session& session, uint64_t word) {
    return allocation_site(session, word).text();
}

std::string allocating_function_name(const Session& session, uint64_t word) {
    return allocation_site(session, word).function;
}

std::vector<std::string> allocation_stack_names(const Session& session, uint64_t word) {
    const auto stack = static_cast<uint32_t>(word);
    std::vector<std::string> names;
    if (word < no_allocation) {
        for (const AllocatingFrame& frame : allocating_frames(session, stack, true))
            names.push_back(frame.text());
    }
    if (names.empty())
        names.push_back(name_without_stack(word));
    else if (!session.allocations()->stack(stack)->is_whole)
        names.emplace_back("[unfinished]");
    return names;
}

std::string allocation_stack_text(const std::vector<std::string>& names) {
    return fmt::format("{}", fmt::join(names, " <- "));
}

void allocation_words(const Point& point, uint64_t* out) {
    out[0] = point.allocations != nullptr ? allocation_word(span_of(point)) : untracked_allocation;
}

// The word is the number plus one, or 0 if there is none.
void allocation_size_words(const Point& point, uint64_t* out) {
    const AllocationSpan* span = point.allocations != nullptr ? span_of(point) : nullptr;
    out[0] = span != nullptr && span->is_object() ? span->size + 1 : 0;
}

void allocation_offset_words(const Point& point, uint64_t* out) {
    const AllocationSpan* span = point.allocations != nullptr ? span_of(point) : nullptr;
    out[0] = span != nullptr && span->is_object() ? span->offset_of(point.sample.addr) + 1 : 0;
}

Cell allocation_site_cell(const Naming& naming, const KeyWords& words) {
    const std::string name = allocation_site_name(naming.session, words[0]);
    return {name, name};
}

Cell allocation_function_cell(const Naming& naming, const KeyWords& words) {
    const std::string name = allocating_function_name(naming.session, words[0]);
    return {name, name};
}

Cell allocation_stack_cell(const Naming& naming, const KeyWords& words) {
    const std::vector<std::string> names = allocation_stack_names(naming.session, words[0]);
    return {allocation_stack_text(names), names};
}

Cell allocation_number_cell(const Naming&, const KeyWords& words) {
    if (words[0] == 0)
        return {"N/A", {}};
    return {std::to_string(words[0] - 1), words[0] - 1, {0, words[0]}};
}

void variable_or_allocation_words(const Point& point, uint64_t* out) {
    variable_words(point, out);
    if (point.allocations == nullptr || point.data.symbol != nullptr)
        return;
    const AllocationSpan* span = span_of(point);
    // A file that the program has mapped is better known by its own name.
    const bool is_nameless = point.data.binary == nullptr || point.data.binary->is_anonymous() ||
                             point.data.kind == DataKind::shared_anonymous;
    if (span != nullptr && span->has_stack() &&
        (is_nameless || span->kind != AllocationSpan::Kind::mapping)) {
        out[0] = allocated_variable;
        out[1] = span->stack;
    }
}

Cell variable_or_allocation_cell(const Naming& naming, const KeyWords& words) {
    if (words[0] != allocated_variable)
        return variable_cell(naming, words);
    // A variable keeps its name when an edit moves its line, and so does this in a comparison.
    const AllocatingFrame site = allocation_site(naming.session, words[1]);
    const std::string name =
        "allocated by " + (naming.options.comparable ? site.function : site.text());
    return {name, name};
}

}  // namespace perfx
