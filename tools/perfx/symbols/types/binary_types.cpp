// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/binary_types.h"

#include "symbols/loaded_object.h"
#include "symbols/types/type_flow.h"

namespace perfx {
namespace {

// The analysis takes about 300 bytes for each instruction, and more for each block.
constexpr uint64_t most_analysed_bytes = uint64_t{512} << 10;

// What is kept of one instruction.
struct AnalysedStep {
    uint64_t address;
    uint8_t length;
    bool is_conditional_jump;
    bool is_ordinary;
    bool is_repeated;
    bool sets_flags;
    // Its accesses are from this index on in AnalysedFunction::accesses.
    uint8_t count;
    uint32_t first;
};

struct AnalysedFunction {
    std::vector<AnalysedStep> steps;
    std::vector<FlowAccess> accesses;
};

class AnalysedBinary final : public BinaryTypes {
public:
    AnalysedBinary(const Object& object, const DebugInfo& debug, std::unique_ptr<DwarfFile> file,
                   const ElfPointer& linked, Architecture architecture, uint32_t number)
        : program_(object, debug, std::move(file), linked, architecture), number_(number) {
        // The kernel's memory has addresses that its DWARF does not, so the file comes first.
        if (linked->has_code())
            read_file_ = linked_file_reader(linked, debug.layout());
    }

    bool is_readable() const { return program_.index.is_readable(); }

    const TypedAccess& at_instruction(uint64_t symbol_address, SampledAt sampled,
                                      AccessDirection direction) override {
        const std::lock_guard lock(mutex_);
        const std::optional<uint64_t> address = program_.layout.address_of(symbol_address);
        const auto die = address ? program_.index.function_at(*address) : std::nullopt;
        if (!address || !die)
            return access_without_type(Typing::no_dwarf);
        const AnalysedFunction& function = analysed(*die);
        auto step = std::ranges::lower_bound(function.steps, *address, {}, &AnalysedStep::address);
        if (step == function.steps.end() || step->address != *address)
            return access_without_type(Typing::no_code);
        if (program_.architecture == Architecture::x86_64) {
            const bool follows = step != function.steps.begin() && step[-1].is_ordinary &&
                                 step[-1].address + step[-1].length == *address;
            // A string operation traps between its rounds, and so at itself.
            if (sampled == SampledAt::after_access && !step->is_repeated) {
                if (!follows)
                    return access_without_type(Typing::no_access);
                --step;
            } else if (sampled == SampledAt::access_or_fused_jump && follows &&
                       step->is_conditional_jump && step[-1].sets_flags) {
                --step;
            }
        }
        const FlowAccess* found =
            choose(std::span(function.accesses).subspan(step->first, step->count), direction);
        if (found == nullptr || found->place.type == nullptr)
            return access_without_type(found != nullptr ? found->typing : Typing::no_access);
        return interned(Typing::by_code, found->place, found->width);
    }

    const DataType* type_of(const Symbol& variable) override {
        const std::lock_guard lock(mutex_);
        return program_.type_of(variable);
    }

    const TypedAccess& at_data(const TypeOffset& place, unsigned width) override {
        const std::lock_guard lock(mutex_);
        return interned(Typing::by_address, place, width);
    }

    const DataType* typedef_named(const std::string& name) override {
        const std::lock_guard lock(mutex_);
        const auto die = program_.index.typedef_named(name);
        return die ? &program_.types.of(die) : nullptr;
    }

private:
    // With no direction, a call through a member is an access of that member if it has a type, and
    // otherwise a stack operation.
    static const FlowAccess* choose(std::span<const FlowAccess> accesses,
                                    AccessDirection direction) {
        const auto merit = [&](const FlowAccess& one) {
            return std::pair(
                direction == (one.writes ? AccessDirection::store : AccessDirection::load),
                UINT8_MAX - static_cast<int>(one.typing));
        };
        return accesses.empty() ? nullptr : &*std::ranges::max_element(accesses, {}, merit);
    }

    const TypedAccess& interned(Typing typing, const TypeOffset& place, unsigned width) {
        const auto [entry, is_new] =
            accesses_.try_emplace({typing, place.type, place.offset, place.folded_arrays, width});
        if (is_new)
            entry->second = {typing, place, field_at(place, width), number_};
        return entry->second;
    }

    std::vector<CodePiece> code_in(const std::vector<CodeRange>& ranges) const {
        std::vector<CodePiece> pieces;
        uint64_t room = most_analysed_bytes;
        for (const CodeRange& range : ranges) {
            const auto start = program_.layout.symbol_address_of(range.start);
            const uint64_t size = range.end - range.start;
            if (!start || size > room)
                continue;
            room -= size;
            const Symbol part = {*start, *start + size, ""};
            MachineCode code = read_file_ ? read_file_(part) : program_.object.code_of(part, false);
            pieces.push_back({range.start, std::move(code.bytes)});
        }
        return pieces;
    }

    const AnalysedFunction& analysed(Dwarf_Die die) {
        const auto [entry, is_new] = functions_.try_emplace(die.addr);
        AnalysedFunction& function = entry->second;
        if (!is_new)
            return function;
        const FunctionFacts facts = read_function_facts(die, program_.types);
        const FunctionCode code(program_.architecture, code_in(facts.ranges));
        function.accesses = find_accesses(code, facts, program_);
        uint32_t first = 0;
        function.steps.reserve(code.steps.size());
        for (const CodeStep& step : code.steps) {
            const isa::Instruction& one = step.instruction;
            function.steps.push_back(
                {step.address, one.length, one.flow == isa::Flow::conditional_jump,
                 one.flow == isa::Flow::ordinary, one.repeated,
                 step.operation.flags >= isa::Operation::Flags::set, one.operand_count, first});
            first += one.operand_count;
        }
        return function;
    }

    std::mutex mutex_;
    ProgramFacts program_;
    const uint32_t number_;
    CodeReader read_file_;
    // By where the function's DIE lies.
    std::unordered_map<const void*, AnalysedFunction> functions_;
    std::map<std::tuple<Typing, const DataType*, uint64_t, uint64_t, unsigned>, TypedAccess>
        accesses_;
};

}  // namespace

const TypedAccess& access_without_type(Typing typing) {
    static const auto all = [] {
        std::array<TypedAccess, static_cast<size_t>(Typing::count)> made;
        for (size_t i = 0; i < made.size(); i++)
            made[i].typing = static_cast<Typing>(i);
        return made;
    }();
    return all.at(static_cast<size_t>(typing));
}

std::shared_ptr<BinaryTypes> BinaryTypes::of(const Object& object, uint32_t binary_number) {
    const auto* loaded = dynamic_cast<const LoadedObject*>(&object);
    const DebugInfo* debug = loaded != nullptr ? loaded->dwarf() : nullptr;
    if (debug == nullptr)
        return nullptr;
    const GElf_Ehdr& header = debug->file()->header();
    const std::optional<Architecture> architecture = architecture_of_elf(header.e_machine);
    // The DWARF of a module has yet to be relocated.
    if (!architecture || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_type == ET_REL)
        return nullptr;
    std::unique_ptr<DwarfFile> file = debug->open(true);
    if (!file)
        return nullptr;
    const ElfPointer ran = object.files()[0];
    const auto made = std::make_shared<AnalysedBinary>(
        object, *debug, std::move(file), ran ? ran : debug->file(), *architecture, binary_number);
    return made->is_readable() ? made : nullptr;
}

}  // namespace perfx
