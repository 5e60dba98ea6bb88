// SPDX-License-Identifier: GPL-2.0
// A libFuzzer target: every input is an Arm SPE trace.
#include "analysis/session/spe_chunks.h"
#include "fuzz/require.h"
#include "spe/erase.h"

namespace perfx {
namespace {

struct Found {
    size_t at = 0;
    std::optional<uint64_t> timestamp = {};
    std::array<std::optional<uint64_t>, SpeShape::field_count> fields = {};
    unsigned events = 0;

    bool operator==(const Found&) const = default;
};

// It takes the values from the packets, and nothing from a shape.
Found by_packets(const SpeBytes& data, size_t at, size_t until) {
    using enum SpePacket::Kind;
    Found found = {.at = at, .events = Itrace::instructions};
    int operation_class = spe::other_class;
    while (at < until) {
        const SpePacket packet = read_spe_packet(data.bytes.subspan(at), data.offset + at);
        at += packet.size;
        if (packet.kind == timestamp)
            found.timestamp = packet.payload;
        else if (packet.kind == address && packet.index <= spe::physical_index)
            found.fields.at(SpeShape::pc + packet.index) = packet.payload;
        else if (packet.kind == counter && packet.index < 3)
            found.fields.at(SpeShape::total_latency + packet.index) = packet.payload;
        else if (packet.kind == context)
            found.fields[SpeShape::context] = packet.payload;
        else if (packet.kind == events)
            found.fields[SpeShape::events] = packet.payload;
        else if (packet.kind == source)
            found.fields[SpeShape::source] = packet.payload;
        else if (packet.kind == operation)
            found.fields[SpeShape::operation] = packet.payload;
        operation_class =
            packet.kind == operation ? static_cast<int>(packet.index) : operation_class;
    }
    for (size_t i = 0; i < spe_events.size(); i++) {
        if ((found.fields[SpeShape::events].value_or(0) & spe_events[i].happened) != 0 ||
            spe_events[i].operation_class == operation_class)
            found.events |= 1U << i;
    }
    return found;
}

Found by_shape(const SpeRecord& record, size_t at) {
    Found found = {.at = at, .events = record.events};
    if (record.timestamp != nullptr)
        found.timestamp = spe::word_at(record.timestamp);
    for (size_t i = 0; i < SpeShape::field_count; i++) {
        if (record.shape->has(SpeShape::Field{i}))
            found.fields[i] = record.read(SpeShape::Field{i});
    }
    return found;
}

void compare(SpeDecoder& decoder, unsigned wanted, Bytes trace, uint64_t offset, std::byte beyond) {
    // No more than was promised, so that the sanitizer sees a read past that.
    std::vector<std::byte> padded(trace.size() + SpeDecoder::slack, beyond);
    std::ranges::copy(trace, padded.begin());
    const SpeBytes data = {Bytes(padded).first(trace.size()), offset};

    std::vector<Found> expected, actual;
    uint64_t bad_records = 0, bad_bytes = 0;
    for (size_t at = data.skip_padding(0); at < trace.size();) {
        const auto shape = data.shape_at(at);
        const size_t end = shape ? at + shape->size : data.next_record(at + 1);
        if (!shape) {
            bad_records++;
            bad_bytes += end - at;
        } else if (Found found = by_packets(data, at, end); (found.events &= wanted) != 0) {
            expected.push_back(found);
        }
        at = data.skip_padding(end);
    }

    decoder.start(data);
    for (auto batch = decoder.next(); !batch.empty(); batch = decoder.next()) {
        for (const SpeRecord& record : batch)
            actual.push_back(by_shape(record, static_cast<size_t>(record.start - padded.data())));
    }
    require(actual == expected, "the decoder finds what parsing each packet finds");
    require(decoder.bad_records() == bad_records && decoder.bad_bytes() == bad_bytes,
            "the decoder counts the same damage");

    for (const Found& found : actual) {
        for (const uint64_t midr : {0x410fd0c0, 0x480fd060})
            spe_data_source(spe_sources_of(midr), found.fields[SpeShape::operation].value_or(0),
                            found.fields[SpeShape::events].value_or(0),
                            found.fields[SpeShape::source]);
    }
}

// No input is as long as a chunk, so it is repeated.
void cut_into_chunks(Bytes trace) {
    std::vector<std::byte> repeated;
    while (repeated.size() < 3 * Window::capacity / 2 + trace.size())
        repeated.insert(repeated.end(), trace.begin(), trace.end());
    Input input = Input::temporary("the trace");
    input.append(repeated);

    Recording recording;
    recording.streams.push_back(
        {std::make_shared<Input>(std::move(input)), 0, repeated.size(), false});
    recording.scan.traces.push_back({0, 0, -1, 0, 0, repeated.size(), 0});
    add_spe_chunks(recording, CounterClock{.shift = 3, .multiplier = 5}, 1);

    uint64_t covered = 0;
    SpeChunkDecoder decoder(recording, Itrace::instructions);
    for (const Chunk& chunk : recording.scan.chunks) {
        require(chunk.offset == covered && chunk.size > 0, "each chunk follows the last");
        covered += chunk.size;
        decoder.start(chunk);
        for (const SpeRecord& record : decoder.next())
            require(decoder.offset_of(record) < chunk.size, "a record lies in its chunk");
    }
    require(covered == repeated.size(), "the chunks cover the trace");
}

void read_as_trace(Bytes trace) {
    const unsigned wanted = trace.size() % 2 == 0 ? Itrace().events : Itrace::accesses().events;
    SpeDecoder decoder(wanted);
    compare(decoder, wanted, trace, 0, spe::end_header);
    // Now it knows the shapes, and alignment packets have other sizes.
    compare(decoder, wanted, trace, 3, spe::padding_header);

    std::vector<std::byte> copy(trace.begin(), trace.end());
    erase_spe_contexts(copy);
    // These take far longer than the rest.
    if (trace.size() % 8 == 1)
        spe_dump(trace);
    if (trace.size() % 32 == 3)
        cut_into_chunks(trace);
}

}  // namespace
}  // namespace perfx

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    perfx::read_as_trace(std::as_bytes(std::span(data, size)));
    return 0;
}
