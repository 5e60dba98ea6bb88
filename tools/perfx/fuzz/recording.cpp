// SPDX-License-Identifier: GPL-2.0
// A libFuzzer target: every input is a recording, read by one of the real commands.
#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <libdeflate.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/commands.h"

namespace perfx {
namespace {

struct Run {
    std::string_view command;
    std::string_view options;
    bool names_symbols;
};

// The input's size picks one, so that it stays a plain recording for the commands themselves.
constexpr auto runs = std::to_array<Run>({
    {"report", "--header -I -n", true},
    {"report", "-g fractal,0,callee,srcline -s pid,tgid,cpu,time,trace,socket,cgroup,sym", true},
    {"report", "--format json --mem-mode -s +dcacheline,phys_daddr,weight -g folded", true},
    {"report", "--format csv -s comm,symoff,symbol_daddr --time 10%-90% --baseline FILE", true},
    {"mem report", "-s +irq,phys_page,phys_line,locality,access,certainty --format json", true},
    {"mem report", "-s alloc_stack,alloc_offset,typeoff", true},
    {"mem report", "--summary", true},
    {"mem report", "-p -s +raw_source,issue_lat,variable --itrace=i3iMf", true},
    {"mem report", "--shared", true},
    {"mem report", "--numa --format csv", true},
    {"mem report", "-D -p", true},
    {"mem report", "--format html", true},
    {"report", "--format pprof -s phys_page", true},
    {"report", "--format folded -s cpu", true},
    {"c2c report", "--show-all -N -c tid,iaddr --double-cl", true},
    {"c2c report", "--format json --baseline FILE", true},
    {"c2c report", "--format csv -c pid,dso -d peer", true},
    {"script", "--show-task-events --show-mmap-events --show-switch-events -F +misc", true},
    {"script", "-D -G", true},
    {"script", "-F ip,sym,dsoff,srcline,brstacksym", true},
    {"annotate", "--group -l --stdio2", true},
    {"evlist", "-v --trace-fields", false},
    {"buildid-list", "-H", false},
});

// A frame's summary is ignored unless its checksum matches, which a mutation would never achieve.
std::string with_matching_summaries(Bytes bytes) {
    std::string all(text_of(bytes));
    for (size_t magic = 8; (magic = all.find("PERFXSUM", magic)) != std::string::npos; magic++) {
        const size_t end = magic - 8;
        // The size is small, which tells the byte order.
        const bool swapped = load<uint32_t>(&bytes[end], false) > UINT16_MAX;
        const auto size = load<uint32_t>(&bytes[end], swapped);
        if (size > end)
            continue;
        const uint32_t crc = libdeflate_crc32(0, &all[end - size], size);
        const uint32_t stored = swapped ? byte_swapped(crc) : crc;
        std::memcpy(&all[end + 4], &stored, sizeof(stored));
    }
    return all;
}

void read_as_recording(Bytes bytes) {
    const Fd file(memfd_create("recording", 0));
    write_all(file.get(), with_matching_summaries(bytes));
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    const Run& run = runs[bytes.size() % runs.size()];
    Arguments arguments = {"-i", path, "--jobs", "1"};
    for (const std::string_view word : split(run.options, " "))
        arguments.emplace_back(word == "FILE" ? path : word);
    // No regular file is under it, so the paths in the input reach nothing on this machine.
    if (run.names_symbols)
        arguments.insert(arguments.end(), {"--symfs", "/proc/self/fdinfo"});
    try {
        run_command(*std::ranges::find(commands(), run.command, &CommandEntry::name), arguments);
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
