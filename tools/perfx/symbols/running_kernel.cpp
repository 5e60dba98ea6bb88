// SPDX-License-Identifier: GPL-2.0
#include "symbols/running_kernel.h"

#include <fmt/core.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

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
