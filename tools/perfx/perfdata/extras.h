// SPDX-License-Identifier: GPL-2.0
// perfx's own section of the header. perfx-recordings.rst gives its layout.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "model/cost.h"
#include "perfdata/kept_names.h"

namespace perfx {

// A MAP_SHARED mapping of one process, and the pages that its page tables held.
struct SharedMapping {
    // Pages that follow each other both virtually and physically.
    struct Run {
        uint64_t address;
        uint64_t physical;
        uint64_t pages;
    };

    int pid = 0;
    std::string command;
    uint64_t start = 0;
    uint64_t size = 0;
    uint64_t offset = 0;
    uint32_t major = 0;
    uint32_t minor = 0;
    uint64_t inode = 0;
    std::string path;
    // By address. Each page is where it was last seen.
    std::vector<Run> runs;
    // All of it was read, and it had stopped gaining pages.
    bool is_whole = false;
};

// A part of the kernel's address space that no mmap record describes.
struct KernelArea {
    // Readers ignore other values.
    enum class Kind : uint32_t { direct_map = 1, vmalloc = 2, page_array = 3, modules = 4 };

    Kind kind;
    uint64_t start;
    uint64_t size;
};

struct Extras {
    // Otherwise the recorder was killed, ran out of room, or still runs.
    bool finished = true;
    uint32_t page_size = 4096;

    // Of `record -I`: how the samples were chosen, and each IRQ's handlers.
    std::string irq_method;
    std::map<uint32_t, std::string> irq_names;
    // The samples that were left out as perfx's own measuring, and the call chains that were left
    // whole as they showed no handler's entry.
    uint64_t own_samples = 0;
    uint64_t uncut_chains = 0;

    std::vector<KernelArea> kernel_areas;

    // Of an SPE recording: each CPU's MIDR, which says what its data sources mean.
    std::map<uint32_t, uint64_t> midrs;

    bool has_snapshot = false;
    std::vector<SharedMapping> shared_mappings;
    // Pages of shared mappings that the snapshot's bounds left unread.
    uint64_t pages_left_out = 0;

    std::optional<Cost> cost;
    KeptNames names;

    // Parts of a later version, which were skipped.
    uint64_t unknown_parts = 0;
};

bool starts_as_extras(Bytes section);
// Throws if it is damaged.
Extras read_extras(ByteReader& section);
std::string write_extras(const Extras& extras);

}  // namespace perfx
