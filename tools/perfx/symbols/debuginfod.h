// SPDX-License-Identifier: GPL-2.0
// Downloads files by build id from the servers in $DEBUGINFOD_URLS.
//
// libdebuginfod does the transfers and keeps the cache. It needs libcurl and dozens of further
// libraries, so it is loaded for the first request. Requests are made one at a time, so that a
// server that does not answer is waited for once. After that only the cache is asked.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/regular_file.h"
#include "symbols/symbols.h"

namespace perfx {

// Any thread may call any method.
class Debuginfod {
public:
    enum class Kind { debug_file, executable, source };

    struct Download {
        // It has no descriptor if no server gave the file.
        RegularFile file;
        // In the cache.
        std::string path;
    };

    // Null if the environment names no server.
    static std::shared_ptr<Debuginfod> from_environment(bool shows_progress);

    explicit Debuginfod(bool shows_progress);
    ~Debuginfod();

    // `path` is that of the source file. For the other kinds it only names the binary in messages.
    Download fetch(Kind kind, const BuildId& id, const std::string& path);

    // What went wrong with the servers. That they lack a file is no problem.
    void add_problem(SymbolProblem problem);
    std::vector<SymbolProblem> problems() const;

private:
    class Client;

    bool connect();
    void note_failure(int error, bool was_slow, const BuildId& id, const std::string& path);

    const bool shows_progress_;
    mutable std::mutex mutex_;
    std::unique_ptr<Client> client_;
    bool has_given_up_ = false;
    bool has_told_of_failure_ = false;
    std::vector<SymbolProblem> problems_;
};

}  // namespace perfx
