// SPDX-License-Identifier: GPL-2.0
// VIXL writes the text of arm64, and this file brings it close to objdump's.
//
// Linking VIXL would slow the start of every command, so it is loaded when it is first needed. It
// has only a C++ interface. Its headers give the layout of its objects, its soname vouches for that
// layout, and the few member functions that are not inline are found by their mangled names.
#include <aarch64/disasm-aarch64.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <mutex>

#include "isa/effects.h"

namespace perfx::isa {
namespace {

// A member function takes its object as the first argument.
template <typename... Arguments>
auto vixl_function(const char* name) {
    static void* const library = dlopen(PERFX_VIXL_SONAME, RTLD_LAZY | RTLD_LOCAL);
    void* const function = library == nullptr ? nullptr : dlsym(library, name);
    if (function == nullptr)
        throw Error("cannot load " PERFX_VIXL_SONAME ", which disassembles arm64",
                    "install VIXL; Debian's package is libvixl5");
    return reinterpret_cast<void (*)(Arguments...)>(function);
}

class Vixl {
public:
    Vixl() {
        vixl_function<void*, char*, int>("_ZN4vixl7aarch6412DisassemblerC1EPci")(
            disassembler_.data(), text_.data(), static_cast<int>(text_.size()));
        vixl_function<void*, void*>(
            "_ZN4vixl7aarch647Decoder13AppendVisitorEPNS0_14DecoderVisitorE")(&decoder_,
                                                                              disassembler_.data());
    }

    std::string text_of(uint32_t word) {
        const std::lock_guard lock(mutex_);
        text_[0] = '\0';
        decode_(&decoder_, &word);
        return text_.data();
    }

private:
    using Disassembler = vixl::aarch64::Disassembler;

    void (*decode_)(void*, const void*) =
        vixl_function<void*, const void*>("_ZN4vixl7aarch647Decoder6DecodeEPKNS0_11InstructionE");
    std::mutex mutex_;
    vixl::aarch64::Decoder decoder_;
    alignas(Disassembler) std::array<std::byte, sizeof(Disassembler)> disassembler_ = {};
    std::array<char, 256> text_ = {};
};

// VIXL gives most system registers only as numbers. These are the ones that hot code uses.
constexpr std::pair<std::string_view, std::string_view> system_registers[] = {
    {"S3_3_c13_c0_2", "tpidr_el0"},  {"S3_3_c13_c0_3", "tpidrro_el0"},
    {"S3_0_c13_c0_4", "tpidr_el1"},  {"S3_4_c13_c0_2", "tpidr_el2"},
    {"S3_0_c4_c1_0", "sp_el0"},      {"S3_3_c4_c2_1", "daif"},
    {"S3_3_c4_c4_1", "fpsr"},        {"S3_3_c14_c0_0", "cntfrq_el0"},
    {"S3_3_c14_c0_1", "cntpct_el0"}, {"S3_3_c14_c0_2", "cntvct_el0"},
    {"S3_3_c0_c0_1", "ctr_el0"},     {"S3_3_c0_c0_7", "dczid_el0"},
    {"S3_0_c0_c0_0", "midr_el1"},    {"S3_3_c9_c13_0", "pmccntr_el0"}};

}  // namespace

Text disassemble_arm64(Bytes code, uint64_t address) {
    if (code.size() < 4)
        return {".inst", "", static_cast<uint8_t>(code.size())};
    static Vixl vixl;
    const uint32_t word = arm64_word(code);
    const std::optional<Instruction> instruction = decode_arm64(code, address, nullptr);
    const std::string line = instruction ? vixl.text_of(word) : "";
    if (!instruction || line.empty() || line.starts_with("unallocated") ||
        line.starts_with("unimplemented") || line.find('(') == line.find(' ') + 1)
        return {".inst", fmt::format("{:#010x}", word), 4};

    const size_t space = std::min(line.find(' '), line.size());
    Text text = {line.substr(0, space), line.substr(std::min(space + 1, line.size())), 4};
    std::string& operands = text.operands;
    // VIXL repeats a number in brackets, in another form. That of a floating-point one is its
    // value.
    if (const size_t bracket = operands.find(" ("); bracket != std::string::npos) {
        const size_t last = operands.rfind(' ', bracket - 1) + 1;
        const std::string other = operands.substr(bracket + 2, operands.size() - bracket - 3);
        operands.resize(bracket);
        if (const auto place = instruction->target ? instruction->target : instruction->reference)
            operands.replace(last, std::string::npos, fmt::format("{:x}", *place));
        else if (text.mnemonic.starts_with('f'))
            operands.replace(last, std::string::npos, "#" + other);
    }
    for (const auto& [theirs, usual] : {std::pair{"hs", "cs"}, std::pair{"lo", "cc"}}) {
        if (text.mnemonic.starts_with("b.") && text.mnemonic.ends_with(theirs))
            text.mnemonic.replace(2, 2, usual);
        else if (operands.ends_with(fmt::format(", {}", theirs)))
            operands.replace(operands.size() - 2, 2, usual);
    }
    if (const size_t at = operands.find("S3_"); at != std::string::npos) {
        const std::string numbers = operands.substr(at, operands.find(',', at) - at);
        for (const auto& [number, name] : system_registers) {
            if (number == numbers)
                operands.replace(at, numbers.size(), name);
        }
    }
    return text;
}

}  // namespace perfx::isa

// Decoder's inline constructor calls this. It is hidden, so the library still binds to its own.
__attribute__((visibility("hidden"))) void vixl::aarch64::Decoder::ConstructDecodeGraph() {
    perfx::isa::vixl_function<void*>("_ZN4vixl7aarch647Decoder20ConstructDecodeGraphEv")(this);
}
