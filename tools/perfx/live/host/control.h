// SPDX-License-Identifier: GPL-2.0
// perf's --control: a FIFO or a descriptor through which another program sends commands.
#pragma once

#include <functional>

#include "base/file.h"

namespace perfx {

class ControlChannel {
public:
    // `text` is "fifo:COMMANDS[,ACKS]" or "fd:COMMANDS[,ACKS]".
    explicit ControlChannel(const std::string& text);

    // It is -1 once the other side has closed it.
    int wakeup_fd() const { return commands_.get(); }
    // Calls `obey` for each command that has come, and then acknowledges that. It never waits.
    void take(const std::function<void(std::string_view command)>& obey);

private:
    Fd commands_;
    Fd acks_;
};

}  // namespace perfx
