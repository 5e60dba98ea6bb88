// SPDX-License-Identifier: GPL-2.0
// What /proc says about running processes. One that has exited gives nothing, and is no error.
#pragma once

#include <optional>
#include <vector>

#include "perfdata/records.h"

namespace perfx {

std::vector<int> all_processes();
std::optional<int> process_of(int thread);

struct TaskStatus {
    std::string name;
    int parent;
};

std::optional<TaskStatus> status_of(int thread);

// A process's mappings, as the kernel's own MMAP2 records would have them.
class ProcessMaps {
public:
    explicit ProcessMaps(int pid);
    // The paths point into it.
    ProcessMaps(const ProcessMaps&) = delete;
    ProcessMaps& operator=(const ProcessMaps&) = delete;

    const std::vector<MmapRecord>& all() const { return maps_; }
    // Where /proc has its memory, which is not under a first thread that has exited.
    const std::string& directory() const { return directory_; }
    bool was_denied() const { return was_denied_; }

private:
    std::string directory_;
    std::string text_;
    std::vector<MmapRecord> maps_;
    bool was_denied_ = false;
};

}  // namespace perfx
