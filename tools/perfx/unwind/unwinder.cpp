// SPDX-License-Identifier: GPL-2.0
#include "unwind/unwinder.h"

namespace perfx {
namespace {

constexpr unsigned cache_bits = 13;

// The index of the first user frame in a chain, or its size.
size_t first_user_frame(const Words& chain) {
    for (size_t i = 0; i < chain.size(); i++) {
        if (chain[i] == PERF_CONTEXT_USER)
            return i + 1;
    }
    return chain.size();
}

}  // namespace

Unwinder::Unwinder(Architecture architecture, Callers callers)
    : architecture_(architecture),
      roles_(RegisterRoles::of(architecture)),
      callers_(callers),
      cache_(size_t{1} << cache_bits) {}

bool Unwinder::can_unwind(const Sample& sample) const {
    const uint64_t stack_and_program =
        architecture_ == Architecture::x86_64 ? 0x180 : 0x1'8000'0000;
    const Registers& registers = sample.user_registers;
    return sample.event->has(PERF_SAMPLE_STACK_USER) &&
           (registers.abi & PERF_SAMPLE_REGS_ABI_64) != 0 && !registers.values.swapped() &&
           (sample.event->attr.sample_regs_user & stack_and_program) == stack_and_program;
}

void Unwinder::start(const Sample& sample, CodeMap& code) {
    code_ = &code;
    region_ = earlier_region_ = {};
    missed_address_ = 0;
    registers_.take(architecture_, sample.user_registers, sample.event->attr.sample_regs_user);
    floor_ = registers_.find(roles_.stack_pointer).value_or(0);
    first_frame_pointer_ = registers_.find(roles_.frame_pointer).value_or(0);
    stack_ = {floor_, sample.user_stack};
}

void Unwinder::enter_region(uint64_t address) {
    // A stack goes back and forth between a program and its libraries.
    std::swap(region_, earlier_region_);
    if (address >= region_.first && address <= region_.last)
        return;
    region_ = code_->code_at(address);
    if (region_.kind == CodeRegion::Kind::binary && region_.table->architecture() != architecture_)
        region_.kind = CodeRegion::Kind::missing_binary;
}

[[gnu::always_inline]] inline Unwinder::Frame Unwinder::frame_at(uint64_t address, bool is_return) {
    const uint64_t executing = address - (is_return ? 1 : 0);
    if (executing < region_.first || executing > region_.last)
        enter_region(executing);
    if (region_.kind != CodeRegion::Kind::binary)
        return {address, is_return, region_.kind};

    const uint64_t offset = address + region_.to_offset, table = region_.table->identity();
    const uint64_t key = offset << 1 | (is_return ? 1 : 0);
    CacheEntry& known = cache_[(key + (table << 40)) * 0x9e3779b97f4a7c15 >> (64 - cache_bits)];
    if (known.key != key || known.table != table) [[unlikely]]
        known = {table, key, region_.table->at(offset, is_return)};
    return {address, is_return, region_.kind, known.facts};
}

// Pointer authentication puts a signature in the bits above the virtual address. A recording does
// not say how many bits that has, so this tries each size that Linux has and the stack fits in.
Unwinder::Frame Unwinder::caller_at(uint64_t return_address, bool is_return) {
    Frame frame = frame_at(return_address, is_return);
    if (architecture_ != Architecture::arm64)
        return frame;
    for (const unsigned bits : {52U, 48U, 47U, 42U, 39U, 36U}) {
        if (frame.kind != CodeRegion::Kind::not_code || stack_.start() >> bits != 0)
            break;
        if (return_address >> bits != 0)
            frame = frame_at(return_address & ~(UINT64_MAX << bits), is_return);
    }
    return frame;
}

std::optional<uint64_t> Unwinder::recover(const Recovery& recovery, uint64_t cfa) {
    const auto number = static_cast<uint64_t>(int64_t{recovery.number});
    switch (recovery.how) {
    case Recovery::How::at_offset:
        return stack_.word_at(cfa + number);
    case Recovery::How::is_offset:
        return cfa + number;
    case Recovery::How::from_register:
        return registers_.has(recovery.source) ? std::optional(registers_[recovery.source] + number)
                                               : std::nullopt;
    case Recovery::How::is_expression:
        return evaluate({recovery.expression, number}, cfa, registers_, stack_);
    case Recovery::How::at_expression: {
        const auto address = evaluate({recovery.expression, number}, cfa, registers_, stack_);
        return address ? stack_.word_at(*address) : std::nullopt;
    }
    case Recovery::How::undefined:
        break;
    }
    return std::nullopt;
}

// A slot below the stack pointer has been popped by an epilogue, which tables often do not say.
std::optional<uint64_t> Unwinder::recover_register(const Recovery& recovery, unsigned which,
                                                   uint64_t cfa) {
    const bool is_back = recovery.how == Recovery::How::at_offset &&
                         cfa + static_cast<uint64_t>(int64_t{recovery.number}) < stack_.start();
    return is_back ? registers_.find(which) : recover(recovery, cfa);
}

std::optional<uint64_t> Unwinder::cfa_of(const FrameRule& rule) {
    if (rule.cfa.how == Recovery::How::is_expression)
        return evaluate({rule.cfa.expression, static_cast<size_t>(rule.cfa.number)}, std::nullopt,
                        registers_, stack_);
    if (rule.cfa.how != Recovery::How::from_register || registers_.has(rule.cfa.source))
        return recover(rule.cfa, 0);
    // An arm64 frame record does not say where its frame ends, so a step by frame pointer loses the
    // stack pointer. The place of the caller's own record gives it back.
    const Recovery* saved = rule.of_register(roles_.frame_pointer);
    if (rule.cfa.source != roles_.stack_pointer || saved == nullptr ||
        saved->how != Recovery::How::at_offset || !registers_.has(roles_.frame_pointer))
        return std::nullopt;
    return registers_[roles_.frame_pointer] - static_cast<uint64_t>(int64_t{saved->number});
}

// This is step_by_rule() for nearly every frame, and several times as fast. If it returns false, it
// has changed nothing.
[[gnu::always_inline]] inline bool Unwinder::step_as_usual(Frame& frame) {
    const FrameRule& rule = *frame.facts.rule;
    if (!registers_.has(rule.cfa.source))
        return false;
    const uint64_t cfa =
        registers_[rule.cfa.source] + static_cast<uint64_t>(int64_t{rule.cfa.number});
    const std::byte* top = stack_.span_before(cfa, frame.facts.saved_bytes);
    if (top == nullptr || cfa <= floor_)
        return false;
    const Frame caller = frame_at(load<uint64_t>(top + rule.return_address.number, false), true);
    if (caller.kind == CodeRegion::Kind::not_code || (is_skewed_ && !caller.facts.follows_call))
        return false;

    registers_.keep_only(roles_.callee_saved);
    registers_.set(roles_.stack_pointer, cfa);
    for (const Recovery& recovery : rule.restored)
        registers_.set(recovery.target, load<uint64_t>(top + recovery.number, false));
    floor_ = registers_[roles_.stack_pointer];
    frame = caller;
    return true;
}

Unwinder::Step Unwinder::step_by_rule(Frame& frame) {
    const FrameRule& rule = *frame.facts.rule;
    if (rule.return_address.how == Recovery::How::undefined)
        return Step::outermost;
    const bool is_certain =
        frame.facts.is_certain && !is_skewed_ &&
        (registers_.has(roles_.stack_pointer) || !rule.cfa.is_in_register(roles_.stack_pointer));
    const std::optional<uint64_t> cfa = cfa_of(rule);
    // Only a function that has made no call can be without a frame.
    if (!cfa || *cfa < floor_ || (*cfa == floor_ && frame.is_return && !rule.is_signal))
        return failure();
    const std::optional<uint64_t> return_address =
        architecture_ == Architecture::arm64
            ? recover_register(rule.return_address, roles_.return_address, *cfa)
            : recover(rule.return_address, *cfa);
    if (!return_address)
        return failure();
    // Some fibers end a stack so. A function that was called follows a call.
    if (*return_address == 0 && is_certain && frame.is_return && !frame.facts.follows_call)
        return Step::outermost;
    const Frame caller = caller_at(*return_address, !rule.is_signal);
    if (caller.kind == CodeRegion::Kind::not_code ||
        (!is_certain && !rule.is_signal && caller.kind == CodeRegion::Kind::binary &&
         !caller.facts.follows_call))
        return Step::failed;

    // All are found before any is changed, as one rule can name another's register.
    std::array<std::optional<uint64_t>, tracked_registers> values;
    for (size_t i = 0; const Recovery& recovery : rule.restored) {
        values[i++] = recover_register(recovery, recovery.target, *cfa);
    }
    stack_.take_shortage();
    registers_.keep_only(roles_.callee_saved);
    registers_.set(roles_.stack_pointer, *cfa);
    for (size_t i = 0; const Recovery& recovery : rule.restored) {
        if (const std::optional<uint64_t>& value = values[i++])
            registers_.set(recovery.target, *value);
        else
            registers_.keep_only(~(uint64_t{1} << recovery.target));
    }
    // A handler may have run on a stack of its own, above the interrupted one.
    floor_ = registers_.find(roles_.stack_pointer).value_or(*cfa);
    frame = caller;
    return Step::taken;
}

Unwinder::Step Unwinder::step_by_frame_pointer(Frame& frame, bool came_by_one) {
    const std::optional<uint64_t> record = registers_.find(roles_.frame_pointer);
    // Both ABIs clear it in a thread's entry. Other code can have any number there.
    if (record == 0 && frame.is_return &&
        (came_by_one || (frame.kind == CodeRegion::Kind::binary && !frame.facts.follows_call)))
        return Step::outermost;
    if (!record || *record % 8 != 0)
        return Step::failed;
    // A chain of records can lead to another stack, as Go's does from the scheduler's.
    if (*record < floor_)
        return came_by_one && *record < stack_.start() ? Step::beyond_the_copy : Step::failed;
    const auto next = stack_.word_at(*record), return_address = stack_.word_at(*record + 8);
    if (!next || !return_address)
        return failure();
    const Frame caller = caller_at(*return_address, true);
    // A runtime such as Go's makes up the outermost return address, which then follows no call.
    if (caller.kind == CodeRegion::Kind::not_code ||
        (caller.kind == CodeRegion::Kind::binary && !caller.facts.follows_call && *next != 0))
        return Step::failed;

    registers_.keep_only(0);
    registers_.set(roles_.frame_pointer, *next);
    floor_ = *record + 16;
    if (architecture_ == Architecture::x86_64)
        registers_.set(roles_.stack_pointer, floor_);
    frame = caller;
    return Step::taken;
}

// Whether the frame pointer is at the caller's frame pointer and the return address.
bool Unwinder::keeps_frame_record(const Frame& frame) const {
    const FrameRule* rule = frame.facts.rule;
    if (rule == nullptr)
        return frame.kind != CodeRegion::Kind::missing_binary;
    const Recovery* saved = rule->of_register(roles_.frame_pointer);
    if (saved == nullptr || saved->how != Recovery::How::at_offset ||
        rule->return_address.how != Recovery::How::at_offset ||
        rule->return_address.number != int64_t{saved->number} + 8)
        return false;
    // GCC's arm64 tables go by the stack pointer even in a function that has a record.
    return rule->cfa.is_in_register(roles_.frame_pointer)
               ? int64_t{rule->cfa.number} + saved->number == 0
               : architecture_ == Architecture::arm64 && frame.is_return;
}

// The index of the return address that the kernel found at the present frame pointer. The kernel
// began at the first one, so walking the same way tells.
std::optional<size_t> Unwinder::place_in_kernels_chain(const Sample& sample) {
    const Words& walked = sample.callchain;
    const std::optional<uint64_t> wanted = registers_.find(roles_.frame_pointer);
    size_t next = first_user_frame(walked) + 1;
    // At a probe on a function's entry, x86 kernels first add the word at the stack pointer.
    if (next < walked.size() && architecture_ == Architecture::x86_64 &&
        stack_.word_at(stack_.start()) == walked[next] &&
        stack_.word_at(first_frame_pointer_ + 8) != walked[next])
        next++;
    for (uint64_t record = first_frame_pointer_; wanted && next < walked.size(); next++) {
        if (record == wanted)
            return next;
        // The kernel has stripped any signature.
        constexpr uint64_t unsigned_bits = (uint64_t{1} << 36) - 1;
        const auto above = stack_.word_at(record), return_address = stack_.word_at(record + 8);
        if (!above || !return_address || ((*return_address ^ walked[next]) & unsigned_bits) != 0)
            break;
        record = *above;
    }
    return std::nullopt;
}

// Without the binary, the kernel's chain is all that a later reader with --symfs could name.
void Unwinder::add_unchecked_callers(const Sample& sample, bool knows_code, size_t end,
                                     std::vector<uint64_t>& chain) {
    const Words& walked = sample.callchain;
    for (size_t next = place_in_kernels_chain(sample).value_or(walked.size());
         next < walked.size() && chain.size() < end; next++) {
        const Frame caller = caller_at(walked[next], true);
        if (walked[next] >= unfinished_mark ||
            (knows_code && caller.kind == CodeRegion::Kind::not_code))
            break;
        chain.push_back(entry_of(caller));
    }
}

StackEnd Unwinder::follow_kernels_chain(const Sample& sample, Frame frame, size_t end,
                                        std::vector<uint64_t>& chain) {
    const StackEnd unfinished = StackEnd::beyond_the_copy;
    const Words& walked = sample.callchain;
    for (size_t next = place_in_kernels_chain(sample).value_or(walked.size());
         next < walked.size() && keeps_frame_record(frame); next++) {
        if (chain.size() == end)
            return StackEnd::whole;
        frame = caller_at(walked[next], true);
        // As in step_by_frame_pointer(), the last entry can be one that a runtime made up.
        const bool is_made_up = frame.kind == CodeRegion::Kind::binary && !frame.facts.follows_call;
        if (frame.kind == CodeRegion::Kind::not_code || (is_made_up && next + 1 < walked.size()))
            return unfinished;
        chain.push_back(entry_of(frame));
        const FrameRule* rule = frame.facts.rule;
        const bool ends_go =
            frame.facts.is_go && next + 1 == walked.size() && next < PERF_MAX_STACK_DEPTH;
        if (rule != nullptr ? rule->return_address.how == Recovery::How::undefined
                            : is_made_up || ends_go)
            return StackEnd::whole;
    }
    return unfinished;
}

inline uint64_t Unwinder::entry_of(const Frame& frame) const {
    // An interrupted frame and a trampoline are at their address, and follow no call.
    const bool is_exact = !frame.is_return || frame.facts.is_made_up ||
                          (frame.facts.rule != nullptr && frame.facts.rule->is_signal);
    const uint64_t executing = frame.address - (is_exact ? 0 : 1);
    // After a call that never returns, the return address itself is the next function's.
    return executing + (callers_ == Callers::returns && !frame.facts.ends_function ? 1 : 0);
}

StackEnd Unwinder::unwind(const Sample& sample, CodeMap& code, size_t most,
                          std::vector<uint64_t>& chain) {
    start(sample, code);
    Frame frame = frame_at(registers_[roles_.program_counter], false);
    // While a thread exits it has no memory, and inside execve() its registers are the old
    // program's.
    if (most == 0 ||
        (sample.cpu_mode() == PERF_RECORD_MISC_KERNEL && sample.user_stack.empty() &&
         (sample.user_stack.data() == nullptr || frame.kind == CodeRegion::Kind::not_code)))
        return StackEnd::whole;

    // A precise event has the address of the instruction that caused it. Its other registers may be
    // from the interrupt that followed, where the kernel's chain starts, and its stack always is.
    const size_t first = first_user_frame(sample.callchain), before = chain.size();
    const uint64_t interrupted =
        first < sample.callchain.size() ? sample.callchain[first] : frame.address;
    is_skewed_ = sample.cpu_mode() == PERF_RECORD_MISC_USER &&
                 (sample.event->attr.precise_ip > 0 || interrupted != frame.address);
    if (is_skewed_ && interrupted != frame.address) {
        registers_.set(roles_.program_counter, interrupted);
        if (unwind_from(sample, frame_at(interrupted, false), most, chain) == StackEnd::whole)
            return StackEnd::whole;
        chain.resize(before);
        start(sample, code);
    }
    return unwind_from(sample, frame, most, chain);
}

StackEnd Unwinder::unwind_from(const Sample& sample, Frame frame, size_t most,
                               std::vector<uint64_t>& chain) {
    // Only damaged signal frames could lead to more frames than the stack has words.
    const size_t end = chain.size() + std::min(most, max_record_size),
                 impossible = chain.size() + 2 + sample.user_stack.size() / 8;
    chain.push_back(frame.address);

    for (bool came_by_frame_pointer = false; chain.size() < end;) {
        if (frame.kind == CodeRegion::Kind::not_code ||
            frame.kind == CodeRegion::Kind::missing_binary) {
            add_unchecked_callers(sample, frame.kind != CodeRegion::Kind::not_code, end, chain);
            return StackEnd::missing_binary;
        }
        if (chain.size() > impossible)
            return StackEnd::bad_frame;
        if (frame.facts.saved_bytes != 0 && step_as_usual(frame)) [[likely]] {
            came_by_frame_pointer = false;
            chain.push_back(entry_of(frame));
            continue;
        }
        const FrameFacts facts = frame.facts;
        Step step = facts.rule != nullptr ? step_by_rule(frame) : Step::failed;
        // The frames of arm64's scalable vectors need their length, which few events can sample.
        const bool is_scalable = architecture_ == Architecture::arm64 && facts.rule != nullptr &&
                                 frame.is_return &&
                                 (facts.rule->cfa.expression != nullptr ||
                                  facts.rule->return_address.expression != nullptr);
        const bool tries_frame_pointer = step == Step::failed && (!facts.is_certain || is_scalable);
        if (tries_frame_pointer)
            step = step_by_frame_pointer(frame,
                                         came_by_frame_pointer || (facts.is_go && frame.is_return));
        came_by_frame_pointer = tries_frame_pointer;

        if (step == Step::outermost || (step != Step::taken && facts.is_near_entry))
            return StackEnd::whole;
        if (step == Step::beyond_the_copy) {
            missed_address_ = facts.is_certain && !is_skewed_ ? stack_.missed() : 0;
            const size_t before = chain.size();
            const StackEnd ending = follow_kernels_chain(sample, frame, end, chain);
            // Code without frame pointers keeps any address in that register.
            const bool may_be_data = tries_frame_pointer && !frame.is_return;
            return may_be_data && chain.size() == before ? StackEnd::no_table : ending;
        }
        if (step == Step::failed)
            return facts.is_certain ? StackEnd::bad_frame : StackEnd::no_table;
        chain.push_back(entry_of(frame));
    }
    return StackEnd::whole;
}

std::optional<uint64_t> Unwinder::caller_without_record(const Sample& sample, uint64_t address,
                                                        CodeMap& code) {
    if (architecture_ != Architecture::arm64 ||
        (sample.user_registers.abi & PERF_SAMPLE_REGS_ABI_64) == 0)
        return std::nullopt;
    start(sample, code);
    const FrameRule* rule = frame_at(address, false).facts.rule;
    if (rule == nullptr || !rule->return_address.is_in_register(roles_.return_address) ||
        !registers_.has(roles_.return_address))
        return std::nullopt;
    const Frame caller = caller_at(registers_[roles_.return_address], true);
    return caller.kind != CodeRegion::Kind::not_code ? std::optional(caller.address) : std::nullopt;
}

}  // namespace perfx
