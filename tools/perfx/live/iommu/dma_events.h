// SPDX-License-Identifier: GPL-2.0
// Each device's DMA mappings and I/O page faults, from the tracepoints of any kernel.
#pragma once

#include "live/events/ring.h"
#include "live/events/trace_fields.h"

namespace perfx {

struct DmaActivity {
    struct Fault {
        uint64_t address;
        bool is_write;
    };

    uint64_t maps = 0;
    uint64_t unmaps = 0;
    uint64_t bytes = 0;
    uint64_t faults = 0;
    // The first few.
    std::vector<Fault> fault_list;
};

struct DmaReading {
    // By the device's name.
    std::map<std::string, DmaActivity, std::less<>> devices;
    // Hits of the tracepoints whose records did not fit, and so belong to no device.
    uint64_t lost = 0;
};

// Whether this kernel's NVMe driver maps a request of several segments with dma_iova_link(). That
// fires only iommu:map, which names no device.
bool nvme_links_mappings();

class DmaEvents {
public:
    // Only AMD's driver reports faults safely. Throws if the tracepoints may not be used.
    explicit DmaEvents(bool with_faults);

    bool has_maps() const { return has_maps_; }
    bool has_faults() const { return has_faults_; }

    // Also for the CPUs that have come online since the last time.
    void enable();
    void disable();
    std::vector<int> wakeup_fds() const;
    void drain();
    // Since the last time.
    DmaReading read();

private:
    enum class Kind { map, map_list, unmap, fault };
    struct Tracepoint {
        Kind kind;
        std::string name;
        TraceField device, address, size;
        // Of a list: its true length, where the record holds only the start.
        std::optional<TraceField> entries;
    };
    struct Cpu {
        std::vector<Fd> fds;
        std::optional<Ring> ring;
        uint64_t seen = 0;
        uint64_t lost = 0;
    };

    void add(const Tracefs& tracefs, Kind kind, std::string_view system, std::string_view name);
    void open(int cpu);
    void drain(Cpu& cpu);
    void take(Bytes payload);

    std::map<uint64_t, Tracepoint> tracepoints_;
    bool has_maps_ = false;
    bool has_faults_ = false;
    std::map<int, Cpu> cpus_;
    DmaReading reading_;
};

}  // namespace perfx
