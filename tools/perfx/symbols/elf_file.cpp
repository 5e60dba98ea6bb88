// SPDX-License-Identifier: GPL-2.0
#include "symbols/elf_file.h"

#include <algorithm>
#include <array>
#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containment.h"

namespace perfx {
namespace {

constexpr size_t largest_compressed = size_t{64} << 20;
constexpr size_t largest_unpacked = size_t{256} << 20;

void start_libelf() {
    [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
}

// libelf writes to an image only to unpack a section, which we never ask of it.
Elf* open_image(Bytes image) {
    return elf_memory(const_cast<char*>(text_of(image).data()), image.size());
}

std::optional<std::string> unpack_xz(Bytes packed) {
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, largest_unpacked, 0);
    const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> cleanup(&stream, lzma_end);
    stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
    stream.avail_in = packed.size();

    std::string unpacked;
    std::array<char, 65536> buffer;
    while (status == LZMA_OK && unpacked.size() < largest_unpacked) {
        stream.next_out = reinterpret_cast<uint8_t*>(buffer.data());
        stream.avail_out = buffer.size();
        status = lzma_code(&stream, LZMA_FINISH);
        unpacked.append(buffer.data(), buffer.size() - stream.avail_out);
    }
    if (status != LZMA_STREAM_END)
        return std::nullopt;
    return unpacked;
}

// The section .debug_sup has a version, a flag, a name, and a checksum after its length.
struct SupplementNote {
    bool is_the_supplement;
    ElfFile::SharedPart part;
};

std::optional<SupplementNote> supplement_note(const ElfFile& file) {
    constexpr size_t name_offset = 3;
    const Section* section = file.section(".debug_sup");
    const Bytes content = section != nullptr ? file.content(*section) : Bytes();
    const std::string_view name = string_at(content, name_offset);
    const size_t checksum_offset = name_offset + name.size() + 2;
    if (content.size() < checksum_offset)
        return std::nullopt;
    return SupplementNote{content[2] != std::byte{0},
                          {name, build_id_from(content.subspan(checksum_offset))}};
}

}  // namespace

std::shared_ptr<ElfFile> ElfFile::map(const RegularFile& file, std::string path,
                                      bool maybe_compressed) {
    start_libelf();
    survive_truncated_files();
    auto result = std::make_shared<ElfFile>();
    result->path_ = std::move(path);
    result->supplier_ = file.supplier;
    // The mapping is ours and not libelf's, so that it can outlive libelf's handle.
    void* start = maybe_compressed
                      ? MAP_FAILED
                      : mmap(nullptr, file.size, PROT_READ, MAP_PRIVATE, file.fd.get(), 0);
    if (start != MAP_FAILED) {
        result->is_mapped_ = true;
        result->image_ = {static_cast<const std::byte*>(start), file.size};
        return result->read_headers(open_image(result->image_)) ? result : nullptr;
    }
    Elf* elf = maybe_compressed && file.size <= largest_compressed
                   ? dwelf_elf_begin(file.fd.get())
                   : elf_begin(file.fd.get(), ELF_C_READ_MMAP, nullptr);
    if (elf == nullptr)
        return nullptr;
    elf_cntl(elf, ELF_C_FDDONE);
    // With no descriptor, libelf has an image only if it could map or unpack the file.
    size_t size = 0;
    if (const char* image = elf_rawfile(elf, &size))
        result->image_ = {reinterpret_cast<const std::byte*>(image), size};
    return result->read_headers(elf) ? result : nullptr;
}

std::shared_ptr<ElfFile> ElfFile::from_memory(std::string image, std::string path) {
    start_libelf();
    auto result = std::make_shared<ElfFile>();
    result->path_ = std::move(path);
    result->memory_ = std::move(image);
    result->image_ = bytes_of(result->memory_);
    return result->read_headers(open_image(result->image_)) ? result : nullptr;
}

ElfFile::~ElfFile() {
    tables_.elf.reset();
    if (is_mapped_)
        munmap(const_cast<std::byte*>(image_.data()), image_.size());
}

void ElfFile::suspend() const {
    if (!is_mapped_)
        return;
    tables_ = Tables();
    is_suspended_ = true;
    madvise(const_cast<std::byte*>(image_.data()), image_.size(), MADV_DONTNEED);
}

const ElfFile::Tables& ElfFile::tables() const {
    if (is_suspended_)
        std::call_once(is_resumed_, [this] { read_tables(open_image(image_)); });
    return tables_;
}

void ElfFile::read_tables(Elf* elf) const {
    tables_.elf.reset(elf);
    for (int i = 0; i < header_.e_phnum; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(elf, i, &segment))
            break;
        if (segment.p_type == PT_LOAD)
            tables_.segments.push_back(segment);
    }

    std::vector<Section>& sections = tables_.sections;
    for (size_t i = 0;; i++) {
        Section next{};
        next.handle = elf_getscn(elf, i);
        if (!next.handle || !gelf_getshdr(next.handle, &next))
            break;
        sections.push_back(next);
    }
    if (size_t names = 0; elf_getshdrstrndx(elf, &names) == 0 && names < sections.size()) {
        const Bytes table = content(sections[names]);
        for (Section& each : sections)
            each.name = string_at(table, each.sh_name);
    }
}

bool ElfFile::read_headers(Elf* elf) {
    if (elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header_)) {
        elf_end(elf);
        return false;
    }
    read_tables(elf);

    constexpr ssize_t longest_id = 64;
    const void* id = nullptr;
    if (const ssize_t size = dwelf_elf_gnu_build_id(elf, &id); size > 0) {
        build_id_ = build_id_from(
            {static_cast<const std::byte*>(id), static_cast<size_t>(std::min(size, longest_id))});
    } else if (const auto note = supplement_note(*this); note && note->is_the_supplement) {
        build_id_ = note->part.id;
    }
    return true;
}

BuildId ElfFile::content_id() const {
    const Bytes all = image();
    return fmt::format("{:016x}{:016x}",
                       lzma_crc64(reinterpret_cast<const uint8_t*>(all.data()), all.size(), 0),
                       all.size());
}

bool ElfFile::has_id(const BuildId& id) const {
    if (!build_id_.empty())
        return same_build_id(build_id_, id);
    return id.ends_with(fmt::format("{:016x}", image().size())) && content_id() == id;
}

std::optional<ElfFile::SharedPart> ElfFile::shared_part() const {
    if (const auto note = supplement_note(*this); note && !note->is_the_supplement)
        return note->part;
    const Section* link = section(".gnu_debugaltlink");
    const Bytes bytes = link != nullptr ? content(*link) : Bytes();
    const std::string_view name = text_before_nul(bytes);
    if (name.size() + 1 >= bytes.size())
        return std::nullopt;
    return SharedPart{name, build_id_from(bytes.subspan(name.size() + 1))};
}

const Section* ElfFile::section(std::string_view name) const {
    const auto found = std::ranges::find(sections(), name, &Section::name);
    return found == sections().end() || found->sh_type == SHT_NOBITS ? nullptr : &*found;
}

const Section* ElfFile::section_of_type(uint32_t type) const {
    const auto found = std::ranges::find(sections(), type, &Section::sh_type);
    return found == sections().end() ? nullptr : &*found;
}

const Section* ElfFile::linked_to(const Section& section) const {
    return section.sh_link < sections().size() ? &sections()[section.sh_link] : nullptr;
}

void ElfFile::release(Bytes part) const {
    const auto page = static_cast<size_t>(getpagesize());
    const size_t before_page = -reinterpret_cast<uintptr_t>(part.data()) % page;
    if (is_mapped_ && part.size() >= before_page + page)
        madvise(const_cast<std::byte*>(part.data()) + before_page,
                (part.size() - before_page) / page * page, MADV_DONTNEED);
}

Bytes ElfFile::content(const Section& section) const {
    const Bytes whole = image();
    if (section.sh_type == SHT_NOBITS || section.sh_offset > whole.size() ||
        section.sh_size > whole.size() - section.sh_offset)
        return {};
    return whole.subspan(section.sh_offset, section.sh_size);
}

bool ElfFile::has_code() const {
    const auto text = std::ranges::find(sections(), ".text", &Section::name);
    return text == sections().end() || text->sh_type != SHT_NOBITS;
}

bool ElfFile::has_line_table() const {
    return section(".debug_line") || section(".zdebug_line");
}

bool ElfFile::runs_on(std::string_view architecture) const {
    struct Family {
        std::string_view prefix;
        int native;
        int compatible;
    };
    static constexpr std::array<Family, 15> families{{
        {"x86", EM_X86_64, EM_386},
        {"amd64", EM_X86_64, EM_386},
        {"i386", EM_386, EM_386},
        {"i486", EM_386, EM_386},
        {"i586", EM_386, EM_386},
        {"i686", EM_386, EM_386},
        {"aarch64", EM_AARCH64, EM_ARM},
        {"arm64", EM_AARCH64, EM_ARM},
        {"armv8", EM_AARCH64, EM_ARM},
        {"arm", EM_ARM, EM_ARM},
        {"riscv", EM_RISCV, EM_RISCV},
        {"ppc", EM_PPC64, EM_PPC},
        {"s390", EM_S390, EM_S390},
        {"mips", EM_MIPS, EM_MIPS},
        {"loongarch", 258, 258},
    }};
    for (const Family& family : families) {
        if (architecture.starts_with(family.prefix))
            return header_.e_machine == family.native || header_.e_machine == family.compatible;
    }
    return true;
}

std::shared_ptr<ElfFile> ElfFile::mini_debug_info() const {
    const Section* packed = section(".gnu_debugdata");
    std::optional<std::string> unpacked = packed ? unpack_xz(content(*packed)) : std::nullopt;
    return unpacked ? from_memory(std::move(*unpacked), path_) : nullptr;
}

std::string_view string_at(Bytes table, uint64_t offset) {
    // Without a limit, many symbols that share one endless name would take quadratic time.
    constexpr size_t longest = 65536;
    if (offset >= table.size())
        return {};
    const std::string_view rest(reinterpret_cast<const char*>(table.data()) + offset,
                                std::min(table.size() - offset, longest));
    const size_t end = rest.find('\0');
    return end == std::string_view::npos ? std::string_view() : rest.substr(0, end);
}

}  // namespace perfx
