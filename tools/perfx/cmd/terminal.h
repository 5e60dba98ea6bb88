// SPDX-License-Identifier: GPL-2.0
// Where a command's text goes: stdout, through a pager if that is a terminal.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <sys/types.h>
#include <vector>

#include "base/file.h"
#include "model/advice.h"

namespace perfx {

// Thrown when the user has left the pager, to end the program with success.
struct PagerClosed {};

// "perfx: MESSAGE", and the hint beneath it, as text that cannot steer a terminal.
std::string complaint(std::string_view message, std::string_view hint);

// Whether colour and progress may be shown on this descriptor.
bool is_smart_terminal(int fd);

// The width for TextStyle: 0 if stdout is no terminal, and no limit with `whole_names`.
size_t terminal_width(bool whole_names);

class Output {
public:
    // With `must_finish`, the work goes on unseen if the user leaves the pager.
    Output(bool may_page, bool must_finish) : may_page_(may_page), must_finish_(must_finish) {}
    // Waits for the pager.
    ~Output();

    void write(std::string_view text);
    // To stderr, and only once. With a pager it comes after that, which would hide it.
    void warn(std::string_view message, std::string_view hint = {});
    // So far, for a format that keeps them with its data.
    const std::vector<Advice>& warnings() const { return given_; }

private:
    void start_pager();

    bool may_page_;
    bool must_finish_;
    std::set<std::string> warned_;
    std::vector<Advice> given_;
    std::optional<pid_t> pager_;
    Fd to_pager_;
    std::string warnings_;
};

}  // namespace perfx
