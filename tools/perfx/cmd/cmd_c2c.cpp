// SPDX-License-Identifier: GPL-2.0
#include "cmd/commands.h"

namespace perfx {
namespace {

class C2cCommand : public Command {
public:
    Usage usage() const override { return usage_with_subcommands("c2c"); }

    std::vector<Option> options() override {
        return {{'v', "verbose", "", "say more",
                 [&](const std::string&) { leading_.emplace_back("--verbose"); }}};
    }

    int run(const Arguments& operands) override {
        return run_subcommand(chosen_subcommand("c2c", operands), leading_, operands);
    }

private:
    Arguments leading_;
};

}  // namespace

std::unique_ptr<Command> make_c2c() {
    return std::make_unique<C2cCommand>();
}

}  // namespace perfx
