// SPDX-License-Identifier: GPL-2.0
// libtraceevent, which crashes on many a damaged format and checks no bounds in a payload.
#pragma once

#include <memory>
#include <optional>

#include "base/containment.h"
#include "perfdata/recording.h"

struct tep_event;
struct tep_handle;
struct trace_seq;

namespace perfx {

// For one thread, and only for formats that drop_unusable_formats() has left.
class TraceFormats {
public:
    explicit TraceFormats(const TracingData& data);
    ~TraceFormats();

    tep_handle* handle() const { return tep_; }

    // Each gives nothing if the format is missing, and the text if the payload is not that
    // format's. The text is valid until the next call.
    std::optional<std::vector<std::string>> field_names(uint64_t id);
    std::optional<std::string_view> text_of(uint64_t id, Bytes payload, int cpu);
    // The same for one field, as the whole text shows it. It gives nothing for another's name.
    std::optional<std::string_view> field_of(uint64_t id, Bytes payload, int cpu,
                                             const std::string& name);

private:
    // Calls `print(record)` if the payload is of that format, and survives its faults.
    template <typename Print>
    std::optional<std::string_view> printed(const tep_event& format, Bytes payload, int cpu,
                                            const Print& print);
    tep_event* event(uint64_t id);

    const TracingData& data_;
    tep_handle* tep_;
    std::map<uint64_t, tep_event*> events_;
    FencedBuffer payload_;
    std::unique_ptr<trace_seq> text_;
};

// Leaves only the formats that the recording's events use and that the library survives. It
// forks, so no other thread may be running.
void drop_unusable_formats(Recording& recording);

}  // namespace perfx
