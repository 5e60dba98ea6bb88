// SPDX-License-Identifier: GPL-2.0
// Each takes what follows its name on the command line, and returns the exit status.
#pragma once

#include "cmd/options.h"

namespace perfx {

struct Command {
    std::string_view name;
    // Empty for one that is not for people.
    std::string_view summary;
    int (*run)(const Arguments&);
};

std::span<const Command> commands();

int cmd_archive(const Arguments& arguments);
int cmd_buildid_list(const Arguments& arguments);
int cmd_c2c(const Arguments& arguments);
int cmd_complete(const Arguments& arguments);
int cmd_doctor(const Arguments& arguments);
int cmd_evlist(const Arguments& arguments);
int cmd_iommutop(const Arguments& arguments);
int cmd_irqtop(const Arguments& arguments);
int cmd_list(const Arguments& arguments);
int cmd_mem(const Arguments& arguments);
int cmd_record(const Arguments& arguments);
int cmd_report(const Arguments& arguments);
int cmd_script(const Arguments& arguments);
int cmd_stat(const Arguments& arguments);

// These take the options that came before their second word too.
int c2c_record(const Arguments& arguments);
int c2c_report(const Arguments& arguments);
int mem_report(const Arguments& arguments);

}  // namespace perfx
