// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/type_flow.h"

#include <set>

#include "symbols/types/spill_types.h"

namespace perfx {
namespace {

// Code settles in a few rounds. If it does not, nothing that was found can be trusted.
constexpr size_t most_rounds = 64;

// With `only_equal`, a value that the two do not share is forgotten. Returns whether `known`
// changed.
bool join_states(FlowState& known, const FlowState& other, bool only_equal) {
    bool changed = false;
    const auto join = [&](HeldValue& into, const HeldValue& more) {
        if (into == more)
            return;
        const HeldValue both = only_equal ? HeldValue() : joined(into, more);
        changed |= both != into;
        into = both;
    };
    for (size_t i = 0; i < known.registers.size(); i++)
        join(known.registers[i], other.registers[i]);
    for (auto& [slot, value] : known.slots)
        join(value, other.slot(slot));
    for (const auto& [slot, value] : other.slots) {
        if (known.slot(slot) != HeldValue() || only_equal)
            continue;
        // A conflict would only take room, as a slot that is missing is unknown.
        if (const HeldValue both = joined({}, value); both.is(HeldValue::Base::object))
            changed |= known.set_slot(slot, both);
    }
    return changed;
}

class TypeFlow {
public:
    TypeFlow(const FunctionCode& code, const FunctionFacts& facts, ProgramFacts& program)
        : code_(code),
          machine_(code, facts, program),
          sp_(isa::stack_pointer(program.architecture)),
          entry_(facts.ranges.empty() ? std::nullopt : code.block_at(facts.ranges[0].start)),
          states_(code.blocks.size()),
          runs_left_(most_rounds * code.blocks.size()) {}

    std::vector<FlowAccess> run() {
        if (entry_)
            offer(*entry_, machine_.entry_state());
        settle();
        // Each case of a switch can hold another switch.
        while (runs_left_ > 0 && offer_to_orphans())
            settle();
        std::vector<FlowAccess> found;
        for (size_t i = 0; i < code_.blocks.size(); i++) {
            const std::optional<FlowState>& known = states_[i];
            FlowState state = known && runs_left_ > 0 ? *known : FlowState();
            machine_.run(code_.blocks[i], state, &found);
        }
        return found;
    }

private:
    void offer(size_t block, const FlowState& state) {
        std::optional<FlowState>& known = states_[block];
        if (!known) {
            known = state;
            pending_.insert(block);
        } else if (join_states(*known, state, false)) {
            pending_.insert(block);
        }
    }

    // A call that ends a block may never return, with nothing to say so. Such paths come last, and
    // only if the stack pointer is right.
    void settle() {
        while (runs_left_ > 0 && (!pending_.empty() || !after_calls_.empty())) {
            if (!pending_.empty()) {
                run_block(pending_.extract(pending_.begin()).value());
                continue;
            }
            const auto path = after_calls_.extract(after_calls_.begin());
            const std::optional<FlowState>& known = states_[path.key()];
            if (!known || known->registers[sp_].offset == path.mapped().registers[sp_].offset)
                offer(path.key(), path.mapped());
        }
    }

    void run_block(size_t index) {
        runs_left_--;
        const CodeBlock& block = code_.blocks[index];
        FlowState state = states_[index].value_or(FlowState());
        if (!machine_.run(block, state, nullptr))
            return;
        const isa::Instruction& last = code_.steps[block.end - 1].instruction;
        if (block.target)
            offer(*block.target, state);
        if (block.next && last.flow == isa::Flow::call)
            after_calls_.insert_or_assign(*block.next, std::move(state));
        else if (block.next)
            offer(*block.next, state);
        else if (last.flow == isa::Flow::jump && !last.target)
            indirect_jumps_.insert_or_assign(index, std::move(state));
    }

    // Returns whether that told any block something new.
    bool offer_to_orphans() {
        // A tail call has taken the frame down.
        const HeldValue entry_sp = machine_.entry_state().registers[sp_];
        const auto has_frame = [&](const auto& jump) {
            return jump.second.registers[sp_].offset != entry_sp.offset;
        };
        const bool any_has_frame = std::ranges::any_of(indirect_jumps_, has_frame);
        std::optional<FlowState> common;
        for (const auto& jump : indirect_jumps_) {
            if (any_has_frame && !has_frame(jump))
                continue;
            if (common)
                join_states(*common, jump.second, true);
            else
                common = jump.second;
        }
        for (size_t i = 0; i < code_.blocks.size(); i++) {
            std::optional<FlowState>& known = states_[i];
            if (!code_.blocks[i].is_orphan || i == entry_ || !common)
                continue;
            if (!known)
                offer(i, *common);
            else if (join_states(*known, *common, true))
                pending_.insert(i);
        }
        return !pending_.empty();
    }

    const FunctionCode& code_;
    FlowMachine machine_;
    const isa::Register sp_;
    const std::optional<size_t> entry_;
    // What each block starts with, if a path to it is known.
    std::vector<std::optional<FlowState>> states_;
    size_t runs_left_;
    std::set<size_t> pending_;
    // By the block that follows the call.
    std::map<size_t, FlowState> after_calls_;
    // By the block that ends with the jump.
    std::map<size_t, FlowState> indirect_jumps_;
};

}  // namespace

std::vector<FlowAccess> find_accesses(const FunctionCode& code, const FunctionFacts& facts,
                                      ProgramFacts& program) {
    std::vector<FlowAccess> found = TypeFlow(code, facts, program).run();
    type_spills(code, facts, found);
    return found;
}

}  // namespace perfx
