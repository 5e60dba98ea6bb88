// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "live/events/samplers.h"
#include "live/irq/handler_sampling.h"
#include "recorder/handler_refiner.h"
#include "recorder/record_config.h"
#include "recorder/sample_filter.h"

namespace perfx {

// The events of `record`, from the options to the open samplers, with perf's fallbacks.
struct SamplingSetup {
    // Throws for what cannot work, and opens nothing yet.
    SamplingSetup(const RecordConfig& config, const Target& target);

    void open(const Target& target);
    // With Arm SPE.
    bool is_traced() const;
    // Otherwise the first event collects the records of threads and mappings, while it is on.
    bool has_tracker() const { return list.events.back().role == Event::Role::tracker; }

    EventList list;
    // With -I.
    std::optional<HandlerChoice> handlers;
    std::optional<HandlerRefiner> refiner;
    std::unique_ptr<HandlerSampling> method;
    SampleFilter filter;
    std::optional<Samplers> samplers;
    // What to tell the user.
    std::vector<std::string> notes;

private:
    void choose_handlers(const std::set<int>& cpus);
    void configure(const Target& target);
    void make_up_for_ibs();
    bool learn_the_rings_size();
    bool fall_back_to_a_clock();
    [[noreturn]] void refuse() const;

    const RecordConfig& config_;
    // As the user gave it, or after a fallback.
    EventList chosen_;
    // The part of `notes` that the next configure() replaces.
    std::vector<std::string> sampling_notes_;
    size_t ring_bytes_ = 0;
};

}  // namespace perfx
