// SPDX-License-Identifier: GPL-2.0
// A libFuzzer target: every input is machine code, for each architecture in turn.
#include "accesses/access_finder.h"
#include "fuzz/require.h"
#include "isa/frames.h"
#include "symbols/types/function_code.h"

namespace perfx {
namespace {

void check_instruction(Architecture architecture, Bytes code, uint64_t address) {
    const auto instruction = isa::decode(architecture, code, address);
    for (const isa::Syntax syntax : {isa::Syntax::att, isa::Syntax::intel}) {
        const isa::Text text = isa::disassemble(architecture, code, address, syntax);
        require(text.length > 0 && text.length <= code.size(), "the text is of some of the bytes");
        require(!text.mnemonic.empty(), "there is a mnemonic");
        require(!instruction || instruction->length == text.length, "the lengths agree");
    }
    if (!instruction)
        return;
    for (const isa::MemoryOperand& operand : instruction->accesses()) {
        require(operand.reads || operand.writes, "an access reads or writes");
        require(operand.writeback == 0 || instruction->writes(operand.base),
                "a base that moves is written");
    }
}

void check_blocks(Architecture architecture, Bytes code) {
    const FunctionCode function(architecture, {{0x1000, std::string(text_of(code))}});
    size_t next = 0;
    for (const CodeBlock& block : function.blocks) {
        require(block.first == next && block.end > next, "each block starts where one ends");
        next = block.end;
    }
    require(next == function.steps.size(), "every instruction is in a block");
}

void read_as_code(Architecture architecture, Bytes code) {
    check_blocks(architecture, code);
    // Addresses wrap around in the middle of the input.
    const uint64_t start = 0 - code.size() / 8 * 4;
    const isa::CodeReader read = [&](uint64_t address) {
        return address - start < code.size() ? code.subspan(address - start) : Bytes();
    };
    for (size_t at = 0; at < code.size(); at += architecture == Architecture::arm64 ? 4 : 1) {
        check_instruction(architecture, code.subspan(at), start + at);
        isa::ends_with_call(architecture, code.first(at));
        isa::is_signal_return(architecture, read, start + at);
        if (at >= 16)
            continue;
        const auto rule =
            isa::follow_to_return(architecture, read, start + at, code.size() % 2 == 1);
        require(!rule || (rule->cfa_offset >= 0 &&
                          rule->return_address.place != isa::SavedRegister::Place::unknown),
                "a rule has a frame and a return address");
    }
}

// The input is a thread's code, its stack and its registers too.
void find_accesses(Architecture architecture, Bytes input) {
    struct Thread final : LiveThread {
        explicit Thread(Bytes all) : memory(all) {}
        uint64_t space_of(uint64_t) const override { return 1; }
        size_t read(uint64_t address, std::span<std::byte> into) override {
            const Bytes from = address < memory.size() ? memory.subspan(address) : Bytes();
            const size_t size = std::min(from.size(), into.size());
            std::copy_n(from.begin(), size, into.begin());
            return size;
        }
        std::optional<uint64_t> segment_base(isa::MemoryOperand::Segment) override { return 8; }

        Bytes memory;
    } thread(input);
    // These are the registers before the instruction pointer.
    const size_t count = std::min<size_t>(input.size() / 8, 8);
    RecordedEvent event{};
    event.attr.sample_regs_user = (uint64_t{1} << count) - 1;
    Sample sample;
    sample.event = &event;
    sample.misc = PERF_RECORD_MISC_USER;
    sample.user_registers = {PERF_SAMPLE_REGS_ABI_64, {input.data(), count, false}};
    sample.user_stack = input;
    AccessFinder finder(architecture);
    for (; sample.ip < input.size(); sample.ip++) {
        const FoundAccess found =
            finder.find(sample, {CodeRegion::Kind::jit, 0, UINT64_MAX}, &thread);
        require(has_address(found.details.finding) ? found.is_access() : found.address == 0,
                "only an access that was resolved has an address");
    }
}

}  // namespace
}  // namespace perfx

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    for (const auto architecture : {perfx::Architecture::x86_64, perfx::Architecture::arm64}) {
        perfx::read_as_code(architecture, std::as_bytes(std::span(data, size)));
        perfx::find_accesses(architecture, std::as_bytes(std::span(data, size)));
    }
    return 0;
}
