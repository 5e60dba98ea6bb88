// SPDX-License-Identifier: GPL-2.0
#include "perfdata/simpleperf.h"

#include "perfdata/bounds.h"

namespace perfx {
namespace {

uint64_t read_varint(ByteReader& in) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const auto byte = in.read<uint8_t>();
        value |= uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80)
            return value;
    }
    throw Error("a number is too long");
}

// Calls `visit(field, number, bytes)` for each field of a protocol buffer message. Three small
// messages do not earn a dependency on a code generator.
template <typename Visit>
void for_each_field(Bytes message, const Visit& visit) {
    enum { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };
    for (ByteReader in(message); !in.rest().empty();) {
        const uint64_t tag = read_varint(in), kind = tag & 7;
        if (kind == varint)
            visit(tag >> 3, read_varint(in), Bytes());
        else if (kind == delimited)
            visit(tag >> 3, 0, in.take(read_varint(in)));
        else if (kind == fixed64 || kind == fixed32)
            in.take(kind == fixed64 ? 8 : 4);
        else
            throw Error("a field is of an unknown kind");
    }
}

SimpleperfFile::Symbol read_symbol2(Bytes message) {
    SimpleperfFile::Symbol symbol{};
    for_each_field(message, [&](uint64_t field, uint64_t number, Bytes bytes) {
        if (field == 1)
            symbol.address = number;
        else if (field == 2)
            symbol.size = number;
        else if (field == 3)
            symbol.name = text_of(bytes);
    });
    return symbol;
}

}  // namespace

std::vector<SimpleperfFile> read_simpleperf_files(ByteReader& section) {
    std::vector<SimpleperfFile> files;
    while (!section.rest().empty()) {
        ByteReader in(section.take(section.read<uint32_t>()), section.swapped());
        SimpleperfFile& file = with_room(files).emplace_back();
        file.path = in.text_to_nul();
        file.type = static_cast<SimpleperfFile::Type>(in.read<uint32_t>());
        file.code_address = in.read<uint64_t>();
        for (auto left = in.read<uint32_t>(); left > 0; left--)
            with_room(file.symbols)
                .push_back(
                    {in.read<uint64_t>(), in.read<uint32_t>(), std::string(in.text_to_nul())});
        if (file.type != SimpleperfFile::Type::dex && in.rest().size() >= 8)
            file.code_offset = in.read<uint64_t>();
    }
    return files;
}

std::vector<SimpleperfFile> read_simpleperf_files2(ByteReader& section) {
    enum { path = 1, type, code_address, symbol, dex_part, elf_part, module_part };
    std::vector<SimpleperfFile> files;
    while (!section.rest().empty()) {
        SimpleperfFile& file = with_room(files).emplace_back();
        const Bytes message = section.take(section.read<uint32_t>());
        for_each_field(message, [&](uint64_t field, uint64_t number, Bytes bytes) {
            if (field == path)
                file.path = text_of(bytes);
            else if (field == type)
                file.type = static_cast<SimpleperfFile::Type>(number);
            else if (field == code_address)
                file.code_address = number;
            else if (field == symbol)
                with_room(file.symbols).push_back(read_symbol2(bytes));
            else if (field == elf_part || field == module_part)
                for_each_field(bytes, [&](uint64_t, uint64_t at, Bytes) { file.code_offset = at; });
        });
    }
    return files;
}

}  // namespace perfx
