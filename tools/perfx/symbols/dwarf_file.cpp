// SPDX-License-Identifier: GPL-2.0
#include "symbols/dwarf_file.h"

#include <array>
#include <bit>
#include <climits>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/large_vector.h"

namespace perfx {
namespace {

// ELFCOMPRESS_ZSTD, which older headers lack.
constexpr uint32_t zstd_method = 2;
// Deflate can do no better, so a section that claims more is damaged.
constexpr uint64_t best_packing_ratio = 1032;
constexpr uint64_t most_resident_bytes = uint64_t{16} << 20, largest_in_memory = uint64_t{64} << 20;
constexpr std::string_view line_section = ".debug_line";

// The largest come first.
constexpr auto used_sections =
    std::to_array<std::string_view>({"info", "str", "types", "abbrev", "str_offsets", "addr",
                                     "ranges", "rnglists", "aranges", "line_str", "line"});

// The older form of compression is known only by the section's name.
bool has_gnu_packing(const Section& section) {
    return section.name.starts_with(".z");
}

bool is_packed(const Section& section) {
    return (section.sh_flags & SHF_COMPRESSED) != 0 || has_gnu_packing(section);
}

bool has_other_byte_order(const ElfFile& file) {
    return (file.header().e_ident[EI_DATA] == ELFDATA2MSB) !=
           (std::endian::native == std::endian::big);
}

const Section* debug_section(const ElfFile& file, std::string_view name) {
    const Section* section = file.section(std::string(".debug_").append(name));
    return section != nullptr ? section : file.section(std::string(".zdebug_").append(name));
}

// dwz makes such a file if its programs have no DIEs in common.
bool has_only_strings(const ElfFile& file) {
    return debug_section(file, "info") == nullptr && debug_section(file, "line") == nullptr;
}

struct Packing {
    Bytes content;
    uint32_t method;
    uint64_t size;
};

// Nothing if the section is damaged, or its method is unknown.
std::optional<Packing> packing_of(const ElfFile& file, const Section& section) {
    const bool is_gnu = has_gnu_packing(section);
    ByteReader reader(file.content(section), is_gnu ? std::endian::native == std::endian::little
                                                    : has_other_byte_order(file));
    if (is_packed(section) && reader.rest().size() < sizeof(Elf64_Chdr))
        return std::nullopt;
    uint32_t method = 0;
    uint64_t size = reader.rest().size();
    if (is_gnu) {
        method = text_of(reader.take(4)) == "ZLIB" ? ELFCOMPRESS_ZLIB : 0;
        size = reader.read<uint64_t>();
    } else if (is_packed(section)) {
        // The method, the size and the alignment each take a word of the file's class.
        const bool is_wide = file.header().e_ident[EI_CLASS] == ELFCLASS64;
        method = reader.read<uint32_t>();
        reader.take(is_wide ? 4 : 0);
        size = is_wide ? reader.read<uint64_t>() : reader.read<uint32_t>();
        reader.take(is_wide ? 8 : 4);
    }
    if ((is_packed(section) && method != ELFCOMPRESS_ZLIB && method != zstd_method) ||
        size / best_packing_ratio > reader.rest().size())
        return std::nullopt;
    return Packing{reader.rest(), method, size};
}

bool unpack_into(std::span<std::byte> out, Bytes in, uint32_t method) {
    if (method == zstd_method)
        return ZSTD_decompress(out.data(), out.size(), in.data(), in.size()) == out.size();
    if (method != ELFCOMPRESS_ZLIB) {
        std::ranges::copy(in, out.begin());
        return true;
    }
    const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    return state && libdeflate_zlib_decompress(state.get(), in.data(), in.size(), out.data(),
                                               out.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

// The same a piece at a time, which libdeflate cannot do. `from` has the packed bytes.
bool unpack_to_file(const ElfFile& from, Packing packed, const Fd& file, uint64_t offset) {
    constexpr size_t piece_size = 1 << 20;
    const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> zstd(ZSTD_createDCtx(), ZSTD_freeDCtx);
    z_stream zlib{};
    const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&zlib, inflateEnd);
    if (!zstd || inflateInit(&zlib) != Z_OK)
        return false;
    std::vector<std::byte> piece(piece_size);
    for (size_t read = 0, written = 0; written < packed.size;) {
        const Bytes rest = packed.content.subspan(read);
        ZSTD_inBuffer in = {rest.data(), std::min(rest.size(), piece_size), 0};
        ZSTD_outBuffer out = {piece.data(), std::min(packed.size - written, piece_size), 0};
        if (packed.method == zstd_method) {
            if (ZSTD_isError(ZSTD_decompressStream(zstd.get(), &out, &in)) != 0)
                return false;
        } else if (packed.method == ELFCOMPRESS_ZLIB) {
            zlib.next_in = static_cast<Bytef*>(const_cast<void*>(in.src));
            zlib.avail_in = static_cast<uInt>(in.size);
            zlib.next_out = static_cast<Bytef*>(out.dst);
            zlib.avail_out = static_cast<uInt>(out.size);
            if (inflate(&zlib, Z_NO_FLUSH) < 0)
                return false;
            in.pos = in.size - zlib.avail_in;
            out.pos = out.size - zlib.avail_out;
        } else {
            in.pos = out.pos = std::min(in.size, out.size);
            std::ranges::copy(rest.first(in.pos), piece.begin());
        }
        if (in.pos + out.pos == 0 ||
            pwrite(file.get(), piece.data(), out.pos, static_cast<off_t>(offset + written)) !=
                static_cast<ssize_t>(out.pos))
            return false;
        read += in.pos;
        written += out.pos;
        from.release(packed.content.first(read));
    }
    return true;
}

}  // namespace

std::string copy_of_debug_section(const ElfFile& file, std::string_view name) {
    const Section* section = debug_section(file, name);
    const auto packing = section != nullptr ? packing_of(file, *section) : std::nullopt;
    std::string copy(packing ? packing->size : 0, '\0');
    if (packing &&
        !unpack_into(std::as_writable_bytes(std::span(copy)), packing->content, packing->method))
        copy.clear();
    return copy;
}

DwarfFile::DwarfFile(ElfPointer file, std::unique_ptr<DwarfFile> shared, bool with_locations)
    : file_(std::move(file)), shared_(std::move(shared)), image_(file_->image()) {
    if (std::ranges::none_of(file_->sections(), is_packed) && !has_only_strings(*file_))
        return;
    for (const std::string_view name : used_sections) {
        if (const Section* section = debug_section(*file_, name))
            add_packed(*section);
    }
    for (const std::string_view name : {"loclists", "loc"}) {
        if (const Section* section = with_locations ? debug_section(*file_, name) : nullptr)
            add_packed(*section);
    }
    make_image();
}

DwarfFile::~DwarfFile() {
    idle_.clear();
    idle_for_lines_.clear();
    if (spill_)
        munmap(memory_, image_.size());
    else if (memory_ != nullptr)
        free_large(memory_, image_.size());
}

bool DwarfFile::is_swapped() const {
    return has_other_byte_order(*file_);
}

void DwarfFile::add_packed(const Section& section) {
    const std::optional<Packing> packing = packing_of(*file_, section);
    if (!packing)
        return;
    Packed& packed = packed_.emplace_back();
    packed.name = std::string(".").append(section.name.substr(has_gnu_packing(section) ? 2 : 1));
    packed.content = packing->content;
    packed.method = packing->method;
    packed.size = packing->size;
}

// The image has a file header, the sections, their names, and then their headers.
void DwarfFile::make_image() {
    const auto set = [this](auto& field, uint64_t value) {
        const auto narrowed = static_cast<std::remove_reference_t<decltype(field)>>(value);
        field = is_swapped() ? byte_swapped(narrowed) : narrowed;
    };
    std::string names(1, '\0');
    std::vector<Elf64_Shdr> headers(1);
    uint64_t end = sizeof(Elf64_Ehdr);
    const auto add = [&](uint64_t name, uint32_t type, uint64_t size) {
        Elf64_Shdr& added = headers.emplace_back();
        set(added.sh_name, name);
        set(added.sh_type, type);
        set(added.sh_offset, end);
        set(added.sh_size, size);
        return std::exchange(end, (end + size + 7) & ~uint64_t{7});
    };
    for (Packed& section : packed_) {
        section.offset = add(names.size(), SHT_PROGBITS, section.size);
        names.append(section.name) += '\0';
    }
    // No unit refers to this line table, but with it libdw takes the file.
    if (has_only_strings(*file_)) {
        add(names.size(), SHT_PROGBITS, 1);
        names.append(line_section) += '\0';
    }
    const uint64_t names_offset = add(0, SHT_STRTAB, names.size());

    Elf64_Ehdr header{};
    std::ranges::copy(file_->header().e_ident, std::begin(header.e_ident));
    header.e_ident[EI_CLASS] = ELFCLASS64;
    set(header.e_type, file_->header().e_type);
    set(header.e_machine, file_->header().e_machine);
    set(header.e_version, EV_CURRENT);
    set(header.e_ehsize, sizeof(header));
    set(header.e_shoff, end);
    set(header.e_shentsize, sizeof(Elf64_Shdr));
    set(header.e_shnum, headers.size());
    set(header.e_shstrndx, headers.size() - 1);

    const Bytes table = std::as_bytes(std::span(headers));
    allocate_image(end + table.size());
    std::memcpy(memory_, &header, sizeof(header));
    std::ranges::copy(bytes_of(names), memory_ + names_offset);
    std::ranges::copy(table, memory_ + end);
}

void DwarfFile::allocate_image(size_t size) {
    void* mapped = MAP_FAILED;
    if (size > largest_in_memory) {
        const int file = spill_.emplace(Input::temporary("DWARF")).fd().get();
        // With its room reserved, no write can find the disk full.
        if (fallocate(file, 0, 0, static_cast<off_t>(size)) == 0)
            mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    if (mapped == MAP_FAILED)
        spill_.reset();
    else  // One fault would otherwise map megabytes.
        madvise(mapped, size, MADV_NOHUGEPAGE);
    memory_ = static_cast<std::byte*>(spill_ ? mapped : allocate_large(size));
    image_ = {memory_, size};
}

void DwarfFile::unpack(Packed& section) {
    std::call_once(section.is_unpacked, [&] {
        const std::span<std::byte> out(memory_ + section.offset, section.size);
        // libdw finds nothing in a section that starts with zeros.
        if (spill_ ? !unpack_to_file(*file_, {section.content, section.method, section.size},
                                     spill_->fd(), section.offset)
                   : !unpack_into(out, section.content, section.method))
            std::ranges::fill(out.first(std::min<size_t>(out.size(), 4096)), std::byte{0});
        file_->release(section.content);
    });
}

// The threads that come meanwhile each take another section, and only then wait.
void DwarfFile::unpack_all(bool with_lines) {
    const auto unpack_if_needed = [&](Packed& section) {
        if (with_lines || section.name != line_section)
            unpack(section);
    };
    for (size_t i = next_to_unpack_++; i < packed_.size(); i = next_to_unpack_++)
        unpack_if_needed(packed_[i]);
    std::ranges::for_each(packed_, unpack_if_needed);
}

std::unique_ptr<DwarfFile::Handle> DwarfFile::open_handle() {
    unpack_all(false);
    auto handle = std::make_unique<Handle>();
    // libelf writes to an image only to unpack a section, and this one has none that is packed.
    handle->elf.reset(elf_memory(const_cast<char*>(text_of(image_).data()), image_.size()));
    if (handle->elf)
        handle->dwarf.reset(dwarf_begin_elf(handle->elf.get(), DWARF_C_READ, nullptr));
    if (!handle->dwarf)
        return nullptr;
    if (shared_) {
        handle->shared = shared_->open_handle();
        // Without the shared part, libdw would go looking for it.
        if (!handle->shared)
            return nullptr;
        dwarf_setalt(handle->dwarf.get(), handle->shared->dwarf.get());
    }
    // libdw reads the header of every unit before the one that is asked for, and each maps its
    // neighbourhood. Here those pages can be given back on the way.
    for (Dwarf_CU* unit = nullptr;
         spill_ && dwarf_get_units(handle->dwarf.get(), unit, &unit, nullptr, nullptr, nullptr,
                                   nullptr) == 0;)
        count_read(fault_around_bytes);
    return handle;
}

DwarfFile::Loan DwarfFile::lend(Handles& idle, unsigned most_loans) {
    std::unique_ptr<Handle> handle;
    if (const std::lock_guard lock(mutex_); !idle.empty()) {
        handle = std::move(idle.back());
        idle.pop_back();
    }
    if (!handle)
        handle = open_handle();
    if (!handle)
        return nullptr;
    Dwarf* const dwarf = handle->dwarf.get();
    return {dwarf, [this, &idle, most_loans, lent = handle.release()](Dwarf*) {
                std::unique_ptr<Handle> returned(lent);
                const std::lock_guard lock(mutex_);
                if (++returned->loans <= most_loans)
                    idle.push_back(std::move(returned));
            }};
}

DwarfFile::Loan DwarfFile::borrow() {
    return lend(idle_, UINT_MAX);
}

DwarfFile::Loan DwarfFile::borrow_for_lines() {
    // A new handle has to read the headers of the units again, which this many loans pay for.
    constexpr unsigned most_loans = 12;
    unpack_all(true);
    return lend(idle_for_lines_, most_loans);
}

Bytes DwarfFile::address_ranges() {
    constexpr std::string_view name = ".debug_aranges";
    if (memory_ == nullptr) {
        const Section* section = file_->section(name);
        return section != nullptr ? file_->content(*section) : Bytes();
    }
    const auto found = std::ranges::find(packed_, name, &Packed::name);
    if (found == packed_.end())
        return {};
    unpack(*found);
    return image_.subspan(found->offset, found->size);
}

void DwarfFile::count_read(uint64_t bytes) {
    if ((memory_ != nullptr && !spill_) || (bytes_read_ += bytes) < most_resident_bytes)
        return;
    bytes_read_ = 0;
    if (spill_)
        madvise(memory_, image_.size(), MADV_DONTNEED);
    for (const Section& section : file_->sections()) {
        if (section.name.starts_with(".debug_"))
            file_->release(file_->content(section));
    }
}

}  // namespace perfx
