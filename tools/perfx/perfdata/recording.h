// SPDX-License-Identifier: GPL-2.0
// The perf.data format and its archives, read and written, with no interpretation of the samples.
// This header has a recording in any of its forms, after pass 1. It does not change, so threads can
// share it.
#pragma once

#include "perfdata/archive.h"
#include "perfdata/features.h"
#include "perfdata/header.h"
#include "perfdata/scan.h"

namespace perfx {

struct ReadOptions {
    unsigned jobs = 1;
    bool show_progress = false;
    // Only the events and the features are wanted, so a file's records may go unread.
    bool header_only = false;
};

struct Recording {
    // For messages.
    std::string name;
    // Of the file that was opened, which may be an archive. Nothing for a pipe.
    std::optional<struct stat> status;
    RecordingFiles files;
    // Null unless it came from one.
    std::shared_ptr<const Archive> archive;
    Header header;
    EventSet events;
    Features features;
    std::vector<Stream> streams;
    // Its losses include the header's, and its deferred chains and backward totals are sorted.
    Scan scan;

    Record record_of(const KeptRecord& kept) const {
        return record_at(bytes_of(kept.bytes), header.swapped);
    }
    Moment moment_of(uint32_t stream, uint64_t offset, uint64_t time) const {
        return {events.is_timed() ? time : 0, streams[stream].base + offset};
    }
    uint64_t chunk_bytes() const;
};

// `path` is a file, a pipe, "-", an archive, or a directory from `perf record --threads`.
Recording open_recording(const std::string& path, const ReadOptions& options);

}  // namespace perfx
