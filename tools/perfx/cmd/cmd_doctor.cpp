// SPDX-License-Identifier: GPL-2.0
#include <algorithm>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/privilege.h"
#include "base/version.h"
#include "cmd/commands.h"
#include "live/selftest/identity.h"
#include "live/selftest/known_answers.h"
#include "live/selftest/workloads.h"
#include "output/views/ability_report.h"
#include "recorder/machine.h"

namespace perfx {
namespace {

// On arm64 a core is known by its MIDR, and a machine can have several kinds.
std::string cpu_model() {
    std::set<std::string> midrs;
    for (const auto& [cpu, midr] : read_midrs())
        midrs.insert(fmt::format("{:#x}", midr));
    if (!midrs.empty())
        return fmt::format("MIDR {}", fmt::join(midrs, ", "));
    const Features machine = describe_machine(Pmus());
    return fmt::format("{} ({})", machine.cpu_description, machine.cpu_id);
}

class DoctorCommand : public Command {
public:
    Usage usage() const override { return {"doctor", ""}; }

    std::vector<Option> options() override {
        static constexpr OptionValue formats = one_of("FORMAT", "text json");
        // clang-format off
        return {
            {0, "test", groups, "check perfx against known answers: all, or counts, handlers, memory or iommu",
             [&](Text t) { choose_test(t); }},
            {0, "format", formats, "text or json",
             [&](Text t) { is_json_ = formats.choose("--format", t) == 1; }},
        };
        // clang-format on
    }

    int run(const Arguments& operands) override {
        if (!operands.empty())
            throw UsageError(fmt::format("doctor takes no operand such as \"{}\"", operands[0]),
                             "it tries every feature; run `perfx doctor`");
        utsname system{};
        uname(&system);
        if (is_test_)
            return test(system);
        print(
            (is_json_ ? abilities_as_json : abilities_as_text)(version(), system, try_abilities()));
        return 0;
    }

private:
    // After the first, these are in the order of CheckGroup.
    static constexpr OptionValue groups = one_of("[GROUP]", "all counts handlers memory iommu");

    void choose_test(Text text) {
        const size_t choice = text.empty() ? 0 : groups.choose("--test", text);
        is_test_ = true;
        group_ = choice > 0 ? std::optional(static_cast<CheckGroup>(choice - 1)) : std::nullopt;
    }

    int test(const utsname& system) const {
        const TestedSystem tested = {version(), system, cpu_model(), hypervisor_name(),
                                     is_in_first_user_namespace() && geteuid() == 0};
        if (isatty(STDERR_FILENO) != 0)
            write_all(STDERR_FILENO, "perfx: testing, for a minute at most\n");
        const std::vector<Check> checks = run_self_test(group_);
        print((is_json_ ? checks_as_json : checks_as_text)(tested, checks));
        return std::ranges::count(checks, Check::Status::failed, &Check::status) > 0 ? 1 : 0;
    }

    bool is_json_ = false;
    bool is_test_ = false;
    std::optional<CheckGroup> group_;
};

// What `doctor --test` has the other commands measure.
class TestWorkloadCommand : public Command {
public:
    Usage usage() const override { return {workload_command, "NAME OPERAND"}; }
    bool takes_options() const override { return false; }
    std::vector<Option> options() override { return {}; }

    int run(const Arguments& words) override {
        run_test_workload(words);
        return 0;
    }
};

}  // namespace

std::unique_ptr<Command> make_doctor() {
    return std::make_unique<DoctorCommand>();
}

std::unique_ptr<Command> make_test_workload() {
    return std::make_unique<TestWorkloadCommand>();
}

}  // namespace perfx
