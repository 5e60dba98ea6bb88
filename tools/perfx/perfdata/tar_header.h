// SPDX-License-Identifier: GPL-2.0
// The block before each entry of a tar file. libarchive is not used: its writer links all its
// formats, and so libxml2 and ICU, whose loading would slow every start of perfx.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>

namespace perfx {

struct TarHeader {
    template <size_t Size>
    using Field = std::array<char, Size>;

    Field<100> name;
    Field<8> mode, uid, gid;
    Field<12> size, time;
    Field<8> checksum;
    char type;
    Field<100> target;
    // "ustar\0" "00" in POSIX's form, and "ustar  \0" in GNU's.
    Field<8> signature;
    Field<80> owner_and_device;
    // Only in POSIX's form.
    Field<155> directory;
    Field<12> padding;

    std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof(*this)}; }

    // What `checksum` should say.
    uint64_t sum() const {
        TarHeader blanked = *this;
        blanked.checksum.fill(' ');
        const std::string_view all = blanked.bytes();
        return std::accumulate(all.begin(), all.end(), uint64_t{0},
                               [](uint64_t total, unsigned char byte) { return total + byte; });
    }
};

inline constexpr size_t tar_block = 512;
static_assert(sizeof(TarHeader) == tar_block);

inline size_t tar_padding(uint64_t size) {
    return (tar_block - size % tar_block) % tar_block;
}

namespace tar_type {
inline constexpr char file = '0', hard_link = '1', symbolic_link = '2', directory = '5';
// These four describe the next entry, or all.
inline constexpr char long_name = 'L', long_target = 'K', pax = 'x', pax_for_all = 'g';
}  // namespace tar_type

}  // namespace perfx
