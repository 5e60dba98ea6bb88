// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <memory>
#include <regex.h>
#include <string>

#include "base/error.h"

namespace perfx {

// A POSIX extended regular expression. Any thread may match with it.
class Pattern {
public:
    explicit Pattern(const std::string& text) {
        auto compiled = std::make_unique<regex_t>();
        if (regcomp(compiled.get(), text.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
            throw UsageError("\"" + text + "\" is not a regular expression",
                             "write it as for grep -E");
        compiled_ = {compiled.release(), [](regex_t* done) {
                         regfree(done);
                         delete done;
                     }};
    }

    bool is_in(const std::string& text) const {
        return regexec(compiled_.get(), text.c_str(), 0, nullptr, 0) == 0;
    }

private:
    std::shared_ptr<regex_t> compiled_;
};

}  // namespace perfx
