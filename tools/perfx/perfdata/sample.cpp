// SPDX-License-Identifier: GPL-2.0
#include "perfdata/sample.h"

#include <array>
#include <bit>

namespace perfx {
namespace {

constexpr uint64_t branch_counters = uint64_t{1} << 19;
constexpr uint64_t registers_with_simd = 4;

// ByteReader throws, which is too slow for data that is being searched for good records.
template <bool swapped>
class Cursor {
public:
    explicit Cursor(Bytes bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

    template <typename T = uint64_t>
    T next() {
        if (left() < sizeof(T)) [[unlikely]] {
            overrun_ = true;
            return 0;
        }
        at_ += sizeof(T);
        return load<T>(at_ - sizeof(T), swapped);
    }

    Bytes take(uint64_t count, uint64_t each = 1) {
        if (count > max_record_size || each > max_record_size || count * each > left()) {
            overrun_ = true;
            return {};
        }
        at_ += count * each;
        return {at_ - count * each, at_};
    }

    Words words(uint64_t count, uint64_t each = 1) {
        const Bytes bytes = take(count, 8 * each);
        return {bytes.data(), bytes.size() / 8, swapped};
    }

    size_t left() const { return static_cast<size_t>(end_ - at_); }
    bool overrun() const { return overrun_; }

private:
    const std::byte* at_;
    const std::byte* end_;
    bool overrun_ = false;
};

size_t count_of(uint64_t bits) {
    return static_cast<size_t>(std::popcount(bits));
}

size_t time_words(const Attr& attr) {
    return count_of(attr.read_format &
                    (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

// A counter on its own has the times between its value and its id.
size_t words_per_total(const Attr& attr) {
    return 1 + count_of(attr.read_format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)) +
           ((attr.read_format & PERF_FORMAT_GROUP) != 0 ? 0 : time_words(attr));
}

template <typename In>
Registers read_registers(In& in, uint64_t mask) {
    Registers registers{in.next(), {}};
    if (registers.abi != PERF_SAMPLE_REGS_ABI_NONE)
        registers.values = in.words(count_of(mask));
    if ((registers.abi & registers_with_simd) != 0) {
        std::array<uint64_t, 4> shape{};
        for (uint64_t& number : shape)
            number = std::min<uint64_t>(in.next(), max_record_size);
        in.words(shape[0] * shape[1] + shape[2] * shape[3]);
    }
    return registers;
}

// The cursor goes by value, so that the caller's can stay in registers.
template <typename In>
[[gnu::noinline]] In read_lists(In in, const Attr& attr, Sample& sample) {
    const auto has = [&](uint64_t field) { return (attr.sample_type & field) != 0; };
    if (has(PERF_SAMPLE_READ)) {
        uint64_t count = 1;
        if ((attr.read_format & PERF_FORMAT_GROUP) != 0) {
            count = in.next();
            in.words(time_words(attr));
        }
        sample.totals = in.words(count, words_per_total(attr));
    }
    if (has(PERF_SAMPLE_CALLCHAIN))
        sample.callchain = in.words(in.next());
    if (has(PERF_SAMPLE_RAW))
        sample.raw = in.take(in.template next<uint32_t>());
    if (has(PERF_SAMPLE_BRANCH_STACK)) {
        const uint64_t count = in.next();
        if ((attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0)
            in.next();
        sample.branches = in.words(count, 3);
        if ((attr.branch_sample_type & branch_counters) != 0)
            in.words(count);
    }
    if (has(PERF_SAMPLE_REGS_USER))
        sample.user_registers = read_registers(in, attr.sample_regs_user);
    if (has(PERF_SAMPLE_STACK_USER)) {
        const Bytes room = in.take(in.next());
        sample.user_stack = room.empty() ? Bytes() : room.first(std::min(room.size(), in.next()));
    }
    return in;
}

template <bool swapped>
SampleFit decode(Bytes body, const Attr& attr, Sample& sample) {
    Cursor<swapped> in(body);
    const uint64_t fields = attr.sample_type;
    const auto has = [&](uint64_t field) { return (fields & field) != 0; };
    const auto read = [&](uint64_t field, uint64_t& into) {
        if (has(field))
            into = in.next();
    };
    uint64_t unused = 0;

    read(PERF_SAMPLE_IDENTIFIER, unused);
    read(PERF_SAMPLE_IP, sample.ip);
    if (has(PERF_SAMPLE_TID)) {
        sample.pid = in.template next<int32_t>();
        sample.tid = in.template next<int32_t>();
    }
    read(PERF_SAMPLE_TIME, sample.time);
    read(PERF_SAMPLE_ADDR, sample.addr);
    read(PERF_SAMPLE_ID, unused);
    read(PERF_SAMPLE_STREAM_ID, unused);
    if (has(PERF_SAMPLE_CPU)) {
        sample.cpu = in.template next<int32_t>();
        sample.handler = in.template next<uint32_t>();
    }
    sample.period = has(PERF_SAMPLE_PERIOD) ? in.next() : attr.sample_period;
    if (has(PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
            PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
        in = read_lists(in, attr, sample);
    if (has(PERF_SAMPLE_WEIGHT_STRUCT))
        sample.set_weights(in.next());
    else
        read(PERF_SAMPLE_WEIGHT, sample.weight);
    read(PERF_SAMPLE_DATA_SRC, sample.data_src);
    read(PERF_SAMPLE_TRANSACTION, sample.transaction);
    if (has(PERF_SAMPLE_REGS_INTR)) {
        Cursor<swapped> copy = in;
        sample.interrupt_registers = read_registers(copy, attr.sample_regs_intr);
        in = copy;
    }
    read(PERF_SAMPLE_PHYS_ADDR, sample.phys_addr);
    read(PERF_SAMPLE_CGROUP, sample.cgroup);
    read(PERF_SAMPLE_DATA_PAGE_SIZE, sample.data_page_size);
    read(PERF_SAMPLE_CODE_PAGE_SIZE, sample.code_page_size);
    if (has(PERF_SAMPLE_AUX))
        in.take(in.next());

    if (in.overrun())
        return SampleFit::too_short;
    // Padding may follow. Fields that we do not know are taken to come last.
    return in.left() == 0 || (in.left() < 8 && body.size() % 8 == 0) || has(~known_sample_fields)
               ? SampleFit::exact
               : SampleFit::with_bytes_left;
}

}  // namespace

SampleFit decode_any_fields(const Record& record, Sample& sample) {
    const Bytes body = record.bytes.subspan(record_header_size);
    const Attr& attr = sample.event->attr;
    return record.swapped ? decode<true>(body, attr, sample) : decode<false>(body, attr, sample);
}

Branch Sample::branch(size_t i) const {
    constexpr std::array widths = {1, 1, 1, 1, 16, 4, 2, 4};
    const bool big_endian = (std::endian::native == std::endian::big) != branches.swapped();
    const uint64_t flags = first_field_lowest(branches[3 * i + 2], big_endian, widths);
    const auto field = [&](int low, int width) {
        return static_cast<unsigned>(flags >> low) & ((1U << width) - 1);
    };
    const unsigned type = field(20, 4);
    return {.from = branches[3 * i],
            .to = branches[3 * i + 1],
            .mispredicted = field(0, 1) != 0,
            .predicted = field(1, 1) != 0,
            .in_transaction = field(2, 1) != 0,
            .aborted = field(3, 1) != 0,
            .cycles = field(4, 16),
            .type = type == PERF_BR_EXTEND_ABI ? type + 1 + field(26, 4) : type,
            .speculation = field(24, 2)};
}

size_t Sample::total_count() const {
    return totals.size() / words_per_total(event->attr);
}

Total Sample::total(size_t i) const {
    const Attr& attr = event->attr;
    const size_t first = i * words_per_total(attr);
    const size_t gap = (attr.read_format & PERF_FORMAT_GROUP) != 0 ? 0 : time_words(attr);
    return {.id = totals[first + 1 + gap], .value = totals[first]};
}

}  // namespace perfx
