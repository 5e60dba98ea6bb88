// SPDX-License-Identifier: GPL-2.0
// The tests get their code from LLVM's assembler.
#pragma once

#include <cstdio>
#include <elf.h>
#include <fmt/core.h>

#include "isa/isa.h"

namespace perfx::isa {

inline std::string output_of_command(const std::string& command) {
    FILE* pipe = popen(command.c_str(), "r");
    std::string output;
    std::array<char, 4096> buffer;
    while (const size_t size = pipe == nullptr ? 0 : fread(buffer.data(), 1, buffer.size(), pipe))
        output.append(buffer.data(), size);
    if (pipe == nullptr || pclose(pipe) != 0)
        throw Error("this failed: " + command);
    return output;
}

// A semicolon or a newline separates the instructions.
inline std::string assembled(Architecture architecture, std::string_view source) {
    const std::string object = output_of_command(
        fmt::format("llvm-mc -filetype=obj {} <<'END'\n{}\nEND",
                    architecture == Architecture::x86_64 ? "-triple=x86_64"
                                                         : "-triple=aarch64 -mattr=+v8.5a,+sve",
                    source));
    const auto header = ByteReader(bytes_of(object)).read<Elf64_Ehdr>();
    for (ByteReader sections(bytes_of(object).subspan(header.e_shoff));;) {
        if (const auto section = sections.read<Elf64_Shdr>();
            (section.sh_flags & SHF_EXECINSTR) != 0)
            return object.substr(section.sh_offset, section.sh_size);
    }
}

}  // namespace perfx::isa
