// SPDX-License-Identifier: GPL-2.0
#include "spe/decoder.h"

#include <gtest/gtest.h>
#include <random>

#include "spe/itrace.h"

namespace perfx {
namespace {

// A record's offset, its timestamp and its fields.
using Found = std::vector<uint64_t>;

Found found(size_t at, const SpeShape& shape, const std::byte* record, const std::byte* time) {
    Found values = {at, time != nullptr ? spe::word_at(time) : 0};
    for (size_t field = 0; field < SpeShape::field_count; field++)
        values.push_back(shape.read(SpeShape::Field{field}, record));
    return values;
}

// Records of a few shapes with payloads that look like headers, and then some damage.
std::vector<std::byte> random_trace(std::mt19937& random) {
    constexpr auto headers =
        std::to_array<unsigned>({0xb0, 0x65, 0x49, 0x52, 0x99, 0x98, 0xb2, 0x9a, 0xb3, 0x43});
    std::vector<std::byte> bytes;
    const auto add_packet = [&](unsigned header) {
        bytes.push_back(std::byte(header));
        for (unsigned left = 1U << (header >> 4 & 3); left > 0; left--)
            bytes.push_back(std::byte(random() % 2 == 0 ? random() : headers[random() % 10]));
    };
    const unsigned variety = 1 + random() % 100;
    for (int record = 0; record < 300; record++) {
        std::minstd_rand shape(random() % variety + 1);
        // The rest of such a record passes for a whole one, so a lane can start in the wrong place.
        if (random() % 4 == 0)
            add_packet(0x64);
        for (const unsigned header : headers) {
            if (header == 0xb0 || shape() % 4 != 0)
                add_packet(header);
            bytes.resize(bytes.size() + (shape() % 16 == 0 ? shape() % 70 : 0));
        }
        bytes.resize(bytes.size() + (random() % 8 == 0 ? random() % 150 : 0));
        if (random() % 8 == 0)
            bytes.push_back(spe::end_header);
        else
            add_packet(0x71);
    }
    for (unsigned faults = random() % 20; faults > 0; faults--)
        bytes[random() % bytes.size()] = std::byte(random());
    bytes.resize(bytes.size() - random() % 20);
    return bytes;
}

TEST(SpeDecoder, FindsWhatParsingEachPacketFinds) {
    for (unsigned seed = 0; seed < 200; seed++) {
        std::mt19937 random(seed);
        std::vector<std::byte> bytes = random_trace(random);
        const size_t size = bytes.size();
        bytes.resize(size + SpeDecoder::slack, spe::end_header);
        const SpeBytes data = {Bytes(bytes).first(size)};

        std::vector<Found> expected, actual;
        uint64_t bad = 0;
        for (size_t at = data.skip_padding(0); at < size; at = data.skip_padding(at)) {
            const auto shape = data.shape_at(at);
            if (!shape) {
                bad++;
                at = data.next_record(at + 1);
                continue;
            }
            const std::byte* time = shape->has_timestamp ? &bytes[at + shape->size - 8] : nullptr;
            expected.push_back(found(at, *shape, &bytes[at], time));
            at += shape->size;
        }

        SpeDecoder decoder(Itrace::instructions);
        decoder.start(data);
        for (auto batch = decoder.next(); !batch.empty(); batch = decoder.next()) {
            for (const SpeRecord& record : batch)
                actual.push_back(found(record.start - bytes.data(), *record.shape, record.start,
                                       record.timestamp));
        }
        ASSERT_GT(expected.size(), 250) << seed;
        ASSERT_TRUE(actual == expected) << seed;
        ASSERT_EQ(decoder.bad_records(), bad) << seed;
    }
}

}  // namespace
}  // namespace perfx
