// SPDX-License-Identifier: GPL-2.0
// Numbers keys from 0, in the same way for all threads. Which key gets which number depends on
// which thread came first, so no result may be ordered by them.
#pragma once

#include <atomic>
#include <functional>

#include "base/sharded/sharded_table.h"

namespace perfx {

class SharedNumbers {
public:
    explicit SharedNumbers(unsigned jobs) : successors_(1, jobs) {}

    // This takes a shard's lock, so a thread should remember the answer.
    KeyNumbers::Found operator[](KeyTable::Key key);
    size_t size() const { return size_; }
    // Calls `visit(key, number)` for each, once no thread adds any more.
    template <typename Visit>
    void for_each(const Visit& visit) const {
        successors_.for_each([&](KeyTable::Key key, const uint64_t* successor) {
            visit(key, static_cast<uint32_t>(*successor - 1));
        });
    }

private:
    ShardedTable successors_;
    std::atomic<uint32_t> size_ = 0;
};

struct NumberedKeys {
    // For each item, the number of its key.
    LargeVector<uint32_t> numbers;
    // For each number, an item that has it.
    LargeVector<uint32_t> items;
};

// Numbers the keys of `count` items, in parallel. `write_key(item, words)` gives a key of `size`
// words, or returns false for an item that has none. That one's number means nothing.
NumberedKeys number_keys(size_t count, size_t size, unsigned jobs,
                         const std::function<bool(size_t item, uint64_t* words)>& write_key);

}  // namespace perfx
