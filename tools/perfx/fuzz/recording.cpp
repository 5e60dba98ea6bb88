// SPDX-License-Identifier: GPL-2.0
// A libFuzzer target: every input is a recording, read by one of the real commands.
#include <array>
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/commands.h"

namespace perfx {
namespace {

struct Run {
    int (*command)(const Arguments&);
    std::string_view options;
    bool names_symbols;
};

// The input's size picks one, so that it stays a plain recording for the commands themselves.
constexpr auto runs = std::to_array<Run>({
    {cmd_report, "--header -I -n", true},
    {cmd_report, "-g fractal,0,callee,srcline -s pid,tgid,cpu,time,trace,socket,cgroup,sym", true},
    {cmd_report, "--format json --mem-mode -s +dcacheline,phys_daddr,weight -g folded", true},
    {cmd_report, "--format csv -s comm,symoff,symbol_daddr --time 10%-90% --baseline FILE", true},
    {mem_report, "-s +irq,phys_page,phys_line,locality --format json", true},
    {mem_report, "--summary", true},
    {mem_report, "-p -s +raw_source,issue_lat,variable --itrace=i3iMf", true},
    {mem_report, "--shared", true},
    {mem_report, "--numa --format csv", true},
    {mem_report, "-D -p", true},
    {mem_report, "--format html", true},
    {cmd_report, "--format pprof -s phys_page", true},
    {c2c_report, "--show-all -N -c tid,iaddr --double-cl", true},
    {c2c_report, "--format json --baseline FILE", true},
    {c2c_report, "--format csv -c pid,dso -d peer", true},
    {cmd_script, "--show-task-events --show-mmap-events --show-switch-events -F +misc", true},
    {cmd_script, "-D -G", true},
    {cmd_script, "-F ip,sym,dsoff,srcline,brstacksym", true},
    {cmd_evlist, "-v --trace-fields", false},
    {cmd_buildid_list, "-H", false},
});

void read_as_recording(Bytes bytes) {
    const Fd file(memfd_create("recording", 0));
    write_all(file.get(), text_of(bytes));
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    const Run& run = runs[bytes.size() % runs.size()];
    Arguments arguments = {"-i", path, "--jobs", "1"};
    for (const std::string_view word : split(run.options, " "))
        arguments.emplace_back(word == "FILE" ? path : word);
    // No regular file is under it, so the paths in the input reach nothing on this machine.
    if (run.names_symbols)
        arguments.insert(arguments.end(), {"--symfs", "/proc/self/fdinfo"});
    try {
        run.command(arguments);
    } catch (const Error&) {
        // Refusing is right. Any other exception is a finding.
    }
}

}  // namespace
}  // namespace perfx

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    perfx::read_as_recording(std::as_bytes(std::span(data, size)));
    return 0;
}
