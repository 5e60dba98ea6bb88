// SPDX-License-Identifier: GPL-2.0
// Zydis writes the operands of x86-64, and this file brings its words close to objdump's.
#include <fmt/format.h>

#include "isa/effects.h"
#include "isa/zydis.h"

namespace perfx::isa {
namespace {

ZydisFormatter make_formatter(ZydisFormatterStyle style) {
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, style);
    const auto set = [&](ZydisFormatterProperty property, ZyanUPointer value) {
        ZydisFormatterSetProperty(&formatter, property, value);
    };
    set(ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    set(ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    set(ZYDIS_FORMATTER_PROP_FORCE_SCALE_ONE, ZYAN_TRUE);
    set(ZYDIS_FORMATTER_PROP_FORCE_SIZE, style == ZYDIS_FORMATTER_STYLE_INTEL);
    set(ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_UNSIGNED);
    for (const auto padding :
         {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE,
          ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING})
        set(padding, ZYDIS_PADDING_DISABLED);
    return formatter;
}

std::string_view size_suffix(unsigned bits) {
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

std::string in_capitals(std::string text) {
    for (char& letter : text)
        letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
    return text;
}

bool is_x87_register(std::string_view name) {
    return name.starts_with("st") || name.starts_with("%st");
}

// Nothing but the suffix tells the size of an x87 instruction's operand in memory.
std::string_view x87_suffix(const ZydisDecodedOperand& operand) {
    switch (operand.element_type) {
    case ZYDIS_ELEMENT_TYPE_FLOAT32:
        return "s";
    case ZYDIS_ELEMENT_TYPE_FLOAT64:
        return "l";
    case ZYDIS_ELEMENT_TYPE_FLOAT80:
        return "t";
    case ZYDIS_ELEMENT_TYPE_INT:
        return operand.size == 16 ? "s" : operand.size == 32 ? "l" : "ll";
    default:
        return "";
    }
}

using Renaming = std::pair<std::string_view, std::string_view>;

std::string_view renamed(std::string_view name, std::span<const Renaming> table) {
    const auto found = std::ranges::find(table, name, &Renaming::first);
    return found == table.end() ? name : found->second;
}

// `name` is Zydis's, and may already end in a size.
std::string objdump_mnemonic(const ZydisResult& decoded, std::string_view name, Syntax syntax) {
    static constexpr Renaming conditions[] = {{"z", "e"},   {"nz", "ne"}, {"nb", "ae"},
                                              {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"}};
    static constexpr Renaming att_names[] = {{"cbw", "cbtw"}, {"cwde", "cwtl"}, {"cdqe", "cltq"},
                                             {"cwd", "cwtd"}, {"cdq", "cltd"},  {"cqo", "cqto"}};
    const ZydisDecodedInstruction& instruction = decoded.instruction;
    const std::string_view plain = ZydisMnemonicGetString(instruction.mnemonic);
    for (const std::string_view stem : {"j", "set", "cmov"}) {
        if (plain.starts_with(stem) && instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_FAR)
            return fmt::format("{}{}", stem, renamed(plain.substr(stem.size()), conditions));
    }
    if (instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
        (instruction.raw.imm[0].size == 64 || instruction.raw.disp.size == 64))
        return "movabs";
    if (syntax == Syntax::intel)
        return std::string(name);

    const ZydisDecodedOperand &first = decoded.operands[0], &second = decoded.operands[1];
    if (plain == "movzx" || plain.starts_with("movsx"))
        return fmt::format("{}{}{}", plain.substr(0, 4), size_suffix(second.size),
                           size_suffix(first.size));
    if (instruction.meta.category == ZYDIS_CATEGORY_STRINGOP)
        return fmt::format("{}{}", plain.substr(0, 4), size_suffix(instruction.operand_width));
    if (instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return std::string(name);
    if (instruction.meta.category == ZYDIS_CATEGORY_X87_ALU) {
        const auto memory =
            std::ranges::find(decoded.all(), ZYDIS_OPERAND_TYPE_MEMORY, &ZydisDecodedOperand::type);
        const bool is_control = plain.ends_with("cw") || plain.ends_with("sw");
        return fmt::format("{}{}", plain,
                           memory == decoded.all().end() || is_control ? "" : x87_suffix(*memory));
    }
    // An integer instruction needs a suffix if no register gives its size.
    const bool sized_by_register = instruction.operand_count_visible > 1 &&
                                   second.type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                   instruction.meta.category != ZYDIS_CATEGORY_SHIFT &&
                                   instruction.meta.category != ZYDIS_CATEGORY_ROTATE;
    if (instruction.operand_count_visible > 0 && first.type == ZYDIS_OPERAND_TYPE_MEMORY &&
        instruction.meta.isa_ext == ZYDIS_ISA_EXT_BASE && !sized_by_register &&
        (instruction.meta.category == ZYDIS_CATEGORY_WIDENOP || first.size <= 64) &&
        !plain.starts_with("cmpxchg") && plain != "call" && plain != "push" && plain != "pop")
        return fmt::format("{}{}", plain, size_suffix(first.size));
    return std::string(renamed(plain, att_names));
}

}  // namespace

Text disassemble_x86(Bytes code, uint64_t address, Syntax syntax) {
    static const ZydisFormatter att = make_formatter(ZYDIS_FORMATTER_STYLE_ATT),
                                intel = make_formatter(ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisResult decoded;
    if (!decoded.decode(code))
        return {"(bad)", "", 1};
    const ZydisDecodedInstruction& instruction = decoded.instruction;
    // A long nop has a register field that means nothing.
    if (instruction.mnemonic == ZYDIS_MNEMONIC_NOP && instruction.operand_count_visible > 1)
        decoded.instruction.operand_count_visible = 1;

    std::array<char, 1024> buffer;
    ZydisFormatterTokenConst* token = nullptr;
    if (!ZYAN_SUCCESS(ZydisFormatterTokenizeInstruction(
            syntax == Syntax::att ? &att : &intel, &instruction, decoded.operands,
            instruction.operand_count_visible, buffer.data(), buffer.size(), address, &token,
            nullptr)))
        return {"(bad)", "", instruction.length};

    Text text = {"", "", instruction.length};
    std::string name;
    do {
        ZydisTokenType type = ZYDIS_TOKEN_INVALID;
        ZyanConstCharPointer value = "";
        ZydisFormatterTokenGetValue(token, &type, &value);
        if (type == ZYDIS_TOKEN_MNEMONIC)
            name += value;
        else if (name.empty())
            text.mnemonic += value;
        else if (type == ZYDIS_TOKEN_TYPECAST)
            text.operands += in_capitals(value) + ' ';
        else if (type == ZYDIS_TOKEN_REGISTER && is_x87_register(value))
            text.operands += fmt::format("{}st({})", syntax == Syntax::att ? "%" : "",
                                         std::string_view(value).back());
        else if (type != ZYDIS_TOKEN_WHITESPACE)
            text.operands += value;
    } while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
    text.mnemonic += objdump_mnemonic(decoded, name, syntax);

    const ZydisDecodedOperand& first = decoded.operands[0];
    if (instruction.operand_count_visible == 0)
        return text;
    if (first.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first.imm.is_relative)
        text.operands = fmt::format("{:x}", address + instruction.length + first.imm.value.u);
    else if (syntax == Syntax::att && !text.operands.starts_with('*') &&
             (instruction.mnemonic == ZYDIS_MNEMONIC_CALL ||
              instruction.mnemonic == ZYDIS_MNEMONIC_JMP))
        text.operands.insert(0, "*");
    return text;
}

}  // namespace perfx::isa
