// SPDX-License-Identifier: GPL-2.0
// The BPF programs around handlers, for counting or for sampling: which of them a selection needs,
// where they go, and their rows.
#pragma once

#include <array>

#include "live/irq/bpf_layout.h"
#include "live/irq/bpf_object.h"
#include "live/irq/interrupts.h"
#include "live/irq/irq_counters.h"

namespace perfx {

// Something that the hooks read on both sides of a handler, other than the clock.
struct BpfLane {
    // By CPU, where it can count.
    std::map<int, const Fd*> events;
    // As irq_config::witness.
    uint8_t witness = 0;
    bool counts_instructions = false;
    // As Event::row. On a hybrid machine, each kind of core has a lane of the same figure.
    std::optional<size_t> figure = {};
};

struct BpfPlan {
    IrqSelection selection;
    std::set<int> cpus;
    // From calibration_cpu(). The lanes must be counting there until the hooks have been made.
    int spare_cpu = 0;
    std::vector<BpfLane> lanes = {};
    bool reads_clock = true;
    IrqCounting how = {};
    // The programs for filter_samples() are needed too.
    bool samples = false;
};

// What bpf_calibration.h finds.
struct BpfPrices {
    irq_prices of_hooks{};
    // The uncertainty of irq_prices::base, as a share of it.
    std::array<std::array<double, IRQ_LANES>, IRQ_KINDS> errors{};
    // What one run of each hook costs its CPU, in nanoseconds.
    std::array<double, HOOK_COUNT> costs{};
};

class BpfHooks {
public:
    // One handler on one CPU, in the kernel's own memory.
    struct Row {
        int cpu;
        int source;
        irq_row* totals;
        // For each lane, of which the clock is the first.
        std::span<irq_figure> figures;
        // PERF_IRQ_FINE_BUCKETS for each of the first lanes.
        std::span<const uint64_t> buckets;

        // Empty if it has none, or if that could not be read.
        std::string_view name() const;
    };

    // Loads, calibrates and attaches the programs. They are idle until turn(true).
    BpfHooks(BpfPlan plan, const Interrupts& interrupts);
    BpfHooks(const BpfHooks&) = delete;
    BpfHooks& operator=(const BpfHooks&) = delete;
    ~BpfHooks();

    void turn(bool on);
    // `event` is of the kind PERF_COUNT_SW_BPF_OUTPUT. It gets struct irq_call_record.
    void log_to(int cpu, const Fd& event) const;
    // What takes an event's samples: something that no tracepoint marks, an NMI that has a hard
    // handler, or an ordinary interrupt.
    enum class Sampler { trap, nmi, irq };
    // Drops the event's samples but those in chosen handlers.
    void filter_samples(const Fd& event, Sampler sampler) const;

    const irq_config& config() const { return config_; }
    const BpfPrices& prices() const { return prices_; }
    // What the hooks have added to one of a row's lanes, in its calls that were measured.
    NotOwn not_own(const Row& row, size_t lane) const;
    // Those that have had a call.
    std::vector<Row> rows() const;
    Row row(size_t index) const;
    // With IrqCounting::by_task: all since the last time, each with the index of its row.
    std::vector<std::pair<size_t, irq_task_time>> take_tasks();
    // The calls that found no room among those.
    uint64_t dropped_task_calls() const;
    // By CPU.
    std::map<int, CostPart> cost() const;

private:
    friend class BpfCalibration;

    void configure();
    void lay_out_rows(const Interrupts& interrupts);
    void choose_programs();
    void fill_maps();
    // Forgets all calls, and gives these CPUs their rows and the prices. The hooks are off then.
    void watch(const std::set<int>& cpus);
    void set_event(int cpu, size_t lane, const Fd& event) const;
    void attach();
    void switch_hooks(bool on);

    const BpfPlan plan_;
    irq_config config_{};
    BpfObject object_;
    // On the functions that call threaded handlers: an entry and a return for each.
    std::vector<Fd> probes_;
    std::vector<Fd> links_;
    // Each program, with its tracepoint.
    std::vector<std::pair<std::string, std::string>> attachments_;

    // By CPU: its first row and their number.
    std::map<int, std::pair<size_t, size_t>> ranges_;
    size_t row_size_ = 0;
    std::span<std::byte> rows_;
    // By CPU, for all that are possible.
    std::span<irq_cpu> states_;
    BpfPrices prices_;
    // As of turn(true) and turn(false), since idle hooks count too.
    std::vector<std::array<uint64_t, HOOK_COUNT>> first_hits_, last_hits_;
};

// A disabled kprobe on a function's entry or its return. Nothing if the kernel cannot.
Fd open_kprobe(const char* function, bool on_return);

}  // namespace perfx
