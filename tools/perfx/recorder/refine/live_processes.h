// SPDX-License-Identifier: GPL-2.0
// The memory of the sampled processes and of the kernel, as it is a little after each sample.
//
// It takes the right to trace a process, which a user has for the commands that perfx starts. What
// does not change for a thread is remembered, so that it also serves the thread's last samples,
// which are refined once it is gone.
#pragma once

#include <unordered_map>

#include "accesses/code_cache.h"
#include "recorder/refine/live_code.h"
#include "symbols/running_kernel.h"

namespace perfx {

class LiveProcesses final : public LiveThread {
public:
    // `code` has entered the sample. The other methods are about it, until the next call.
    void enter(const Sample& sample, const LiveCode& code);
    // What was read is read again before its next use.
    void next_round();

    uint64_t space_of(uint64_t address) const override { return address >> 63 != 0 ? 0 : space_; }
    size_t read(uint64_t address, std::span<std::byte> into) override;
    std::optional<uint64_t> segment_base(isa::MemoryOperand::Segment segment) override;
    // It is 0 if that is not known.
    uint64_t physical_address_of(uint64_t address);

private:
    struct CacheEntry {
        uint64_t space = 0, key = 0, round = 0, value = 0;
    };

    struct OpenProcess {
        Fd pagemap;
        Fd memory;
    };

    // Gives `read()` once for each round, or where that is 0, its last other answer.
    template <typename Read>
    uint64_t cached(std::vector<CacheEntry>& table, uint64_t key, const Read& read);
    const OpenProcess& opened();
    uint64_t word_at(uint64_t address);
    uint64_t thread_pointer();
    uint64_t cpu_offset();

    const CoreFile kernel_ = CoreFile::of_running_kernel();
    std::optional<uint64_t> cpu_offsets_;
    std::vector<CacheEntry> threads_{4096}, pages_{size_t{1} << 15};
    // These are open for one round, by the address space.
    std::unordered_map<uint64_t, OpenProcess> open_;
    uint64_t round_ = 1;

    int pid_ = 0, tid_ = 0, cpu_ = 0;
    bool is_in_kernel_ = false;
    // After an exec, the process's memory is another program's.
    bool is_gone_ = false;
    uint64_t space_ = 0;
};

}  // namespace perfx
