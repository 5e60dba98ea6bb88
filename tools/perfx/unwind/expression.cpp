// SPDX-License-Identifier: GPL-2.0
// DWARF expressions, as call frame information uses them: for signal frames, PLT stubs, realigned
// stacks and arm64's scalable vectors.
#include <dwarf.h>

#include "unwind/dwarf_cursor.h"
#include "unwind/frame_state.h"

namespace perfx {
namespace {

std::optional<uint64_t> binary_operation(uint64_t code, uint64_t a, uint64_t b) {
    const auto left = static_cast<int64_t>(a), right = static_cast<int64_t>(b);
    // clang-format off
    switch (code) {
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_mod: return b != 0 ? std::optional(a % b) : std::nullopt;
    case DW_OP_div: return right > 0 ? std::optional<uint64_t>(left / right) : std::nullopt;
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_shra: return left >> std::min<uint64_t>(b, 63);
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_lt: return left < right;
    case DW_OP_le: return left <= right;
    case DW_OP_gt: return left > right;
    case DW_OP_ge: return left >= right;
    default: return std::nullopt;
    }
    // clang-format on
}

class Evaluation {
public:
    Evaluation(Bytes expression, const FrameRegisters& registers, StackCopy& stack)
        : expression_(expression), in_(expression), registers_(registers), stack_(stack) {}

    std::optional<uint64_t> run(std::optional<uint64_t> pushed) {
        // An expression can branch backwards.
        constexpr int most_steps = 256;
        if (pushed)
            push(pushed);
        for (int steps = 0; !in_.rest().empty() && !has_failed_; steps++) {
            step(in_.fixed<uint8_t>());
            has_failed_ |= steps == most_steps || in_.has_overrun();
        }
        const uint64_t result = pop();
        return has_failed_ ? std::nullopt : std::optional(result);
    }

private:
    void push(std::optional<uint64_t> value) {
        has_failed_ |= !value || depth_ == values_.size();
        if (value && !has_failed_)
            values_[depth_++] = *value;
    }
    uint64_t pop() {
        has_failed_ |= depth_ == 0;
        return has_failed_ ? 0 : values_[--depth_];
    }
    void pick(uint64_t index) {
        push(index < depth_ ? std::optional(values_[depth_ - 1 - index]) : std::nullopt);
    }
    // Moves the top value below the `count` - 1 that follow it.
    void rotate(size_t count) {
        has_failed_ |= depth_ < count;
        uint64_t* const end = values_.data() + depth_;
        if (!has_failed_)
            std::rotate(end - count, end - 1, end);
    }
    void push_register(uint64_t which) {
        constexpr uint64_t vector_length = 46;
        const uint64_t slot = which == vector_length ? vector_length_slot : which;
        const uint64_t offset = in_.sleb();
        push(slot < tracked_registers && registers_.has(static_cast<unsigned>(slot))
                 ? std::optional(registers_[static_cast<unsigned>(slot)] + offset)
                 : std::nullopt);
    }
    void dereference(uint64_t size) {
        const std::optional<uint64_t> word = stack_.word_at(pop());
        push(word && size < 8 ? *word & ~(UINT64_MAX << 8 * size) : word);
    }
    void branch(bool is_taken) {
        const uint64_t distance = in_.fixed<int16_t>();
        const uint64_t target = expression_.size() - in_.rest().size() + distance;
        has_failed_ |= target > expression_.size() || in_.has_overrun();
        if (is_taken && !has_failed_)
            in_ = DwarfCursor(expression_.subspan(target));
    }

    void step(uint64_t code) {
        if (code >= DW_OP_lit0 && code <= DW_OP_lit31)
            return push(code - DW_OP_lit0);
        if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
            return push_register(code - DW_OP_breg0);
        // clang-format off
        switch (code) {
        case DW_OP_nop: return;
        case DW_OP_bregx: return push_register(in_.uleb());
        case DW_OP_const1u: return push(in_.fixed<uint8_t>());
        case DW_OP_const1s: return push(in_.fixed<int8_t>());
        case DW_OP_const2u: return push(in_.fixed<uint16_t>());
        case DW_OP_const2s: return push(in_.fixed<int16_t>());
        case DW_OP_const4u: return push(in_.fixed<uint32_t>());
        case DW_OP_const4s: return push(in_.fixed<int32_t>());
        case DW_OP_const8u:
        case DW_OP_const8s: return push(in_.fixed<uint64_t>());
        case DW_OP_constu: return push(in_.uleb());
        case DW_OP_consts: return push(in_.sleb());
        case DW_OP_dup: return pick(0);
        case DW_OP_over: return pick(1);
        case DW_OP_pick: return pick(in_.fixed<uint8_t>());
        case DW_OP_drop: pop(); return;
        case DW_OP_swap: return rotate(2);
        case DW_OP_rot: return rotate(3);
        case DW_OP_deref: return dereference(8);
        case DW_OP_deref_size: return dereference(in_.fixed<uint8_t>());
        case DW_OP_neg: return push(-pop());
        case DW_OP_not: return push(~pop());
        case DW_OP_plus_uconst: return push(pop() + in_.uleb());
        case DW_OP_skip: return branch(true);
        case DW_OP_bra: return branch(pop() != 0);
        default: break;
        }
        // clang-format on
        const uint64_t second = pop();
        push(binary_operation(code, pop(), second));
    }

    const Bytes expression_;
    DwarfCursor in_;
    const FrameRegisters& registers_;
    StackCopy& stack_;
    std::array<uint64_t, 16> values_{};
    size_t depth_ = 0;
    bool has_failed_ = false;
};

}  // namespace

std::optional<uint64_t> evaluate(Bytes expression, std::optional<uint64_t> pushed,
                                 const FrameRegisters& registers, StackCopy& stack) {
    return Evaluation(expression, registers, stack).run(pushed);
}

}  // namespace perfx
