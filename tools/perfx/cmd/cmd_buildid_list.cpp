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

class BuildIdListCommand : public Command {
public:
    Usage usage() const override {
        return {"buildid-list", "", false, "-m -v --kernel-maps --verbose"};
    }

    std::vector<Option> options() override {
        const std::vector<Option> own = {
            {'H', "with-hits", "", "only the binaries that samples fell in",
             [&](Text) { only_sampled_ = true; }},
            {'k', "kernel", "", "show the running kernel's build id",
             [&](Text) { of_running_kernel_ = true; }},
        };
        return joined({reading_.input_options(), own, reading_.format_options()});
    }

    int run(const Arguments& operands) override {
        reading_.finish(operands, Reading::Inputs::many);
        Output output = reading_.make_output();
        reading_.in_turn(output, [&] { list_ids(output); });
        reading_.check_strictly();
        return 0;
    }

private:
    void list_ids(Output& output) {
        const auto of_program =
            of_running_kernel_ ? running_kernel_build_id() : build_id_of_elf(reading_.input);
        if (of_program && of_program->empty())
            throw Error(fmt::format("{} has no build id",
                                    of_running_kernel_ ? "the running kernel" : reading_.input),
                        of_running_kernel_ ? "it is read from /sys/kernel/notes"
                                           : "link it with -Wl,--build-id");
        if (of_program && reading_.format == Reading::Format::text) {
            output.write(*of_program + "\n");
            return;
        }

        BuildIdList list;
        if (of_program)
            list.entries.emplace(of_running_kernel_ ? "[kernel.kallsyms]" : reading_.input,
                                 *of_program);
        else
            list = list_build_ids(Session(reading_.input, reading_.session), only_sampled_);
        list.losses.forget(Loss::undecoded_trace_bytes);
        reading_.warn_of(list.losses, output);
        if (list.entries.empty() && !only_sampled_)
            output.warn("the recording has no build ids",
                        "record with `perfx record`, or with perf's --buildid-mmap");
        write_list(list, reading_, output);
    }

    Reading reading_;
    bool only_sampled_ = false;
    bool of_running_kernel_ = false;
};

}  // namespace

std::unique_ptr<Command> make_buildid_list() {
    return std::make_unique<BuildIdListCommand>();
}

}  // namespace perfx
