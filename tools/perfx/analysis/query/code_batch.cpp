// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/code_batch.h"

namespace perfx {

bool CodeBatch::suits(const Query& query) {
    const auto reads_more = [](const SortKey* key) {
        return key->is(SortKey::of_data) || key->is(SortKey::physical) ||
               key->is(SortKey::of_allocation) || key->bare != nullptr;
    };
    return query.any_key_is(SortKey::of_symbol) && std::ranges::none_of(query.keys(), reads_more) &&
           !query.call_graph && !query.callers_have_rows() && !query.common_names &&
           !query.selection.filters() && !query.selection.visibility;
}

CodeBatch::CodeBatch(const Session& session, const Query& query, size_t most)
    : session_(session), options_(query.key_options), waiting_(most) {
    for (const SortKey* key : query.keys()) {
        (key->is(SortKey::of_code) ? code_keys_ : other_keys_).push_back({key->words, word_count_});
        word_count_ += key->word_count;
    }
}

void CodeBatch::finish() {
    const std::span batch(waiting_.data(), std::exchange(count_, 0));
    for (Waiting& each : batch) {
        if (each.code.binary != nullptr)
            each.code.symbol = session_.symbol_at(*each.code.binary, each.code.symbol_address);
    }
    const Sample no_sample;
    const Thread no_thread;
    const Location no_data;
    for (const Waiting& each : batch) {
        const Point point = {options_, no_sample, no_thread, each.code, no_data, nullptr, nullptr};
        for (const PlacedKey& key : code_keys_)
            key.words(point, each.words + key.start);
        if (each.code.symbol == nullptr)
            ++*each.unresolved;
    }
}

}  // namespace perfx
