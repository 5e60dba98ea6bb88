// SPDX-License-Identifier: GPL-2.0
#include "analysis/annotate/disassembly.h"

#include <fmt/core.h>

namespace perfx {
namespace {

class Disassembler {
public:
    Disassembler(const Session& session, const Binary& binary, const MachineCode& code,
                 Architecture architecture)
        : session_(session), binary_(binary), code_(code), architecture_(architecture) {}

    std::vector<ListedInstruction> run(isa::Syntax syntax) {
        for (uint64_t offset = 0; offset < code_.bytes.size();)
            offset += add(offset, syntax);
        for (const ListedInstruction& one : listed_) {
            const auto target = std::ranges::lower_bound(listed_, one.jumps_to.value_or(UINT64_MAX),
                                                         {}, &ListedInstruction::offset);
            if (target != listed_.end() && target->offset == one.jumps_to)
                target->is_jumped_to = true;
        }
        if (architecture_ == Architecture::arm64 && !code_.relocation_in)
            name_paged_data();
        return std::move(listed_);
    }

private:
    // Returns the instruction's length.
    size_t add(uint64_t offset, isa::Syntax syntax) {
        const Bytes rest = bytes_of(code_.bytes).subspan(offset);
        const uint64_t address = code_.address + offset;
        isa::Text text = isa::disassemble(architecture_, rest, address, syntax);
        ListedInstruction& one = listed_.emplace_back();
        one.offset = offset;
        one.address = address;
        one.bytes = code_.bytes.substr(offset, text.length);
        one.mnemonic = std::move(text.mnemonic);
        one.operands = std::move(text.operands);
        if (const auto decoded = isa::decode(architecture_, rest, address)) {
            one.flow = decoded->flow;
            add_referent(*decoded, one);
        }
        return one.bytes.size();
    }

    void add_referent(const isa::Instruction& decoded, ListedInstruction& one) const {
        const std::optional<uint64_t> address = decoded.target ? decoded.target : decoded.reference;
        const std::optional<CodePlace> relocated =
            code_.relocation_in ? code_.relocation_in(one.address, one.address + one.bytes.size())
                                : std::nullopt;
        if (!address && !relocated)
            return;
        ListedInstruction::Referent referent;
        if (address && (decoded.target || architecture_ == Architecture::arm64)) {
            const std::string digits = fmt::format("{:x}", *address);
            referent.is_operand = one.operands.ends_with(digits);
            if (referent.is_operand)
                one.operands.resize(one.operands.size() - digits.size());
        }
        referent.address = relocated ? relocated->address : address;
        // Whatever starts the page of an adrp is seldom what the code is after.
        if (relocated)
            referent.name = place_text(*relocated);
        else if (address && one.mnemonic != "adrp")
            referent.name = name_at(*address);
        if (decoded.target && decoded.flow != isa::Flow::call && referent.address &&
            *referent.address - code_.address < code_.bytes.size())
            one.jumps_to = *referent.address - code_.address;
        one.referent = std::move(referent);
    }

    // arm64 reaches a variable in two steps: adrp gives its page, and the access adds the rest. A
    // register's page is trusted only while no other path can have led here.
    void name_paged_data() {
        std::array<std::optional<uint64_t>, isa::register_count> pages;
        for (ListedInstruction& one : listed_) {
            const auto decoded = isa::decode(architecture_, bytes_of(one.bytes), one.address);
            if (one.is_jumped_to || !decoded ||
                (one.flow != isa::Flow::ordinary && one.flow != isa::Flow::conditional_jump))
                pages.fill(std::nullopt);
            if (!decoded)
                continue;
            for (const isa::MemoryOperand& access : decoded->accesses()) {
                const auto page = access.base < pages.size() ? pages[access.base] : std::nullopt;
                if (!page || access.index != isa::no_register ||
                    access.kind != isa::MemoryOperand::Kind::plain)
                    continue;
                const uint64_t address = *page + static_cast<uint64_t>(access.displacement);
                one.referent = {address, name_at(address), false};
            }
            for (isa::Register number = 0; number < isa::register_count; number++) {
                if (decoded->writes(number))
                    pages[number] = one.mnemonic == "adrp" ? decoded->reference : std::nullopt;
            }
        }
    }

    std::string place_text(const CodePlace& place) const {
        const std::string name = session_.name_of({0, 0, place.name});
        return place.offset == 0 ? name : fmt::format("{}{:+#x}", name, place.offset);
    }

    std::string name_at(uint64_t address) const {
        if (code_.place_at) {
            const std::optional<CodePlace> place = code_.place_at(address);
            return place ? place_text(*place) : "";
        }
        const std::optional<uint64_t> symbol_address =
            code_.layout ? code_.layout->symbol_address_of(address) : address;
        const Symbol* symbol = symbol_address ? symbol_at(*symbol_address) : nullptr;
        if (symbol == nullptr || !symbol_address)
            return "";
        return place_text(
            {std::string(symbol->name), static_cast<int64_t>(*symbol_address - symbol->start), {}});
    }

    // A module refers to the kernel and to other modules too.
    const Symbol* symbol_at(uint64_t symbol_address) const {
        const Symbol* own = session_.symbol_at(binary_, symbol_address);
        if (own != nullptr || !binary_.is(ObjectSpec::Kind::module))
            return own;
        const History& history = session_.history();
        const Mapping* module = history.kernel_extras().find(symbol_address, end_of_time).mapping;
        return session_.symbol_at(module != nullptr ? *module->binary : history.binaries().kernel(),
                                  symbol_address);
    }

    const Session& session_;
    const Binary& binary_;
    const MachineCode& code_;
    const Architecture architecture_;
    std::vector<ListedInstruction> listed_;
};

}  // namespace

std::string ListedInstruction::whole_operands() const {
    if (!referent)
        return operands;
    std::string text = referent->address ? fmt::format("{:x}", *referent->address) : "";
    if (!referent->name.empty())
        text += fmt::format("{}<{}>", text.empty() ? "" : " ", referent->name);
    return operands + (referent->is_operand ? "" : "        # ") + text;
}

std::string ListedInstruction::brief_operands() const {
    if (jumps_to)
        return fmt::format("{}{:x}", operands, *jumps_to);
    if (!referent || (referent->name.empty() && !referent->is_operand))
        return operands;
    if (referent->name.empty())
        return fmt::format("{}{:#x}", operands, referent->address.value_or(0));
    return operands + (referent->is_operand ? "" : "  # ") + referent->name;
}

std::vector<ListedInstruction> disassemble_function(const Session& session, const Binary& binary,
                                                    const MachineCode& code,
                                                    Architecture architecture, isa::Syntax syntax) {
    return Disassembler(session, binary, code, architecture).run(syntax);
}

}  // namespace perfx
