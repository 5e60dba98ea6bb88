// SPDX-License-Identifier: GPL-2.0
#include <algorithm>

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/top.h"
#include "live/host/workload.h"
#include "live/iommu/mask_trial.h"
#include "output/views/iommu_table.h"

namespace perfx {
namespace {

class IommuTop : public LiveSource {
public:
    IommuTop(const TopOptions& options, const std::vector<std::string>& chosen)
        : iommus_(find_iommus()) {
        for (const std::string& name : chosen) {
            const PciDevice device = bus_.find(name);
            chosen_.insert(device.address);
            chosen_iommus_.insert(device.iommu);
        }
        open_counters(options.delay);
        open_tracepoints();
        look_for_devices();
    }

    void enable() override {
        is_running_ = true;
        if (dma_)
            dma_->enable();
        for (auto& [name, counters] : counters_)
            counters.start();
    }

    void disable() override {
        is_running_ = false;
        for (auto& [name, counters] : counters_)
            counters.stop();
        if (dma_)
            dma_->disable();
    }

    std::vector<int> wakeup_fds() const override {
        return dma_ ? dma_->wakeup_fds() : std::vector<int>();
    }

    std::optional<std::chrono::nanoseconds> poll_timeout() const override {
        auto next = IommuCounters::Clock::time_point::max();
        for (const auto& [name, counters] : counters_)
            next = std::min(next, counters.next_turn());
        return next - IommuCounters::Clock::now();
    }

    void drain() override {
        for (auto& [name, counters] : counters_)
            counters.take_turn();
        if (dma_)
            dma_->drain();
    }

    LiveTable empty_table() override {
        IommuInterval interval = describe(1);
        for (const auto& [name, counters] : counters_)
            interval.counters[name];
        LiveTable live = iommu_table(std::move(interval));
        live.notes = notes_;
        return live;
    }

    LiveTable next_table(double seconds) override {
        IommuInterval interval = describe(seconds);
        if (dma_)
            interval.dma = dma_->read();
        for (auto& [name, counters] : counters_) {
            if (is_running_)
                counters.stop();
            interval.counters[name] = counters.read(seconds);
        }

        const std::vector<PciDevice> before = devices_;
        look_for_devices();
        interval.devices = devices_;
        std::ranges::copy_if(
            before, std::back_inserter(interval.devices), [&](const PciDevice& old) {
                return !std::ranges::binary_search(devices_, old.address, {}, &PciDevice::address);
            });
        for (const PciDevice& device : interval.devices) {
            if (interval.has_maps && device.driver == "nvme" && device.is_translated() &&
                nvme_links_mappings())
                interval.partly_traced.insert(device.address);
        }
        if (is_running_)
            enable();
        return iommu_table(std::move(interval));
    }

private:
    bool is_all_amd() const {
        return !iommus_.empty() && std::ranges::all_of(iommus_, &Iommu::is_amd);
    }

    void open_counters(std::chrono::nanoseconds interval) {
        std::vector<Pmu> pmus;
        try {
            pmus = iommu_pmus(Pmus());
            const auto mask = try_mask(pmus, IommuCounters::trial_timeout);
            for (const Pmu& pmu : pmus) {
                if (chosen_.empty() || chosen_iommus_.contains(iommu_of(pmu)))
                    counters_.try_emplace(iommu_of(pmu), pmu, interval, mask);
            }
        } catch (const Error& error) {
            counters_.clear();
            notes_.push_back(as_note("No counters", error));
            return;
        }
        if (!pmus.empty() && counters_.empty())
            notes_.emplace_back(
                "No counters: no device of --device is behind an IOMMU that has them.");
        else if (iommus_.empty() && counters_.empty())
            notes_.emplace_back(
                "No IOMMU: this machine has none, or it is off in the firmware or on the kernel's "
                "command line.");
        else if (counters_.empty())
            notes_.emplace_back(is_all_amd() ? "No counters: this AMD IOMMU has none."
                                             : "No counters: only those of AMD's IOMMUs are read.");
    }

    void open_tracepoints() {
        try {
            if (!dma_.emplace(is_all_amd()).has_maps())
                notes_.emplace_back("No DMA figures: the dma tracepoints came with Linux 6.12.");
        } catch (const Error& error) {
            notes_.push_back(as_note("No DMA figures or faults", error));
            return;
        }
        if (!dma_->has_faults() && !iommus_.empty())
            notes_.emplace_back(is_all_amd() ? "No faults: the kernel lacks iommu:io_page_fault."
                                             : "No faults: only AMD's driver reports them safely.");
    }

    // One without a driver does no DMA, and would only take the others' turns.
    void look_for_devices() {
        devices_ = bus_.devices();
        for (auto& [name, counters] : counters_) {
            std::set<uint16_t> requesters;
            for (const PciDevice& device : devices_) {
                if (device.iommu == name &&
                    (chosen_.empty() ? !device.driver.empty() && !device.is_infrastructure
                                     : chosen_.contains(device.address)))
                    requesters.insert(device.requester);
            }
            counters.watch(requesters, !chosen_.empty());
        }
    }

    IommuInterval describe(double seconds) const {
        IommuInterval interval;
        interval.seconds = seconds;
        interval.iommus = iommus_;
        interval.has_maps = dma_ && dma_->has_maps();
        interval.has_faults = dma_ && dma_->has_faults();
        interval.chosen = chosen_;
        interval.notes = notes_;
        return interval;
    }

    const std::vector<Iommu> iommus_;
    PciBus bus_;
    std::vector<PciDevice> devices_;
    // The addresses from --device, and their IOMMUs. The others' counters are left alone.
    std::set<std::string> chosen_, chosen_iommus_;
    // By IOMMU.
    std::map<std::string, IommuCounters> counters_;
    std::optional<DmaEvents> dma_;
    std::vector<std::string> notes_;
    bool is_running_ = false;
};

class IommuTopCommand : public Command {
public:
    Usage usage() const override { return {"iommutop", "[--] [COMMAND [ARGUMENT]...]", true}; }

    std::vector<Option> options() override {
        std::vector<Option> all = top_.table();
        all.push_back({0,
                       "device",
                       {"DEVICES", OptionValue::Kind::pci_addresses},
                       "show only these devices, and give them the counters",
                       [&](Text t) { add_devices(t); }});
        return all;
    }

    int run(const Arguments& operands) override {
        top_.command = operands;
        raise_descriptor_limit();
        IommuTop source(top_, devices_);
        return run_top(top_, source);
    }

private:
    void add_devices(Text text) {
        const auto names = split(text, ",");
        if (names.empty())
            throw UsageError("--device is empty", "give a PCI address or a name, as in nvme0");
        devices_.insert(devices_.end(), names.begin(), names.end());
    }

    TopOptions top_;
    std::vector<std::string> devices_;
};

}  // namespace

std::unique_ptr<Command> make_iommutop() {
    return std::make_unique<IommuTopCommand>();
}

}  // namespace perfx
