// SPDX-License-Identifier: GPL-2.0
// Learns which binaries and processes have samples, from the records on their way to the file.
//
// A sample can come before the mapping that it needs, since the CPUs' rings are read one after
// another. But a FINISHED_ROUND record promises that nothing follows which is older than the round
// before. So each sample's addresses are noted down, and at the end of the next round the samples
// and the changes to the mappings are played in order of time. What a process no longer maps is
// forgotten soon after. The memory thus follows the live processes and the distinct sampled
// addresses, and not the length of the recording.
//
// It finds what find_sampled_binaries() would find in the file, and in doubt a little more: it
// reads no symbols, and follows a chain past a broken frame pointer. It cannot decode a hardware
// trace.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>

#include "perfdata/records.h"
#include "perfdata/sample.h"
#include "recorder/sampled/file_mappings.h"
#include "symbols/layout.h"

namespace perfx {

class BinaryCensus {
public:
    // A file, the vdso, the kernel or a module, as the records name it.
    struct Binary {
        std::string path;
        BuildId build_id;
        // The samples that touch it by their code, their call chain or their data.
        uint64_t samples = 0;
        // Its sampled symbol addresses, if it is a file.
        std::unordered_set<uint64_t> addresses;
    };
    struct Options {
        // Without FINISHED_ROUND records, each call of take() ends a round.
        bool has_rounds = true;
        // An allocating stack can be of any earlier time, so no mapping may be forgotten.
        bool has_allocations = false;
    };
    // It is asked once for each binary whose writable memory is sampled.
    using LayoutOf = std::function<Layout(const Binary& binary)>;

    // The events are as the recording describes them.
    BinaryCensus(std::vector<RecordedEvent> events, Options options, LayoutOf layout_of);

    // The records are whole.
    void take(std::string_view records);
    // Call this after the last records, and before the three that follow.
    void finish();

    // Those that have samples, and that some process executes.
    std::vector<const Binary*> binaries() const;
    const std::unordered_set<int>& processes() const { return processes_; }
    // The user's sampled code since the first jitdump was announced, as runtime addresses in order.
    std::vector<uint64_t> runtime_addresses() const;

private:
    struct Known {
        Binary binary;
        bool is_executed = false;
        bool wants_addresses = false;
        std::optional<Layout> layout = {};
        size_t data_addresses = 0;
        // The latest that it has counted, and the latest that it has kept.
        uint64_t last_sample = 0;
        uint64_t last_address = UINT64_MAX;
    };
    struct KernelPart {
        uint64_t start = 0;
        uint64_t size = 0;
        size_t known = 0;
    };
    struct Change {
        uint64_t time;
        uint32_t type;
        int pid;
        int tid;
        int parent = 0;
        FileMappings::Region region = {};
    };
    // A sample that has yet to be looked up. Its frames are in its round's list.
    struct Noted {
        uint64_t time, ip, data;
        size_t first_frame;
        int pid;
        uint16_t frames;
        uint8_t mode;
        // With :S, a record is a sample of each member of its group. It is 0 once that is counted.
        uint8_t weight;
    };
    struct Round {
        std::vector<Noted> samples;
        std::vector<uint64_t> frames;
    };
    // Most frames have been met before, and need neither a search nor a place among the addresses.
    struct RecentCode {
        uint64_t address = 0;
        std::pair<const void*, uint64_t> version;
        uint64_t since = UINT64_MAX;
        Known* known = nullptr;
    };
    struct Due {
        uint64_t time;
        Noted* sample;
        const Round* round;
    };

    void note_sample(const Record& record);
    void note_allocating_stacks(const Record& record);
    void note_mapping(const Record& record);
    void note_change(const Change& change);
    size_t number_of(const MmapRecord& map);
    void end_round();
    void play_with(std::span<const Change> changes);
    void apply(const Change& change);
    void look_up(Noted& sample, const Round& round);
    void count_code(uint64_t address, unsigned mode, bool stale_too, bool may_be_return);
    void find_code(uint64_t address, bool stale_too, bool may_be_return, RecentCode& recent);
    void count_data(uint64_t address);
    void count_in_kernel(uint64_t address);
    void count(Known& known);

    const EventSet events_;
    const Options options_;
    const LayoutOf layout_of_;

    // They are numbered from 1.
    std::deque<Known> known_;
    std::map<std::pair<std::string, BuildId>, size_t> numbers_;
    KernelPart kernel_;
    // By their last address.
    std::map<uint64_t, KernelPart> modules_;
    FileMappings mappings_;
    // The latest time of any record, and that at the end of the round before. Nothing older than
    // the second is still to come.
    uint64_t latest_ = 0;
    uint64_t complete_until_ = 0;
    uint64_t forgotten_ = 0;

    Sample sample_;
    std::vector<Change> changes_;
    Round current_, previous_;
    std::vector<Due> due_;
    // The sample that is being looked up: its number, and how many it stands for.
    uint64_t number_ = 0;
    uint64_t weight_ = 1;
    uint64_t time_ = 0;
    std::array<RecentCode, 256> recent_;

    std::optional<int> last_pid_;
    std::unordered_set<int> processes_;
    bool has_jitdump_ = false;
    std::unordered_set<uint64_t> runtime_addresses_;
};

}  // namespace perfx
