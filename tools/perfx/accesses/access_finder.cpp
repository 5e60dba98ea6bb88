// SPDX-License-Identifier: GPL-2.0
#include "accesses/access_finder.h"

#include <bit>
#include <cstring>

namespace perfx {
namespace {

using OperandKind = isa::MemoryOperand::Kind;

FoundAccess access_by(const Step& step, size_t which, std::optional<uint64_t> address,
                      Finding finding) {
    const isa::MemoryOperand& operand = step.instruction.operands[which];
    const auto width = static_cast<uint8_t>(std::min<unsigned>(operand.width, TimedAccess::widest));
    return {step.address,  address.value_or(0), {finding, width},
            operand.reads, operand.writes,      operand.atomic};
}

bool overlap(const FoundAccess& one, const FoundAccess& other) {
    return one.address - other.address < other.details.width ||
           other.address - one.address < one.details.width;
}

// The shortest way from one instruction to another, without its end. It is empty if there is none
// within a few dozen instructions, or if the two are the same.
std::vector<const Step*> route_between(PlacedCode& code, uint64_t from, uint64_t to) {
    constexpr size_t most_visited = 128;
    // Each is an address, and the index of the entry that led there.
    std::vector<std::pair<uint64_t, size_t>> found = {{from, 0}};
    for (size_t i = 0; i < found.size() && i < most_visited; i++) {
        if (found[i].first == to) {
            std::vector<const Step*> route;
            for (size_t at = i; at != 0; at = found[at].second)
                route.insert(route.begin(), code.at(found[found[at].second].first));
            return route;
        }
        const Step* step = code.at(found[i].first);
        const auto add = [&](std::optional<uint64_t> next) {
            if (next && code.graph().covers(code.offset_of(*next)) &&
                std::ranges::count(found, *next, &std::pair<uint64_t, size_t>::first) == 0)
                found.emplace_back(*next, i);
        };
        const isa::Flow flow = step != nullptr ? step->instruction.flow : isa::Flow::trap;
        if (flow == isa::Flow::jump || flow == isa::Flow::conditional_jump)
            add(step->instruction.target);
        if (flow != isa::Flow::jump && flow != isa::Flow::ret && flow != isa::Flow::trap)
            add(step->next());
    }
    return {};
}

}  // namespace

uint64_t FoundAccess::data_source() const {
    if (!is_access())
        return Sample::unknown_data_src | details.bits();
    constexpr uint64_t unknown = PERF_MEM_S(OP, NA) | PERF_MEM_S(LOCK, NA);
    return (Sample::unknown_data_src & ~unknown) | (reads ? PERF_MEM_S(OP, LOAD) : 0) |
           (writes ? PERF_MEM_S(OP, STORE) : 0) | (atomic ? PERF_MEM_S(LOCK, LOCKED) : 0) |
           details.bits();
}

std::optional<MachineState> AccessFinder::state_of(const Sample& sample) {
    const Attr& attr = sample.event->attr;
    const bool by_user =
        sample.cpu_mode() == PERF_RECORD_MISC_USER && sample.user_registers.values.size() > 0;
    const Registers& sampled = by_user ? sample.user_registers : sample.interrupt_registers;
    const uint64_t mask = by_user ? attr.sample_regs_user : attr.sample_regs_intr;
    FrameRegisters registers;
    registers.take(architecture_, sampled, mask);
    const RegisterRoles roles = RegisterRoles::of(architecture_);
    if ((sampled.abi & PERF_SAMPLE_REGS_ABI_64) == 0 || sampled.values.swapped() ||
        registers.find(roles.program_counter).value_or(sample.ip) != sample.ip)
        return std::nullopt;
    stack_pointer_ = by_user ? registers.find(roles.stack_pointer) : std::nullopt;

    // arm64's flags cannot be sampled.
    constexpr uint64_t flags_bit = 1 << 9, direction_flag = 1 << 10;
    if (architecture_ != Architecture::x86_64 || (mask & flags_bit) == 0)
        return MachineState(registers, std::nullopt, false);
    const auto index = static_cast<size_t>(std::popcount(mask & (flags_bit - 1)));
    return MachineState(registers, isa::flags_in(architecture_, sampled.values[index]),
                        (sampled.values[index] & direction_flag) != 0);
}

std::optional<uint64_t> AccessFinder::word_in_stack(uint64_t address, unsigned width) const {
    const Bytes stack = sample_->user_stack;
    const uint64_t offset = address - stack_pointer_.value_or(0);
    if (!stack_pointer_ || offset >= stack.size() || stack.size() - offset < width)
        return std::nullopt;
    uint64_t word = 0;
    std::memcpy(&word, stack.data() + offset, width);
    return word;
}

// Reading the kernel's data could disturb a device, so this is only for a user's.
std::optional<uint64_t> AccessFinder::live_word(uint64_t address, unsigned width) const {
    uint64_t word = 0;
    if (thread_ == nullptr || address >> 63 != 0 ||
        thread_->read(address, std::as_writable_bytes(std::span(&word, 1)).first(width)) != width)
        return std::nullopt;
    return word;
}

bool AccessFinder::has_long_been(uint64_t address, uint64_t value) {
    // This is about how long a sample waits to be refined, so the word was seen before it too.
    constexpr uint64_t nanoseconds = 30'000'000;
    const uint64_t space = thread_->space_of(address);
    SeenWord& seen = seen_words_[(address + (space << 48)) * 0x9e3779b97f4a7c15 >> 54];
    if (seen.space != space || seen.address != address || seen.value != value)
        seen = {space, address, value, sample_->time};
    return sample_->time >= seen.since + nanoseconds;
}

// A copy has a source and a destination, and the sample's time decides which one gets it.
size_t AccessFinder::operand_of(const Step& step) const {
    const std::span<const isa::MemoryOperand> operands = step.instruction.accesses();
    if (operands.size() < 2 || operands[1].kind == OperandKind::stack)
        return 0;
    return operands[0].kind == OperandKind::stack ? 1 : std::popcount(sample_->time) % 2;
}

// A repeated string operation is the one instruction that an interrupt enters.
std::optional<FoundAccess> AccessFinder::in_string_operation(const MachineState& sampled) const {
    const Step* step = code_->at(sample_->ip);
    if (step == nullptr || !step->instruction.repeated || step->instruction.operand_count == 0 ||
        sampled.find(repeat_count) == 0)
        return std::nullopt;
    const size_t operand = operand_of(*step);
    const auto address = sampled.address_of(step->instruction.operands[operand], around_);
    return access_by(*step, operand, address, address ? Finding::exact : Finding::overwritten);
}

bool AccessFinder::has_loaded_what_is_there(const Path& path, size_t step) const {
    const Step& load = *path.steps()[step];
    const isa::Operation& operation = load.operation;
    const auto address = path.addresses(step)[0], loaded = path.state().find(operation.result);
    if (operation.kind != isa::Operation::Kind::move || !address || !loaded ||
        operation.first.source != isa::Input::Source::in_memory)
        return false;
    const unsigned width = operation.first.bits / 8U;
    const auto copied = word_in_stack(*address, width);
    const auto word = copied ? copied : live_word(*address, width);
    return word && (*word ^ *loaded) << (64 - 8 * width) == 0;
}

bool AccessFinder::is_alone_in_a_loop(const Path& path) const {
    constexpr uint64_t most_bytes = 256;
    const uint64_t ip = sample_->ip, last = path.last().address;
    const std::vector<const Step*> route = route_between(*code_, ip, last);
    uint64_t low = std::min(ip, last), high = std::max(ip, last);
    for (const Step* step : route) {
        low = std::min(low, step->address);
        high = std::max(high, step->address);
    }
    return (!route.empty() || last == ip) && high - low <= most_bytes &&
           std::ranges::all_of(paths_, [&](const Path& other) {
               return &other == &path || other.last().address < low || other.last().address > high;
           });
}

// The registers allow each of the paths, and with `has_other_ways` also a call or a return.
Finding AccessFinder::choose_among_paths(bool has_other_ways) {
    const auto choose = [&](const auto& test) {
        const auto found = std::ranges::find_if(paths_, test);
        if (found != paths_.end())
            std::swap(paths_[0], *found);
        return found != paths_.end();
    };
    const auto is_access = [&](const Path& path) {
        return path.awaited(architecture_).has_value();
    };
    // A loop goes round more often than it is entered. A jump back can also come from an unlikely
    // block, so an access is believed only if all other ways come from outside its loop.
    if (choose([&](const Path& path) { return is_access(path) && is_alone_in_a_loop(path); }))
        return Finding::inferred_path;
    if (!choose(is_access) || choose([&](const Path& path) {
            const uint64_t last = path.last().address;
            return path.last().instruction.flow == isa::Flow::conditional_jump &&
                   last >= sample_->ip && code_->graph().covers(code_->offset_of(last)) &&
                   !is_access(path);
        }))
        return Finding::no_access;
    if (choose([&](const Path& path) {
            const std::optional<size_t> step = path.awaited(architecture_);
            return step && has_loaded_what_is_there(path, *step);
        }))
        return Finding::inferred_path;
    // The compiler took the blocks that it moved out of the function for unlikely.
    const auto is_inside = [&](const Path& path) {
        return code_->graph().covers(code_->offset_of(path.last().address));
    };
    if (!has_other_ways && std::ranges::count_if(paths_, is_inside) == 1 && choose(is_inside) &&
        is_access(paths_[0]))
        return Finding::inferred_path;
    return Finding::several_paths;
}

// With `exact`, the thread came by the first path, which need not end with an access.
Finding AccessFinder::choose_path(const MachineState& sampled) {
    constexpr size_t most_paths = 16;
    const uint64_t ip = sample_->ip;
    std::vector<const Step*> before;
    const Ways ways = ways_into(ip, *code_, sampled, before);
    const bool has_other_ways =
        ways != Ways::listed || before.empty() || before.size() > most_paths;
    bool any_is_access = false;
    for (size_t i = 0; i < before.size() && i < most_paths; i++) {
        Path& path = paths_.emplace_back(*code_, *before[i], sampled);
        any_is_access |= path.awaited(architecture_).has_value();
        if (!path.replay(ip, around_))
            paths_.pop_back();
    }
    if (paths_.empty())
        return any_is_access && !has_other_ways ? Finding::several_paths : Finding::no_access;
    return paths_.size() == 1 && !has_other_ways ? Finding::exact
                                                 : choose_among_paths(has_other_ways);
}

std::optional<uint64_t> AccessFinder::next_address(const Step& access, size_t operand) {
    constexpr uint64_t first_page_size = 4096;
    const std::vector<const Step*> route = route_between(*code_, sample_->ip, access.address);
    if (route.empty() && sample_->ip != access.address)
        return std::nullopt;
    // An unrolled loop has its next round in another copy of the instruction.
    const auto is_copy = [&](const Step& step) {
        const isa::MemoryOperand &its = step.instruction.operands[0],
                                 &own = access.instruction.operands[operand];
        return step.instruction.written == access.instruction.written &&
               std::tie(its.base, its.index, its.displacement, its.width) ==
                   std::tie(own.base, own.index, own.displacement, own.width);
    };
    MachineState state = paths_[0].state();
    for (size_t i = 0; i < route.size() && !is_copy(*route[i]); i++) {
        const uint64_t next = i + 1 < route.size() ? route[i + 1]->address : access.address;
        if (route[i]->instruction.flow == isa::Flow::conditional_jump &&
            state.is_taken(*route[i], around_) == (next == route[i]->next()))
            return std::nullopt;
        state.advance(*route[i], around_);
    }
    const auto address = state.address_of(access.instruction.operands[operand], around_);
    return address && *address >= first_page_size ? address : std::nullopt;
}

// The memory is read later than the sample. So its pointers are believed only if they have not
// changed for a while, or if they lead to the value that was loaded.
std::optional<uint64_t> AccessFinder::address_through_memory(size_t step, size_t operand) {
    for (const bool takes_any_word : {false, true}) {
        Surroundings live = around_;
        live.memory = [&](uint64_t address, unsigned width) {
            if (const auto copied = word_in_stack(address, width))
                return copied;
            const auto word = live_word(address, width);
            return word && (takes_any_word || has_long_been(address, *word)) ? word : std::nullopt;
        };
        Path path = paths_[0];
        if (thread_ == nullptr || !path.replay(sample_->ip, live))
            continue;
        const std::optional<uint64_t> address = path.addresses(step)[operand];
        if (address && (takes_any_word ? has_loaded_what_is_there(path, step)
                                       : live_word(*address, 1).has_value())) {
            paths_[0] = std::move(path);
            return address;
        }
    }
    return std::nullopt;
}

FoundAccess AccessFinder::access_at(size_t step, Finding finding) {
    const Step& access = *paths_[0].steps()[step];
    const size_t which = operand_of(access);
    const isa::MemoryOperand& operand = access.instruction.operands[which];
    const Path& path = paths_[0];
    const MachineState& after = path.state();
    // A repeated string operation has ended just past its last element, if it had any.
    if (const auto end =
            access.instruction.repeated ? after.address_of(operand, around_) : std::nullopt) {
        const std::optional<uint64_t> count = path.last_count();
        if (count == 0)
            return {.ip = sample_->ip};
        return access_by(access, which, *end - static_cast<uint64_t>(after.stride_of(operand)),
                         count ? finding : Finding::inferred_path);
    }
    if (const auto address = path.addresses(step)[which]) {
        // What was computed on the way is wrong if an indirect jump led past it.
        const bool is_sure =
            code_->graph().has_all_labels() || path.undone(step).address_of(access, which, around_);
        return access_by(access, which, address, is_sure ? finding : Finding::inferred_path);
    }
    // `leave` ends just past its word.
    if (const auto end = after.find(isa::stack_pointer(architecture_));
        end && operand.kind == OperandKind::stack && operand.reads)
        return access_by(access, which, *end - operand.width, finding);
    if (operand.kind >= OperandKind::gather)
        return access_by(access, which, std::nullopt, Finding::vector);
    if (operand.segment != isa::MemoryOperand::Segment::none &&
        !around_.segment_base(operand.segment))
        return access_by(access, which, std::nullopt, Finding::unknown_segment);
    if (const auto address = next_address(access, which))
        return access_by(access, which, address, Finding::inferred_next);
    const auto address = address_through_memory(step, which);
    return access_by(access, which, address,
                     address ? Finding::inferred_from_memory : Finding::overwritten);
}

// `path` is null unless it is certain.
void AccessFinder::find_nearby_stores(FoundAccess& found, const Path* path, MachineState state) {
    constexpr size_t most_ahead = 24;
    const Finding finding = found.details.finding == Finding::inferred_from_memory
                                ? Finding::inferred_from_memory
                                : Finding::exact;
    const auto add = [&](const Step& step, const Addresses& addresses, bool is_ahead) {
        for (size_t i = 0; i < step.instruction.operand_count; i++) {
            const isa::MemoryOperand& operand = step.instruction.operands[i];
            if (!operand.writes || !addresses[i] || operand.kind == OperandKind::stack ||
                step.instruction.repeated)
                continue;
            const FoundAccess store = access_by(step, i, addresses[i], finding);
            if (has_address(found.details.finding) && overlap(store, found) &&
                (found.writes || found.details.is_written_next || is_ahead))
                found.details.is_written_next |= !found.writes;
            else if (std::ranges::count(stores_, store.address, &FoundAccess::address) == 0)
                stores_.push_back(store);
        }
    };
    const Step* step = code_->at(sample_->ip);
    for (size_t count = 0; step != nullptr && count < most_ahead; count++) {
        const isa::Instruction& instruction = step->instruction;
        std::optional<uint64_t> next;
        if (instruction.flow == isa::Flow::ordinary)
            next = step->next();
        else if (instruction.flow == isa::Flow::jump)
            next = instruction.target;
        else if (const auto is_taken = instruction.flow == isa::Flow::conditional_jump
                                           ? state.is_taken(*step, around_)
                                           : std::nullopt)
            next = *is_taken ? instruction.target : step->next();
        add(*step, addresses_of(*step, state, around_), true);
        state.advance(*step, around_);
        step = next ? code_->at(*next) : nullptr;
    }
    for (size_t i = 0; path != nullptr && i < path->steps().size(); i++)
        add(*path->steps()[i], path->addresses(i), false);
}

FoundAccess AccessFinder::find(const Sample& sample, const CodeRegion& region, LiveThread* thread) {
    const auto without_access = [&](Finding finding) {
        return FoundAccess{.ip = sample.ip, .details = {finding}};
    };
    sample_ = &sample;
    thread_ = thread;
    paths_.clear();
    stores_.clear();
    code_ = cache_.code_at(sample.ip, region, thread);
    if (code_ == nullptr)
        return without_access(Finding::unreadable_code);
    const std::optional<MachineState> sampled = state_of(sample);
    if (!sampled)
        return without_access(Finding::not_examined);
    around_ = {architecture_,
               [this](uint64_t address, unsigned width) { return word_in_stack(address, width); },
               [thread](isa::MemoryOperand::Segment segment) {
                   return thread != nullptr ? thread->segment_base(segment) : std::nullopt;
               }};
    const Finding how = choose_path(*sampled);
    // A string operation has not started if the path gives it the very count that it still has.
    const auto sets_count = [](const Step* step) {
        return step->operation.result == repeat_count &&
               step->operation.kind == isa::Operation::Kind::move &&
               step->operation.first.source == isa::Input::Source::number;
    };
    if (how != Finding::exact || paths_[0].last().instruction.operand_count == 0 ||
        std::ranges::none_of(paths_[0].steps(), sets_count)) {
        if (const std::optional<FoundAccess> found = in_string_operation(*sampled))
            return *found;
    }

    const bool has_path = how == Finding::exact || how == Finding::inferred_path;
    const std::optional<size_t> step = has_path ? paths_[0].awaited(architecture_) : std::nullopt;
    FoundAccess found =
        step ? access_at(*step, how) : without_access(has_path ? Finding::no_access : how);
    if (how == Finding::exact)
        find_nearby_stores(found, paths_.data(), paths_[0].state());
    else
        find_nearby_stores(found, nullptr, *sampled);
    return found;
}

}  // namespace perfx
