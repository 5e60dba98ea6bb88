// SPDX-License-Identifier: GPL-2.0
#include "perfdata/tracing_data.h"

#include <bit>
#include <climits>

#include "base/text.h"

namespace perfx {
namespace {

std::string_view line_after(std::string_view text, std::string_view label) {
    const size_t at = text.find(label);
    text.remove_prefix(at == std::string_view::npos ? text.size() : at + label.size());
    return trim(text.substr(0, text.find('\n')));
}

void read_formats(ByteReader& in, std::string_view system, TracingData& data) {
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        const std::string_view text = text_before_nul(in.take(in.read<uint64_t>()));
        if (const auto id = parse_unsigned(line_after(text, "\nID:")))
            data.formats[*id] = {std::string(system), std::string(line_after(text, "name:")),
                                 std::string(text)};
    }
}

}  // namespace

TracingData read_tracing_data(Bytes bytes) {
    ByteReader start(bytes);
    if (text_of(start.take(10)) != "\x17\x08\x44tracing")
        throw Error("it does not start as tracing data does");
    start.text_to_nul();  // the version
    TracingData data;
    data.big_endian = start.read<uint8_t>() != 0;
    start.read<uint8_t>();

    ByteReader in(start.rest(), data.big_endian != (std::endian::native == std::endian::big));
    in.read<uint32_t>();  // the page size
    in.text_to_nul();
    // The byte above has the recorder's `long`. The kernel's shows in its page header.
    const std::string_view page_header = text_of(in.take(in.read<uint64_t>()));
    if (line_after(page_header, "commit;").find("size:4;") != std::string_view::npos)
        data.long_size = 4;
    in.text_to_nul();
    in.take(in.read<uint64_t>());

    read_formats(in, "ftrace", data);
    for (auto left = in.read<uint32_t>(); left > 0; left--)
        read_formats(in, in.text_to_nul().substr(0, NAME_MAX), data);
    in.take(in.read<uint32_t>());  // kallsyms, which perf leaves empty
    for (const std::string_view line : split(text_before_nul(in.take(in.read<uint32_t>())), "\n")) {
        const size_t colon = line.find(" : ");
        const auto address = parse_decimal_or_hex(line.substr(0, colon));
        if (address && colon != std::string_view::npos)
            data.strings[*address] = line.substr(colon + 3);
    }
    return data;
}

}  // namespace perfx
