// SPDX-License-Identifier: GPL-2.0
#include "spe/itrace.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/not_provided.h"
#include "base/text.h"

namespace perfx {
namespace {

constexpr std::string_view separators = " ,";
// perf takes these and makes nothing of them for SPE.
constexpr std::string_view without_effect = "exwpoIq";
constexpr std::string_view only_in_perf = "dglsyAGLTZ";

// "100i" after the letter i. Returns what follows.
std::string_view take_period(std::string_view text, Itrace& itrace) {
    text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
    const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    if (digits == 0)
        return text;
    const auto period = parse_unsigned(text.substr(0, digits));
    text.remove_prefix(digits);
    if (!period || !(text.empty() || text[0] == 'i'))
        throw UsageError("the period of --itrace can only be a number of SPE records",
                         "write i100i for every hundredth, or i for all");
    itrace.period = std::max<uint64_t>(*period, 1);
    return text.substr(text.empty() ? 0 : 1);
}

}  // namespace

Itrace Itrace::parse(std::string_view text) {
    if (trim(text).empty())
        return {};
    Itrace itrace = nothing();
    for (std::string_view rest = trim(text); !rest.empty();) {
        // Calls and returns are branches, which perf does not tell apart for SPE.
        const char letter = rest[0] == 'c' || rest[0] == 'r' ? 'b' : rest[0];
        rest.remove_prefix(1);
        unsigned chosen = 0;
        for (size_t i = 0; i < spe_events.size(); i++)
            chosen |= spe_events[i].letter == letter ? 1U << i : 0;
        itrace.events |= chosen;
        if (chosen == instructions)
            rest = take_period(rest, itrace);
        else if (only_in_perf.find(letter) != std::string_view::npos)
            throw NotProvided(fmt::format("--itrace={} is not provided", letter),
                              "choose among f, m, t, a, b, M and i");
        else if (chosen == 0 && without_effect.find(letter) == std::string_view::npos &&
                 separators.find(letter) == std::string_view::npos)
            throw UsageError(fmt::format("--itrace cannot be \"{}\"", text),
                             "choose among f (L1), m (last level), t (TLB), a (remote), "
                             "b (branch), M (memory) and i (instructions)");
    }
    return itrace;
}

}  // namespace perfx
