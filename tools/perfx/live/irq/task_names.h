// SPDX-License-Identifier: GPL-2.0
// The names of the tasks that handlers interrupt, for the method whose samples have only their ids.
#pragma once

#include <map>
#include <string>

#include "base/bytes.h"

namespace perfx {

class TaskNames {
public:
    // Takes any record. A task that is gone when it is asked for is known from its COMM or FORK.
    void learn(uint32_t type, Bytes body);
    // Empty if it is unknown.
    const std::string& of(int tid);
    // Call this now and then, so that memory does not grow with each task that there has been.
    void forget_old_ones();

private:
    std::map<int, std::string> names_, older_;
};

}  // namespace perfx
