// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/spill_types.h"

#include <map>

namespace perfx {
namespace {

constexpr size_t most_variable_checks = size_t{1} << 26;

bool is_word_of(const DataType* type, unsigned width) {
    return type != nullptr && type->size == width &&
           (type->is(DataType::Kind::scalar) || type->is(DataType::Kind::pointer));
}

const DataType* word_type_of(const FlowAccess& access) {
    if (access.place.type == nullptr)
        return nullptr;
    const TypeField field = field_at(access.place, access.width);
    return field.start == access.place.offset && is_word_of(field.type, access.width) ? field.type
                                                                                      : nullptr;
}

class SpillTyper {
public:
    explicit SpillTyper(const FunctionFacts& facts) : facts_(facts) {}

    void take(const CodeStep& step, std::span<FlowAccess> accesses) {
        const isa::Operation& operation = step.operation;
        const isa::Input& from = operation.first;
        const bool is_move =
            operation.kind == isa::Operation::Kind::move && from.low == 0 && from.shift == 0;
        if (step.starts_block || step.instruction.flow == isa::Flow::call)
            held_ = {};
        const bool copies = is_move && from.source == isa::Input::Source::in_register;
        const DataType* moved = copies ? held_[from.which] : nullptr;
        if (is_move && from.source == isa::Input::Source::in_memory && !accesses.empty())
            moved =
                accesses[0].pointer != nullptr ? accesses[0].pointer : word_type_of(accesses[0]);
        for (FlowAccess& access : accesses) {
            if (!access.is_at_slot || !access.writes)
                continue;
            if (access.typing == Typing::stack_temporary && copies) {
                const DataType* variable = variable_in(from.which, step.address, access.width);
                give(access, variable != nullptr ? variable
                             : moved != nullptr  ? moved
                                                 : access.pointer);
            }
            // An update in place, or the store of a constant, leaves the type as it is.
            if (!access.reads && !(is_move && from.source == isa::Input::Source::number))
                note_store(access);
        }
        for (isa::Register i = 0; i < isa::register_count; i++) {
            if (step.instruction.writes(i))
                held_[i] = i == operation.result ? moved : nullptr;
        }
    }

    void finish(FlowAccess& access) const {
        const auto stored = stored_.find(access.slot);
        if (access.typing == Typing::stack_temporary && access.is_at_slot && access.reads &&
            stored != stored_.end() && is_word_of(stored->second, access.width))
            give(access, stored->second);
        if (access.typing == Typing::stack_temporary)
            give(access, access.pointer);
    }

private:
    // A narrow value can be spilled with all its register.
    static void give(FlowAccess& access, const DataType* type) {
        if (type != nullptr && type->size <= access.width) {
            access.typing = Typing::by_code;
            access.place = {type};
        }
    }

    const DataType* variable_in(isa::Register which, uint64_t address, unsigned width) {
        if (checks_ > most_variable_checks)
            return nullptr;
        checks_ += facts_.words.size();
        for (const VariablePlace& place : facts_.words) {
            if (place.base == which && place.start <= address && address < place.end &&
                place.type->size <= width)
                return place.type;
        }
        return nullptr;
    }

    void note_store(const FlowAccess& access) {
        const DataType* type = word_type_of(access);
        for (unsigned offset = 0; offset < access.width; offset += 4) {
            const DataType* own = offset == 0 ? type : nullptr;
            const DataType*& known =
                stored_.try_emplace({access.slot.first, access.slot.second + offset}, own)
                    .first->second;
            if (known != nullptr && (own == nullptr || known->name != own->name))
                known = nullptr;
        }
    }

    const FunctionFacts& facts_;
    size_t checks_ = 0;
    // The type of the field that each register was loaded from, in this block.
    std::array<const DataType*, isa::register_count> held_ = {};
    // It is null for a slot that gets several types, or an unknown one.
    std::map<FlowState::Slot, const DataType*> stored_;
};

}  // namespace

void type_spills(const FunctionCode& code, const FunctionFacts& facts,
                 std::vector<FlowAccess>& found) {
    SpillTyper typer(facts);
    std::span<FlowAccess> rest = found;
    for (const CodeStep& step : code.steps) {
        typer.take(step, rest.first(step.instruction.operand_count));
        rest = rest.subspan(step.instruction.operand_count);
    }
    for (FlowAccess& access : found)
        typer.finish(access);
}

}  // namespace perfx
