// SPDX-License-Identifier: GPL-2.0
#include "unwind/code_rules.h"

#include <array>

#include "isa/frames.h"

namespace perfx {
namespace {

Recovery in_slot(uint8_t target, int offset) {
    return {Recovery::How::at_offset, 0, target, offset};
}

// As at a function's first instruction, after `pushed` further bytes.
FrameRule rule_at_entry(Architecture architecture, int pushed) {
    using enum Recovery::How;
    const RegisterRoles roles = RegisterRoles::of(architecture);
    if (architecture == Architecture::x86_64)
        return {{from_register, roles.stack_pointer, 0, 8 + pushed}, in_slot(0, -8), {}};
    return {
        {from_register, roles.stack_pointer, 0, pushed}, {from_register, roles.return_address}, {}};
}

// The x86-64 pushes that start in `code` from `first` up to `end`. `code` starts with a stub.
int pushes_between(Bytes code, size_t first, size_t end) {
    int count = 0;
    for (size_t at = 0; at < std::min(end, code.size());) {
        const auto instruction = isa::decode(Architecture::x86_64, code.subspan(at), at);
        if (!instruction)
            break;
        const bool is_push = std::ranges::any_of(instruction->accesses(), [](const auto& operand) {
            return operand.kind == isa::MemoryOperand::Kind::stack;
        });
        count += is_push && at >= first ? 1 : 0;
        at += instruction->length;
        // The header's jump to the resolver is followed by padding.
        if (end > code.size() && instruction->flow == isa::Flow::jump)
            break;
    }
    return count;
}

// What a stub has put on the stack before the instruction at `at` in its section.
int pushed_in_plt(Bytes plt, bool is_lazy, Architecture architecture, size_t at) {
    constexpr size_t stub_size = 16;
    if (!is_lazy)
        return 0;
    if (architecture == Architecture::arm64) {
        // Only the header pushes, with `stp x16, x30, [sp, #-16]!`.
        constexpr uint32_t push_pair = 0xa9bf7bf0;
        for (size_t i = 0; at < 2 * stub_size && i + 4 <= std::min(at, plt.size()); i += 4) {
            if (load<uint32_t>(plt.data() + i, false) == push_pair)
                return 16;
        }
        return 0;
    }
    // The header enters the resolver with two words pushed. In most layouts a stub has pushed the
    // first. mold's header is twice as long, and pushes both.
    const Bytes header = plt.first(std::min(plt.size(), 2 * stub_size));
    const auto headers_own = static_cast<size_t>(pushes_between(header, 0, SIZE_MAX));
    if (at < headers_own * stub_size)
        return 8 * (2 - pushes_between(header, at, SIZE_MAX));
    return 8 * pushes_between(plt.subspan(at - at % stub_size), 0, at % stub_size);
}

// How many arm64 instructions that do not branch there are from `offset` on, or before it.
size_t straight_run(Bytes image, uint64_t offset, bool backwards) {
    constexpr size_t longest = 24;
    size_t count = 0;
    for (; count < longest; count++) {
        const uint64_t at = backwards ? offset - 4 * (count + 1) : offset + 4 * count;
        const auto instruction = at < image.size()
                                     ? isa::decode(Architecture::arm64, image.subspan(at), at)
                                     : std::nullopt;
        if (!instruction || instruction->flow != isa::Flow::ordinary)
            break;
    }
    return count;
}

// For the place after arm64 `code`, at whose start the function had no frame. Nothing unless the
// code is a part of a prologue.
std::optional<FrameRule> rule_after_prologue(Bytes code) {
    constexpr uint8_t sp = 31, fp = 29;
    FrameRule rule = rule_at_entry(Architecture::arm64, 0);
    // This is how far the stack pointer is below the CFA.
    int32_t depth = 0;
    for (size_t at = 0; at < code.size(); at += 4) {
        const auto word = load<uint32_t>(code.data() + at, false);
        const auto instruction = isa::decode(Architecture::arm64, code.subspan(at), at);
        const auto immediate = static_cast<int32_t>((word >> 10 & 0xfff) << 12 * (word >> 22 & 1));
        const isa::MemoryOperand operand =
            instruction ? instruction->operands[0] : isa::MemoryOperand();
        // stp x29, x30, [sp, ...]
        if ((word & 0xff407fff) == 0xa9007bfd)
            rule.restored = {in_slot(fp, static_cast<int>(operand.displacement) - depth)};
        // add x29, sp, #immediate
        if ((word & 0xff8003ff) == 0x910003fd)
            rule.cfa = {Recovery::How::from_register, fp, 0, depth - immediate};
        // sub sp, sp, #immediate
        if ((word & 0xff8003ff) == 0xd10003ff)
            depth += immediate;
        else if (operand.base == sp && operand.writeback < 0)
            depth -= operand.writeback;
        else if (instruction && instruction->writes(sp) && (word & 0xff80001f) != 0x9200001f)
            return std::nullopt;
    }
    // After `and sp, ...` has realigned the stack, the frame pointer is always set.
    if (rule.cfa.source == sp)
        rule.cfa.number = depth;
    return depth > 0 ? std::optional(rule) : std::nullopt;
}

}  // namespace

FrameRule signal_frame_rule(Architecture architecture) {
    FrameRule rule = {{Recovery::How::from_register, RegisterRoles::of(architecture).stack_pointer},
                      {},
                      {},
                      true};
    if (architecture == Architecture::x86_64) {
        // The stack pointer is at a ucontext, whose sigcontext has the registers in this order.
        constexpr int first = 40;
        constexpr auto order =
            std::to_array<uint8_t>({8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7});
        for (int offset = first; const uint8_t number : order)
            rule.restored.push_back(in_slot(number, std::exchange(offset, offset + 8)));
        rule.return_address = in_slot(0, first + 8 * order.size());
        return rule;
    }
    // A siginfo, the start of a ucontext and the fault's address come before x0 to x30, sp and pc.
    constexpr int first = 128 + 176 + 8;
    for (uint8_t number = 0; number < 32; number++)
        rule.restored.push_back(in_slot(number, first + 8 * number));
    rule.return_address = in_slot(0, first + 8 * 32);
    return rule;
}

std::optional<FrameRule> plt_rule(const ElfFile& file, Architecture architecture, uint64_t offset) {
    for (const std::string_view name : {".plt", ".plt.got", ".plt.sec", ".iplt"}) {
        const Section* section = file.section(name);
        const Bytes plt = section != nullptr ? file.content(*section) : Bytes();
        // A static program's .plt has stubs of another size, and no resolver.
        if (section != nullptr && offset - section->sh_offset < plt.size())
            return rule_at_entry(architecture,
                                 pushed_in_plt(plt, name == ".plt" && file.section(".dynsym"),
                                               architecture, offset - section->sh_offset));
    }
    return std::nullopt;
}

std::optional<FrameRule> arm64_edge_rule(Bytes image, uint64_t offset, const FrameRule& listed) {
    constexpr Architecture arm64 = Architecture::arm64;
    if (listed.cfa.is_in_register(isa::stack_pointer(arm64)) && listed.cfa.number == 0) {
        const size_t size = 4 * straight_run(image, offset, true);
        return rule_after_prologue(image.subspan(offset - size, size));
    }
    const uint64_t end = offset + 4 * straight_run(image, offset, false);
    const auto last =
        end < image.size() ? isa::decode(arm64, image.subspan(end), end) : std::nullopt;
    return last && last->flow == isa::Flow::ret ? followed_rule(image, arm64, offset, false)
                                                : std::nullopt;
}

std::optional<FrameRule> followed_rule(Bytes image, Architecture architecture, uint64_t offset,
                                       bool is_return) {
    const auto found = isa::follow_to_return(
        architecture, [&](uint64_t at) { return at < image.size() ? image.subspan(at) : Bytes(); },
        offset, is_return);
    if (!found)
        return std::nullopt;
    const auto recovery_of = [](const isa::SavedRegister& saved, uint8_t target) {
        using enum isa::SavedRegister::Place;
        return saved.place == on_stack ? in_slot(target, saved.offset)
               : saved.place == in_register
                   ? Recovery{Recovery::How::from_register, saved.number, target}
                   : Recovery{Recovery::How::undefined, 0, target};
    };
    FrameRule rule = {{Recovery::How::from_register, found->cfa_register, 0, found->cfa_offset},
                      recovery_of(found->return_address, 0),
                      {}};
    for (uint8_t number = 0; number < isa::register_count; number++) {
        const Recovery recovery = recovery_of(found->registers[number], number);
        if ((RegisterRoles::of(architecture).callee_saved >> number & 1) != 0 &&
            !recovery.is_in_register(number))
            rule.restored.push_back(recovery);
    }
    return rule;
}

}  // namespace perfx
