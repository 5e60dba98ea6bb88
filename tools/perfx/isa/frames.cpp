// SPDX-License-Identifier: GPL-2.0
// The follower runs code on symbolic values. Each register starts as "what it holds now", and the
// few instructions that make and undo frames turn that into "a register's present value plus N" or
// "what is now in the stack at that address". At a return, the stack pointer is the CFA, and the
// other registers say where the caller's values are now.
//
// The danger is a call that never returns, because the bytes after it may belong to any function.
// So paths with fewer calls go first, and one with none is proof. A path past a call must agree
// with the other paths, and is dropped at any sign that it has strayed: the callee has no way to
// return, the path jumps far with its frame in place, or it returns with no frame or from
// another's.
#include "isa/frames.h"

#include <deque>
#include <unordered_map>
#include <utility>
#include <vector>

#include "isa/effects.h"

namespace perfx::isa {
namespace {

struct Symbolic {
    enum class Kind : uint8_t { unknown, constant, sum, contents };

    Kind kind = Kind::unknown;
    Register base = no_register;
    int32_t offset = 0;

    bool operator==(const Symbolic&) const = default;

    static Symbolic start_of(Register number) { return {Kind::sum, number, 0}; }

    Symbolic plus(int64_t more) const {
        constexpr int64_t largest_frame = 1 << 28;
        if (more == 0)
            return *this;
        if ((kind != Kind::sum && kind != Kind::constant) ||
            std::abs(offset + more) > largest_frame)
            return {};
        return {kind, base, static_cast<int32_t>(offset + more)};
    }
};

struct CodePath {
    struct Slot {
        Symbolic address, value;
    };

    uint64_t address = 0;
    std::array<Symbolic, register_count> registers = {};
    std::array<Slot, 32> slots = {};
    uint8_t slot_count = 0;
    // These are the registers whose first values were stored through the stack pointer, and through
    // the frame pointer. The distance between those two is not known.
    std::array<uint32_t, 2> stored = {};

    std::optional<uint64_t> callee = {};  // It has been stepped over, and is yet to be checked.
    uint64_t last_call = 0;               // This is its return address, or 0 if there was no call.
    Symbolic highest_call = {};           // This is the highest stack pointer at any call.
    uint8_t calls = 0;
    uint32_t used = 0;         // The path has read or written these registers.
    uint32_t reloaded = 0;     // It has loaded these from the stack.
    bool in_epilogue = false;  // The stack pointer last moved up, and a register was restored.
    bool restored = false;
};

class Follower {
public:
    Follower(Architecture architecture, const CodeReader& read)
        : x86_(architecture == Architecture::x86_64),
          sp_(stack_pointer(architecture)),
          fp_(frame_pointer(architecture)),
          preserved_(x86_ ? 0xf048 : 0x3ff80000),
          read_(read) {}

    std::optional<FrameRule> run(uint64_t address, bool after_call) {
        CodePath first = {.address = address};
        for (Register number = 0; number < register_count; number++)
            first.registers[number] = Symbolic::start_of(number);
        if (after_call)
            step_over_call(first);
        do {
            again_ = disagreement_ = false;
            budget_ = from_entry_ ? steps_in_callee : most_steps;
            rule_.reset();
            visits_.clear();
            waiting_.assign(1, first);
            follow_waiting_paths();
        } while (again_ && unsteady_.size() <= most_restarts);
        return disagreement_ || again_ ? std::nullopt : rule_;
    }

private:
    // These count instructions: in all, and to look for a second opinion.
    static constexpr int most_steps = 3000, steps_after_proof = 60, steps_after_answer = 300;
    static constexpr int steps_in_callee = 200;
    static constexpr int most_calls = 24;
    static constexpr size_t most_restarts = 2;
    // Only a jump between a function's hot and cold parts, or a tail call, is likely to go further.
    static constexpr uint64_t near_jump = 4096;

    struct Visit {
        Symbolic sp;
        uint64_t last_call = 0;
        bool twice = false;
    };

    void follow_waiting_paths() {
        while (!waiting_.empty() && budget_ > 0 && !again_ && !disagreement_) {
            CodePath path = waiting_.front();
            waiting_.pop_front();
            if (rule_ && proven_ && path.last_call != 0)
                return;
            if (const auto callee = std::exchange(path.callee, {}); callee && !may_return(*callee))
                continue;
            while (budget_ > 0 && visit(path) && step(path))
                budget_--;
        }
    }

    // This follows a callee from its entry, but takes that function's own callees on trust.
    bool may_return(uint64_t function) {
        if (from_entry_)
            return true;
        const auto [place, is_new] = callees_.try_emplace(function);
        if (is_new) {
            Follower inner(x86_ ? Architecture::x86_64 : Architecture::arm64, read_);
            inner.from_entry_ = true;

            inner.run(function, false);
            place->second = inner.lost_ || inner.again_ || inner.budget_ <= 0;
            budget_ -= steps_in_callee / 4;
        }
        return place->second;
    }

    // Returns whether the path has anything new to tell.
    bool visit(CodePath& path) {
        Symbolic& sp = path.registers[sp_];
        if (std::ranges::find(unsteady_, path.address) != unsteady_.end())
            sp = {};
        const auto [place, is_new] = visits_.try_emplace(path.address, Visit{sp, path.last_call});
        Visit& earlier = place->second;
        if (is_new || earlier.sp == sp)
            return is_new;
        // The stack pointer depends on the way here, as in a loop that probes a large frame.
        if (earlier.last_call == path.last_call && is_in_stack(earlier.sp) && is_in_stack(sp)) {
            unsteady_.push_back(path.address);
            again_ = true;
            return false;
        }
        return !std::exchange(earlier.twice, true);
    }

    // Returns whether the path goes on.
    bool step(CodePath& path) {
        Effects effects;
        const Bytes code = read_(path.address);
        const std::optional<Instruction> instruction =
            x86_ ? decode_x86(code, path.address, &effects)
                 : decode_arm64(code, path.address, &effects);
        if (!instruction)
            return false;
        path.used |= effects.read | instruction->written;
        const uint64_t here = path.address;
        path.address += instruction->length;
        switch (instruction->flow) {
        case Flow::ordinary:
            return apply(path, instruction->written, effects);
        case Flow::call:
            // A call of the next instruction only pushes its address.
            if (x86_ && instruction->target == path.address)
                return false;
            step_over_call(path);
            path.callee = instruction->target;
            if (path.calls <= most_calls)
                waiting_.push_back(path);
            return false;
        case Flow::ret:
            // The other returns of x86-64 also remove arguments, or a segment.
            if (!x86_ || code[instruction->length - 1] == std::byte{0xc3})
                arrive(path, effects.returns_to);
            return false;
        case Flow::jump:
        case Flow::conditional_jump:
            if (instruction->target)
                return apply(path, instruction->written, effects) &&
                       jump(path, *instruction->target, instruction->flow == Flow::jump);
            if (instruction->flow == Flow::jump)
                jump_indirectly(path, here, *instruction);
            return false;
        case Flow::trap:
            break;
        }
        return false;
    }

    bool jump(CodePath& path, uint64_t target, bool always) {
        const uint64_t next = path.address;
        const bool backward = target < next;
        // Cold parts of different functions lie side by side, and many end in a call that never
        // returns. The next part's jump to its hot part would lead to the wrong function's return.
        const bool far = (backward ? next - target : target - next) > near_jump;
        if (far && path.last_call != 0 && !path.in_epilogue)
            return !always;
        // GCC keeps a switch's `ja` to a default that cannot be reached. That cold part is empty,
        // so the jump lands in the next function's.
        if (far && !always && x86_ && has_at(next - 6, "\x0f\x87"))
            return true;
        // A loop goes first, so that what it does to the stack pointer is seen before any return.
        if (!always) {
            path.in_epilogue = path.restored = false;
            waiting_.push_front(path);
            waiting_.front().address = backward ? next : target;
        }
        if (always || backward)
            path.address = target;
        return true;
    }

    bool has_at(uint64_t address, std::string_view bytes) const {
        return text_of(read_(address)).starts_with(bytes);
    }

    // A tail call is as good as a return, but a jump through a switch's table leads nowhere known.
    void jump_indirectly(CodePath& path, uint64_t here, const Instruction& instruction) {
        bool through_got = instruction.reference.has_value();
        bool to_resolver = false;
        if (x86_ && instruction.reference) {
            // The head of a PLT pushes the GOT's entry before the one that it jumps through.
            const auto before = decode_x86(read_(here - 6), here - 6, nullptr);
            to_resolver = before && before->reference == *instruction.reference - 8 &&
                          has_at(here - 6, "\xff\x35");
        } else if (!x86_ && has_at(here, "\x20\x02\x1f\xd6")) {  // br x17
            // A stub has `add x16, x16, #N` or autia1716 here. The PLT's head saves x16 and x30.
            const Bytes before = read_(here - 4);
            const uint32_t word = before.size() >= 4 ? arm64_word(before) : 0;
            through_got = (word & 0xffc003ff) == 0x91000210 || word == 0xd503219f;
            to_resolver = through_got && has_at(here - 16, "\xf0\x7b\xbf\xa9");
        }
        if (to_resolver)
            path.registers[sp_] = path.registers[sp_].plus(16);
        const bool indexed =
            instruction.operand_count > 0 && instruction.operands[0].index != no_register;
        if (through_got || (path.in_epilogue && path.restored && !indexed))
            arrive(path, link_register);
        else
            lost_ = true;
    }

    void step_over_call(CodePath& path) const {
        const Symbolic sp = path.registers[sp_];
        for (Register number = 0; number < register_count; number++) {
            if ((bit_of(number) & preserved_) == 0 && number != sp_)
                path.registers[number] = {};
        }
        if (path.highest_call.kind == Symbolic::Kind::unknown ||
            (sp.base == path.highest_call.base && sp.offset > path.highest_call.offset))
            path.highest_call = sp;
        path.last_call = path.address;
        path.calls++;
        path.in_epilogue = path.restored = false;
    }

    bool is_in_stack(const Symbolic& address) const {
        return address.kind == Symbolic::Kind::sum && (address.base == sp_ || address.base == fp_);
    }

    static CodePath::Slot* slot_at(CodePath& path, const Symbolic& address) {
        for (CodePath::Slot& slot : std::span(path.slots).first(path.slot_count)) {
            if (slot.address == address)
                return &slot;
        }
        return nullptr;
    }

    // Returns false if the path has no room to remember it.
    bool store(CodePath& path, const Effect& effect, const Symbolic& address) const {
        if (!is_in_stack(address))
            return true;
        const Symbolic value =
            effect.value == no_register ? Symbolic{} : path.registers[effect.value];
        if (value == Symbolic::start_of(value.base))
            path.stored[address.base == fp_ ? 1 : 0] |= bit_of(value.base);
        if (CodePath::Slot* slot = slot_at(path, address)) {
            slot->value = value;
            return true;
        }
        // Other stores are of variables, which no return will take for a saved register.
        const bool saves =
            effect.kind == Effect::Kind::push || effect.value == link_register ||
            effect.value == fp_ || is_in_stack(value) ||
            (value.kind != Symbolic::Kind::unknown && ((bit_of(effect.value) | bit_of(value.base)) &
                                                       (preserved_ | bit_of(link_register))) != 0);
        if (!saves)
            return true;
        if (path.slot_count == path.slots.size())
            return false;
        path.slots[path.slot_count++] = {address, value};
        return true;
    }

    bool apply(CodePath& path, uint32_t written, const Effects& effects) const {
        constexpr Symbolic zero = {Symbolic::Kind::constant};
        const auto value_of = [&](Register number) {
            return number == no_register ? zero : path.registers[number];
        };
        std::array<std::pair<Register, Symbolic>, 3> results;
        size_t count = 0;
        for (const Effect& effect : std::span(effects.list).first(effects.count)) {
            Symbolic value = value_of(effect.base).plus(effect.offset);
            if (effect.kind == Effect::Kind::store || effect.kind == Effect::Kind::push) {
                if (!store(path, effect, value))
                    return false;
                continue;
            }
            const Symbolic index = value_of(effect.index);
            if (effect.kind == Effect::Kind::load) {
                if (effect.base == sp_ || effect.base == fp_)
                    path.reloaded |= bit_of(effect.value);
                if (const CodePath::Slot* slot = slot_at(path, value))
                    value = slot->value;
                else if (is_in_stack(value))
                    value.kind = Symbolic::Kind::contents;
                else
                    value = {};
                if (x86_ ? (written & bit_of(sp_)) != 0 && (bit_of(effect.value) & preserved_) != 0
                         : effect.value == link_register)
                    path.restored = true;
            } else if (index.kind == Symbolic::Kind::constant) {
                value = value.plus(effect.kind == Effect::Kind::add ? index.offset : -index.offset);
            } else {
                value = {};
            }
            if (effect.value != no_register)
                results[count++] = {effect.value, value};
        }

        const Symbolic before = path.registers[sp_];
        for (uint32_t rest = written; rest != 0; rest &= rest - 1)
            path.registers[static_cast<size_t>(std::countr_zero(rest))] = {};
        for (const auto& [number, value] : std::span(results).first(count))
            path.registers[number] = value;
        if (const Symbolic after = path.registers[sp_]; after != before)
            path.in_epilogue =
                is_in_stack(after) && (after.base != before.base || after.offset > before.offset);
        return true;
    }

    SavedRegister place_of(const CodePath& path, Register number, const Symbolic& value,
                           const Symbolic& cfa) const {
        if (value == Symbolic::start_of(value.base) && value.base != sp_)
            return {SavedRegister::Place::in_register, value.base};
        // A store through the other pointer may be the one that is yet to fill this slot.
        if (value.kind != Symbolic::Kind::contents || value.base != cfa.base ||
            value.offset >= cfa.offset ||
            (path.stored[value.base == fp_ ? 0 : 1] & bit_of(number)) != 0)
            return {};
        return {SavedRegister::Place::on_stack, no_register, value.offset - cfa.offset};
    }

    // An epilogue that leaves out a register which the path has used is another function's. Go
    // restores only the frame pointer, and uses the others freely.
    bool restores_what_it_used(const CodePath& path) const {
        return (path.used & preserved_ & ~path.reloaded) == 0 || (path.reloaded & bit_of(fp_)) != 0;
    }

    void arrive(CodePath& path, Register returns_to) {
        const Symbolic sp = path.registers[sp_], cfa = sp.plus(x86_ ? 8 : 0);
        if (!is_in_stack(cfa) || cfa.offset < 0 || (!x86_ && returns_to == no_register))
            return;
        // A function that calls has a frame. Without one, the path has run into the next function.
        if (path.highest_call.base == sp.base && path.highest_call.offset >= sp.offset)
            return;
        if (path.calls > 0 && !restores_what_it_used(path))
            return;
        Symbolic return_address = {Symbolic::Kind::contents, sp.base, sp.offset};
        if (!x86_)
            return_address = path.registers[returns_to];
        else if (const CodePath::Slot* slot = slot_at(path, sp))
            return_address = slot->value;

        FrameRule rule = {.cfa_register = cfa.base,
                          .cfa_offset = cfa.offset,
                          .return_address = place_of(path, link_register, return_address, cfa)};
        if (rule.return_address.place == SavedRegister::Place::unknown || return_address.offset < 0)
            return;
        for (Register number = 0; number < register_count; number++) {
            if ((bit_of(number) & preserved_) != 0)
                rule.registers[number] = place_of(path, number, path.registers[number], cfa);
        }
        if (from_entry_) {
            if (cfa == Symbolic::start_of(sp_).plus(x86_ ? 8 : 0))
                budget_ = 0;  // That is the answer.
            return;
        }
        if (rule_) {
            compare(*rule_, rule);
            return;
        }
        rule_ = rule;
        proven_ = path.last_call == 0;
        budget_ = std::min(budget_, proven_ ? steps_after_proof : steps_after_answer);
    }

    void compare(FrameRule& first, const FrameRule& second) {
        // A value can be both in its register and in a slot, but it is not saved in two slots.
        const auto differ = [](const SavedRegister& one, const SavedRegister& other) {
            return one.place == other.place && one != other;
        };
        disagreement_ =
            disagreement_ || differ(first.return_address, second.return_address) ||
            (first.cfa_register == second.cfa_register && first.cfa_offset != second.cfa_offset);
        for (Register number = 0; number < register_count; number++) {
            if (differ(first.registers[number], second.registers[number]))
                first.registers[number] = {};
        }
    }

    bool x86_;
    Register sp_, fp_;
    uint32_t preserved_;
    const CodeReader& read_;

    std::deque<CodePath> waiting_;
    std::unordered_map<uint64_t, Visit> visits_;
    std::vector<uint64_t> unsteady_;
    int budget_ = 0;
    std::optional<FrameRule> rule_;
    bool proven_ = false;
    bool disagreement_ = false;
    bool again_ = false;

    std::unordered_map<uint64_t, bool> callees_;
    bool from_entry_ = false;  // The only question is whether the function returns.
    bool lost_ = false;        // Some path took an indirect jump.
};

}  // namespace

std::optional<FrameRule> follow_to_return(Architecture architecture, const CodeReader& read,
                                          uint64_t address, bool after_call) {
    return Follower(architecture, read).run(address, after_call);
}

bool ends_with_call(Architecture architecture, Bytes before) {
    const bool x86 = architecture == Architecture::x86_64;
    // Without its prefixes an x86 call is still a call, of 2 to 7 bytes.
    for (size_t length = x86 ? 2 : 4; length <= std::min<size_t>(before.size(), x86 ? 7 : 4);
         length++) {
        const Bytes code = before.last(length);
        if (x86 && code[0] != std::byte{0xe8} && code[0] != std::byte{0xff})
            continue;
        const std::optional<Instruction> instruction = decode(architecture, code, 0);
        if (instruction && instruction->flow == Flow::call && instruction->length == length)
            return true;
    }
    return false;
}

bool is_signal_return(Architecture architecture, const CodeReader& read, uint64_t address) {
    using namespace std::string_view_literals;
    const auto is_in = [&](std::string_view trampoline, size_t second) {
        return text_of(read(address)).starts_with(trampoline) ||
               text_of(read(address - second)).starts_with(trampoline);
    };
    if (architecture == Architecture::arm64)  // mov x8, #139; svc #0
        return is_in("\x68\x11\x80\xd2\x01\0\0\xd4"sv, 4);
    // mov $15,%rax or mov $15,%eax; syscall
    return is_in("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv, 7) || is_in("\xb8\x0f\0\0\0\x0f\x05"sv, 5);
}

}  // namespace perfx::isa
