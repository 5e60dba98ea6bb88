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

class EvlistCommand : public Command {
public:
    Usage usage() const override { return {"evlist", ""}; }

    std::vector<Option> options() override {
        // clang-format off
        const std::vector<Option> own = {
            {'v', "verbose", "", "show each event's attr", [&](Text) { details_.attr = true; }},
            {'F', "freq", "", "show its rate or period", [&](Text) { details_.rate = true; }},
            {'g', "group", "", "show the groups", [&](Text) { grouped_ = true; }},
            {0, "trace-fields", "", "show a tracepoint's fields", [&](Text) { details_.trace_fields = true; }},
        };
        // clang-format on
        return joined({reading_.input_options(), own, reading_.format_options()});
    }

    int run(const Arguments& operands) override {
        reading_.finish(operands, Reading::Inputs::many);
        if (grouped_ && (details_.attr || details_.rate || details_.trace_fields))
            throw UsageError("-g does not go with -v, -F or --trace-fields", "run it by itself");

        Output output = reading_.make_output();
        reading_.session.read.header_only = true;
        reading_.in_turn(output, [&] { list_events(output); });
        reading_.check_strictly();
        return 0;
    }

private:
    void list_events(Output& output) {
        Recording recording = open_recording(reading_.input, reading_.session.read);
        drop_unusable_formats(recording);
        reading_.warn_of(recording.scan.losses, output);
        if (reading_.format != Reading::Format::text) {
            reading_.write_data(events_document(recording), output);
        } else if (grouped_) {
            for (const std::string& line : grouped_event_names(recording))
                output.write(printable(line) + "\n");
        } else {
            for (const RecordedEvent& event : recording.events.all())
                output.write(printable(line_of(event, recording.features, details_)) + "\n");
        }
    }

    Reading reading_;
    Details details_;
    bool grouped_ = false;
};

}  // namespace

std::unique_ptr<Command> make_evlist() {
    return std::make_unique<EvlistCommand>();
}

}  // namespace perfx
