// SPDX-License-Identifier: GPL-2.0
#include <fmt/format.h>

#include "analysis/session/event_labels.h"
#include "analysis/session/trace_formats.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "output/perf_text/attr_text.h"
#include "output/perf_text/header_text.h"

namespace perfx {
namespace {

using Text = const std::string&;

struct Details {
    bool attr = false;
    bool rate = false;
    bool trace_fields = false;
};

std::string line_of(const RecordedEvent& event, const Features& features, Details wanted) {
    const Attr& attr = event.attr;
    std::vector<std::string> parts;
    if (wanted.attr) {
        for (const auto& [name, value] : attr_fields(attr, features))
            parts.push_back(fmt::format("{}: {}", name, value));
    } else if (wanted.rate) {
        parts.push_back(
            fmt::format("sample_{}={}", attr.freq ? "freq" : "period", attr.sample_period));
    }
    if (wanted.trace_fields && attr.type != PERF_TYPE_TRACEPOINT) {
        parts.emplace_back("(not a tracepoint)");
    } else if (wanted.trace_fields) {
        const auto names = TraceFormats(features.tracing).field_names(attr.config);
        parts.push_back(!names           ? "(no format recorded)"
                        : names->empty() ? "(no trace field)"
                                         : fmt::format("trace_fields: {}", fmt::join(*names, ",")));
    }
    return fmt::format("{}{}{}", label_of(event, features), parts.empty() ? "" : ": ",
                       fmt::join(parts, ", "));
}

Document events_document(const Recording& recording) {
    std::vector<std::pair<std::string, std::vector<std::vector<Value>>>> tables;
    for (const RecordedEvent& event : recording.events.all()) {
        auto& [name, rows] = tables.emplace_back();
        name = label_of(event, recording.features);
        for (const auto& [field, value] : attr_fields(event.attr, recording.features))
            rows.push_back({field, value});
    }
    Document document = list_document({"field", "value"}, tables);
    document.losses = recording.scan.losses;
    return document;
}

}  // namespace

int cmd_evlist(const Arguments& arguments) {
    Reading reading;
    Details details;
    bool grouped = false;
    // clang-format off
    const std::vector<Option> own = {
        {'v', "verbose", "", "show each event's attr", [&](Text) { details.attr = true; }},
        {'F', "freq", "", "show its rate or period", [&](Text) { details.rate = true; }},
        {'g', "group", "", "show the groups", [&](Text) { grouped = true; }},
        {0, "trace-fields", "", "show a tracepoint's fields", [&](Text) { details.trace_fields = true; }},
    };
    // clang-format on
    reading.finish(parse_options({"evlist", ""},
                                 joined({reading.input_options(), own, reading.format_options()}),
                                 arguments));
    if (grouped && (details.attr || details.rate || details.trace_fields))
        throw UsageError("-g does not go with -v, -F or --trace-fields", "run it by itself");

    Output output = reading.make_output();
    reading.session.read.header_only = true;
    Recording recording = open_recording(reading.input, reading.session.read);
    drop_unusable_formats(recording);
    reading.warn_of(recording.scan.losses, output);
    if (reading.format != Reading::Format::text) {
        reading.write_data(events_document(recording), output);
    } else if (grouped) {
        for (const std::string& line : grouped_event_names(recording))
            output.write(printable(line) + "\n");
    } else {
        for (const RecordedEvent& event : recording.events.all())
            output.write(printable(line_of(event, recording.features, details)) + "\n");
    }
    reading.check_strictly();
    return 0;
}

}  // namespace perfx
