// SPDX-License-Identifier: GPL-2.0
#include "live/events/ibs.h"

#include <algorithm>
#include <cerrno>
#include <fmt/core.h>
#include <sched.h>

#include "base/run_time.h"
#include "base/text.h"
#include "live/events/open_errors.h"
#include "live/events/perf_fd.h"
#include "live/events/ring.h"
#include "live/host/own_cpus.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

const Pmu* find_ibs(const Pmus& pmus) {
    const auto found = std::ranges::find(pmus.all(), "ibs_op", &Pmu::name);
    return found != pmus.all().end() ? &*found : nullptr;
}

Attr ibs_trial(const Pmu& ibs) {
    Attr attr{};
    attr.type = ibs.type;
    attr.disabled = 1;
    attr.sample_type = PERF_SAMPLE_ADDR;
    // In cycles: a multiple of 16, and within what the oldest CPUs can count.
    attr.sample_period = 500'000;
    return attr;
}

// 0 if the event opens.
int error_of_opening(const Attr& attr, CounterScope scope) {
    return perf_open(attr, scope.thread, scope.cpu, -1, 0) ? 0 : errno;
}

Error ibs_denial(std::string_view lack, std::string_view version) {
    const Privileges privileges = Privileges::of_this_process();
    return Error(fmt::format("this kernel's IBS cannot {}, and kernel.perf_event_paranoid is {}",
                             lack, privileges.paranoid.value_or(-1)),
                 fmt::format("{}, set that sysctl to 0, or boot Linux {} or later",
                             privileges.remedy, version));
}

// Samples a loop of loads and stores. Only many samples without one address count as a no.
bool gives_addresses(const Pmu& ibs) {
    using namespace std::chrono_literals;
    constexpr size_t enough = 64;
    const int cpu = sched_getcpu();
    const CpuBinding binding({cpu});
    const Fd event = perf_open(ibs_trial(ibs), -1, cpu, -1, 0);
    if (!event)
        return true;
    Ring ring(event, 2);
    perf_control(event, PERF_EVENT_IOC_ENABLE);

    size_t samples = 0;
    bool has_address = false;
    for (RunTime ran; !has_address && samples < enough && ran.total() < 200ms; ran.turn()) {
        std::vector<uint64_t> words(1 << 15);
        for (volatile uint64_t& word : words)
            word = word + 1;
        ring.drain([&](uint32_t type, Bytes body) {
            samples += type == PERF_RECORD_SAMPLE ? 1 : 0;
            has_address |= type == PERF_RECORD_SAMPLE && ByteReader(body).read<uint64_t>() != 0;
        });
    }
    return has_address || samples < enough;
}

// The four hex digits after `label`, in a text such as "cpu:type:x86,ven0002fam0019mod0001:...".
uint64_t modalias_field(std::string_view modalias, std::string_view label) {
    const size_t start = modalias.find(label);
    return start == std::string_view::npos
               ? 0
               : parse_unsigned(modalias.substr(start + label.size(), 4), 16).value_or(0);
}

}  // namespace

bool is_for_ibs(const Event& event, const Pmus& pmus) {
    const Pmu* own = pmus.with_type(event.attr.type);
    if (own != nullptr && own->name.starts_with("ibs_"))
        return true;
    return event.attr.precise_ip != 0 && !event.hardware.empty() && !event.uncore &&
           find_ibs(pmus) != nullptr;
}

bool turn_swfilt(Event& event, bool on) {
    const Pmus pmus;
    const Pmu* ibs = find_ibs(pmus);
    const auto format = ibs != nullptr ? ibs->format("swfilt") : std::nullopt;
    if (!format || !is_for_ibs(event, pmus))
        return false;
    const uint64_t before = event.attr.*format->word;
    format->store(on ? 1 : 0, event.attr);
    return event.attr.*format->word != before;
}

IbsSupport try_ibs(const Pmus& pmus) {
    IbsSupport support;
    const Pmu* ibs = find_ibs(pmus);
    if (ibs == nullptr || ibs->format("swfilt"))
        return support;

    // The driver answers EINVAL for what it lacks. Any other failure is left for the real event.
    constexpr CounterScope self = {.thread = 0};
    const Attr whole = ibs_trial(*ibs);
    Attr user_only = whole;
    user_only.exclude_kernel = 1;
    if (error_of_opening(user_only, self) != EINVAL)
        return support;
    support.filters_levels = false;

    const int error = error_of_opening(whole, self);
    if (error == EACCES)
        support.denial = ibs_denial("leave the kernel out", "6.14");
    support.follows_threads = error != EINVAL;
    if (!support.follows_threads && error_of_opening(whole, {.cpu = sched_getcpu()}) == EACCES)
        support.denial = ibs_denial("follow a process", "6.2");
    return support;
}

std::optional<Error> why_ibs_shows_no_accesses(const Pmus& pmus) {
    const IbsSupport support = try_ibs(pmus);
    // A driver that follows threads has the addresses too, and is spared the trial.
    if (support.denial || support.follows_threads || gives_addresses(*find_ibs(pmus)))
        return support.denial;
    return Error("this kernel's IBS reports no data addresses", "boot Linux 6.1 or later");
}

std::optional<Error> why_ibs_shows_no_hitm(const Pmus& pmus) {
    // The driver goes by these same models, and does not tell.
    const std::string modalias = read_text(sysfs_path("devices/system/cpu/modalias")).value_or("");
    const uint64_t model = modalias_field(modalias, "mod");
    const bool is_zen_3 = modalias_field(modalias, "fam") == 0x19 &&
                          (model < 0x10 || (model >= 0x20 && model < 0x60));
    if (!is_zen_3 || find_ibs(pmus) == nullptr)
        return std::nullopt;
    return Error("Zen 3's IBS never reports HITM, a hit in a line that another core has modified",
                 "Zen 4 and later do");
}

}  // namespace perfx
