// SPDX-License-Identifier: GPL-2.0
#include "perfdata/tracing_writer.h"

#include <bit>

#include "base/byte_writer.h"

namespace perfx {

std::string write_tracing_data(TracingFiles files, size_t page_size) {
    ByteWriter out;
    const auto file = [&](const std::string& text) { out.u64(text.size()).raw(text); };
    const auto list = [&](const std::vector<std::string>& formats) {
        out.u32(formats.size());
        for (const std::string& format : formats)
            file(format);
    };

    out.raw("\x17\x08\x44tracing").padded("0.6", 1);
    out.put(std::endian::native == std::endian::big).put(uint8_t{sizeof(long)}).u32(page_size);
    out.padded("header_page", 1);
    file(files.header_page);
    out.padded("header_event", 1);
    file(files.header_event);

    list(files.formats["ftrace"]);
    files.formats.erase("ftrace");
    out.u32(files.formats.size());
    for (const auto& [system, formats] : files.formats) {
        out.padded(system, 1);
        list(formats);
    }
    // Neither kallsyms nor the saved names of tasks: the records have both.
    out.u32(0).u32(files.printk_formats.size()).raw(files.printk_formats).u64(0);
    return out.take();
}

}  // namespace perfx
