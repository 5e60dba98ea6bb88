// SPDX-License-Identifier: GPL-2.0
#include "unwind/frame_program.h"

#include <array>
#include <dwarf.h>

#include "unwind/dwarf_cursor.h"

namespace perfx {
namespace {

class FrameProgram {
public:
    FrameProgram(const CommonFrameInfo& common, Architecture architecture)
        : common_(common), is_arm64_(architecture == Architecture::arm64) {
        for (uint8_t i = 0; i < tracked_registers; i++)
            state_.registers[i] = {How::from_register, i};
        initial_ = state_;
    }

    FrameRows run(Bytes instructions) {
        if (run_all(common_.instructions)) {
            initial_ = state_;
            if (run_all(instructions))
                end_row();
        }
        raise_cfa_above_return_address();
        return std::move(rows_);
    }

private:
    using How = Recovery::How;

    // Compilers stay far below these, which keep a damaged table from taking much memory.
    static constexpr size_t most_rows = 1 << 16, most_remembered = 64;

    struct State {
        Recovery cfa;
        std::array<Recovery, tracked_registers> registers;
    };

    bool run_all(Bytes instructions) {
        for (DwarfCursor in(instructions); !in.rest().empty();) {
            if (!run_one(in) || in.has_overrun() || rows_.rules.size() > most_rows)
                return false;
        }
        return true;
    }

    void end_row() {
        FrameRule& rule = rows_.rules.emplace_back();
        rule.cfa = state_.cfa;
        rule.return_address = state_.registers[common_.return_address];
        rule.is_signal = common_.is_signal;
        for (uint8_t i = 0; i < tracked_registers; i++) {
            if (i != common_.return_address && !state_.registers[i].is_in_register(i))
                rule.restored.emplace_back(state_.registers[i]).target = i;
        }
    }

    // glibc 2.36's resolver for arm64 leaves out what the PLT has pushed. Its return address is
    // then above its CFA, which tells by how much.
    void raise_cfa_above_return_address() {
        constexpr int32_t most = 64, farthest = 1 << 20;
        int32_t rise = 0;
        for (const FrameRule& rule : rows_.rules) {
            if (rule.return_address.how == How::at_offset && rule.return_address.number < most)
                rise = std::max(rise, rule.return_address.number + 8);
        }
        if (rise == 0 || !is_arm64_ || common_.is_signal)
            return;
        const auto move = [&](Recovery& recovery, How how, int32_t distance) {
            if (recovery.how == how && recovery.number > -farthest && recovery.number < farthest)
                recovery.number += distance;
        };
        for (FrameRule& rule : rows_.rules) {
            move(rule.cfa, How::from_register, rise);
            move(rule.return_address, How::at_offset, -rise);
            for (Recovery& recovery : rule.restored)
                move(recovery, How::at_offset, -rise);
        }
    }

    bool advance(uint64_t units) {
        const uint64_t start = rows_.starts.back(), next = start + units * common_.code_alignment;
        if (next > start) {
            end_row();
            rows_.starts.push_back(next);
        }
        return next >= start;
    }

    // The rules of vector registers go nowhere.
    bool set(uint64_t which, Recovery recovery) {
        if (which < tracked_registers)
            state_.registers[which] = recovery;
        return true;
    }
    bool set_offset(uint64_t which, How how, uint64_t units) {
        return set(which, {how, 0, 0, static_cast<int32_t>(units * common_.data_alignment)});
    }
    bool restore(uint64_t which) {
        return which >= tracked_registers || set(which, initial_.registers[which]);
    }
    bool set_cfa(uint64_t which, uint64_t offset) {
        state_.cfa = {How::from_register, static_cast<uint8_t>(which), 0,
                      static_cast<int32_t>(offset)};
        last_cfa_ = state_.cfa;
        return which < tracked_registers;
    }
    static Recovery expression(How how, DwarfCursor& in) {
        const Bytes bytes = in.take(in.uleb());
        return {how, 0, 0, static_cast<int32_t>(bytes.size() & INT32_MAX), bytes.data()};
    }

    bool run_one(DwarfCursor& in) {
        const uint64_t code = in.fixed<uint8_t>(), operand = code & 0x3f;
        switch (code >= DW_CFA_advance_loc ? code - operand : code) {
        case DW_CFA_advance_loc:
            return advance(operand);
        case DW_CFA_offset:
            return set_offset(operand, How::at_offset, in.uleb());
        case DW_CFA_restore:
            return restore(operand);
        case DW_CFA_nop:
            return true;
        case DW_CFA_advance_loc1:
            return advance(in.fixed<uint8_t>());
        case DW_CFA_advance_loc2:
            return advance(in.fixed<uint16_t>());
        case DW_CFA_advance_loc4:
            return advance(in.fixed<uint32_t>());
        case DW_CFA_remember_state:
            remembered_.push_back(state_);
            return remembered_.size() <= most_remembered;
        case DW_CFA_restore_state:
            if (remembered_.empty())
                return false;
            state_ = remembered_.back();
            remembered_.pop_back();
            last_cfa_ = state_.cfa.how == How::from_register ? state_.cfa : last_cfa_;
            return true;
        case DW_CFA_def_cfa_offset:
            return set_cfa(last_cfa_.source, in.uleb());
        case DW_CFA_def_cfa_offset_sf:
            return set_cfa(last_cfa_.source, in.sleb() * common_.data_alignment);
        case DW_CFA_def_cfa_expression:
            state_.cfa = expression(How::is_expression, in);
            return true;
        case DW_CFA_GNU_args_size:
            in.uleb();
            return true;
        // Both say whether the return address is signed. The unwinder strips any signature.
        case DW_CFA_AARCH64_negate_ra_state:
        case DW_CFA_AARCH64_negate_ra_state - 1:
            return is_arm64_;
        default:
            return run_on_register(code, in.uleb(), in);
        }
    }

    bool run_on_register(uint64_t code, uint64_t which, DwarfCursor& in) {
        switch (code) {
        case DW_CFA_def_cfa:
            return set_cfa(which, in.uleb());
        case DW_CFA_def_cfa_sf:
            return set_cfa(which, in.sleb() * common_.data_alignment);
        case DW_CFA_def_cfa_register:
            return set_cfa(which, static_cast<uint64_t>(last_cfa_.number));
        case DW_CFA_offset_extended:
            return set_offset(which, How::at_offset, in.uleb());
        case DW_CFA_offset_extended_sf:
            return set_offset(which, How::at_offset, in.sleb());
        case DW_CFA_GNU_negative_offset_extended:
            return set_offset(which, How::at_offset, -in.uleb());
        case DW_CFA_val_offset:
            return set_offset(which, How::is_offset, in.uleb());
        case DW_CFA_val_offset_sf:
            return set_offset(which, How::is_offset, in.sleb());
        case DW_CFA_restore_extended:
            return restore(which);
        case DW_CFA_undefined:
            return set(which, {});
        case DW_CFA_same_value:
            return set(which, {How::from_register, static_cast<uint8_t>(which)});
        case DW_CFA_register:
            // A register that is not tracked has no value, which is not the end of the stack.
            return set(which, {How::from_register, static_cast<uint8_t>(std::min<uint64_t>(
                                                       in.uleb(), tracked_registers))});
        case DW_CFA_expression:
            return set(which, expression(How::at_expression, in));
        case DW_CFA_val_expression:
            return set(which, expression(How::is_expression, in));
        default:
            return false;
        }
    }

    const CommonFrameInfo& common_;
    const bool is_arm64_;
    State state_, initial_;
    // Hand-written code changes the register or the offset alone after an expression, and means
    // the other one from before that.
    Recovery last_cfa_;
    std::vector<State> remembered_;
    FrameRows rows_ = {{0}, {}};
};

}  // namespace

FrameRows run_frame_program(const CommonFrameInfo& common, Bytes instructions,
                            Architecture architecture) {
    return FrameProgram(common, architecture).run(instructions);
}

}  // namespace perfx
