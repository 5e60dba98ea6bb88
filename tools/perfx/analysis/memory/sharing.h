// SPDX-License-Identifier: GPL-2.0
// The physical pages that several processes have in common.
//
// Equal physical addresses prove nothing by themselves, since the kernel hands a freed page
// straight to the next process. So a page counts only as the same offset of the same file or
// segment, which some process maps with MAP_SHARED.
#pragma once

#include "analysis/query/counts.h"

namespace perfx {

// Why a process is taken to have a page, strongest first.
enum class Evidence : uint8_t {
    // One of its samples has that physical address.
    sampled,
    // Its page tables held the page when the recorder looked.
    mapped,
    // It maps that offset of the file, and another process gave the physical address.
    inferred,
};

struct Sharing {
    struct File {
        std::string path;
        DataKind kind;
    };
    // One process's view of one page.
    struct Use {
        int pid;
        Evidence evidence;
        uint64_t address;
        uint64_t samples;
    };
    struct Page {
        uint64_t physical;
        // An index into `files`.
        uint32_t file;
        uint64_t offset;
        uint64_t samples;
        size_t processes;
        // By process and address.
        std::vector<Use> uses;
    };

    // Those with the most samples first, and then by file and offset.
    std::vector<Page> pages;
    std::vector<File> files;
    std::map<int, std::string> commands;

    // Physical pages that several processes' samples have, and that are not shared as above.
    uint64_t private_pages = 0;
    // Samples of user addresses where the recording knows of no mapping.
    uint64_t unmapped_samples = 0;
    // The samples that Selection::only_accesses left out.
    uint64_t non_accesses = 0;
    // Of both passes.
    Losses losses;
};

// The selection's threads are the only processes, and the rest of it picks samples.
Pending<Sharing> find_sharing(Pass& pass, const Selection& selection);

}  // namespace perfx
