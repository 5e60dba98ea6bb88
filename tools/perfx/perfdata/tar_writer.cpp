// SPDX-License-Identifier: GPL-2.0
#include "perfdata/tar_writer.h"

#include <ctime>
#include <fmt/core.h>

#include "perfdata/tar_header.h"

namespace perfx {
namespace {

void put_text(std::span<char> field, std::string_view text) {
    text.copy(field.data(), field.size());
}

// In octal, or if that does not fit, in binary after a set bit.
void put_number(std::span<char> field, uint64_t number) {
    const std::string digits = fmt::format("{:0{}o}", number, field.size() - 1);
    if (digits.size() < field.size())
        return put_text(field, digits);
    for (size_t i = field.size() - 1; number != 0; i--, number >>= 8)
        field[i] = static_cast<char>(number);
    field[0] = '\x80';
}

}  // namespace

TarWriter::TarWriter(Sink sink)
    : sink_(std::move(sink)),
      buffer_(ZSTD_CStreamOutSize(), '\0'),
      zstd_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
    if (!zstd_)
        throw std::bad_alloc();
    ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
}

void TarWriter::compress(Bytes bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    for (bool done = false; !done;) {
        ZSTD_outBuffer out{buffer_.data(), buffer_.size(), 0};
        const size_t left = ZSTD_compressStream2(zstd_.get(), &out, &in, directive);
        if (ZSTD_isError(left) != 0)
            throw Error(fmt::format("cannot compress the archive: {}", ZSTD_getErrorName(left)));
        sink_({buffer_.data(), out.pos});
        done = directive == ZSTD_e_continue ? in.pos == in.size : left == 0;
    }
}

void TarWriter::write(Bytes content) {
    // The first header is flushed, so that a few bytes tell what even a damaged file is.
    compress(content, written_ == 0 && !content.empty() ? ZSTD_e_flush : ZSTD_e_continue);
    written_ += content.size();
}

void TarWriter::fill_block() {
    write(bytes_of(std::string(tar_padding(written_), '\0')));
}

void TarWriter::write_header(char type, std::string_view name, uint64_t size,
                             std::string_view target) {
    TarHeader header{};
    header.type = type;
    put_text(header.name, name);
    put_text(header.target, target);
    put_text(header.signature, "ustar  ");
    put_number(header.mode, type == tar_type::symbolic_link ? 0777 : 0600);
    put_number(header.uid, 0);
    put_number(header.gid, 0);
    put_number(header.size, size);
    put_number(header.time, static_cast<uint64_t>(time(nullptr)));
    put_number(header.checksum, header.sum());
    fill_block();
    write(bytes_of(header.bytes()));
}

void TarWriter::start_entry(char type, std::string_view name, uint64_t size,
                            std::string_view target) {
    const auto spill = [&](char long_type, std::string_view text) {
        if (text.size() < sizeof(TarHeader::name))
            return;
        write_header(long_type, "././@LongLink", text.size() + 1, {});
        write(bytes_of(std::string(text) + '\0'));
    };
    spill(tar_type::long_target, target);
    spill(tar_type::long_name, name);
    write_header(type, name, size, target);
}

void TarWriter::start_file(std::string_view name, uint64_t size) {
    start_entry(tar_type::file, name, size, {});
}

void TarWriter::add_link(std::string_view name, std::string_view target) {
    start_entry(tar_type::symbolic_link, name, 0, target);
}

void TarWriter::finish() {
    fill_block();
    compress(bytes_of(std::string(2 * tar_block, '\0')), ZSTD_e_end);
}

}  // namespace perfx
