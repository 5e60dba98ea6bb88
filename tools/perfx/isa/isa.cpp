// SPDX-License-Identifier: GPL-2.0
#include "isa/isa.h"

#include <elf.h>

#include "isa/effects.h"

namespace perfx {

std::optional<Architecture> architecture_of_elf(unsigned machine) {
    if (machine == EM_X86_64)
        return Architecture::x86_64;
    if (machine == EM_AARCH64)
        return Architecture::arm64;
    return std::nullopt;
}

std::optional<Architecture> architecture_of_uname(std::string_view machine) {
    if (machine == "x86_64" || machine == "amd64")
        return Architecture::x86_64;
    if (machine == "aarch64" || machine == "arm64")
        return Architecture::arm64;
    return std::nullopt;
}

namespace isa {

std::optional<Instruction> decode(Architecture architecture, Bytes code, uint64_t address) {
    return architecture == Architecture::x86_64 ? decode_x86(code, address, nullptr)
                                                : decode_arm64(code, address, nullptr);
}

Text disassemble(Architecture architecture, Bytes code, uint64_t address, Syntax syntax) {
    if (code.empty())
        return {};
    return architecture == Architecture::x86_64 ? disassemble_x86(code, address, syntax)
                                                : disassemble_arm64(code, address);
}

}  // namespace isa
}  // namespace perfx
