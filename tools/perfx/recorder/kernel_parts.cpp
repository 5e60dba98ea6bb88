// SPDX-License-Identifier: GPL-2.0
#include "recorder/kernel_parts.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "recorder/machine.h"
#include "symbols/kallsyms.h"
#include "symbols/running_kernel.h"

namespace perfx {
namespace {

// A symbol that is not the image's own, or the start of a module.
struct Outsider {
    uint64_t address;
    std::string_view owner;
    std::string_view name;
};

// The kernel says where a part starts. It ends, at the latest, where another's symbol is.
void end_at_next(KernelParts::Part& part, std::string_view owner,
                 const std::vector<Outsider>& outsiders) {
    auto next = std::ranges::upper_bound(outsiders, part.start, {}, &Outsider::address);
    while (next != outsiders.end() && next->owner == owner)
        next++;
    if (next != outsiders.end())
        part.size = std::min(part.size, next->address - part.start);
}

}  // namespace

KernelParts KernelParts::parse(std::string_view kallsyms, std::string_view modules) {
    KernelParts layout;
    layout.landmarks = landmarks_in(kallsyms);
    uint64_t highest = 0;
    std::vector<Outsider> outsiders;
    // "ffffffffc0001000 t name\t[module]"
    for (const std::string_view line : split(kallsyms, "\n")) {
        const size_t space = line.find(' '), tab = line.find('\t');
        const uint64_t address = parse_unsigned(line.substr(0, space), 16).value_or(0);
        if (address == 0 || line.size() < space + 4 || line[space + 1] == 'A')
            continue;
        const std::string_view name = line.substr(space + 3, tab - space - 3);
        if (tab != std::string_view::npos)
            outsiders.push_back({address, line.substr(tab + 2, line.size() - tab - 3), name});
        else if (name == "_text" || (name == "_stext" && layout.image.start == 0))
            layout.image = {std::string(name), address};
        else
            highest = std::max(highest, address);
    }
    if (layout.image.start != 0 && highest > layout.image.start)
        layout.image.size = highest - layout.image.start;

    // "ext4 1060864 1 - Live 0xffffffffc0001000 (E)"
    for (const std::string_view line : split(modules, "\n")) {
        const auto words = split(line, " ");
        const uint64_t start = words.size() > 5 ? parse_decimal_or_hex(words[5]).value_or(0) : 0;
        if (start == 0)
            continue;
        layout.modules.push_back(
            {std::string(words[0]), start, parse_unsigned(words[1]).value_or(0)});
        outsiders.push_back({start, words[0], {}});
    }
    std::ranges::sort(outsiders, {}, &Outsider::address);
    for (Part& module : layout.modules)
        end_at_next(module, module.name, outsiders);
    for (const Outsider& symbol : outsiders) {
        constexpr uint64_t likely_largest = 1 << 20;
        if (symbol.owner != "bpf")
            continue;
        layout.bpf_programs.push_back({std::string(symbol.name), symbol.address, likely_largest});
        end_at_next(layout.bpf_programs.back(), {}, outsiders);
    }
    return layout;
}

KernelParts KernelParts::now() {
    return now(read_text("/proc/kallsyms").value_or(""));
}

KernelParts KernelParts::now(std::string_view kallsyms) {
    return parse(kallsyms, read_text("/proc/modules").value_or(""));
}

std::map<std::string, std::string> module_files() {
    utsname names{};
    uname(&names);
    const std::string directory = fmt::format("/lib/modules/{}/", names.release);
    const std::string dependencies = read_text(directory + "modules.dep").value_or("");
    std::map<std::string, std::string> files;
    for (const std::string_view line : split(dependencies, "\n")) {
        const std::string_view path = line.substr(0, line.find(':'));
        std::string name(path.substr(path.rfind('/') + 1));
        name.resize(std::min(name.size(), name.rfind(".ko")));
        std::ranges::replace(name, '-', '_');
        files.emplace(name, (path.starts_with('/') ? "" : directory) + std::string(path));
    }
    return files;
}

// The kernel lists its image, the vmalloc area and the modules' area, and then each range of RAM
// with its part of the page array. Only the image and RAM have a physical address.
std::vector<KernelArea> kernel_areas(const KernelParts& layout) {
    using enum KernelArea::Kind;
    const uint64_t vmalloc_kb = memory_figure_kb("VmallocTotal");
    std::vector<KernelArea> areas;
    const CoreFile core = CoreFile::of_running_kernel();
    for (const Elf64_Phdr& segment : core.segments()) {
        const auto add = [&](KernelArea::Kind kind) {
            areas.push_back({kind, segment.p_vaddr, segment.p_memsz});
        };
        if (segment.p_paddr != UINT64_MAX) {
            // The image can lie inside the direct map, which is far larger.
            if (layout.image.start - segment.p_vaddr >= segment.p_memsz ||
                segment.p_memsz > 2 * layout.image.size)
                add(direct_map);
        } else if (segment.p_memsz >> 10 == vmalloc_kb) {
            add(vmalloc);
        } else if (!areas.empty()) {
            add(areas.back().kind == vmalloc ? modules : page_array);
        }
    }
    return areas;
}

}  // namespace perfx
