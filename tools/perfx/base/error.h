// SPDX-License-Identifier: GPL-2.0
// What every other folder may use: errors, byte views, text, parallel loops and key tables. None of
// it knows of perf. This header has the errors.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace perfx {

// What failed and why, and what to do about it. main() prints it, once.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string& message, std::string hint = {})
        : std::runtime_error(message), hint_(std::move(hint)) {}

    const std::string& hint() const { return hint_; }
    virtual int exit_status() const { return 1; }

private:
    std::string hint_;
};

// The command line is at fault.
class UsageError : public Error {
public:
    using Error::Error;
    int exit_status() const override { return 2; }
};

}  // namespace perfx
