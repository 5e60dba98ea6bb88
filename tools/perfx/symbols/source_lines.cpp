// SPDX-License-Identifier: GPL-2.0
#include "symbols/source_lines.h"

#include <algorithm>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <unistd.h>

namespace perfx {
namespace {

using DwarfPointer = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

DwarfPointer open_dwarf(const ElfFile& file) {
    return {dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end};
}

std::optional<SourceLine> line_in(Dwarf_Die unit, uint64_t address) {
    Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
    const char* path = row ? dwarf_linesrc(row, nullptr, nullptr) : nullptr;
    int number = 0;
    if (!path || dwarf_lineno(row, &number) != 0 || number <= 0)
        return std::nullopt;

    SourceLine line{path, static_cast<unsigned>(number)};
    Dwarf_Attribute attribute;
    const char* directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    if (path[0] != '/' && directory && *directory &&
        !line.path.starts_with(std::string(directory) + '/'))
        line.path = std::string(directory) + '/' + path;
    return line;
}

}  // namespace

class SourceLines::Reader {
public:
    Reader(const ElfFile& file, const Locator& locator) : dwarf_(open_dwarf(file)) {
        if (dwarf_ && attach_shared_part(file, locator))
            index_units(file);
    }

    std::optional<SourceLine> find(uint64_t address) const {
        auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
        while (range != ranges_.begin() && address < (--range)->reach) {
            if (address >= range->end)
                continue;
            if (std::optional<SourceLine> line = line_in(range->unit, address))
                return line;
        }
        return std::nullopt;
    }

private:
    struct Range {
        uint64_t start;
        uint64_t end;
        // The highest end up to here, since the ranges of units can overlap.
        uint64_t reach;
        Dwarf_Die unit;
    };

    // dwz moves what a package's files have in common to one more file. Left to itself, libdw
    // would open that by name, whatever it is. False if it still might.
    bool attach_shared_part(const ElfFile& file, const Locator& locator) {
        const char* name = nullptr;
        const void* id = nullptr;
        const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &name, &id);
        if (size <= 0)
            return true;
        shared_file_ = locator.shared_debug_file(
            file, name,
            build_id_from({static_cast<const std::byte*>(id), static_cast<size_t>(size)}));
        if (shared_file_)
            shared_ = open_dwarf(*shared_file_);
        if (!shared_)
            return name[0] != '/' || access(name, F_OK) != 0;
        dwarf_setalt(dwarf_.get(), shared_.get());
        return true;
    }

    // From the units themselves, as clang writes no .debug_aranges.
    void index_units(const ElfFile& file) {
        // The linker leaves the ranges of the functions that it discarded at 0.
        const bool code_at_zero = std::ranges::any_of(file.sections(), [](const Section& section) {
            return (section.sh_flags & SHF_EXECINSTR) && section.sh_addr == 0;
        });
        Dwarf_CU* unit = nullptr;
        Dwarf_Die die;
        while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
            Dwarf_Addr base = 0;
            Dwarf_Addr start = 0;
            Dwarf_Addr end = 0;
            // The DIE of a unit of unknown version is blank.
            for (ptrdiff_t at = 0;
                 die.cu && (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
                if (start < end && (start != 0 || code_at_zero))
                    ranges_.push_back({start, end, end, die});
            }
        }
        std::ranges::stable_sort(ranges_, {}, &Range::start);
        for (size_t i = 1; i < ranges_.size(); i++)
            ranges_[i].reach = std::max(ranges_[i].end, ranges_[i - 1].reach);
    }

    ElfPointer shared_file_;
    DwarfPointer shared_{nullptr, dwarf_end};
    DwarfPointer dwarf_;
    std::vector<Range> ranges_;
};

std::unique_ptr<SourceLines> SourceLines::of(const ElfPointer& file, const Layout& layout,
                                             const Locator& locator) {
    if (!file || !file->has_line_table())
        return nullptr;
    return std::make_unique<SourceLines>(file, layout, locator);
}

SourceLines::SourceLines(ElfPointer file, Layout layout, const Locator& locator)
    : file_(std::move(file)), layout_(std::move(layout)), locator_(locator) {}

SourceLines::~SourceLines() = default;

std::optional<SourceLine> SourceLines::find(uint64_t place) {
    const std::optional<uint64_t> address = layout_.address_of(place);
    if (!address)
        return std::nullopt;
    const std::lock_guard lock(mutex_);
    if (!reader_)
        reader_ = std::make_unique<Reader>(*file_, locator_);
    return reader_->find(*address);
}

}  // namespace perfx
