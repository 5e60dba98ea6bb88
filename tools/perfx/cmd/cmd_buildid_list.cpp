// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "analysis/query/build_id_list.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/reading.h"

namespace perfx {
namespace {

void write_list(const BuildIdList& list, const Reading& reading, Output& output) {
    std::vector<std::vector<Value>> rows;
    for (const auto& [path, id] : list.entries) {
        if (reading.format == Reading::Format::text)
            output.write(fmt::format("{:<40} {}\n", id, printable(path)));
        else
            rows.push_back({id.empty() ? Value() : id, path});
    }
    Document document = list_document({"build_id", "path"}, {{"", rows}});
    document.losses = list.losses;
    if (reading.format != Reading::Format::text)
        reading.write_data(document, output);
}

}  // namespace

int cmd_buildid_list(const Arguments& arguments) {
    using Text = const std::string&;
    Reading reading;
    bool only_sampled = false, of_running_kernel = false;
    const std::vector<Option> own = {
        {'H', "with-hits", "", "only the binaries that samples fell in",
         [&](Text) { only_sampled = true; }},
        {'k', "kernel", "", "show the running kernel's build id",
         [&](Text) { of_running_kernel = true; }},
    };
    reading.finish(parse_options({"buildid-list", "", false, "-m -v --kernel-maps --verbose"},
                                 joined({reading.input_options(), own, reading.format_options()}),
                                 arguments));

    Output output = reading.make_output();
    const auto of_program =
        of_running_kernel ? running_kernel_build_id() : build_id_of_elf(reading.input);
    if (of_program && of_program->empty())
        throw Error(fmt::format("{} has no build id",
                                of_running_kernel ? "the running kernel" : reading.input),
                    of_running_kernel ? "it is read from /sys/kernel/notes"
                                      : "link it with -Wl,--build-id");
    if (of_program && reading.format == Reading::Format::text) {
        output.write(*of_program + "\n");
        return 0;
    }

    BuildIdList list;
    if (of_program)
        list.entries.emplace(of_running_kernel ? "[kernel.kallsyms]" : reading.input, *of_program);
    else
        list = list_build_ids(Session(reading.input, reading.session), only_sampled);
    list.losses.forget(Loss::undecoded_trace_bytes);
    reading.warn_of(list.losses, output);
    if (list.entries.empty() && !only_sampled)
        output.warn("the recording has no build ids",
                    "record with `perfx record`, or with perf's --buildid-mmap");
    write_list(list, reading, output);
    reading.check_strictly();
    return 0;
}

}  // namespace perfx
