// SPDX-License-Identifier: GPL-2.0
#include "perfdata/tar_reader.h"

#include <cstddef>
#include <cstring>
#include <fmt/core.h>
#include <zstd.h>

#include "base/text.h"
#include "perfdata/tar_header.h"

namespace perfx {
namespace {

Error cut_short(const Input& input) {
    return Error(fmt::format("{} is cut short, after {} bytes", input.name(), input.size()),
                 "copy the archive again, and compare the sizes");
}

Error damaged(const Input& input, std::string_view cause) {
    return Error(fmt::format("{} is damaged: {}", input.name(), cause),
                 "copy the archive again; `tar xf` may save a part of it");
}

// The tar stream, whether or not it is compressed.
class TarUnpacker {
public:
    explicit TarUnpacker(const Input& input) : input_(input), window_(input, input.size()) {
        if (!text_of(window_.at(0, 4)).starts_with("\x28\xb5\x2f\xfd"))
            return;
        zstd_.reset(ZSTD_createDCtx());
        if (!zstd_)
            throw std::bad_alloc();
        buffer_.resize(Window::capacity);
    }

    bool is_compressed() const { return zstd_ != nullptr; }
    uint64_t offset() const { return offset_; }
    bool has_ended() const { return ended_; }
    bool is_inside_frame() const { return inside_frame_; }

    // At most `most` bytes, and none only at the end.
    Bytes next(size_t most) {
        for (;;) {
            const Bytes stored = window_.at(offset_, 1);
            const Bytes piece = zstd_ ? decompress(stored, most) : take(stored, most);
            ended_ = piece.empty() && stored.empty();
            if (!piece.empty() || ended_)
                return piece;
        }
    }

    // Passes up to `most` bytes without reading them, where that can be done.
    uint64_t skip(uint64_t most) {
        const uint64_t size = zstd_ ? 0 : std::min(most, input_.size() - offset_);
        offset_ += size;
        return size;
    }

private:
    Bytes take(Bytes stored, size_t most) {
        stored = stored.first(std::min(stored.size(), most));
        offset_ += stored.size();
        return stored;
    }

    Bytes decompress(Bytes stored, size_t most) {
        if (stored.empty() && !inside_frame_)
            return {};
        ZSTD_inBuffer in{stored.data(), stored.size(), 0};
        ZSTD_outBuffer out{buffer_.data(), most, 0};
        const size_t result = ZSTD_decompressStream(zstd_.get(), &out, &in);
        if (ZSTD_isError(result) != 0)
            throw damaged(input_, ZSTD_getErrorName(result));
        inside_frame_ = result != 0;
        offset_ += in.pos;
        return bytes_of(buffer_).first(out.pos);
    }

    const Input& input_;
    Window window_;
    std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> zstd_{nullptr, ZSTD_freeDCtx};
    std::string buffer_;
    uint64_t offset_ = 0;
    bool inside_frame_ = false;
    bool ended_ = false;
};

std::string_view text_in(std::span<const char> field) {
    return text_before_nul(std::as_bytes(field));
}

// In octal, or in binary after a set bit.
std::optional<uint64_t> number_in(std::span<const char> field) {
    if (field[0] != '\x80')
        return parse_unsigned(trim(text_in(field)), 8);
    uint64_t number = 0;
    for (const char byte : field.subspan(1)) {
        if (number >> 56 != 0)
            return std::nullopt;
        number = number << 8 | static_cast<unsigned char>(byte);
    }
    return number;
}

TarEntry::Kind entry_kind_of(char type) {
    switch (type) {
    case '\0':
    case tar_type::file:
        return TarEntry::Kind::file;
    case tar_type::hard_link:
    case tar_type::symbolic_link:
        return TarEntry::Kind::link;
    case tar_type::directory:
        return TarEntry::Kind::directory;
    default:
        return TarEntry::Kind::special;
    }
}

class TarReader {
public:
    TarReader(const Input& input, uint64_t most_bytes, Progress& progress)
        : input_(input), unpacker_(input), allowance_(most_bytes), progress_(progress) {}

    // Its content must be passed before the next call. Nothing at the end.
    std::optional<TarEntry> next_entry() {
        Overrides overrides;
        for (;;) {
            TarHeader header;
            std::memcpy(&header, read(tar_block).data(), tar_block);
            if (header.bytes().find_first_not_of('\0') == std::string_view::npos)
                return std::nullopt;
            const std::optional<uint64_t> size = number_in(header.size);
            if (!size || number_in(header.checksum) != header.sum())
                throw damaged(input_, "an entry has a bad header");

            if (header.type == tar_type::long_name) {
                overrides.name = text_in(read_description(*size));
            } else if (header.type == tar_type::pax) {
                apply_pax(read_description(*size), overrides);
            } else if (header.type == tar_type::long_target ||
                       header.type == tar_type::pax_for_all) {
                read_description(*size);
            } else {
                TarEntry entry{entry_kind_of(header.type), overrides.name.value_or(name_in(header)),
                               overrides.size.value_or(*size)};
                if (overrides.is_sparse)
                    entry.kind = TarEntry::Kind::special;
                if (entry.kind != TarEntry::Kind::file)
                    entry.size = 0;
                return entry;
            }
        }
    }

    // Appends it to `into`, if that is not null.
    void pass_content(uint64_t size, Input* into) {
        const uint64_t skipped = into ? 0 : unpacker_.skip(size);
        progress_.advance(skipped);
        for (uint64_t left = size - skipped; left > 0;) {
            const Bytes piece = next_piece(left);
            if (piece.empty())
                throw cut_short(input_);
            if (into)
                into->append(piece);
            left -= piece.size();
        }
        read(tar_padding(size));
    }

    void finish() {
        // The checksum comes last.
        while (unpacker_.is_compressed() && !next_piece(Window::capacity).empty()) {
        }
        if (unpacker_.is_inside_frame())
            throw cut_short(input_);
    }

private:
    // What other entries say about the next one.
    struct Overrides {
        std::optional<std::string> name;
        std::optional<uint64_t> size;
        bool is_sparse = false;
    };

    static std::string name_in(const TarHeader& header) {
        const std::string name(text_in(header.name));
        const bool is_split = text_in(header.signature) == "ustar" && header.directory[0] != '\0';
        return is_split ? fmt::format("{}/{}", text_in(header.directory), name) : name;
    }

    // Each record is "LENGTH KEY=VALUE\n", where the length is that of the whole.
    void apply_pax(std::string_view records, Overrides& overrides) const {
        while (!records.empty()) {
            const size_t space = records.find(' ');
            const uint64_t length = parse_unsigned(records.substr(0, space)).value_or(0);
            if (space == std::string_view::npos || length > records.size() || length < space + 2)
                throw damaged(input_, "an entry has a bad pax header");
            const std::string_view record = records.substr(space + 1, length - space - 2);
            if (record.starts_with("path="))
                overrides.name = text_in(record.substr(5));
            else if (record.starts_with("size="))
                overrides.size = parse_unsigned(record.substr(5));
            overrides.is_sparse |= record.starts_with("GNU.sparse.");
            records.remove_prefix(length);
        }
    }

    std::string read_description(uint64_t size) {
        constexpr uint64_t longest = 1 << 16;
        if (size > longest)
            throw damaged(input_, "an entry has an overlong header");
        return read(size + tar_padding(size)).substr(0, size);
    }

    std::string read(size_t size) {
        std::string text;
        while (text.size() < size) {
            const Bytes piece = next_piece(size - text.size());
            if (piece.empty())
                throw cut_short(input_);
            text += text_of(piece);
        }
        return text;
    }

    Bytes next_piece(uint64_t most) {
        const uint64_t before = unpacker_.offset();
        const Bytes piece = unpacker_.next(std::min<uint64_t>(most, Window::capacity));
        progress_.advance(unpacker_.offset() - before);
        if (piece.size() > allowance_) {
            throw Error(fmt::format("{} grows past the limit when unpacked", input_.name()),
                        "if you trust it, unpack it with `tar xf`");
        }
        allowance_ -= piece.size();
        return piece;
    }

    const Input& input_;
    TarUnpacker unpacker_;
    uint64_t allowance_;
    Progress& progress_;
};

}  // namespace

bool is_tar(const Input& input) {
    // A recording could have the signature there by chance.
    const std::string start = input.read(0, std::min<uint64_t>(input.size(), 8));
    if (start.size() < 8 || start == "PERFILE2" || start == "2ELIFREP")
        return false;

    TarUnpacker unpacker(input);
    std::string header;
    try {
        while (header.size() < tar_block && !unpacker.has_ended())
            header += text_of(unpacker.next(tar_block - header.size()));
    } catch (const Error&) {
        return false;
    }
    if (header.empty())
        return unpacker.is_inside_frame();
    return std::string_view(header)
        .substr(std::min(header.size(), offsetof(TarHeader, signature)))
        .starts_with("ustar");
}

void read_tar(const Input& input, uint64_t most_bytes, Progress& progress,
              const std::function<Input*(const TarEntry&)>& visit) {
    TarReader reader(input, most_bytes, progress);
    while (const std::optional<TarEntry> entry = reader.next_entry())
        reader.pass_content(entry->size, visit(*entry));
    reader.finish();
}

}  // namespace perfx
