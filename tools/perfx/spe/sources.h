// SPDX-License-Identifier: GPL-2.0
// What the data-source packet means, which each maker of cores decides for itself.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace perfx {

struct SpeSource {
    uint64_t number;
    std::string_view name;
    // Its part of PERF_SAMPLE_DATA_SRC.
    uint64_t bits;
};

using SpeSources = std::span<const SpeSource>;

// Empty for a core whose numbers we do not know.
SpeSources spe_sources_of(uint64_t midr);

// PERF_SAMPLE_DATA_SRC for an access, as perf gives it but that an atomic is locked. Where
// `sources` does not say, the level comes from the events packet.
uint64_t spe_data_source(SpeSources sources, uint64_t operation, uint64_t events,
                         std::optional<uint64_t> source);

}  // namespace perfx
