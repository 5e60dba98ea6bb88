// SPDX-License-Identifier: GPL-2.0
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "output/perf_text/header_text.h"
#include "output/perf_text/script.h"

namespace perfx {
namespace {

using Text = const std::string&;

constexpr std::string_view only_in_perf_script =
    "-d -g -l -L -s --addr-range --addr2line --call-ret-trace --call-trace --debug-mode "
    "--deltatime "
    "--demangle-kernel --dlarg --dlfilter --dump-unsorted-raw-trace --gen-script --graph-function "
    "--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux --inline --insn-trace "
    "--Latency --list --list-dlfilters --max-blocks --per-event-dump --script "
    "--show-bpf-events --show-kernel-path --show-namespace-events --show-text-poke-events "
    "--stitch-lbr --stop-bt --xed";

struct ScriptOptions {
    Reading reading;
    TimelineRequest request;
    SampleStyle style;
    FieldChoice fields;
    bool relative_times = false;

    std::vector<Option> table() {
        const auto showing = [&](const std::vector<uint32_t>& types) {
            return
                [this, types](Text) { request.other_records.insert(types.begin(), types.end()); };
        };
        // clang-format off
        return {
            {'F', "fields", "FIELDS", "what to print; +FIELD and -FIELD change the default",
             [&](Text t) { fields.add(t); }},
            {'G', "hide-call-graph", "", "print one line for each sample",
             [&](Text) { style.call_chains = false; }},
            {'D', "dump-raw-trace", "", "dump every record",
             [&](Text) { request.dump = true; }},
            {0, "reltime", "", "count time from the recording's first sample",
             [&](Text) { relative_times = true; }},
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
};

std::string fields_help() {
    std::vector<std::string> names;
    for (const ScriptField& field : script_fields())
        names.emplace_back(field.name);
    return help_paragraph("Fields", names);
}

}  // namespace

int cmd_script(const Arguments& arguments) {
    ScriptOptions options;
    Reading& reading = options.reading;
    reading.finish(parse_options(
        {"script", "", false, only_in_perf_script, fields_help()},
        joined({reading.input_options(), options.table(), reading.selection_options(0),
                reading.symbol_options(), reading.header_options()}),
        arguments));

    if (options.request.dump)
        reading.session.itrace = Itrace::nothing();
    Output output = reading.make_output();
    const Session session(reading.input, reading.session);
    const Recording& recording = session.recording();
    reading.warn_of(recording.scan.losses, output);
    TimelineRequest& request = options.request;
    SampleStyle& style = options.style;
    request.selection = reading.selection;
    style.fields = options.fields.for_events(recording, style.call_chains);
    style.most_frames = reading.most_frames;
    style.nanoseconds = reading.nanoseconds;
    style.time_origin = options.relative_times ? recording.scan.first_sample_time : 0;

    if (reading.show_header)
        output.write(header_text(recording, reading.header_in_full));
    if (!reading.header_only) {
        if (style.call_chains)
            reading.warn_of_unwinding(recording, output);
        // Anywhere else the lines may be reaching the same terminal.
        struct stat status {};
        request.show_progress = fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
        reading.warn_of(
            write_timeline(session, request, style.shows_symbols(), script_printers(session, style),
                           [&](std::string_view text) { output.write(text); }),
            output);
        reading.warn_of_symbols(session.symbol_problems(), output);
    }
    reading.check_strictly();
    return 0;
}

}  // namespace perfx
