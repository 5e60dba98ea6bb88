// SPDX-License-Identifier: GPL-2.0
#include "base/text.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <random>

#include "base/bytes.h"
#include "base/line_buffer.h"

namespace perfx {
namespace {

using Strings = std::vector<std::string>;

TEST(Text, NumbersAreWholeOrNothing) {
    EXPECT_EQ(parse_decimal_or_hex("010"), 10U);
    EXPECT_EQ(parse_decimal_or_hex("0x1F"), 31U);
    EXPECT_EQ(parse_decimal_or_hex("18446744073709551615"), UINT64_MAX);
    for (const char* bad : {"", "0x", "-1", "1x", "1.5", " 1", "18446744073709551616"})
        EXPECT_EQ(parse_decimal_or_hex(bad), std::nullopt) << bad;
}

TEST(Text, SplitDropsSpaceAndEmptyPieces) {
    EXPECT_EQ(split(" a, b c ,,d,\r\n", ","), (std::vector<std::string_view>{"a", "b c", "d"}));
}

TEST(Text, SuggestsTheNearestOnly) {
    const Strings names{"bus-cycles", "cycles", "cs", "nvme0q1", "nvme0q2"};
    EXPECT_EQ(similar("cylces", names), Strings{"cycles"});
    EXPECT_EQ(similar("CYCLES", names), Strings{"cycles"});
    EXPECT_EQ(similar("nvme", names), (Strings{"nvme0q1", "nvme0q2"}));
    EXPECT_EQ(similar("keyboard", names), Strings{});
}

TEST(Text, PrintableKeepsTextAndDisarmsTheRest) {
    EXPECT_EQ(printable("größe 日本 🙂"), "größe 日本 🙂");
    EXPECT_EQ(printable("\033[2J\n\x7f"), "\\x1b[2J\\x0a\\x7f");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b") << "CSI as one character";
    EXPECT_EQ(printable("\xc0\xaf"), "\\xc0\\xaf") << "overlong";
    EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80") << "surrogate";
    EXPECT_EQ(printable("\xe6\x97"), "\\xe6\\x97") << "cut short";
}

TEST(ByteReader, StopsAtTheEnd) {
    const std::array<uint16_t, 3> words{1, 2, 3};
    ByteReader reader(std::as_bytes(std::span(words)));
    reader.take(4);
    EXPECT_THROW(reader.read<uint32_t>(), Error);
    EXPECT_EQ(reader.read<uint16_t>(), 3);
}

TEST(LineBuffer, WritesNumbersAsFmtDoes) {
    std::vector<uint64_t> values = {UINT64_MAX};
    for (uint64_t power = 1; power < UINT64_MAX / 10; power *= 10)
        values.insert(values.end(), {power - 1, power});
    std::mt19937_64 random(values.size());
    for (unsigned i = 0; i < 5000; i++)
        values.push_back(random() >> i % 64);
    for (const uint64_t value : values) {
        const size_t width = 1 + random() % 20;
        const auto with_sign = static_cast<int>(value);
        LineBuffer line;
        line.decimal(value, width).hex(value, width).decimal(with_sign, width) << '|';
        line.decimal(value, width, '0').hex(value, width, '0').decimal(value).hex(value);
        ASSERT_EQ(line.view(), fmt::format("{0:{1}}{0:{1}x}{2:{1}}|{0:0{1}}{0:0{1}x}{0}{0:x}",
                                           value, width, with_sign));
    }
}

}  // namespace
}  // namespace perfx
