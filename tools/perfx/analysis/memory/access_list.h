// SPDX-License-Identifier: GPL-2.0
// A recording's memory accesses one by one, as text in order of time.
#pragma once

#include "analysis/session/selection.h"
#include "base/line_buffer.h"
#include "base/sink.h"

namespace perfx {

// Appends the text of an access, whose instruction is at `code`. Each thread has its own copy.
using AccessPrinter =
    std::function<void(const Sample& sample, const Location& code, LineBuffer& out)>;

// What a list of accesses lacks.
struct UnlistedSamples {
    // Of both passes.
    Losses losses;
    // The samples that Selection::only_accesses left out.
    uint64_t non_accesses = 0;
};

// Writes `heading`, and then each sample that the selection picks. A bad selection is refused
// before anything is written. With `with_physical`, unresolved physical addresses are a loss.
UnlistedSamples list_accesses(const Session& session, const Selection& selection,
                              bool with_physical, std::string_view heading,
                              const AccessPrinter& printer, const Sink& sink);

}  // namespace perfx
