// SPDX-License-Identifier: GPL-2.0
#include "output/export/kernel_mask.h"

#include <fmt/core.h>

#include "base/name_outline.h"
#include "base/text.h"

namespace perfx {
namespace {

// KASLR moves modules by whole pages of at least this size, so the bits below tell nothing.
constexpr unsigned unmoved_bits = 12;
constexpr uint64_t unmoved_mask = (uint64_t{1} << unmoved_bits) - 1;
// The addresses of code_address(). A module's has the number of its binary in the upper half.
constexpr uint64_t moved_image = uint64_t{0x80} << 56, moved_pages = uint64_t{0x90} << 56;

// Replaces each word for which `edit(word, all before it)` returns a text.
template <typename Edit>
std::string with_words_edited(std::string_view text, const Edit& edit) {
    std::string out;
    size_t copied = 0;
    for (size_t first = 0, end = 0; first < text.size(); first = ++end) {
        while (end < text.size() && is_word_byte(text[end]))
            end++;
        if (const auto edited = edit(text.substr(first, end - first), text.substr(0, first))) {
            out.append(text.substr(copied, first - copied)).append(*edited);
            copied = end;
        }
    }
    return out.append(text.substr(copied));
}

// Tracepoints write pointers with no "0x", and a few in decimal.
std::optional<uint64_t> address_in(std::string_view word) {
    if (word.starts_with("0x"))
        return parse_unsigned(word.substr(2), 16);
    if (word.size() == 8 || word.size() == 16)
        return parse_unsigned(word, 16);
    return word.size() == 20 ? parse_unsigned(word) : std::nullopt;
}

}  // namespace

std::string place_in_image(uint64_t offset) {
    return fmt::format("[kernel]+{:#x}", offset);
}

std::string KernelMask::text(std::string_view original) {
    if (!is_on_)
        return std::string(original);
    return with_words_edited(
        original,
        [&](std::string_view word, std::string_view before) -> std::optional<std::string> {
            if (before.ends_with("physical "))
                return physical_text(word);
            if (before.ends_with("raw=")) {
                std::string digits(word);
                blank_raw_pointers(digits);
                return digits;
            }
            const auto address = address_in(word);
            if (address && places_.is_randomized(*address))
                return place_of(*address);
            return std::nullopt;
        });
}

std::string KernelMask::physical_text(std::string_view original) const {
    return with_words_edited(original, [&](std::string_view word, std::string_view) {
        const auto address = is_on_ ? address_in(word) : std::nullopt;
        const auto offset = address ? image_.offset_of(*address) : std::nullopt;
        return offset ? std::optional(place_in_image(*offset)) : std::nullopt;
    });
}

// A tracepoint with no format is shown as its bytes, two digits each. Its fields are aligned to
// four bytes at least, and can be in either byte order.
void KernelMask::blank_raw_pointers(std::string& digits) const {
    const std::string given = digits;
    for (size_t at = 0; at + 16 <= given.size(); at += 8) {
        const uint64_t word = parse_unsigned(given.substr(at, 16), 16).value_or(0);
        if (places_.is_randomized(word) || places_.is_randomized(__builtin_bswap64(word)))
            digits.replace(at, 16, 16, 'x');
    }
}

std::string KernelMask::place_of(uint64_t address) {
    if (const auto offset = places_.offset_in_image(address))
        return place_in_image(*offset);
    if (const Mapping* module = places_.module_at(address))
        return fmt::format("{}+{:#x}", module->binary->short_name, address - module->start);
    const DataKind kind = session_.history().kernel_layout().kind_at(address);
    const bool is_of_an_area =
        kind == DataKind::direct_map || kind == DataKind::vmalloc || kind == DataKind::page_array;
    return fmt::format("[{} page {}]+{:#x}", is_of_an_area ? name_of(kind) : "kernel",
                       page_number(address), address & unmoved_mask);
}

uint64_t KernelMask::page_number(uint64_t address) {
    return uint64_t{pages_[std::array{address >> unmoved_bits}].number} + 1;
}

bool KernelMask::moves(const Mapping& mapping) const {
    return is_on_ && mapping.binary->is_of_the_kernel();
}

uint64_t KernelMask::code_address(const Location& frame) {
    const Mapping* mapping = frame.mapping;
    if (mapping != nullptr ? !moves(*mapping) : !is_on_ || !places_.is_randomized(frame.address))
        return frame.address;
    if (mapping != nullptr && !mapping->binary->is(ObjectSpec::Kind::kernel) && mapping->start != 0)
        return moved_image + (uint64_t{mapping->binary->number} << 32) +
               (frame.address - mapping->start);
    if (const auto offset = places_.offset_in_image(frame.address))
        return moved_image + *offset;
    return moved_pages + (page_number(frame.address) << unmoved_bits) +
           (frame.address & unmoved_mask);
}

}  // namespace perfx
