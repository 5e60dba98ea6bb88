// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "base/error.h"
#include "base/version.h"
#include "cmd/commands.h"
#include "output/views/ability_report.h"

namespace perfx {
namespace {

class DoctorCommand : public Command {
public:
    Usage usage() const override { return {"doctor", ""}; }

    std::vector<Option> options() override {
        static constexpr OptionValue formats = one_of("FORMAT", "text json");
        return {{0, "format", formats, "text or json", [&](const std::string& text) {
                     is_json_ = formats.choose("--format", text) == 1;
                 }}};
    }

    int run(const Arguments& operands) override {
        if (!operands.empty())
            throw UsageError(fmt::format("doctor takes no operand such as \"{}\"", operands[0]),
                             "it tries every feature; run `perfx doctor`");
        utsname system{};
        uname(&system);
        print(
            (is_json_ ? abilities_as_json : abilities_as_text)(version(), system, try_abilities()));
        return 0;
    }

private:
    bool is_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_doctor() {
    return std::make_unique<DoctorCommand>();
}

}  // namespace perfx
