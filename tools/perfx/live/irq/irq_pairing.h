// SPDX-License-Identifier: GPL-2.0
// Works out what each handler counted, from tracepoint samples on a stock kernel.
//
// Each entry to a handler and each exit from it is an edge: a sample that holds the running totals
// of the counters on that CPU. Handlers nest, as when a hard IRQ lands in a softirq, so the pairing
// keeps a stack of those that are open. Whatever was counted between two edges belongs to the
// innermost one alone. On a real-time kernel a softirq can be preempted, so a task switch parks the
// stack until that task runs again. An IRQ's thread has no edges of its own, so each time that it
// has the CPU is a call.
//
// Between two edges lies the end of writing one sample and the start of writing the next. So each
// such stretch of a call holds the cost of one sample, which is taken out of it.
//
// The handlers of a shared line run one after another for a single interrupt, and no edge says
// where that begins. A new interrupt is taken to begin when a handler's turn comes again.
//
// Edges are numbered, so a jump shows that some were lost. An interrupt that lacks any edge is
// spoilt: it counts as a call and as missed, and none of its counts are kept. The caller scales the
// measured calls up to all of them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "live/irq/interrupts.h"
#include "model/handler_count.h"

namespace perfx {

// One sample of the tracepoints that mark handlers.
struct HandlerEdge {
    // An unpaired entry has no exit that could be sampled.
    enum class Kind { entry, exit, unpaired, raise, task_switch };

    Kind kind = Kind::entry;
    // Of a switch, the next task.
    int source = 0;
    // Only a hard handler's entry has it, and a switch to a thread.
    std::string_view handler = {};
    // How many edges there have been, with this one. A jump means that some were lost.
    uint64_t sequence = 0;
    // The counters at this moment.
    std::span<const uint64_t> values = {};
    bool is_claimed = true;
    int task = 0;
    // On CLOCK_MONOTONIC, where the samples have it.
    uint64_t time = 0;
    // Of a switch: the next task's source, if that is an IRQ's thread.
    std::optional<int> thread = {};
};

struct IrqTotals {
    // Interrupts, however many handlers each of them had.
    uint64_t calls = 0;
    // Those of `calls` that `values` does not cover.
    uint64_t missed = 0;
    std::vector<uint64_t> values;
    // The stretches between two edges that `values` is made of.
    uint64_t stretches = 0;
};

// Turns one CPU's edges into totals for each source, and for each of its handlers.
class IrqPairing {
public:
    // `interrupts` tells which lines have several handlers of one name.
    explicit IrqPairing(const Interrupts& interrupts) : interrupts_(interrupts) {}

    // What one sample adds to each of the edges' values. Without this it is nothing.
    void set_sample_cost(std::vector<double> cost) { sample_cost_ = std::move(cost); }
    // What that comes to for the `index`th value in so many stretches.
    NotOwn fixed_part(size_t index, uint64_t stretches) const;
    // `on_call` gets each call whose first value, a clock, has reached `threshold` or is among
    // the handler's largest. Its counts are by the values' places. It must set the CPU and the
    // task.
    void watch_calls(uint64_t threshold, std::function<void(HandlerCall&)> on_call) {
        threshold_ = threshold;
        on_call_ = std::move(on_call);
    }

    void add(const HandlerEdge& edge);

    // Every edge up to `sequence` has been added or is lost.
    void caught_up(uint64_t sequence);

    std::map<int, IrqTotals> totals() const;
    // For each of the edges' values in turn, which `event` tells. The extremes start again.
    std::vector<HandlerCount> take_handlers();
    uint64_t lost() const { return lost_; }

private:
    struct Handler {
        std::string name;
        uint32_t instance;
        uint64_t calls = 0;
        uint64_t finished = 0;
        uint64_t claimed = 0;
        Waits waits = {};
        // The first two are of the call that is running.
        uint64_t start = 0, running_stretches = 0, stretches = 0;
        std::vector<HandlerCall> slowest = {};
        // By event. The first is of the call that is running.
        std::vector<uint64_t> running = {}, values = {};
        std::vector<Histogram> histograms = {};
    };

    struct Line {
        IrqTotals totals;
        // The handlers of the latest interrupt, and what they have counted.
        std::vector<std::string> called;
        std::vector<uint64_t> latest;
        uint64_t latest_stretches = 0;
        // After a loss, the next handler may be any of an interrupt's.
        bool in_step = true;
        bool spoilt = false;
        std::vector<Handler> handlers;
        size_t current = 0;
        // A softirq's first raise since it last ran.
        std::optional<uint64_t> raised;
    };

    void enter(const HandlerEdge& edge);
    void begin_call(Line& line, const HandlerEdge& edge);
    void leave(const HandlerEdge& edge);
    void report(const HandlerEdge& edge, Handler& handler);
    uint64_t own_count(const Handler& handler, size_t index) const;
    void switch_tasks(const HandlerEdge& edge);
    void spoil(Line& line);

    const Interrupts& interrupts_;
    std::vector<double> sample_cost_;
    uint64_t threshold_ = 0;
    std::function<void(HandlerCall&)> on_call_;
    std::map<int, Line> lines_;
    // The IRQs whose handlers are running, innermost last.
    std::vector<int> open_;
    // The same for the tasks that were preempted in a softirq.
    std::map<int, std::vector<int>> parked_;
    std::vector<uint64_t> previous_values_;
    uint64_t sequence_ = 0;
    uint64_t lost_ = 0;
};

}  // namespace perfx
