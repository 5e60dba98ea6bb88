// SPDX-License-Identifier: GPL-2.0
// A libFuzzer target: every input is a sample's registers and stack, and then the ELF file that its
// process maps. The sample is unwound from many of the file's addresses.
#include "fuzz/require.h"
#include "unwind/unwinder.h"

namespace perfx {
namespace {

constexpr size_t register_words = 33, stack_bytes = 512;
// Anonymous code follows the file.
constexpr uint64_t file_start = 0x10000, jit_start = 0x20000, jit_end = 0x21000;

class OneFile final : public CodeMap {
public:
    explicit OneFile(const FrameTable& table) : table_(table) {}

    CodeRegion code_at(uint64_t address) override {
        if (address < file_start || address >= jit_end)
            return {};
        if (address >= jit_start)
            return {CodeRegion::Kind::jit, jit_start, jit_end - 1};
        return {CodeRegion::Kind::binary, file_start, jit_start - 1, &table_, -file_start};
    }

private:
    const FrameTable& table_;
};

void unwind_everywhere(Bytes input) {
    ByteReader in(input);
    auto registers = in.read<std::array<uint64_t, register_words>>();
    const Bytes stack = in.take(stack_bytes);
    const ElfPointer file = ElfFile::from_memory(std::string(text_of(in.rest())), "input");
    const auto table = FrameTable::of(file, [] { return nullptr; });
    if (!table)
        return;

    const bool is_arm64 = table->architecture() == Architecture::arm64;
    RecordedEvent event{};
    event.attr.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.attr.sample_regs_user = is_arm64 ? 0x1'ffff'ffff : 0xff'01ff;
    Sample sample;
    sample.event = &event;
    sample.user_registers = {
        PERF_SAMPLE_REGS_ABI_64,
        {std::as_bytes(std::span(registers)).data(), is_arm64 ? 33U : 17U, false}};
    sample.user_stack = stack;
    sample.callchain = {stack.data(), stack_bytes / 8, false};

    OneFile code(*table);
    Unwinder unwinder(table->architecture(), Unwinder::Callers::returns);
    uint64_t& address = registers[is_arm64 ? 32 : 8];
    for (int i = 0; i < 64; i++, address += 4) {
        std::vector<uint64_t> chain;
        unwinder.unwind(sample, code, SIZE_MAX, chain);
        unwinder.caller_without_record(sample, address, code);
        require(!chain.empty(), "a chain has the sample");
        require(chain.size() <= 4 + 2 * stack_bytes / 8, "a chain is no longer than its stack");
        for (const uint64_t entry : std::span(chain).subspan(1))
            require((entry >= file_start && entry <= jit_end + 1) ||
                        code.code_at(chain[0]).kind == CodeRegion::Kind::not_code,
                    "each caller is in code");
    }
}

}  // namespace
}  // namespace perfx

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    if (size > 8 * perfx::register_words + perfx::stack_bytes)
        perfx::unwind_everywhere(std::as_bytes(std::span(data, size)));
    return 0;
}
