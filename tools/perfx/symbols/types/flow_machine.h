// SPDX-License-Identifier: GPL-2.0
// Runs instructions on what is known of the registers and the stack, in place of their values.
#pragma once

#include "symbols/types/function_code.h"
#include "symbols/types/program_facts.h"
#include "symbols/types/typed_access.h"
#include "symbols/types/variable_claims.h"

namespace perfx {

struct FlowState {
    // A word on the stack: the origin of its frame, and its offset.
    using Slot = std::pair<uint32_t, uint64_t>;

    HeldValue slot(Slot which) const;
    // Returns false if there is no room for it.
    bool set_slot(Slot which, const HeldValue& value);

    std::array<HeldValue, isa::register_count> registers = {};
    // They are sorted. One that is missing is unknown.
    std::vector<std::pair<Slot, HeldValue>> slots = {};
};

struct FlowAccess {
    Typing typing = Typing::no_variable;
    // It has a type only if the typing is by_code.
    TypeOffset place = {};
    uint16_t width = 0;
    bool reads = false;
    bool writes = false;
    // If it is at a known place on the stack, that is `slot`.
    bool is_at_slot = false;
    FlowState::Slot slot = {};
    // Of a stack temporary: the type of the pointer that is moved, if the data flow knows it.
    const DataType* pointer = nullptr;
};

class FlowMachine {
public:
    // Keeps the references.
    FlowMachine(const FunctionCode& code, const FunctionFacts& facts, ProgramFacts& program);

    FlowState entry_state() const;
    // Unless `found` is null, the block's accesses are appended to it. Returns false if the block
    // calls a function that never returns.
    bool run(const CodeBlock& block, FlowState& state, std::vector<FlowAccess>* found);

private:
    struct Callee {
        const DataType* result = nullptr;
        bool returns = true;
        bool finds_thread_variable = false;
    };

    // These run the instruction `at_`, and are in flow_machine.cpp.
    bool run_step(std::vector<FlowAccess>* found);
    void apply_claims();
    HeldValue unknown() const;
    HeldValue read(isa::Register which);
    HeldValue number(uint64_t value) const;
    HeldValue add(const HeldValue& one, const HeldValue& other);
    HeldValue address_of(const isa::MemoryOperand& operand);
    HeldValue value_of(const isa::Input& input);
    HeldValue result_of(const isa::Operation& operation);
    HeldValue copied_by(const RegisterCopy& copy);
    HeldValue load(const HeldValue& address);
    HeldValue load_from_got(uint64_t address);
    void store(const HeldValue& address, unsigned width, const HeldValue& value);
    const Callee& callee();
    bool call();

    // These say what lies at an address, and are in flow_places.cpp.
    FlowAccess type_access(const isa::MemoryOperand& operand);
    bool keeps_frame(const isa::MemoryOperand& operand, const HeldValue& address);
    FlowAccess place_of(const HeldValue& address, unsigned width);
    FlowAccess place_on_stack(const HeldValue& address, unsigned width, size_t step) const;
    FlowAccess place_by_claims(const isa::MemoryOperand& operand, FlowAccess found) const;
    bool is_canary(const HeldValue& address) const;
    std::optional<TypedVariable> variable_at(const HeldValue& address);

    const CodeStep& step() const { return code_.steps[at_]; }

    const FunctionCode& code_;
    const FunctionFacts& facts_;
    ProgramFacts& program_;
    const bool is_x86_;
    const isa::Register sp_;
    // For each step, the places that hold just before it, in order of their base.
    std::vector<std::vector<const VariablePlace*>> places_;
    // By the index of the step.
    std::unordered_map<size_t, Callee> callees_;

    FlowState* state_ = nullptr;
    size_t at_ = 0;
};

}  // namespace perfx
