// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/access_dump.h"

#include <fmt/core.h>

#include "base/text.h"
#include "model/data_source.h"

namespace perfx {

std::string AccessDump::heading() const {
    return fmt::format("# PID, TID, IP, ADDR, {}{}LOCAL WEIGHT, DSRC, SYMBOL\n",
                       style_.with_physical_address ? "PHYS ADDR, " : "",
                       style_.with_page_size ? "DATA PAGE SIZE, " : "");
}

void AccessDump::operator()(const Sample& sample, const Location& code, LineBuffer& out) {
    const std::string_view between = style_.separator;
    out.decimal(sample.pid) << between;
    out.decimal(sample.tid) << between << "0x";
    out.hex(sample.ip) << between << "0x";
    out.hex(sample.addr) << between;
    if (style_.with_physical_address)
        (out << "0x").hex(sample.phys_addr, 16, '0') << between;
    if (style_.with_page_size)
        out << page_size_name(sample.data_page_size) << between;
    out.decimal(sample.weight) << between << "0x";
    out.hex(sample.data_src) << between << name_of(code) << '\n';
}

const std::string& AccessDump::name_of(const Location& code) {
    std::string& name = names_[{code.binary, code.symbol}];
    if (name.empty())
        name =
            printable(fmt::format("{}:{}", code.binary != nullptr ? code.binary->long_name : "???",
                                  code.symbol != nullptr ? session_.name_of(*code.symbol) : "???"));
    return name;
}

}  // namespace perfx
