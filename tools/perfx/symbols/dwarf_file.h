// SPDX-License-Identifier: GPL-2.0
// The DWARF sections of one file, for several threads at once.
//
// A libdw handle fills its caches as it is asked, so it serves one thread at a time. Each thread
// that has DIEs or lines to read therefore borrows a handle, and all handles read the same bytes.
//
// libdw would unpack every compressed section for every handle, with zlib. So a file that has such
// sections is replaced by an ELF image in memory. That has only the sections that we use, unpacked
// once with libdeflate or zstd, and the line tables only when a line is first wanted. A large image
// is a temporary file instead, which is slower to fill, but of which only what is being read takes
// memory.
#pragma once

#include <atomic>
#include <deque>
#include <elfutils/libdw.h>
#include <functional>
#include <mutex>

#include "perfdata/input.h"
#include "symbols/elf_file.h"

namespace perfx {

// Linux maps this much of a file for each fault.
constexpr uint64_t fault_around_bytes = 65536;

// The unpacked content of a section such as "frame", for .debug_frame. Empty if there is none.
std::string copy_of_debug_section(const ElfFile& file, std::string_view name);

// Any thread may call any method.
class DwarfFile {
public:
    // `shared` is the part that dwz moved out, or null. Location lists are large, and only
    // `with_locations` makes sure that they can be read.
    DwarfFile(ElfPointer file, std::unique_ptr<DwarfFile> shared, bool with_locations = false);
    DwarfFile(const DwarfFile&) = delete;
    ~DwarfFile();

    // It goes back when it is destroyed, and is null if libdw refuses the file.
    using Loan = std::unique_ptr<Dwarf, std::function<void(Dwarf*)>>;
    // For DIEs, and no line table. The strings that it gives live as long as this object.
    Loan borrow();
    // libdw keeps every line table that it has read, at ten times its size in the file. So these
    // handles are closed after a few loans, and what one gives lives only as long as its loan.
    Loan borrow_for_lines();

    // The content of .debug_aranges.
    Bytes address_ranges();
    // Whether the file's byte order is not this machine's.
    bool is_swapped() const;
    bool has_shared_part() const { return shared_ != nullptr; }

    // Call it after touching about this much of the file. The pages of a mapped file are given
    // back from time to time, so that our memory does not grow with the size of the program.
    void count_read(uint64_t bytes);

private:
    struct Packed {
        std::string name;
        Bytes content;
        // ELFCOMPRESS_ZLIB and so on, or 0 if the content is as it is needed.
        uint32_t method = 0;
        uint64_t size = 0;
        // In `memory_`.
        uint64_t offset = 0;
        std::once_flag is_unpacked;
    };
    struct Handle {
        std::unique_ptr<Handle> shared;
        unsigned loans = 0;
        std::unique_ptr<Elf, int (*)(Elf*)> elf{nullptr, elf_end};
        std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf{nullptr, dwarf_end};
    };

    using Handles = std::vector<std::unique_ptr<Handle>>;

    void add_packed(const Section& section);
    void make_image();
    void allocate_image(size_t size);
    void unpack(Packed& section);
    void unpack_all(bool with_lines);
    std::unique_ptr<Handle> open_handle();
    Loan lend(Handles& idle, unsigned most_loans);

    const ElfPointer file_;
    const std::unique_ptr<DwarfFile> shared_;
    // What libdw reads: the file itself, or `memory_`.
    Bytes image_;
    std::byte* memory_ = nullptr;
    // What `memory_` maps, if the image is large.
    std::optional<Input> spill_;
    std::deque<Packed> packed_;
    std::atomic<size_t> next_to_unpack_ = 0;
    std::atomic<uint64_t> bytes_read_ = 0;

    std::mutex mutex_;
    Handles idle_, idle_for_lines_;
};

}  // namespace perfx
