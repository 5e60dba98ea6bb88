// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "analysis/build_id_list.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/reading.h"

namespace perfx {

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
                                 joined({reading.input_options(), own}), arguments));

    Output output(reading.may_page);
    const auto of_program =
        of_running_kernel ? running_kernel_build_id() : build_id_of_elf(reading.input);
    if (of_program && of_program->empty())
        throw Error(fmt::format("{} has no build id",
                                of_running_kernel ? "the running kernel" : reading.input),
                    of_running_kernel ? "it is read from /sys/kernel/notes"
                                      : "link it with -Wl,--build-id");
    if (of_program) {
        output.write(*of_program + "\n");
        return 0;
    }

    const Session session(reading.input, reading.session);
    BuildIdList list = list_build_ids(session, only_sampled);
    list.losses.forget(Loss::undecoded_trace_bytes);
    reading.warn_of(list.losses, output);
    for (const auto& [path, id] : list.entries)
        output.write(fmt::format("{:<40} {}\n", id, printable(path)));
    if (list.entries.empty() && !only_sampled)
        output.warn(fmt::format("{} has no build ids", session.recording().name),
                    "record with --buildid-mmap, which works in a pipe and survives a kill");
    reading.check_strictly();
    return 0;
}

}  // namespace perfx
