// SPDX-License-Identifier: GPL-2.0
#include "perfdata/decompress.h"

#include <fmt/core.h>
#include <zstd.h>

namespace perfx {
namespace {

constexpr uint64_t first_allowance = uint64_t{16} << 20;

class Unpacker {
public:
    Unpacker(const Stream& stream, Losses& losses)
        : stream_(stream),
          losses_(losses),
          copy_(Input::temporary(fmt::format("the decompressed {}", stream.input->name()))) {}

    void add_plain(uint64_t offset, uint64_t length, Window& window) {
        for (const uint64_t end = offset + length; offset < end;) {
            const Bytes bytes = window.at(offset, 1);
            const size_t size = std::min<uint64_t>(bytes.size(), end - offset);
            emit(bytes.first(size));
            offset += size;
        }
    }

    void add_compressed(uint64_t offset, const Record& record) {
        ByteReader in = record.body();
        uint64_t size = in.rest().size();
        if (record.type == record_type::compressed2 && size >= 8)
            size = in.read<uint64_t>();
        const Bytes data = in.rest().first(std::min<uint64_t>(size, in.rest().size()));
        if (broken_ && !starts_a_frame(data)) {
            broken_->skipped += record.size;
            return;
        }
        if (broken_)
            report_and_restart();
        last_offset_ = offset;
        std::string fault = unpack(data);
        if (size > data.size())
            fault = fmt::format("its length of {} runs past its record", size);
        if (!fault.empty())
            broken_ = {offset, record.size, fault};
    }

    // The damage that cut it has been reported.
    void add_remnant(const Remnant& remnant, Window& window) {
        constexpr size_t longest_header = 16;
        if (broken_ || remnant.size <= longest_header)
            return;
        const Bytes bytes = window.at(remnant.offset, remnant.size).first(remnant.size);
        const Record record = record_at(bytes, stream_.swapped);
        last_offset_ = remnant.offset;
        unpack(bytes.subspan(record.type == record_type::compressed2 ? longest_header
                                                                     : record_header_size));
        note_gap(remnant.offset);
    }

    void note_gap(uint64_t offset) {
        if (!broken_ && last_offset_)
            broken_ = {offset, 0, "it depends on the damaged bytes before it"};
    }

    Stream finish() {
        if (!broken_ && !pending_.empty())
            broken_ = {last_offset_.value_or(0), pending_.size(), "it ends inside a record"};
        if (broken_)
            report_and_restart();
        copy_.append(bytes_of(output_));
        const uint64_t size = copy_.size();
        return {std::make_shared<Input>(std::move(copy_)), 0, size, stream_.swapped};
    }

private:
    struct Break {
        uint64_t offset;
        uint64_t skipped;
        std::string cause;
    };

    static bool starts_a_frame(Bytes data) { return text_of(data).starts_with("\x28\xb5\x2f\xfd"); }

    void report_and_restart() {
        if (broken_->skipped > 0)
            losses_.add(Loss::damaged_bytes, broken_->skipped,
                        fmt::format("{} has unusable compressed data at offset {:#x}, as {}: {} "
                                    "bytes skipped",
                                    stream_.input->name(), broken_->offset, broken_->cause,
                                    broken_->skipped));
        broken_.reset();
        pending_.clear();
        ZSTD_DCtx_reset(zstd_.get(), ZSTD_reset_session_only);
    }

    void spend(uint64_t& allowance, uint64_t size) const {
        if (size > allowance)
            throw Error(fmt::format("{} grows past the limit when decompressed: {} times, or {} "
                                    "for records other than samples",
                                    stream_.input->name(), max_expansion, max_side_band_expansion),
                        "if it is a true recording, unpack it with `perf inject -o NEW`");
        allowance -= size;
    }

    // Returns what is wrong, if anything.
    std::string unpack(Bytes data) {
        allowance_ += data.size() * max_expansion;
        side_band_allowance_ += data.size() * max_side_band_expansion;
        ZSTD_inBuffer in = {data.data(), data.size(), 0};
        for (bool full = true; full || in.pos < in.size;) {
            ZSTD_outBuffer out = {block_.data(), block_.size(), 0};
            const size_t result = ZSTD_decompressStream(zstd_.get(), &out, &in);
            spend(allowance_, out.pos);
            pending_.append(block_, 0, out.pos);
            if (!emit_whole_records())
                return "it holds something other than records";
            if (ZSTD_isError(result) != 0)
                return fmt::format("zstd says \"{}\"", ZSTD_getErrorName(result));
            full = out.pos == out.size;
        }
        return "";
    }

    // A record can span two compressed ones, with plain ones between them.
    bool emit_whole_records() {
        const Bytes bytes = bytes_of(pending_);
        size_t whole = 0;
        bool is_sound = true;
        while (bytes.size() - whole >= record_header_size) {
            const Record record = record_at(bytes.subspan(whole), stream_.swapped);
            is_sound = record.size >= record_header_size && record.length <= max_record_size;
            if (!is_sound || record.length > bytes.size() - whole)
                break;
            if (record.type != PERF_RECORD_SAMPLE)
                spend(side_band_allowance_, record.length);
            whole += record.length;
        }
        emit(bytes.first(whole));
        pending_.erase(0, whole);
        return is_sound;
    }

    void emit(Bytes bytes) {
        output_ += text_of(bytes);
        if (output_.size() >= Window::capacity) {
            copy_.append(bytes_of(output_));
            output_.clear();
        }
    }

    const Stream& stream_;
    Losses& losses_;
    Input copy_;
    std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> zstd_{ZSTD_createDCtx(), ZSTD_freeDCtx};
    std::string block_ = std::string(ZSTD_DStreamOutSize(), '\0');
    std::string pending_;
    std::string output_;
    uint64_t allowance_ = first_allowance;
    uint64_t side_band_allowance_ = first_allowance;
    std::optional<uint64_t> last_offset_;
    std::optional<Break> broken_;
};

}  // namespace

bool has_compressed_records(const Scan& scan) {
    return !scan.remnants.empty() || scan.record_counts.contains(record_type::compressed) ||
           scan.record_counts.contains(record_type::compressed2);
}

Stream decompress(const Stream& stream, const Scan& scan, Losses& losses, bool show_progress) {
    Progress progress(show_progress, "decompressing", stream.end - stream.begin);
    Unpacker unpacker(stream, losses);
    Window window(*stream.input, stream.end);
    auto remnant = scan.remnants.begin();
    const auto add_remnants_before = [&](uint64_t offset) {
        for (; remnant != scan.remnants.end() && remnant->offset < offset; ++remnant)
            unpacker.add_remnant(*remnant, window);
    };
    for (const Chunk& chunk : scan.chunks) {
        add_remnants_before(chunk.offset);
        if (chunk.follows_gap)
            unpacker.note_gap(chunk.offset);
        const uint64_t end = chunk.offset + chunk.size;
        for (uint64_t offset = chunk.offset; offset < end;) {
            const Record record = checked_record_at(window.at(offset, end - offset), stream);
            if (record.is_compressed())
                unpacker.add_compressed(offset, record);
            else
                unpacker.add_plain(offset, std::min(record.length, stream.end - offset), window);
            offset += record.length;
        }
        progress.advance(chunk.size);
    }
    add_remnants_before(stream.end);
    return unpacker.finish();
}

}  // namespace perfx
