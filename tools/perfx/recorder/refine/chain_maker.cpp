// SPDX-License-Identifier: GPL-2.0
#include "recorder/refine/chain_maker.h"

#include <bit>
#include <sys/uio.h>

namespace perfx {
namespace {

// The kernel's copy ends at the first page that is not in memory, such as the untouched part of a
// large local buffer. Reading those pages maps the zero page there, so that later copies go on to
// `wanted`. The bytes are not used, as the stack has changed since the sample.
void fill_hole_in_stack(int pid, uint64_t first, uint64_t wanted) {
    constexpr uint64_t smallest_page = 4096;
    std::array<iovec, max_record_size / smallest_page + 2> pages{};
    std::array<char, pages.size()> unused{};
    size_t count = 0;
    for (uint64_t page = first - first % smallest_page; page <= wanted && count < pages.size();
         page += smallest_page)
        pages[count++] = {std::bit_cast<void*>(static_cast<uintptr_t>(page)), 1};
    const iovec into = {unused.data(), count};
    process_vm_readv(pid, &into, 1, pages.data(), count, 0);
}

}  // namespace

std::vector<uint64_t>& ChainMaker::chain_of(const Sample& sample, CodeMap& code, size_t room,
                                            bool was_dropped) {
    // A kernel thread's chain stays as it is, and so does a 32-bit thread's.
    const Attr& attr = sample.event->attr;
    const bool unwinds = unwinder_.can_unwind(sample) && attr.exclude_callchain_user == 0;
    chain_.clear();
    size_t kernel_frames = 0;
    for (size_t i = 0; i < sample.callchain.size(); i++) {
        if (unwinds && sample.callchain[i] == PERF_CONTEXT_USER)
            break;
        chain_.push_back(sample.callchain[i]);
        kernel_frames += chain_.back() < PERF_CONTEXT_MAX ? 1 : 0;
    }
    if (!unwinds)
        return chain_;

    // The context and the mark take two entries.
    const size_t depth = attr.sample_max_stack, left = room - chain_.size() - 2;
    const size_t most = depth != 0 ? std::min(depth - std::min(depth, kernel_frames), left) : left;
    chain_.push_back(PERF_CONTEXT_USER);
    const size_t first = chain_.size();
    StackEnd end = unwinder_.unwind(sample, code, most, chain_);
    if (const uint64_t wanted = unwinder_.missed_address(), start = unwinder_.stack_start();
        end == StackEnd::beyond_the_copy && !was_dropped && wanted != 0 &&
        wanted - start + 8 <= attr.sample_stack_user)
        fill_hole_in_stack(sample.tid, start + sample.user_stack.size(), wanted);
    if (was_dropped && end != StackEnd::whole)
        end = StackEnd::not_unwound;
    if (chain_.size() == first)
        chain_.pop_back();
    else
        stacks_++;
    if (end != StackEnd::whole) {
        chain_.push_back(mark_of(end));
        unfinished_++;
    }
    return chain_;
}

}  // namespace perfx
