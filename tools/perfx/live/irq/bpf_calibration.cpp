// SPDX-License-Identifier: GPL-2.0
#include "live/irq/bpf_calibration.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/events/perf_fd.h"
#include "live/host/own_cpus.h"
#include "live/irq/stand_in.h"

namespace perfx {
namespace {

// What each firing gave, by lane. After the lanes in use comes the count of instructions.
using Series = std::vector<std::vector<double>>;

struct HookPair {
    int kind;
    irq_hook entry;
    irq_hook exit;
};

constexpr auto hook_pairs = std::to_array<HookPair>({
    {PERF_IRQ_KIND_HARD, HOOK_HARD_ENTRY, HOOK_HARD_EXIT},
    {PERF_IRQ_KIND_SOFTIRQ, HOOK_SOFTIRQ_ENTRY, HOOK_SOFTIRQ_EXIT},
    {PERF_IRQ_KIND_VECTOR, HOOK_VECTOR_ENTRY, HOOK_VECTOR_EXIT},
});

// By irq_hook: how the names of its programs begin and end.
constexpr auto hook_programs = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"perfx_hard", "_in"},
    {"perfx_hard", "_out"},
    {"perfx_soft", "_in"},
    {"perfx_soft", "_out"},
    {"perfx_vec", "_in"},
    {"perfx_vec", "_out"},
    {"perfx_raise", ""},
    {"perfx_switch", ""},
});

// The function of a system call that Linux no longer has. It only returns.
#if defined(__x86_64__)
constexpr const char* empty_function = "__x64_sys_ni_syscall";
#else
constexpr const char* empty_function = "__arm64_sys_ni_syscall";
#endif

void call_empty_function() {
    syscall(SYS_nfsservctl);
}

// It has one argument, as the tracepoints of softirqs and vectors do, and so is quicker to reach.
constexpr const char* short_tracepoint = "sched_process_wait";

void fire_short_tracepoint() {
    waitpid(1, nullptr, WNOHANG);
}

uint64_t rounded(double value) {
    return static_cast<uint64_t>(std::llround(std::max(value, 0.0)));
}

Fd open_on_cpu(uint32_t type, uint64_t config, int cpu) {
    Attr attr{};
    attr.type = type;
    attr.config = config;
    attr.read_format = group_read_format;
    return perf_open(attr, -1, cpu, -1, 0);
}

}  // namespace

class BpfCalibration {
public:
    explicit BpfCalibration(BpfHooks& hooks)
        : hooks_(hooks),
          cpu_(hooks.plan_.spare_cpu),
          lanes_(hooks.config_.lanes),
          binding_({cpu_}),
          marks_(reinterpret_cast<irq_marks*>(hooks.object_.mapped("marks").data())) {}

    BpfCalibration(const BpfCalibration&) = delete;
    BpfCalibration& operator=(const BpfCalibration&) = delete;
    ~BpfCalibration() { detach(); }

    BpfPrices run() {
        open_instructions();
        attach_first_marks();
        hooks_.watch({cpu_});
        hooks_.states_[static_cast<size_t>(cpu_)].address_bits = 0;
        hooks_.switch_hooks(true);
        attach_chain();
        const Firings warm = fire(warm_firings, false);
        const Firings cold = fire(cold_firings, true);
        hooks_.switch_hooks(false);
        const Firings idle = fire(few_firings, false);
        detach();

        set_prices(warm, cold, idle);
        for (const HookPair& pair : hook_pairs)
            set_base(pair.kind, warm, cold);
        if (!hooks_.probes_.empty())
            try_probes();
        else if (hooks_.config_.whole_threads != 0)
            set_whole_thread_base(warm);
        lend_to_other_cores();
        return prices_;
    }

private:
    static constexpr size_t warm_firings = 61, cold_firings = 25, few_firings = 9;

    struct Firings {
        Series mark;
        // Each less a mark's price.
        std::map<size_t, Series> hooks;
        std::map<int, Series> calls;
    };

    // Prices are shared with other instances in nanoseconds and in instructions, so those are
    // counted here whatever the user counts.
    void open_instructions() {
        for (const BpfLane& lane : hooks_.plan_.lanes) {
            if (lane.counts_instructions && lane.events.contains(cpu_))
                instructions_ = lane.events.at(cpu_);
        }
        if (instructions_ == nullptr) {
            own_instructions_ = open_on_cpu(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, cpu_);
            instructions_ = own_instructions_ ? &own_instructions_ : nullptr;
        }
        if (instructions_ != nullptr)
            hooks_.set_event(cpu_, lanes_, *instructions_);
    }

    // Of one firing, as user space sees it. 0 if that cannot be counted.
    double count_instructions(void (*call)()) const {
        const Fd event = open_on_cpu(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, cpu_);
        const auto cost = event ? cost_of_one(call, event, 1) : std::vector<double>();
        return cost.empty() ? 0 : cost[0];
    }

    void attach(const std::string& program) {
        links_.push_back(hooks_.object_.attach(program, stand_in_tracepoint));
        if (!links_.back())
            throw BpfRefused(
                "this kernel lacks the tracepoint on which the programs are calibrated",
                "build it with CONFIG_POSIX_TIMERS");
    }

    void attach_mark() { attach(fmt::format("perfx_mark{}", mark_count_++)); }

    // The way to a tracepoint is what a first program adds beyond what a second one does. While no
    // CPU is watched, the marks return at once, whichever events are on the PMU.
    void attach_first_marks() {
        const double without = count_instructions(fire_stand_in);
        const double plain_time = time_firing_amid_work();
        attach_mark();
        const double with_one = count_instructions(fire_stand_in);
        idle_amid_work_ = time_firing_amid_work() - plain_time;
        hooks_.watch({cpu_});
        mark_amid_work_ = time_firing_amid_work() - plain_time;
        hooks_.watch({});
        attach_mark();
        const double with_two = count_instructions(fire_stand_in);
        if (without > 0 && with_one > 0 && with_two > 0) {
            const double second = with_two - with_one;
            const double short_without = count_instructions(fire_short_tracepoint);
            const Fd link = hooks_.object_.attach("perfx_mark0", short_tracepoint);
            site_ = std::max(with_one - without - second, 0.0);
            short_site_ = std::clamp(
                count_instructions(fire_short_tracepoint) - short_without - second, 0.0, site_);
        }
    }

    void attach_chain() {
        for (size_t hook = 0; hook < hook_programs.size(); hook++) {
            const auto found = std::ranges::find_if(hooks_.attachments_, [&](const auto& one) {
                return one.first.starts_with(hook_programs.at(hook).first) &&
                       one.first.ends_with(hook_programs.at(hook).second);
            });
            if (found == hooks_.attachments_.end())
                continue;
            attach(found->first);
            attach_mark();
            chain_.push_back(hook);
        }
    }

    // The kernel waits for RCU if a tracepoint's first program goes before its others.
    void detach() {
        while (!links_.empty())
            links_.pop_back();
    }

    // By kind and lane: all that the calls on this CPU have counted.
    std::map<int, std::vector<uint64_t>> totals() {
        if (rows_.empty())
            rows_ = hooks_.rows();
        std::map<int, std::vector<uint64_t>> all;
        for (const BpfHooks::Row& row : rows_) {
            // A hard handler's source is whatever the stand-in's argument was.
            std::vector<uint64_t>& sums = all[static_cast<int>(kind_of(row.source))];
            sums.resize(lanes_);
            for (size_t lane = 0; lane < lanes_; lane++)
                sums[lane] += row.figures[lane].raw;
        }
        return all;
    }

    double between_marks(size_t first, size_t lane) const {
        return static_cast<double>(marks_->lanes[first + 1][lane] - marks_->lanes[first][lane]);
    }

    // An event that is waiting for its turn on the PMU stands still.
    bool has_counted(size_t lane) const {
        const size_t witness = lane == lanes_ ? lane : hooks_.config_.witness[lane];
        return witness == 0 || between_marks(0, witness) > 0;
    }

    bool is_expected(size_t lane) const {
        return lane == 0 || (lane == lanes_ ? instructions_ != nullptr
                                            : hooks_.plan_.lanes[lane - 1].events.contains(cpu_));
    }

    // Goes on until each lane has been seen `count` times, as far as that can be waited for.
    Firings fire(size_t count, bool after_sleep) {
        const uint64_t deadline = nanoseconds_now(CLOCK_MONOTONIC) + 300'000'000;
        Firings firings{.mark = Series(lanes_ + 1), .hooks = {}, .calls = {}};
        const auto is_short = [&] {
            size_t least = count;
            for (size_t lane = 0; lane <= lanes_; lane++)
                least = is_expected(lane) ? std::min(least, firings.mark[lane].size()) : least;
            return least < count;
        };
        // The first makes the rows.
        fire_stand_in();
        while (firings.mark[0].size() < count ||
               (is_short() && nanoseconds_now(CLOCK_MONOTONIC) < deadline)) {
            const auto before = totals();
            if (after_sleep)
                usleep(100);
            fire_stand_in();
            const auto after = totals();
            for (size_t lane = 0; lane <= lanes_; lane++) {
                if (!has_counted(lane))
                    continue;
                const double mark = between_marks(0, lane);
                firings.mark[lane].push_back(mark);
                for (size_t i = 0; i < chain_.size(); i++)
                    firings.hooks.try_emplace(chain_[i], lanes_ + 1)
                        .first->second[lane]
                        .push_back(between_marks(i + 1, lane) - mark);
                for (const auto& [kind, sums] : after) {
                    if (lane < lanes_)
                        firings.calls.try_emplace(kind, lanes_)
                            .first->second[lane]
                            .push_back(static_cast<double>(sums[lane] - before.at(kind)[lane]) -
                                       mark);
                }
            }
        }
        return firings;
    }

    static uint64_t packed(double time, double instructions) {
        return rounded(instructions) << 32 | rounded(time);
    }

    void set_prices(const Firings& warm, const Firings& cold, const Firings& idle) {
        // What each lane counts for one instruction of the hooks.
        std::vector<double> sums(lanes_ + 1);
        for (const auto& [hook, series] : warm.hooks) {
            for (size_t lane = 0; lane <= lanes_; lane++)
                sums[lane] += std::max(median_of(series[lane]), 0.0);
        }
        rates_.resize(lanes_);
        for (size_t lane = 0; lane < lanes_ && sums[lanes_] > 0; lane++) {
            rates_[lane] = sums[lane] / sums[lanes_];
            prices_.of_hooks.rate[lane] = rounded(std::ldexp(rates_[lane], IRQ_RATE_BITS));
        }

        prices_.of_hooks.site = packed(short_site_ * rates_[0], short_site_);
        // Each hook is taken to lose as much to its surroundings as a mark does.
        const double amid_work = std::max(mark_amid_work_ - median_of(warm.mark[0]), 0.0);
        const auto set = [&](size_t hook, const Series& series) {
            const double time = std::max(median_of(series[0]), 0.0);
            prices_.of_hooks.hook[hook] = packed(time, median_of(series[lanes_]));
            prices_.costs.at(hook) = time + amid_work;
        };
        for (const auto& [hook, series] : warm.hooks)
            set(hook, series);
        set(HOOK_IDLE, idle.hooks.begin()->second);
        prices_.costs[HOOK_IDLE] =
            std::max(median_of(idle.hooks.begin()->second[0]), idle_amid_work_);

        // After a sleep, the first marks pay for the way to a program, and the first hook for
        // itself.
        const auto first = [](const Firings& firings) {
            return median_of(firings.mark[0]) + median_of(firings.hooks.begin()->second[0]);
        };
        prices_.costs[HOOK_COLD_RAISE] = std::max(first(cold) - first(warm), 0.0);
        prices_.of_hooks.hook[HOOK_COLD_RAISE] = packed(prices_.costs[HOOK_COLD_RAISE], 0);
    }

    void set_base(int kind, const Firings& warm, const Firings& cold) {
        if (!warm.calls.contains(kind))
            return;
        for (size_t lane = hooks_.config_.reads_clock != 0 ? 0 : 1; lane < lanes_; lane++) {
            const std::vector<double>& seen = warm.calls.at(kind)[lane];
            const std::vector<double>& rested = cold.calls.at(kind)[lane];
            const double site = (kind == PERF_IRQ_KIND_HARD ? site_ : short_site_) * rates_[lane];
            const double usual = std::max(median_of(seen), 0.0);
            // The compiler has made the way to each real tracepoint a little different.
            const double error =
                std::max({spread_of(seen), site_ * rates_[lane] / 3, usual / 20,
                          rested.empty() ? 0 : std::abs(median_of(rested) - usual)});
            set_base(kind, lane, usual + site, error, 2 * site);
        }
    }

    // `around` is what the call's hooks add to an outer call beyond their prices.
    void set_base(int kind, size_t lane, double base, double error, double around) {
        prices_.of_hooks.base[kind][lane] = rounded(std::ldexp(base, IRQ_FRACTION_BITS));
        prices_.of_hooks.nested[kind][lane] = std::llround(around - base);
        prices_.errors.at(static_cast<size_t>(kind)).at(lane) = base > 0 ? error / base : 0;
    }

    // A lane of another kind of core cannot count on this CPU, and is taken to be like its sibling.
    void lend_to_other_cores() {
        constexpr double least_error = 0.25;
        const std::vector<BpfLane>& lanes = hooks_.plan_.lanes;
        irq_prices& prices = prices_.of_hooks;
        for (size_t lane = 1; lane < lanes_; lane++) {
            const auto sibling = std::ranges::find_if(lanes, [&](const BpfLane& other) {
                return other.figure && other.figure == lanes[lane - 1].figure &&
                       other.events.contains(cpu_);
            });
            if (is_expected(lane) || sibling == lanes.end())
                continue;
            const auto from = static_cast<size_t>(sibling - lanes.begin()) + 1;
            prices.rate[lane] = prices.rate[from];
            for (size_t kind = 0; kind < IRQ_KINDS; kind++) {
                prices.base[kind][lane] = prices.base[kind][from];
                prices.nested[kind][lane] = prices.nested[kind][from];
                prices_.errors.at(kind).at(lane) =
                    std::max(prices_.errors.at(kind).at(from), least_error);
            }
        }
    }

    // A whole thread's run lies between two switches, whose hooks read the lanes as a softirq's do.
    // The price of one switch is in the ledger already.
    void set_whole_thread_base(const Firings& warm) {
        for (size_t lane = 0; lane < lanes_; lane++) {
            const double reads = median_of(warm.calls.at(PERF_IRQ_KIND_SOFTIRQ)[lane]) -
                                 median_of(warm.hooks.at(HOOK_SWITCH)[lane]);
            set_base(PERF_IRQ_KIND_THREAD, lane, std::max(reads, 0.0), reads / 10, 0);
        }
    }

    // A kprobe has a trap or a trampoline that no tracepoint has, so the threads' programs are
    // tried on a function that does nothing.
    void try_probes() {
        const Fd clock = open_on_cpu(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, cpu_);
        const std::vector<double> without = cost_of_one(call_empty_function, clock, 1);
        const Fd entry = open_kprobe(empty_function, false),
                 exit = open_kprobe(empty_function, true);
        // Another perfx on the same function shares the trap, so to it these are like the others.
        prices_.of_hooks.hook[HOOK_THREAD_ENTRY] = prices_.of_hooks.hook[HOOK_SOFTIRQ_ENTRY];
        prices_.of_hooks.hook[HOOK_THREAD_EXIT] = prices_.of_hooks.hook[HOOK_SOFTIRQ_EXIT];
        if (!entry || !exit || without.empty())
            return;
        hooks_.object_.attach("perfx_thread_out", exit);
        hooks_.object_.attach("perfx_thread_in", entry);
        hooks_.switch_hooks(true);
        const std::vector<double> with = cost_of_one(call_empty_function, clock, 1);
        prices_.costs[HOOK_THREAD_ENTRY] = with.empty() ? 0 : std::max(with[1] - without[1], 0.0);

        Series calls(lanes_);
        const auto sums = [&] {
            std::vector<irq_figure> all(lanes_);
            for (const BpfHooks::Row& row : hooks_.rows()) {
                for (size_t lane = 0; lane < lanes_; lane++) {
                    all[lane].raw += row.figures[lane].raw;
                    all[lane].missed += row.figures[lane].missed;
                }
            }
            return all;
        };
        for (size_t i = 0; i < few_firings; i++) {
            const std::vector<irq_figure> before = sums();
            call_empty_function();
            const std::vector<irq_figure> after = sums();
            for (size_t lane = 0; lane < lanes_; lane++) {
                if (after[lane].missed == before[lane].missed)
                    calls[lane].push_back(static_cast<double>(after[lane].raw - before[lane].raw));
            }
        }
        hooks_.switch_hooks(false);
        // The function that calls a threaded handler has a little work of its own, too.
        for (size_t lane = 0; lane < lanes_; lane++) {
            const double base = median_of(calls[lane]);
            set_base(PERF_IRQ_KIND_THREAD, lane, base, std::max(spread_of(calls[lane]), base / 10),
                     0);
        }
    }

    BpfHooks& hooks_;
    const int cpu_;
    const size_t lanes_;
    const CpuBinding binding_;
    const irq_marks* marks_;
    Fd own_instructions_;
    const Fd* instructions_ = nullptr;

    std::vector<Fd> links_;
    int mark_count_ = 0;
    // The hooks between the marks, each an irq_hook.
    std::vector<size_t> chain_;
    std::vector<BpfHooks::Row> rows_;

    // The instructions on the way to a tracepoint of three arguments, and to one of one.
    double site_ = 0;
    double short_site_ = 0;
    // What a mark costs as a whole, by time_firing_amid_work().
    double idle_amid_work_ = 0;
    double mark_amid_work_ = 0;
    std::vector<double> rates_;
    BpfPrices prices_;
};

BpfPrices calibrate_bpf(BpfHooks& hooks) {
    return BpfCalibration(hooks).run();
}

}  // namespace perfx
