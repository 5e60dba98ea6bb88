// SPDX-License-Identifier: GPL-2.0
#include "base/sharded/shared_numbers.h"

#include <optional>

#include "base/sharded/slices.h"

namespace perfx {

KeyNumbers::Found SharedNumbers::operator[](KeyTable::Key key) {
    KeyNumbers::Found found{};
    successors_.with_entry(key, [&](uint64_t* successor) {
        found.is_new = *successor == 0;
        if (found.is_new)
            *successor = ++size_;
        found.number = static_cast<uint32_t>(*successor - 1);
    });
    return found;
}

NumberedKeys number_keys(size_t count, size_t size, unsigned jobs,
                         const std::function<bool(size_t item, uint64_t* words)>& write_key) {
    const Slices slices(count, jobs);
    NumberedKeys result = {LargeVector<uint32_t>(count), LargeVector<uint32_t>(count)};
    // Its shards take long to make, and a report can have thousands of tables of a few rows.
    std::optional<SharedNumbers> shared;
    if (slices.size() > 1)
        shared.emplace(slices.jobs());
    uint32_t unshared = 0;
    slices.for_each([&](const Slice& slice) {
        KeyTable successors(1);
        std::vector<uint64_t> key(size);
        for (size_t item = slice.first; item < slice.end; item++) {
            if (!write_key(item, key.data()))
                continue;
            uint64_t& successor = *successors[key];
            if (successor == 0) {
                const auto [number, is_new] =
                    shared ? (*shared)[key] : KeyNumbers::Found{unshared++, true};
                successor = uint64_t{number} + 1;
                if (is_new)
                    result.items[number] = static_cast<uint32_t>(item);
            }
            result.numbers[item] = static_cast<uint32_t>(successor - 1);
        }
    });
    result.items.resize(shared ? shared->size() : unshared);
    return result;
}

}  // namespace perfx
