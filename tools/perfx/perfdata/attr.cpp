// SPDX-License-Identifier: GPL-2.0
#include "perfdata/attr.h"

#include <array>
#include <bit>

namespace perfx {
namespace {

constexpr bool host_is_big_endian = std::endian::native == std::endian::big;
constexpr size_t flags_offset = 40;
// precise_ip is the only one that is wider than a bit.
constexpr std::array flag_widths = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2};

// Little-endian compilers fill a word from its lowest bit, and big-endian ones from its highest.
uint64_t mirrored(uint64_t word, bool from_big_endian, std::span<const int> widths) {
    uint64_t result = 0;
    size_t field = 0;
    for (int low = 0; low < 64; field++) {
        const int width = field < widths.size() ? widths[field] : 1;
        const int high = 64 - low - width;
        const uint64_t mask = (uint64_t{1} << width) - 1;
        result |= from_big_endian ? (word >> high & mask) << low : (word >> low & mask) << high;
        low += width;
    }
    return result;
}

template <typename... Fields>
void swap_each(Fields&... fields) {
    ((fields = byte_swapped(fields)), ...);
}

}  // namespace

uint64_t first_field_lowest(uint64_t word, bool big_endian, std::span<const int> widths) {
    return big_endian ? mirrored(word, true, widths) : word;
}

Attr read_attr(Bytes bytes, bool swapped) {
    ByteReader reader(bytes, swapped);
    reader.read<uint32_t>();
    const auto stored = reader.read<uint32_t>();
    const uint32_t size = stored == 0 ? PERF_ATTR_SIZE_VER0 : stored;
    if (size < PERF_ATTR_SIZE_VER0 || size > bytes.size())
        throw Error("an event's description has an impossible size");

    Attr attr{};
    auto* raw = reinterpret_cast<std::byte*>(&attr);
    std::memcpy(raw, bytes.data(), std::min<size_t>(size, sizeof(attr)));
    if (swapped) {
        swap_each(attr.type, attr.config, attr.sample_period, attr.sample_type, attr.read_format,
                  attr.wakeup_events, attr.bp_type, attr.config1, attr.config2,
                  attr.branch_sample_type, attr.sample_regs_user, attr.sample_stack_user,
                  attr.clockid, attr.sample_regs_intr, attr.aux_watermark, attr.sample_max_stack,
                  attr.aux_sample_size, attr.sig_data, attr.config3);
        const uint64_t flags =
            mirrored(load<uint64_t>(raw + flags_offset, true), !host_is_big_endian, flag_widths);
        std::memcpy(raw + flags_offset, &flags, sizeof(flags));
    }
    attr.size = size;
    return attr;
}

uint64_t flags_of(const Attr& attr) {
    const auto* raw = reinterpret_cast<const std::byte*>(&attr);
    return first_field_lowest(load<uint64_t>(raw + flags_offset, false), host_is_big_endian,
                              flag_widths);
}

}  // namespace perfx
