// SPDX-License-Identifier: GPL-2.0
// A row of `stat -I` as a comparison sees it, whether it was read from a file or just measured.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace perfx {

struct CallFigure {
    // These are spelled as in `stat -j`, so they are printable. `cpu` is empty without -A.
    std::string event = {};
    std::string irq = {};
    std::string handler = {};
    std::string scope = {};
    std::string cpu = {};
    std::string backend = {};

    double calls = 0;
    // A row that had no calls, or whose event was not counted, has none.
    std::optional<double> per_call = {};
    // The standard error of `per_call`, in percent. It is known only if `runs` is 2 or more.
    double error_percent = 0;
    size_t runs = 1;
    // The measuring's fixed part of each call, if the file says that it was taken out.
    std::optional<double> fixed = {};

    // What stays the same from one boot to the next: it has no IRQ number, nor their order.
    using Identity = std::vector<std::vector<std::string>>;
    Identity identity() const;

    // As in "nvme0q1", "thread of iwlwifi" or "NET_RX on CPU 2".
    std::string source_label() const;
    // As in "cycles in nvme0q1".
    std::string label() const { return event + " in " + source_label(); }
};

}  // namespace perfx
