// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/workloads.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstring>
#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <thread>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/ranges.h"
#include "base/text.h"
#include "live/host/own_cpus.h"
#include "live/selftest/access_patterns.h"
#include "live/selftest/handler_checks.h"
#include "live/selftest/known_loops.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;
using WorkloadClock = std::chrono::steady_clock;

// Makes a disk interrupt and do DMA, by reading this program past the page cache. Where the file
// system cannot do that, it does nothing.
class DiskReader {
public:
    void read() {
        if (file_ && pread(file_.get(), block_.data(), block_.size(), 0) <= 0)
            file_ = {};
    }

private:
    alignas(4096) std::array<char, 16384> block_ = {};
    Fd file_{open(own_program, O_RDONLY | O_DIRECT | O_CLOEXEC)};
};

// Raises NET_RX, with a datagram from a socket to itself. Without a loopback it does nothing.
class LoopbackEcho {
public:
    LoopbackEcho() {
        sockaddr_in address{};
        address.sin_family = AF_INET;
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        socklen_t size = sizeof(address);
        auto* const generic = reinterpret_cast<sockaddr*>(&address);
        if (!socket_ || bind(socket_.get(), generic, size) != 0 ||
            getsockname(socket_.get(), generic, &size) != 0 ||
            connect(socket_.get(), generic, size) != 0)
            socket_ = {};
    }

    void echo() const {
        char byte = 0;
        if (socket_ && send(socket_.get(), &byte, 1, 0) == 1)
            recv(socket_.get(), &byte, 1, 0);
    }

private:
    Fd socket_{socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
};

std::string loop_workload(uint64_t turns) {
    const uint64_t start = nanoseconds_now(CLOCK_THREAD_CPUTIME_ID);
    if (turns > 0)
        run_empty_loop(turns);
    return fmt::format(R"({{"cpu_ns": {}}})", nanoseconds_now(CLOCK_THREAD_CPUTIME_ID) - start);
}

// One page is dropped and touched again, so no huge page or fault-around can save a fault.
std::string fault_workload(uint64_t faults) {
    void* const page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        throw std::bad_alloc();
    madvise(page, 1, MADV_NOHUGEPAGE);
    for (uint64_t i = 0; i < faults; i++) {
        *static_cast<volatile char*>(page) = 1;
        madvise(page, 1, MADV_DONTNEED);
    }
    return "{}";
}

std::string interrupt_workload(const std::set<int>& cpus) {
    // On a busy machine each sleep ends late, so the time is limited as well as the rounds.
    constexpr ptrdiff_t most_rounds = 2000, least_rounds = 100;
    constexpr auto most_time = 1500ms;
    DiskReader disk;
    const LoopbackEcho loopback;
    const Interrupts before = Interrupts::counts_now();
    for (const int cpu : cpus) {
        const CpuBinding binding({cpu});
        const auto end = WorkloadClock::now() + most_time / std::ssize(cpus);
        for (ptrdiff_t round = 0; round * std::ssize(cpus) < most_rounds; round++) {
            if (round * std::ssize(cpus) >= least_rounds && WorkloadClock::now() >= end)
                break;
            loopback.echo();
            if (round % 2 == 0)
                disk.read();
            std::this_thread::sleep_for(50us);
        }
    }
    return calls_as_json(calls_by_source(before, Interrupts::counts_now(), cpus));
}

std::string dma_workload(std::chrono::seconds length) {
    DiskReader disk;
    for (const auto end = WorkloadClock::now() + length; WorkloadClock::now() < end;) {
        disk.read();
        std::this_thread::sleep_for(500us);
    }
    return "{}";
}

std::optional<std::string> truth_of(std::string_view name, std::string_view operand) {
    if (const auto cpus = name == "interrupts" ? parse_ranges(operand) : std::nullopt)
        return interrupt_workload(*cpus);
    const std::optional<uint64_t> number = parse_unsigned(operand);
    if (!number || *number > INT_MAX)
        return std::nullopt;
    if (name == "loop")
        return loop_workload(*number);
    if (name == "faults")
        return fault_workload(*number);
    if (name == "dma")
        return dma_workload(std::chrono::seconds(*number));
    for (const auto pattern :
         {AccessPattern::touches, AccessPattern::misses, AccessPattern::hits}) {
        if (name == name_of(pattern)) {
            const CpuBinding binding({static_cast<int>(*number)});
            return run_access_pattern(pattern).as_json();
        }
    }
    return std::nullopt;
}

}  // namespace

void run_test_workload(const std::vector<std::string>& words) {
    const bool may_run = words.size() == 2 && fcntl(truth_descriptor, F_GETFD) >= 0;
    const auto truth = may_run ? truth_of(words[0], words[1]) : std::nullopt;
    if (!truth)
        throw UsageError(fmt::format("{} is only for perfx itself", workload_command),
                         "run `perfx doctor --test`");
    if (!write_all(truth_descriptor, *truth))
        throw Error(fmt::format("the workload cannot write its result: {}", strerror(errno)));
}

}  // namespace perfx
