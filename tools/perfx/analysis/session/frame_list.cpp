// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/frame_list.h"

#include "unwind/unwinder.h"

namespace perfx {
namespace {

unsigned mode_of_context(uint64_t context) {
    switch (context) {
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    case PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    }
}

}  // namespace

bool is_unwound_on_reading(const RecordedEvent& event, const Features& features) {
    return event.has(PERF_SAMPLE_STACK_USER) && event.has(PERF_SAMPLE_REGS_USER) &&
           features.simpleperf_info.empty() && architecture_of_uname(features.architecture);
}

CodeRegion code_region_of(const Mapping* mapping, const Session& session) {
    using enum CodeRegion::Kind;
    if (mapping == nullptr || !mapping->is_code)
        return {};
    if (mapping->binary->is_absolute || mapping->binary->is(ObjectSpec::Kind::jit))
        return {jit, mapping->start, mapping->end - 1};
    const FrameTable* table = session.frame_table(*mapping->binary);
    return {table != nullptr ? binary : missing_binary, mapping->start, mapping->end - 1, table,
            mapping->file_offset - mapping->start};
}

class FrameList::Unwinding final : public CodeMap {
public:
    Unwinding(const Session& session, Architecture architecture, FindRegion find_region)
        : unwinder(architecture, Unwinder::Callers::calls),
          session_(session),
          find_region_(std::move(find_region)) {}

    CodeRegion code_at(uint64_t address) override {
        const MappedRegion region = find_region_(address);
        CodeRegion code = code_region_of(region.is_stale ? nullptr : region.mapping, session_);
        code.first = region.first;
        code.last = region.last;
        return code;
    }

    Unwinder unwinder;
    std::vector<uint64_t> chain;

private:
    const Session& session_;
    const FindRegion find_region_;
};

FrameList::FrameList(const Session& session, FindRegion find_region)
    : walks_frame_pointers_(session.recording().features.simpleperf_info.empty() &&
                            !session.recording().features.architecture.starts_with("ppc")) {
    const Recording& recording = session.recording();
    const auto architecture = architecture_of_uname(recording.features.architecture);
    if (architecture && walks_frame_pointers_ &&
        std::ranges::any_of(recording.events.all(), [](const RecordedEvent& event) {
            return event.has(PERF_SAMPLE_REGS_USER);
        }))
        unwinding_ = std::make_unique<Unwinding>(session, *architecture, std::move(find_region));
}

FrameList::~FrameList() = default;

void FrameList::add(uint64_t entry) {
    if (entry >= PERF_CONTEXT_MAX) {
        mode_ = mode_of_context(entry);
    } else if (entries_.size() < most_) {
        if (const auto cause = cause_in_mark(entry)) [[unlikely]]
            end_ = *cause;
        else
            entries_.push_back({entry, mode_, !entries_.empty() && entries_.back().mode == mode_});
    }
}

void FrameList::add_recorded(const Sample& sample) {
    // With `--call-graph lbr`, the user's calls are in the branch stack.
    const bool in_branches =
        (sample.event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0 &&
        sample.branch_count() > 0;
    is_unchecked_ = walks_frame_pointers_ && !in_branches;

    for (size_t i = 0; i < sample.callchain.size(); i++) {
        const uint64_t entry = sample.callchain[i];
        if (entry == context_user_deferred) {
            add(PERF_CONTEXT_USER);
            for (size_t j = 0; j < sample.deferred_callchain.size(); j++)
                add(sample.deferred_callchain[j]);
            return;
        }
        add(entry);
        if (entry == PERF_CONTEXT_USER && in_branches) {
            add(sample.branch(0).to);
            // Each is the address of a call itself.
            for (size_t j = 0; j < sample.branch_count() && entries_.size() < most_; j++)
                entries_.push_back({sample.branch(j).from, mode_, false});
            return;
        }
    }
}

void FrameList::add_unwound(const Sample& sample) {
    std::erase_if(entries_, [](const Entry& entry) { return entry.mode == PERF_RECORD_MISC_USER; });
    std::vector<uint64_t>& chain = unwinding_->chain;
    chain.clear();
    end_ = unwinding_->unwinder.unwind(sample, *unwinding_, most_ - entries_.size(), chain);
    is_unchecked_ = false;
    for (const uint64_t address : chain)
        entries_.push_back({address, PERF_RECORD_MISC_USER, false});
}

void FrameList::add_caller_without_record(const Sample& sample) {
    const auto leaf = std::ranges::find(entries_, unsigned{PERF_RECORD_MISC_USER}, &Entry::mode);
    if (leaf == entries_.end())
        return;
    if (const auto caller =
            unwinding_->unwinder.caller_without_record(sample, leaf->address, *unwinding_)) {
        entries_.insert(leaf + 1, {*caller, PERF_RECORD_MISC_USER, true});
        entries_.resize(std::min(entries_.size(), most_));
    }
}

void FrameList::list(const Sample& sample, size_t most) {
    entries_.clear();
    most_ = most;
    mode_ = PERF_RECORD_MISC_USER;
    end_ = StackEnd::whole;
    add_recorded(sample);

    const bool has_user_frames = !entries_.empty() && entries_.back().mode == PERF_RECORD_MISC_USER;
    if (unwinding_ && unwinding_->unwinder.can_unwind(sample))
        add_unwound(sample);
    else if (unwinding_ && has_user_frames && is_unchecked_)
        add_caller_without_record(sample);
    // A 32-bit thread's stack is not unwound.
    else if (unwinding_ && !has_user_frames && !sample.user_stack.empty() && most > entries_.size())
        end_ = StackEnd::no_table;
    if (entries_.empty() && most > 0 && sample.event->has(PERF_SAMPLE_IP))
        entries_.push_back({sample.ip, sample.cpu_mode(), false});
}

}  // namespace perfx
