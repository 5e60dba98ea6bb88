// SPDX-License-Identifier: GPL-2.0
#include "live/irq/task_names.h"

#include <linux/perf_event.h>

#include "live/host/processes.h"

namespace perfx {

void TaskNames::learn(uint32_t type, Bytes body) {
    ByteReader reader(body);
    if (type == PERF_RECORD_COMM) {
        reader.read<int32_t>();
        names_[reader.read<int32_t>()] = text_before_nul(body.subspan(8));
    } else if (type == PERF_RECORD_FORK) {
        reader.take(8);
        const auto child = reader.read<int32_t>();
        // Its own name may have come first, from another CPU.
        const std::string name = of(reader.read<int32_t>());
        names_.try_emplace(child, name);
    }
}

const std::string& TaskNames::of(int tid) {
    const auto [entry, is_new] = names_.try_emplace(tid);
    if (is_new) {
        const auto status = status_of(tid);
        entry->second = tid == 0 ? "swapper" : status ? status->name : older_[tid];
    }
    return entry->second;
}

void TaskNames::forget_old_ones() {
    older_ = std::exchange(names_, {});
}

}  // namespace perfx
