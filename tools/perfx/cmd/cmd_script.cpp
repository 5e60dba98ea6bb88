// SPDX-License-Identifier: GPL-2.0
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/reading.h"
#include "output/perf_text/header_text.h"
#include "output/perf_text/script.h"

namespace perfx {
namespace {

constexpr std::string_view only_in_perf_script =
    "-d -g -l -L -s --addr-range --addr2line --call-ret-trace --call-trace --debug-mode "
    "--deltatime "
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
                       reading_.symbol_options(), reading_.header_options()});
    }

    int run(const Arguments& operands) override {
        reading_.finish(operands);
        if (request_.dump)
            reading_.session.itrace = Itrace::nothing();
        Output output = reading_.make_output();
        const Session session(reading_.input, reading_.session);
        const Recording& recording = session.recording();
        reading_.warn_of(recording.scan.losses, output);
        request_.selection = reading_.selection;
        style_.fields = fields_.for_events(session, style_.call_chains);
        style_.most_frames = reading_.most_frames;
        style_.nanoseconds = reading_.nanoseconds;
        style_.time_origin = relative_times_ ? recording.scan.first_sample_time : 0;

        if (reading_.show_header)
            output.write(header_text(recording, reading_.header_in_full));
        if (!reading_.header_only) {
            if (style_.call_chains)
                reading_.warn_of_unwinding(recording, output);
            // Anywhere else the lines may be reaching the same terminal.
            struct stat status {};
            request_.show_progress = fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
            reading_.warn_of(write_timeline(session, request_, style_.shows_symbols(),
                                            script_printers(session, style_),
                                            [&](std::string_view text) { output.write(text); }),
                             output);
            reading_.warn_of_symbols(session.symbol_problems(), output);
        }
        reading_.check_strictly();
        return 0;
    }

private:
    std::vector<Option> own_options() {
        const auto showing = [&](const std::vector<uint32_t>& types) {
            return
                [this, types](Text) { request_.other_records.insert(types.begin(), types.end()); };
        };
        // clang-format off
        return {
            {'F', "fields", {"FIELDS", OptionValue::Kind::script_fields}, "what to print; +FIELD and -FIELD change the default",
             [&](Text t) { fields_.add(t); }},
            {'G', "hide-call-graph", "", "print one line for each sample",
             [&](Text) { style_.call_chains = false; }},
            {'D', "dump-raw-trace", "", "dump every record",
             [&](Text) { request_.dump = true; }},
            {0, "reltime", "", "count time from the recording's first sample",
             [&](Text) { relative_times_ = true; }},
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
    bool relative_times_ = false;
};

}  // namespace

std::unique_ptr<Command> make_script() {
    return std::make_unique<ScriptCommand>();
}

}  // namespace perfx
