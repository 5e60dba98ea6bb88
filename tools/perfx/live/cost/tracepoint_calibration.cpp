// SPDX-License-Identifier: GPL-2.0
#include "live/cost/tracepoint_calibration.h"

#include <algorithm>
#include <array>
#include <unistd.h>

#include "base/clock.h"
#include "live/cost/overhead.h"
#include "live/events/chain_depths.h"
#include "live/events/perf_fd.h"
#include "live/events/ring.h"
#include "live/host/tracefs.h"

namespace perfx {
namespace {

constexpr size_t calls_in_a_batch = 16;
constexpr size_t batches = 32;
constexpr size_t deep_frames = 32;

// As x86-64 and arm64 lay it out.
struct FrameRecord {
    const FrameRecord* caller;
    const void* return_address;
};

// The kernel finds `callers` above this function's own frame, in place of the true ones.
[[gnu::noinline]] double time_batch(const FrameRecord* callers) {
    auto* own = static_cast<volatile FrameRecord*>(__builtin_frame_address(0));
    const FrameRecord* real = own->caller;
    const uint64_t start = nanoseconds_now(CLOCK_MONOTONIC);
    own->caller = callers;
    for (size_t i = 0; i < calls_in_a_batch; i++)
        std::ignore = getppid();
    own->caller = real;
    return static_cast<double>(nanoseconds_now(CLOCK_MONOTONIC) - start) / calls_in_a_batch;
}

// The time of one system call under that many more frames. `between` runs after each batch.
double time_call(
    size_t frames, const std::function<void()>& between = [] {}) {
    // A chain has to rise through the stack, and ends with a null pointer as a program's does.
    std::array<FrameRecord, deep_frames> chain{};
    for (size_t i = 0; i < frames; i++)
        chain.at(i) = {i + 1 < frames ? &chain.at(i + 1) : nullptr, __builtin_return_address(0)};
    std::vector<double> times(batches);
    for (double& time : times) {
        time = time_batch(frames > 0 ? chain.data() : nullptr);
        between();
    }
    return typical(std::move(times));
}

double plain_call_time() {
    static const double time = std::min(time_call(0), time_call(0));
    return time;
}

bool is_of_system_calls(std::string_view name) {
    return name.starts_with("raw_syscalls:") || name.starts_with("syscalls:");
}

struct SampledCall {
    double time;
    double measured;
    ChainDepths chains;
};

std::optional<SampledCall> time_sampled_call(const Attr& attr, size_t frames) {
    const Fd event = open_on_self(attr, -1);
    const bool is_measured = event && ask_for_overhead(event);
    const RecordedEvent described = {.attr = attr, .ids = {}, .name = {}, .flat = {}};
    SampledCall call{};
    std::string records;
    try {
        Ring ring(event, attr.sample_stack_user > 0 ? 16 : 4);
        perf_control(event, PERF_EVENT_IOC_ENABLE);
        call.time = time_call(frames, [&] {
            records.clear();
            ring.take(records);
        });
    } catch (const Error&) {
        return std::nullopt;
    }
    if (records.empty())
        return std::nullopt;
    call.chains.add(record_at(bytes_of(records), false), described);
    call.measured = is_measured ? measured_per_sample(event) : 0;
    return call;
}

// What one frame adds, of those that `more` has beyond `fewer`.
double per_frame(const SampledCall& more, const SampledCall& fewer) {
    const auto frames = [](const SampledCall& call) {
        return static_cast<double>(call.chains.kernel_frames + call.chains.user_frames);
    };
    return std::max(more.time - fewer.time, 0.0) / std::max(frames(more) - frames(fewer), 1.0);
}

}  // namespace

std::string tracepoint_like(const std::string& name) {
    if (name.starts_with("syscalls:"))
        return name.starts_with("syscalls:sys_exit") ? "syscalls:sys_exit_getppid"
                                                     : "syscalls:sys_enter_getppid";
    return is_of_system_calls(name) ? name : "raw_syscalls:sys_enter";
}

void prepare_calibration() {
    plain_call_time();
}

std::optional<SampleCost> calibrate_tracepoint(const std::string& name, const Attr& attr) {
    Attr like = stand_in_for(attr);
    like.type = PERF_TYPE_TRACEPOINT;
    try {
        like.config = Tracefs().id(tracepoint_like(name));
    } catch (const Error&) {
        return std::nullopt;
    }

    // This one stays open to the end, as closing a tracepoint's last event waits for RCU.
    Attr counting = like;
    counting.sample_period = counting.sample_type = 0;
    const Fd counter = open_on_self(counting, -1);
    if (!counter)
        return std::nullopt;
    const double without = is_of_system_calls(name) ? plain_call_time() : time_call(0);
    perf_control(counter, PERF_EVENT_IOC_ENABLE);
    SampleCost cost = {.hit = std::max(time_call(0) - without, 0.0)};
    perf_control(counter, PERF_EVENT_IOC_DISABLE);
    if (attr.sample_period == 0)
        return cost;

    const auto shallow = time_sampled_call(like, 0);
    if (!shallow)
        return std::nullopt;
    cost.whole = std::max(shallow->time - without, cost.hit);
    cost.measured = shallow->measured;
    if ((attr.sample_type & PERF_SAMPLE_CALLCHAIN) == 0)
        return cost;

    cost.kernel_frames = static_cast<double>(shallow->chains.kernel_frames);
    cost.user_frames = static_cast<double>(shallow->chains.user_frames);
    if (const auto deep = time_sampled_call(like, deep_frames))
        cost.per_user_frame = per_frame(*deep, *shallow);
    like.exclude_callchain_kernel = 1;
    if (const auto user_only = time_sampled_call(like, 0))
        cost.per_kernel_frame = per_frame(*shallow, *user_only);
    return cost;
}

}  // namespace perfx
