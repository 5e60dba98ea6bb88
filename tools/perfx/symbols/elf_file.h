// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <gelf.h>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/build_id.h"
#include "base/bytes.h"
#include "base/regular_file.h"

namespace perfx {

struct Section : GElf_Shdr {
    std::string_view name;
    Elf_Scn* handle;
};

// A mapped ELF file, which holds no descriptor. One thread at a time may use it.
class ElfFile {
public:
    // Each gives null for what is not ELF.
    static std::shared_ptr<ElfFile> map(const RegularFile& file, std::string path,
                                        bool maybe_compressed);
    static std::shared_ptr<ElfFile> from_memory(std::string image, std::string path);

    ElfFile() = default;
    ElfFile(const ElfFile&) = delete;
    ElfFile& operator=(const ElfFile&) = delete;
    ~ElfFile();

    Elf* handle() const { return tables().elf.get(); }
    const std::string& path() const { return path_; }
    // As in RegularFile.
    uid_t supplier() const { return supplier_; }
    const GElf_Ehdr& header() const { return header_; }
    // A supplementary debug file of DWARF 5 has its checksum in this place.
    const BuildId& build_id() const { return build_id_; }
    // Stands in for a build id where the file has none: the CRC-64 of all its bytes, and its size.
    BuildId content_id() const;
    // Whether `id` is either of those.
    bool has_id(const BuildId& id) const;
    // In the file's order, from the null section on.
    const std::vector<Section>& sections() const { return tables().sections; }
    // Only PT_LOAD.
    const std::vector<GElf_Phdr>& segments() const { return tables().segments; }

    // Null if there is none, or if it was stripped of its content.
    const Section* section(std::string_view name) const;
    const Section* section_of_type(uint32_t type) const;
    const Section* linked_to(const Section& section) const;

    // As in the file. Empty if the section lies outside it.
    Bytes content(const Section& section) const;
    Bytes image() const { return image_; }
    // Takes the pages of a part of image() out of our memory, until they are read again.
    void release(Bytes part) const;
    // Gives back all the memory of a mapped file, until it is next used. What points into image()
    // stays valid, but no Section does. It may be called once, before other threads have the file.
    void suspend() const;

    // A separate debug file has not, and its offsets are not those that were mapped.
    bool has_code() const;
    bool has_line_table() const;
    // Whether a machine that uname(2) describes so could have run it.
    bool runs_on(std::string_view architecture) const;
    // The file to which dwz moved a part of this one's DWARF. Nothing if there is none.
    struct SharedPart {
        std::string_view name;
        BuildId id;
    };
    std::optional<SharedPart> shared_part() const;
    // The small symbol table that Fedora and Android pack into .gnu_debugdata, or null.
    std::shared_ptr<ElfFile> mini_debug_info() const;

private:
    struct Tables {
        std::unique_ptr<Elf, int (*)(Elf*)> elf{nullptr, elf_end};
        std::vector<Section> sections;
        std::vector<GElf_Phdr> segments;
    };

    bool read_headers(Elf* elf);
    void read_tables(Elf* elf) const;
    const Tables& tables() const;

    std::string path_;
    uid_t supplier_ = anybody;
    std::string memory_;
    Bytes image_;
    bool is_mapped_ = false;
    GElf_Ehdr header_{};
    BuildId build_id_;
    mutable Tables tables_;
    mutable bool is_suspended_ = false;
    mutable std::once_flag is_resumed_;
};

using ElfPointer = std::shared_ptr<const ElfFile>;

// The string at `offset` in a string table. Empty if it is out of bounds or has no end.
std::string_view string_at(Bytes table, uint64_t offset);

}  // namespace perfx
