// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/access_dump.h"

#include <fmt/core.h>

#include "analysis/session/data_source.h"
#include "base/text.h"

namespace perfx {

AccessDump::AccessDump(const Session& session, Style style, const Sink& sink)
    : session_(session), style_(std::move(style)), sink_(sink) {
    out_ << fmt::format("# PID, TID, IP, ADDR, {}{}LOCAL WEIGHT, DSRC, SYMBOL\n",
                        style_.with_physical_address ? "PHYS ADDR, " : "",
                        style_.with_page_size ? "DATA PAGE SIZE, " : "");
}

void AccessDump::add(const Access& access) {
    const std::string_view between = style_.separator;
    out_.decimal(access.pid) << between;
    out_.decimal(access.tid) << between << "0x";
    out_.hex(access.ip) << between << "0x";
    out_.hex(access.address) << between;
    if (style_.with_physical_address)
        (out_ << "0x").hex(access.physical_address, 16, '0') << between;
    if (style_.with_page_size)
        out_ << page_size_name(access.page_size) << between;
    out_.decimal(access.weight) << between << "0x";
    out_.hex(access.data_source) << between << code_name(access) << '\n';
    if (out_.size() >= size_t{1} << 17)
        flush();
}

void AccessDump::flush() {
    sink_(out_.view());
    out_.clear();
}

const std::string& AccessDump::code_name(const Access& access) {
    const auto [number, is_new] = name_numbers_[std::array<uint64_t, 2>{
        reinterpret_cast<uintptr_t>(access.binary), reinterpret_cast<uintptr_t>(access.symbol)}];
    if (is_new)
        names_.push_back(printable(
            fmt::format("{}:{}", access.binary != nullptr ? access.binary->long_name : "???",
                        access.symbol != nullptr ? session_.name_of(*access.symbol) : "???")));
    return names_[number];
}

}  // namespace perfx
