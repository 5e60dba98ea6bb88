// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/shared_logs.h"

#include <atomic>
#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "recorder/allocations/library_image.h"
#include "recorder/allocations/preload/loadable.h"

namespace perfx {
namespace {

static_assert(sizeof(alloc_header) <= ALLOC_PAGE && sizeof(alloc_slot) == ALLOC_SLOT_SIZE);

[[noreturn]] void throw_no_logs() {
    throw_if_out_of_descriptors(errno);
    throw Error(fmt::format("cannot set up the tracking of allocations: {}", strerror(errno)),
                "check the limits in `ulimit -a`, or drop --allocations");
}

off_t offset_of_slot(size_t index) {
    return static_cast<off_t>(ALLOC_PAGE + index * ALLOC_SLOT_SIZE);
}

void* map_logs(const Fd& logs, off_t offset, size_t size) {
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, logs.get(), offset);
    if (memory == MAP_FAILED)
        throw_no_logs();
    return memory;
}

alloc_file identity_of(const char* path) {
    struct stat status {};
    if (stat(path, &status) != 0)
        throw Error(fmt::format("cannot track allocations without {}: {}", path, strerror(errno)),
                    "mount /proc, or drop --allocations");
    return {status.st_dev, status.st_ino};
}

// The kernel has checked that all CPUs' counters agree only if it keeps its own time by them.
bool counter_is_reliable() {
    const auto source =
        read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    return source == "tsc" || source == "arch_sys_counter";
}

// It only sets how often threads read the clock, and so need not be exact.
uint64_t measure_ticks_per_microsecond(int32_t clock) {
    constexpr uint64_t microseconds = 50;
    const uint64_t start = nanoseconds_now(CLOCK_MONOTONIC), first = alloc_ticks(clock);
    uint64_t elapsed = 0, last = first;
    for (; elapsed < microseconds * 1000; elapsed = nanoseconds_now(CLOCK_MONOTONIC) - start)
        last = alloc_ticks(clock);
    return std::max<uint64_t>((std::max(last, alloc_ticks(clock)) - first) * 1000 / elapsed, 2);
}

}  // namespace

SharedLogs::SharedLogs(std::optional<clockid_t> clock)
    : tick_clock_(clock && !counter_is_reliable() ? *clock : -1),
      ticks_per_microsecond_(measure_ticks_per_microsecond(tick_clock_)) {
    if (prctl(PR_GET_DUMPABLE) != 1)
        throw Error(
            "the command could not load the library that tracks allocations, as this "
            "process hides its descriptors",
            "run a copy of perfx that is readable, and has no setuid bit or capabilities");
    rlimit file_size{};
    getrlimit(RLIMIT_FSIZE, &file_size);
    if (file_size.rlim_cur < static_cast<rlim_t>(offset_of_slot(1))) {
        errno = EFBIG;
        throw_no_logs();
    }
    is_taken_.resize(
        std::min<rlim_t>((file_size.rlim_cur - ALLOC_PAGE) / ALLOC_SLOT_SIZE, ALLOC_MOST_SLOTS));

    const Fd library(memfd_create("perfx-allocations", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    const Fd logs(memfd_create("perfx-allocation-logs", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    constexpr int fixed_size = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    if (!library || !logs || !write_all(library.get(), allocation_library()) ||
        ftruncate(logs.get(), offset_of_slot(is_taken_.size())) != 0 ||
        fchmod(library.get(), S_IRUSR) != 0 || fchmod(logs.get(), S_IRUSR | S_IWUSR) != 0 ||
        fcntl(library.get(), F_ADD_SEALS, fixed_size | F_SEAL_WRITE) != 0 ||
        fcntl(logs.get(), F_ADD_SEALS, fixed_size) != 0)
        throw_no_logs();
    // The library finds the logs by adding one to the last digit of its own path.
    for (int number = 0; !logs_ || logs_.get() != library_.get() + 1 || logs_.get() % 10 == 0;
         number++) {
        library_ = Fd();
        logs_ = Fd();
        library_ = Fd(fcntl(library.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1 + number));
        logs_ = Fd(fcntl(logs.get(), F_DUPFD_CLOEXEC, library_.get() + 1));
        if (!library_ || !logs_)
            throw_no_logs();
    }

    // /proc can be that of another PID namespace.
    std::array<char, ALLOC_LONGEST_INTERPRETER> text{};
    std::ignore = readlink("/proc/self", text.data(), text.size() - 1);
    library_path_ = fmt::format("/proc/{}/fd/{}", text.data(), library_.get());
    const alloc_file library_identity = identity_of(library_path_.c_str());
    if (const Fd self(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
        alloc_read_interpreter(self.get(), text.data()) == ALLOC_LOADS)
        loader_ = identity_of(text.data());

    header_ = static_cast<alloc_header*>(map_logs(logs_, 0, ALLOC_PAGE));
    header_->recorder = getpid();
    header_->slot_count = static_cast<uint32_t>(is_taken_.size());
    header_->clock = tick_clock_;
    header_->ticks_per_microsecond = static_cast<uint32_t>(ticks_per_microsecond_);
    header_->library = library_identity;
    header_->loader = loader_;
}

SharedLogs::~SharedLogs() {
    close();
    munmap(header_, ALLOC_PAGE);
}

SharedLogs::Slot::Slot(SharedLogs& logs, uint32_t index)
    : logs_(logs),
      index_(index),
      memory_(
          static_cast<alloc_slot*>(map_logs(logs.logs_, offset_of_slot(index), ALLOC_SLOT_SIZE))) {
    logs_.is_taken_[index_] = true;
}

SharedLogs::Slot::~Slot() {
    munmap(memory_, ALLOC_SLOT_SIZE);
    // The hole frees the memory, and the next thread finds zeros.
    if (logs_.is_closed_ || fallocate(logs_.logs_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                      offset_of_slot(index_), ALLOC_SLOT_SIZE) != 0)
        return;
    logs_.is_taken_[index_] = false;
    std::atomic_ref(logs_.header_->slot_states[index_]).store(ALLOC_SLOT_FREE);
}

std::vector<std::unique_ptr<SharedLogs::Slot>> SharedLogs::take_opened_slots() {
    std::vector<std::unique_ptr<Slot>> slots;
    const uint32_t opened = std::atomic_ref(header_->opened_slots).load();
    if (std::exchange(opened_slots_, opened) == opened)
        return slots;
    for (uint32_t i = 0; i < is_taken_.size(); i++) {
        if (std::atomic_ref(header_->slot_states[i]).load() == ALLOC_SLOT_OPEN && !is_taken_[i])
            slots.push_back(std::make_unique<Slot>(*this, i));
    }
    return slots;
}

std::vector<alloc_notice> SharedLogs::take_notices() {
    std::vector<alloc_notice> notices;
    while (notices_taken_ < ALLOC_MOST_NOTICES &&
           std::atomic_ref(header_->notices[notices_taken_].failure).load() != ALLOC_NO_FAILURE)
        notices.push_back(header_->notices[notices_taken_++]);
    return notices;
}

bool SharedLogs::has_lost_notices() const {
    return std::atomic_ref(header_->notice_count).load() > ALLOC_MOST_NOTICES;
}

void SharedLogs::wait(uint64_t nanoseconds) {
    const timespec timeout = {0, static_cast<long>(nanoseconds)};
    std::atomic_ref(header_->heartbeat)++;
    if (nanoseconds > 0 && std::atomic_ref(header_->is_wanted).load() == 0)
        syscall(SYS_futex, &header_->is_wanted, FUTEX_WAIT, 0, &timeout, nullptr, 0);
    std::atomic_ref(header_->is_wanted).store(0);
}

void SharedLogs::wake() {
    std::atomic_ref(header_->is_wanted).store(1);
    syscall(SYS_futex, &header_->is_wanted, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void SharedLogs::close() {
    is_closed_ = true;
    std::atomic_ref(header_->is_over).store(1);
}

}  // namespace perfx
