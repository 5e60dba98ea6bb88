// SPDX-License-Identifier: GPL-2.0
// Pass 2 for `script`: the samples and other records that the user picked, as text in order of
// time. This decides which records appear, and whose they are. A printer says how they look.
#pragma once

#include "analysis/session/selection.h"
#include "base/line_buffer.h"
#include "base/sink.h"

namespace perfx {

struct TimelineRequest {
    Selection selection;
    // The types of record to show among the samples.
    std::set<uint32_t> other_records;
    // Dumps every record with its bytes.
    bool dump = false;
    bool show_progress = false;
};

// A record, and where it is stored.
struct StoredRecord {
    const Record& record;
    const Input& input;
    uint64_t offset;
};

// Each thread has its own. The resolver has entered the sample when a method is called.
class TimelinePrinter {
public:
    virtual ~TimelinePrinter() = default;

    virtual void sample(const Sample& sample, const Thread& thread, LineBuffer& out) = 0;
    // Says who caused the next record and when, from a sample that has only those fields.
    virtual void origin(const Sample& sample, const Thread& thread, LineBuffer& out) = 0;
    virtual void other_record(const Record& record, LineBuffer& out) = 0;

    virtual void dump_sample(const StoredRecord& stored, const Sample& sample, const Thread& thread,
                             LineBuffer& out) = 0;
    virtual void dump_other(const StoredRecord& stored, const RecordOrigin& origin,
                            LineBuffer& out) = 0;
};

using MakePrinter = std::function<std::unique_ptr<TimelinePrinter>(Resolver& resolver)>;

// `with_symbols` says whether the printers need them. Returns the losses of both passes.
Losses write_timeline(const Session& session, const TimelineRequest& request, bool with_symbols,
                      const MakePrinter& make_printer, const Sink& sink);

}  // namespace perfx
