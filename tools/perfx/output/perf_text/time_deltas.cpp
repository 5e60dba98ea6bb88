// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/time_deltas.h"

#include <fmt/core.h>

#include "analysis/session/time_ranges.h"
#include "base/text.h"

namespace perfx {
namespace {

// No other text has it, since control characters in names are escaped.
constexpr char time_mark = '\1';

}  // namespace

void TimeDeltas::mark(uint64_t time, LineBuffer& out) {
    (out << time_mark).decimal(time) << time_mark;
}

void TimeDeltas::pass_on(std::string_view text, const Sink& sink) {
    std::string out;
    for (;;) {
        const size_t end = text.find(time_mark);
        (digits_ ? *digits_ : out) += text.substr(0, end);
        if (end == text.npos)
            return sink(out);
        text.remove_prefix(end + 1);
        if (!digits_) {
            digits_.emplace();
            continue;
        }
        const uint64_t time = parse_unsigned(*digits_).value_or(0);
        const uint64_t delta = time - std::min(time, previous_.value_or(time));
        out += fmt::format("{:>{}}: ", format_time(delta, nanoseconds_), nanoseconds_ ? 15 : 12);
        // The records that describe what was already running have no time.
        previous_ = time != 0 ? std::optional(time) : std::nullopt;
        digits_.reset();
    }
}

}  // namespace perfx
