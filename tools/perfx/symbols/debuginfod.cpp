// SPDX-License-Identifier: GPL-2.0
#include "symbols/debuginfod.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/core.h>
#include <system_error>
#include <unistd.h>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "symbols/cache_layout.h"

namespace perfx {
namespace {

using TransferClock = std::chrono::steady_clock;

std::vector<std::string_view> debuginfod_servers() {
    const char* urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    return split(urls != nullptr ? urls : "", " ");
}

// The library's own rule is that 100 KiB must arrive in this time. Zero is no limit.
std::chrono::seconds stall_timeout() {
    constexpr uint64_t usual = 90, longest = 1'000'000;
    const char* text = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
    return std::chrono::seconds(
        std::min(text != nullptr ? parse_unsigned(text).value_or(0) : usual, longest));
}

// By the rule in debuginfod-client-config(7).
std::string debuginfod_cache() {
    const auto variable = [](const char* name) {
        const char* value = getenv(name);
        return std::string(value != nullptr ? value : "");
    };
    if (std::string chosen = variable(DEBUGINFOD_CACHE_PATH_ENV_VAR); !chosen.empty())
        return chosen;
    if (std::string old = variable("HOME") + "/.debuginfod_client_cache";
        access(old.c_str(), F_OK) == 0)
        return old;
    const std::string caches = variable("XDG_CACHE_HOME");
    return (caches.empty() ? variable("HOME") + "/.cache" : caches) + "/debuginfod_client";
}

// The library of elfutils 0.188 takes a request that was broken off for one that no server can
// answer. It leaves an empty file, which would keep every client from asking for ten minutes.
void forget_cached_miss(Debuginfod::Kind kind, const BuildId& id, const std::string& path) {
    using enum Debuginfod::Kind;
    const std::string directory = fmt::format("{}/{}/", debuginfod_cache(), id);
    for (const std::string& name : list_directory(directory)) {
        const bool is_its =
            kind == source
                ? name.starts_with("source") && name.ends_with(path.substr(path.rfind('/') + 1))
                : name == (kind == executable ? "executable" : "debuginfo");
        const std::string entry = directory + name;
        if (struct stat status{};
            is_its && lstat(entry.c_str(), &status) == 0 && status.st_size == 0)
            unlink(entry.c_str());
    }
}

// Holds Ctrl-C back until the library has removed its partial file. It also notices one that the
// process ignores, as it does under a pager.
class DeferredInterrupt {
public:
    DeferredInterrupt() {
        has_come_ = false;
        struct sigaction action {};
        action.sa_handler = notice;
        action.sa_flags = SA_RESTART;
        sigaction(SIGINT, &action, &earlier_);
    }
    DeferredInterrupt(const DeferredInterrupt&) = delete;
    ~DeferredInterrupt() {
        // Another thread may have started the pager meanwhile.
        struct sigaction now {};
        if (sigaction(SIGINT, nullptr, &now) == 0 && now.sa_handler == notice)
            sigaction(SIGINT, &earlier_, nullptr);
        if (has_come_)
            raise(SIGINT);
    }

    static bool has_come() { return has_come_; }

private:
    static void notice(int /*signal*/) { has_come_ = true; }

    static inline std::atomic<bool> has_come_;
    struct sigaction earlier_ {};
};

// Follows one request, and decides when to break it off.
class Transfer {
public:
    Transfer(std::string activity, bool shows_progress, bool is_only_for_the_cache)
        : activity_(std::move(activity)),
          progress_(shows_progress && !is_only_for_the_cache, activity_, 0),
          is_only_for_the_cache_(is_only_for_the_cache) {}

    // The library would try a stalled server three times.
    bool should_stop(uint64_t received) {
        constexpr uint64_t least_progress = 100 << 10;
        progress_.advance(received - std::min(received, received_));
        received_ = std::max(received, received_);
        if (received_ >= received_at_mark_ + least_progress) {
            received_at_mark_ = received_;
            mark_ = TransferClock::now();
        }
        if (DeferredInterrupt::has_come())
            error_ = EINTR;
        else if (timeout_.count() > 0 && TransferClock::now() - mark_ >= timeout_)
            error_ = ETIME;
        else if (is_only_for_the_cache_)
            error_ = ECANCELED;
        return error_ != 0;
    }

    // Why it was broken off, or 0.
    int error() const { return error_; }

private:
    const std::string activity_;
    // It ends after `progress_`, so that the line is erased first.
    DeferredInterrupt interrupt_;
    Progress progress_;
    const bool is_only_for_the_cache_;
    const std::chrono::seconds timeout_ = stall_timeout();
    uint64_t received_ = 0;
    uint64_t received_at_mark_ = 0;
    TransferClock::time_point mark_ = TransferClock::now();
    int error_ = 0;
};

std::string cause_of_failed_download(int error) {
    switch (error) {
    case ETIME:
        return "a server was too slow";
    case EHOSTUNREACH:
        return "a server's name cannot be resolved";
    case ECONNREFUSED:
        return "a server cannot be reached, or its certificate is not trusted";
    default:
        return std::generic_category().message(error);
    }
}

}  // namespace

class Debuginfod::Client {
public:
    // Throws if the library cannot be loaded. It is never unloaded, as libcurl may have threads.
    Client() : library_(dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE)) {
        if (library_ == nullptr)
            throw Error(dlerror());
        decltype(&debuginfod_begin) begin = nullptr;
        decltype(&debuginfod_set_progressfn) set_progress = nullptr;
        bind(begin, "debuginfod_begin");
        bind(set_progress, "debuginfod_set_progressfn");
        bind(end_, "debuginfod_end");
        bind(url_, "debuginfod_get_url");
        bind(find_debug_file_, "debuginfod_find_debuginfo");
        bind(find_executable_, "debuginfod_find_executable");
        bind(find_source_, "debuginfod_find_source");
        handle_ = begin();
        if (handle_ == nullptr)
            throw Error("libdebuginfod does not start");
        set_progress(handle_, on_progress);
    }
    Client(const Client&) = delete;
    ~Client() { end_(handle_); }

    // Returns a descriptor, or a negated errno.
    int find(Kind kind, const BuildId& id, const std::string& source, Transfer& transfer,
             std::string& cached_path) {
        const auto* digits = reinterpret_cast<const unsigned char*>(id.c_str());
        char* path = nullptr;
        asking_ = this;
        transfer_ = &transfer;
        const int result = kind == Kind::source
                               ? find_source_(handle_, digits, 0, source.c_str(), &path)
                           : kind == Kind::executable ? find_executable_(handle_, digits, 0, &path)
                                                      : find_debug_file_(handle_, digits, 0, &path);
        transfer_ = nullptr;
        cached_path = path != nullptr ? path : "";
        free(path);
        return result < 0 && transfer.error() != 0 ? -transfer.error() : result;
    }

private:
    template <typename Function>
    void bind(Function*& function, const char* name) const {
        function = reinterpret_cast<Function*>(dlsym(library_, name));
        if (function == nullptr)
            throw Error(fmt::format("{} has no {}", DEBUGINFOD_SONAME, name));
    }

    // Until a server has begun to send, there is no URL and `done` is not a number of bytes.
    static int on_progress(debuginfod_client* handle, long done, long /*total*/) {
        const bool has_begun = asking_->url_(handle) != nullptr && done > 0;
        return transfer_->should_stop(has_begun ? static_cast<uint64_t>(done) : 0) ? 1 : 0;
    }

    // The request that this thread is making.
    static inline thread_local Client* asking_;
    static inline thread_local Transfer* transfer_;
    void* library_;
    decltype(&debuginfod_end) end_ = nullptr;
    decltype(&debuginfod_get_url) url_ = nullptr;
    decltype(&debuginfod_find_debuginfo) find_debug_file_ = nullptr;
    decltype(&debuginfod_find_executable) find_executable_ = nullptr;
    decltype(&debuginfod_find_source) find_source_ = nullptr;
    debuginfod_client* handle_ = nullptr;
};

std::shared_ptr<Debuginfod> Debuginfod::from_environment(bool shows_progress) {
    return debuginfod_servers().empty() ? nullptr : std::make_shared<Debuginfod>(shows_progress);
}

Debuginfod::Debuginfod(bool shows_progress) : shows_progress_(shows_progress) {}

Debuginfod::~Debuginfod() = default;

bool Debuginfod::connect() {
    if (client_ || has_given_up_)
        return client_ != nullptr;
    try {
        client_ = std::make_unique<Client>();
    } catch (const Error& error) {
        has_given_up_ = true;
        problems_.push_back(
            {"", "", fmt::format("nothing is downloaded from DEBUGINFOD_URLS: {}", error.what()),
             "install libdebuginfod, or unset that variable"});
    }
    return client_ != nullptr;
}

// The messages leave the URLs out, since those can hold passwords.
void Debuginfod::note_failure(int error, bool was_slow, const BuildId& id,
                              const std::string& path) {
    if (error == ENOENT || has_given_up_)
        return;
    if (error == EFBIG) {
        problems_.push_back({path, id,
                             fmt::format("debuginfod's file for {} is too large to download", path),
                             "raise DEBUGINFOD_MAXSIZE"});
        return;
    }
    // The library does not say which server failed. Others are still worth asking, unless the
    // failure takes long.
    has_given_up_ = error == EINTR || error == ETIME || was_slow || debuginfod_servers().size() < 2;
    if (error == EINTR) {
        problems_.push_back({"", "", "downloading from debuginfod was interrupted",
                             "names may be missing; run the command again to get the rest"});
    } else if (!std::exchange(has_told_of_failure_, true) || has_given_up_) {
        problems_.push_back(
            {"", "",
             fmt::format("debuginfod failed, so {}: {}",
                         has_given_up_ ? "nothing more is downloaded" : "files may be missing",
                         cause_of_failed_download(error)),
             error == ETIME ? "raise DEBUGINFOD_TIMEOUT, or unset DEBUGINFOD_URLS"
                            : "check DEBUGINFOD_URLS; DEBUGINFOD_VERBOSE=1 shows each request"});
    }
}

Debuginfod::Download Debuginfod::fetch(Kind kind, const BuildId& id, const std::string& path) {
    // The id becomes a part of a path in the cache. The protocol has only absolute source paths.
    if (!is_cacheable(id) || (kind == Kind::source && !path.starts_with('/')))
        return {};
    const std::lock_guard lock(mutex_);
    if (!connect())
        return {};

    constexpr size_t longest_name = 40;
    const auto start = TransferClock::now();
    Transfer transfer(fmt::format("Downloading {}{}", kind == Kind::debug_file ? "symbols of " : "",
                                  printable(path.substr(path.rfind('/') + 1, longest_name))),
                      shows_progress_, has_given_up_);
    Download download;
    const int result = client_->find(kind, id, path, transfer, download.path);
    if (result < 0) {
        if (transfer.error() != 0)
            forget_cached_miss(kind, id, path);
        note_failure(-result, TransferClock::now() - start > std::chrono::seconds(5), id, path);
        return {};
    }
    RegularFile& file = download.file;
    file.fd = Fd(result);
    if (fstat(result, &file.status) != 0 || file.status.st_size <= 0)
        return {};
    file.size = static_cast<uint64_t>(file.status.st_size);
    return download;
}

void Debuginfod::add_problem(SymbolProblem problem) {
    const std::lock_guard lock(mutex_);
    problems_.push_back(std::move(problem));
}

std::vector<SymbolProblem> Debuginfod::problems() const {
    const std::lock_guard lock(mutex_);
    return problems_;
}

}  // namespace perfx
