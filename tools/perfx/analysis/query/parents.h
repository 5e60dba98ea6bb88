// SPDX-License-Identifier: GPL-2.0
// The sort key `parent`: the innermost function of a call chain whose name matches a pattern.
#pragma once

#include "analysis/query/sort_keys.h"

namespace perfx {

// For one thread.
class ParentFinder {
public:
    ParentFinder(const Session& session, const KeyOptions& options)
        : session_(session),
          pattern_(
              options.parents.value_or(Pattern("(^|^__x64_|^__arm64_)sys_|^(do|exc)_page_fault"))) {
    }

    const Symbol* of(const Sample& sample) {
        const Symbol* parent = nullptr;
        resolver_.enter(sample);
        resolver_.for_each_frame(sample, SIZE_MAX, [&](const Location& frame) {
            if (parent != nullptr || frame.symbol == nullptr)
                return;
            const auto [known, is_new] = matches_.try_emplace(frame.symbol);
            if (is_new)
                known->second = pattern_.is_in(session_.name_of(*frame.symbol));
            parent = known->second ? frame.symbol : nullptr;
        });
        return parent;
    }

private:
    const Session& session_;
    const Pattern pattern_;
    // The counting has its own, which must not see each unfinished stack twice.
    Resolver resolver_{session_, true};
    std::unordered_map<const Symbol*, bool> matches_;
};

}  // namespace perfx
