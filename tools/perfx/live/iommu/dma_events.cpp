// SPDX-License-Identifier: GPL-2.0
#include "live/iommu/dma_events.h"

#include <bit>
#include <fstream>
#include <numeric>
#include <sys/ioctl.h>
#include <unistd.h>

#include "live/events/opener.h"
#include "live/events/perf_fd.h"
#include "live/host/sysfs.h"

namespace perfx {

// The block layer's iterator calls it, and came together with NVMe's use of it. Anybody may read
// the names in kallsyms, which takes tens of milliseconds.
bool nvme_links_mappings() {
    static const bool is_there = [] {
        std::ifstream symbols("/proc/kallsyms");
        for (std::string line; std::getline(symbols, line);) {
            if (line.ends_with(" blk_rq_dma_map_iter_start"))
                return true;
        }
        return false;
    }();
    return is_there;
}

DmaEvents::DmaEvents(bool with_faults) {
    const Tracefs tracefs;
    if (const auto& problem = tracefs.problem())
        throw Error(*problem);
    // Later kernels have dma_map_phys in place of the first two.
    for (const char* name : {"dma_map_page", "dma_map_resource", "dma_map_phys"})
        add(tracefs, Kind::map, "dma", name);
    add(tracefs, Kind::map_list, "dma", "dma_map_sg");
    add(tracefs, Kind::unmap, "dma", "dma_unmap_*");
    has_maps_ = !tracepoints_.empty();
    const size_t before = tracepoints_.size();
    if (with_faults)
        add(tracefs, Kind::fault, "iommu", "io_page_fault");
    has_faults_ = tracepoints_.size() > before;
    if (tracepoints_.empty())
        return;
    for (const int cpu : online_cpus())
        open(cpu);
}

void DmaEvents::add(const Tracefs& tracefs, Kind kind, std::string_view system,
                    std::string_view name) {
    for (const std::string& found : tracefs.matching(system, name)) {
        const TraceFormat format(tracefs, found);
        Tracepoint& point = tracepoints_[format.id()] = {kind, found, format["device"], {}, {}, {}};
        if (kind == Kind::map) {
            point.address = format["dma_addr"];
            point.size = format["size"];
        } else if (kind == Kind::map_list) {
            point.size = format["lengths"];
            point.entries = format.find("full_ents");
        } else if (kind == Kind::fault) {
            point.address = format["iova"];
            point.size = format["flags"];
        }
    }
}

void DmaEvents::open(int cpu) {
    EventList none;
    const Opener opener(none);
    Cpu& state = cpus_[cpu];
    for (const auto& [id, point] : tracepoints_) {
        Event event;
        event.name = point.name;
        event.attr.type = PERF_TYPE_TRACEPOINT;
        event.attr.config = id;
        event.attr.sample_period = 1;
        event.attr.sample_type = PERF_SAMPLE_RAW;
        state.fds.push_back(
            opener.open_helper(event, {.cpu = cpu}, state.fds.empty() ? -1 : state.fds[0].get()));
    }
    constexpr size_t most_each = 4 << 20, most_in_all = 256 << 20;
    const size_t bytes = std::min(most_each, most_in_all / online_cpus().size());
    map_as_allowed(0, std::bit_ceil(bytes / static_cast<size_t>(getpagesize())),
                   [&](size_t pages) { state.ring.emplace(state.fds[0], pages); });
    for (size_t i = 1; i < state.fds.size(); i++)
        perf_control(state.fds[i], PERF_EVENT_IOC_SET_OUTPUT,
                     static_cast<unsigned long>(state.fds[0].get()));
}

void DmaEvents::enable() {
    for (const int cpu : tracepoints_.empty() ? std::set<int>() : online_cpus()) {
        if (!cpus_.contains(cpu))
            open(cpu);
        perf_control(cpus_[cpu].fds[0], PERF_EVENT_IOC_ENABLE);
    }
}

void DmaEvents::disable() {
    for (const auto& [number, cpu] : cpus_)
        perf_control(cpu.fds[0], PERF_EVENT_IOC_DISABLE);
}

std::vector<int> DmaEvents::wakeup_fds() const {
    std::vector<int> fds;
    fds.reserve(cpus_.size());
    for (const auto& [number, cpu] : cpus_)
        fds.push_back(cpu.fds[0].get());
    return fds;
}

void DmaEvents::drain() {
    for (auto& [number, cpu] : cpus_)
        drain(cpu);
}

void DmaEvents::drain(Cpu& cpu) {
    if (!cpu.ring)
        return;
    cpu.ring->drain([&](uint32_t type, Bytes body) {
        if (type != PERF_RECORD_SAMPLE)
            return;
        ByteReader reader(body);
        take(reader.take(reader.read<uint32_t>()));
        cpu.seen++;
    });
}

void DmaEvents::take(Bytes payload) {
    const Tracepoint& point = tracepoints_.at(TraceFormat::id_in(payload));
    const std::string_view name = point.device.text(payload);
    auto found = reading_.devices.find(name);
    if (found == reading_.devices.end())
        found = reading_.devices.emplace(name, DmaActivity()).first;
    DmaActivity& device = found->second;

    if (point.kind == Kind::unmap) {
        device.unmaps++;
    } else if (point.kind == Kind::map) {
        // DMA_MAPPING_ERROR
        if (point.address.number(payload) == UINT64_MAX)
            return;
        device.maps++;
        device.bytes += point.size.number(payload);
    } else if (point.kind == Kind::map_list) {
        uint64_t bytes = 0, listed = 0;
        for (ByteReader lengths(point.size.data(payload)); !lengths.rest().empty(); listed++)
            bytes += lengths.read<uint32_t>();
        device.maps++;
        device.bytes +=
            point.entries && listed > 0 ? bytes * point.entries->number(payload) / listed : bytes;
    } else if (constexpr uint64_t most_listed = 16, write_flag = 1; device.faults++ < most_listed) {
        device.fault_list.push_back(
            {point.address.number(payload), (point.size.number(payload) & write_flag) != 0});
    }
}

DmaReading DmaEvents::read() {
    for (auto at = cpus_.begin(); at != cpus_.end();) {
        Cpu& cpu = at->second;
        // The tracepoints count their hits even when the ring has no room for the sample.
        const std::vector<uint64_t> hits = read_group(cpu.fds[0], cpu.fds.size()).values;
        drain(cpu);
        const uint64_t all = std::accumulate(hits.begin(), hits.end(), uint64_t{0});
        if (all > cpu.seen + cpu.lost) {
            reading_.lost += all - cpu.seen - cpu.lost;
            cpu.lost = all - cpu.seen;
        }
        // A CPU that goes offline breaks its group up, for good.
        at = hits.size() < cpu.fds.size() ? cpus_.erase(at) : std::next(at);
    }
    return std::exchange(reading_, {});
}

}  // namespace perfx
