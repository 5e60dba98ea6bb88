// SPDX-License-Identifier: GPL-2.0
// Looks up the symbols of many samples together, and then fills in their keys' words.
//
// A look-up is a chain of three cache misses. Between the other work of a sample the processor
// waits for each, and in a loop of nothing else it overlaps those of several samples.
#pragma once

#include "analysis/query/query.h"

namespace perfx {

class CodeBatch {
public:
    // Whether nothing but the words of its keys depends on a sample's symbol, or on its data.
    static bool suits(const Query& query);

    // `most` is how many samples can wait. Keeps the references.
    CodeBatch(const Session& session, const Query& query, size_t most);

    // Where the next sample's code belongs. To make it there saves a slow copy.
    Location& next_code() { return waiting_[count_].code; }
    // Writes the words of the keys that are not `of_code`, and returns the end of all keys. The
    // others are written by finish(), which also counts in `unresolved` a sample with no symbol.
    uint64_t* add(const Point& point, uint64_t* words, uint64_t& unresolved) {
        for (const PlacedKey& key : other_keys_)
            key.words(point, words + key.start);
        Waiting& next = waiting_[count_++];
        next.words = words;
        next.unresolved = &unresolved;
        return words + word_count_;
    }
    void finish();

private:
    struct PlacedKey {
        void (*words)(const Point& point, uint64_t* out);
        size_t start;
    };
    struct Waiting {
        Location code;
        uint64_t* words;
        uint64_t* unresolved;
    };

    const Session& session_;
    const KeyOptions& options_;
    std::vector<PlacedKey> code_keys_, other_keys_;
    size_t word_count_ = 0;
    std::vector<Waiting> waiting_;
    size_t count_ = 0;
};

}  // namespace perfx
