// SPDX-License-Identifier: GPL-2.0
// Writes perf.data, as a file or to a pipe. Each method returns 0, or the errno that stopped it.
#pragma once

#include <memory>

#include "perfdata/feature_writer.h"

namespace perfx {

class RecordingWriter {
public:
    virtual ~RecordingWriter() = default;

    // All that is known before the first record.
    virtual int begin(const std::vector<RecordedEvent>& events, const Sections& sections) = 0;
    // `records` are whole. After a failure, a file has those that fitted, and takes no more.
    virtual int append(std::string_view records) = 0;
    // `sections` replace those of begin(). A pipe takes only perfx's own.
    virtual int finish(const Sections& sections) = 0;

    // The bytes so far, and those of them that are records.
    virtual uint64_t size() const = 0;
    virtual uint64_t record_bytes() const = 0;
};

// The file is a valid recording whenever a call has returned.
std::unique_ptr<RecordingWriter> file_writer(int fd);
std::unique_ptr<RecordingWriter> pipe_writer(int fd);

// What fits in one record, beside the attr.
inline constexpr size_t most_ids_in_a_pipe = 8000;

}  // namespace perfx
