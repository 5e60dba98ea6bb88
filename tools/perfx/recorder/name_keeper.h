// SPDX-License-Identifier: GPL-2.0
// Follows what processes map, so that the recording keeps all that it needs to name its samples.
#pragma once

#include "recorder/jit_dumps.h"
#include "recorder/jit_maps.h"
#include "recorder/moved_text.h"
#include "recorder/record_binaries.h"
#include "recorder/record_config.h"
#include "recorder/record_output.h"
#include "recorder/sampled/binary_census.h"

namespace perfx {

class NameKeeper {
public:
    struct Mapped {
        // For its record. It is empty if there is none.
        BuildId build_id;
        // Mappings to record after it. See moved_text.h.
        std::vector<MmapRecord> origins;
        // It is the first of its file, or of its process's JIT code.
        bool is_news = false;
        // If it is executable: its program, or null for a JIT's code, and then those of `origins`.
        std::vector<const MappedFile*> files = {nullptr};
    };

    // The events are as the recording describes them.
    NameKeeper(const RecordConfig& config, const RecordOutput& output,
               std::vector<RecordedEvent> events, bool has_trace);

    // For a mapping from before the run, `time` is 0 and `maps` are all of its process's.
    Mapped notice_mapping(const MmapRecord& map, uint64_t time, const ProcessMaps* maps);
    // For a FORK, COMM or EXIT record. Returns whether there is a new JIT process.
    bool notice_task(const Record& record, uint64_t time);
    // For all records, as they go to the output.
    void notice_written(std::string_view records) {
        if (census_)
            census_->take(records);
    }
    void poll() {
        jit_maps_.poll();
        jit_dumps_.poll();
    }

    // After the last record: adds to the header. Then, once that is written, fills the cache. Both
    // return what the user should know.
    std::vector<Error> describe(Features& features);
    std::vector<Error> copy_binaries() { return binaries_.copy(uses_); }

private:
    Layout layout_of(const BinaryCensus::Binary& binary) const;
    std::set<int> take_census(BinaryCensus& census);
    std::set<int> read_back();

    const RecordConfig& config_;
    const RecordOutput& output_;
    MappedFiles files_;
    MovedText moved_text_{files_};
    JitMaps jit_maps_;
    JitDumps jit_dumps_;
    // Nothing unless only the sampled binaries are kept, and there is no trace to decode.
    std::optional<BinaryCensus> census_;
    // The sampled runtime addresses in order, if there is a jitdump.
    std::vector<uint64_t> sampled_addresses_;
    BinaryKeeper binaries_;
    BinaryKeeper::Uses uses_;
};

}  // namespace perfx
