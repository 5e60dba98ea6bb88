// SPDX-License-Identifier: GPL-2.0
#include "recorder/refine/live_processes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/regular_file.h"
#include "live/host/pagemap.h"
#include "symbols/kallsyms.h"

namespace perfx {

void LiveProcesses::enter(const Sample& sample, const LiveCode& code) {
    pid_ = sample.pid;
    tid_ = sample.tid;
    cpu_ = sample.cpu;
    is_in_kernel_ = sample.cpu_mode() == PERF_RECORD_MISC_KERNEL;
    is_gone_ = code.is_superseded() || pid_ <= 0;
    // Linux's ids have at most 22 bits.
    space_ = code.birth() << 22 | static_cast<uint32_t>(pid_);
}

void LiveProcesses::next_round() {
    round_++;
    open_.clear();
}

const LiveProcesses::OpenProcess& LiveProcesses::opened() {
    constexpr size_t most_open = 16;
    if (open_.size() == most_open)
        open_.clear();
    const auto [found, is_new] = open_.try_emplace(space_);
    // Either the thread or the process's first one may have ended.
    for (const int id : {tid_, pid_}) {
        const auto file = [&](std::string_view name) {
            return Fd(open(fmt::format("/proc/{}/{}", id, name).c_str(), O_RDONLY | O_CLOEXEC));
        };
        if (is_new && !found->second.pagemap)
            found->second = {file("pagemap"), file("mem")};
    }
    return found->second;
}

size_t LiveProcesses::read(uint64_t address, std::span<std::byte> into) {
    if (address >> 63 != 0)
        return kernel_.read(address, into);
    // Reading a page that is not in memory would fault it in, and could wait for a userfaultfd.
    into = into.first(is_gone_ ? 0 : bytes_in_memory(opened().pagemap, address, into.size()));
    if (into.empty())
        return 0;
    const ssize_t size =
        pread(opened().memory.get(), into.data(), into.size(), static_cast<off_t>(address));
    return static_cast<size_t>(std::max<ssize_t>(size, 0));
}

uint64_t LiveProcesses::word_at(uint64_t address) {
    uint64_t word = 0;
    return read(address, std::as_writable_bytes(std::span(&word, 1))) == sizeof(word) ? word : 0;
}

template <typename Read>
uint64_t LiveProcesses::cached(std::vector<CacheEntry>& table, uint64_t key, const Read& read) {
    CacheEntry& entry = table[((key + space_ * 31) * 0x9e3779b97f4a7c15 >> 32) % table.size()];
    if (entry.space != space_ || entry.key != key)
        entry = {space_, key};
    if (std::exchange(entry.round, round_) != round_ && !is_gone_) {
        if (const uint64_t value = read(); value != 0)
            entry.value = value;
    }
    return entry.value;
}

// No sample has the base of %fs. But glibc gives the kernel a list of robust mutexes for each
// thread, whose head is in the thread's control block. That block starts at the base, and has its
// own address in its first word and in its third.
uint64_t LiveProcesses::thread_pointer() {
    uint64_t head = 0;
    size_t size = 0;
    if (syscall(SYS_get_robust_list, tid_, &head, &size) != 0 || head % 8 != 0)
        return 0;
    std::array<uint64_t, 128> words{};
    const uint64_t first = head - sizeof(words);
    if (read(first, std::as_writable_bytes(std::span(words))) != sizeof(words))
        return 0;
    for (size_t i = words.size() - 2; i-- > 0;) {
        if (words[i] == first + 8 * i && words[i + 2] == words[i])
            return words[i];
    }
    return 0;
}

// In the kernel, the base of %gs is the CPU's offset for per-CPU variables.
uint64_t LiveProcesses::cpu_offset() {
    if (!cpu_offsets_)
        cpu_offsets_ = Kallsyms(read_trusted(RunningKernel().kallsyms_path(), 0).value_or(""))
                           .address_of("__per_cpu_offset")
                           .value_or(0);
    return *cpu_offsets_ != 0 && cpu_ >= 0
               ? word_at(*cpu_offsets_ + 8 * static_cast<uint64_t>(cpu_))
               : 0;
}

std::optional<uint64_t> LiveProcesses::segment_base(isa::MemoryOperand::Segment segment) {
    if (is_in_kernel_ != (segment == isa::MemoryOperand::Segment::gs))
        return std::nullopt;
    const uint64_t base = is_in_kernel_ ? cpu_offset()
                                        : cached(threads_, static_cast<uint32_t>(tid_),
                                                 [&] { return thread_pointer(); });
    return base != 0 ? std::optional(base) : std::nullopt;
}

uint64_t LiveProcesses::physical_address_of(uint64_t address) {
    if (address >> 63 != 0)
        return kernel_.physical_address_of(address).value_or(0);
    const auto page_size = static_cast<uint64_t>(getpagesize());
    const uint64_t frame = cached(pages_, address / page_size, [&] {
        uint64_t found = 0;
        read_frames(opened().pagemap, address, {&found, 1});
        return found;
    });
    return frame != 0 ? frame * page_size + address % page_size : 0;
}

}  // namespace perfx
