// SPDX-License-Identifier: GPL-2.0
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "output/export/sample_rows.h"
#include "output/perf_text/header_text.h"
#include "output/perf_text/script.h"
#include "output/perf_text/time_deltas.h"

namespace perfx {
namespace {

constexpr std::string_view only_in_perf_script =
    "-d -g -l -L -s --addr-range --addr2line --call-ret-trace --call-trace --debug-mode "
    "--demangle-kernel --dlarg --dlfilter --dump-unsorted-raw-trace --gen-script --graph-function "
    "--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux --insn-trace "
    "--Latency --list --list-dlfilters --max-blocks --per-event-dump --script "
    "--show-bpf-events --show-kernel-path --show-namespace-events --show-text-poke-events "
    "--stitch-lbr --stop-bt --xed";

std::string fields_help() {
    std::vector<std::string> names;
    for (const ScriptField& field : script_fields())
        names.emplace_back(field.name);
    return help_paragraph("Fields", names);
}

class ScriptCommand : public Command {
public:
    Usage usage() const override {
        return {"script", "", false, only_in_perf_script, fields_help()};
    }

    std::vector<Option> options() override {
        return joined({reading_.input_options(), own_options(), reading_.selection_options(0),
                       reading_.symbol_options(), reading_.header_options(),
                       reading_.format_options()});
    }

    int run(const Arguments& operands) override {
        reading_.finish(operands, Reading::Inputs::many);
        const bool is_text = reading_.format == Reading::Format::text;
        if (!is_text && (has_fields_ || request_.dump || !request_.other_records.empty() ||
                         relative_times_ || style_.marks_times || reading_.show_header))
            throw UsageError("CSV and JSON have only samples, and always the same columns",
                             "leave out -F, -D, --header, --reltime, --deltatime and --show-*");
        if (relative_times_ && style_.marks_times)
            throw UsageError("--reltime and --deltatime both replace the time", "choose one");
        if (request_.dump)
            reading_.session.itrace = Itrace::nothing();
        request_.selection = reading_.selection;
        // Anywhere else the lines may be reaching the same terminal.
        struct stat status {};
        request_.show_progress = fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);

        Output output = reading_.make_output();
        reading_.in_turn(
            output, [&] { show(output); }, true);
        reading_.check_strictly();
        return 0;
    }

private:
    void show(Output& output) {
        const Session session(reading_.input, reading_.session);
        const Recording& recording = session.recording();
        reading_.warn_of(recording.scan.losses, output);
        style_.fields = fields_.for_events(session, style_.call_chains);
        style_.most_frames = reading_.most_frames;
        style_.nanoseconds = reading_.nanoseconds;
        style_.time_origin = relative_times_ ? recording.scan.first_sample_time : 0;

        if (reading_.show_header)
            output.write(header_text(recording, reading_.header_in_full));
        if (reading_.header_only)
            return;
        if (style_.call_chains)
            reading_.warn_of_unwinding(recording, output);
        reading_.warn_of(write_samples(session, [&](std::string_view text) { output.write(text); }),
                         output);
        reading_.warn_of_symbols(session.symbol_problems(), output);
    }

    Losses write_samples(const Session& session, const Sink& sink) {
        if (reading_.format == Reading::Format::csv && !std::exchange(has_heading_, true))
            sink(sample_rows_heading());
        if (reading_.format != Reading::Format::text)
            return write_timeline(
                session, request_, true,
                sample_row_printers(session, {reading_.format == Reading::Format::json,
                                              style_.call_chains ? reading_.most_frames : 0}),
                sink);
        TimeDeltas deltas(reading_.nanoseconds);
        const Sink with_deltas = [&](std::string_view text) { deltas.pass_on(text, sink); };
        return write_timeline(session, request_, style_.shows_symbols(),
                              script_printers(session, style_),
                              style_.marks_times ? with_deltas : sink);
    }

    std::vector<Option> own_options() {
        const auto showing = [&](const std::vector<uint32_t>& types) {
            return
                [this, types](Text) { request_.other_records.insert(types.begin(), types.end()); };
        };
        // clang-format off
        return {
            {'F', "fields", {"FIELDS", OptionValue::Kind::script_fields}, "what to print; +FIELD and -FIELD change the default",
             [&](Text t) { fields_.add(t); has_fields_ = true; }},
            {'G', "hide-call-graph", "", "print one line for each sample",
             [&](Text) { style_.call_chains = false; }},
            {'D', "dump-raw-trace", "", "dump every record",
             [&](Text) { request_.dump = true; }},
            {0, "reltime", "", "count time from the recording's first sample",
             [&](Text) { relative_times_ = true; }},
            {0, "deltatime", "", "show the time since the line before",
             [&](Text) { style_.marks_times = true; }},
            {0, "show-task-events", "", "show forks, exits and new names too",
             showing({PERF_RECORD_FORK, PERF_RECORD_EXIT, PERF_RECORD_COMM})},
            {0, "show-mmap-events", "", "show mappings too",
             showing({PERF_RECORD_MMAP, PERF_RECORD_MMAP2})},
            {0, "show-switch-events", "", "show context switches too",
             showing({PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE})},
            {0, "show-lost-events", "", "show where records were lost",
             showing({PERF_RECORD_LOST})},
            {0, "show-cgroup-events", "", "show new cgroups too",
             showing({PERF_RECORD_CGROUP})},
            {0, "show-round-events", "", "show where the recorder emptied its buffers",
             showing({record_type::finished_round})},
        };
        // clang-format on
    }

    Reading reading_;
    TimelineRequest request_;
    SampleStyle style_;
    FieldChoice fields_;
    bool has_fields_ = false;
    bool relative_times_ = false;
    bool has_heading_ = false;
};

}  // namespace

std::unique_ptr<Command> make_script() {
    return std::make_unique<ScriptCommand>();
}

}  // namespace perfx
