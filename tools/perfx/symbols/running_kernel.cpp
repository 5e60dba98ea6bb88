// SPDX-License-Identifier: GPL-2.0
#include "symbols/running_kernel.h"

#include <cstring>
#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/regular_file.h"
#include "base/text.h"

namespace perfx {
namespace {

BuildId build_id_in_notes(const std::string& path) {
    const std::string notes = read_trusted(path, 0).value_or("");
    const auto padded = [](size_t size) { return (size + 3) & ~size_t{3}; };
    ByteReader reader(std::as_bytes(std::span(notes)));
    for (size_t left = notes.size(); left >= sizeof(Elf64_Nhdr);) {
        const auto note = reader.read<Elf64_Nhdr>();
        const size_t size = sizeof(note) + padded(note.n_namesz) + padded(note.n_descsz);
        if (size > left)
            break;
        left -= size;
        const Bytes name = reader.take(padded(note.n_namesz));
        const Bytes content = reader.take(padded(note.n_descsz));
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
            std::memcmp(name.data(), "GNU", sizeof("GNU")) == 0)
            return build_id_from(content.first(note.n_descsz));
    }
    return {};
}

}  // namespace

std::string RunningKernel::release() const {
    return std::string(trim(read_trusted(root_ + "/proc/sys/kernel/osrelease", 0).value_or("")));
}

BuildId RunningKernel::build_id() const {
    return build_id_in_notes(root_ + "/sys/kernel/notes");
}

BuildId RunningKernel::module_build_id(std::string_view module) const {
    return build_id_in_notes(
        fmt::format("{}/sys/module/{}/notes/.note.gnu.build-id", root_, module));
}

std::string RunningKernel::module_state() const {
    const std::string modules = read_trusted(root_ + "/proc/modules", 0).value_or("");
    std::string state;
    for (const std::string_view line : split(modules, "\n")) {
        // "ext4 1142784 1 - Live 0xffffffffc0a01000": the use count and the users change freely.
        if (const auto fields = split(line, " "); fields.size() >= 6) {
            state += fmt::format("{} {} {} {}\n", fields[0], fields[1], fields[5],
                                 module_build_id(fields[0]));
        }
    }
    if (state.empty())
        return state;
    return state + read_trusted(root_ + "/proc/sys/kernel/random/boot_id", 0).value_or("");
}

CoreFile::CoreFile(Fd file) : file_(std::move(file)) {
    Elf64_Ehdr header{};
    if (read_file(0, std::as_writable_bytes(std::span(&header, 1))) < sizeof(header) ||
        std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phentsize != sizeof(Elf64_Phdr))
        return;
    machine_ = header.e_machine;
    segments_.resize(header.e_phnum);
    segments_.resize(read_file(header.e_phoff, std::as_writable_bytes(std::span(segments_))) /
                     sizeof(Elf64_Phdr));
    std::erase_if(segments_, [](const Elf64_Phdr& segment) { return segment.p_type != PT_LOAD; });
}

CoreFile CoreFile::of_running_kernel() {
    return CoreFile(Fd(open(RunningKernel().kcore_path().c_str(), O_RDONLY | O_CLOEXEC)));
}

size_t CoreFile::read_file(uint64_t offset, std::span<std::byte> into) const {
    const ssize_t got = TEMP_FAILURE_RETRY(
        pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset)));
    return got > 0 ? static_cast<size_t>(got) : 0;
}

size_t CoreFile::read(uint64_t address, std::span<std::byte> into) const {
    for (const Elf64_Phdr& segment : segments_) {
        const uint64_t offset = address - segment.p_vaddr;
        if (offset >= segment.p_filesz)
            continue;
        const auto part = into.first(std::min<uint64_t>(into.size(), segment.p_filesz - offset));
        if (const size_t size = read_file(segment.p_offset + offset, part); size > 0)
            return size;
    }
    return 0;
}

std::optional<uint64_t> CoreFile::physical_address_of(uint64_t address) const {
    for (const Elf64_Phdr& segment : segments_) {
        if (address - segment.p_vaddr < segment.p_memsz && segment.p_paddr != UINT64_MAX)
            return segment.p_paddr + (address - segment.p_vaddr);
    }
    return std::nullopt;
}

std::string own_vdso() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(getauxval(AT_SYSINFO_EHDR));
    if (!header)
        return {};
    // The section headers come last.
    return {reinterpret_cast<const char*>(header),
            header->e_shoff + size_t{header->e_shnum} * header->e_shentsize};
}

bool is_own_architecture(std::string_view architecture) {
    utsname names{};
    uname(&names);
    return architecture.empty() ||
           (architecture == "arm64" ? "aarch64" : architecture) == names.machine;
}

}  // namespace perfx
