// SPDX-License-Identifier: GPL-2.0
#include "symbols/debug_info.h"

#include <unistd.h>

#include "symbols/data_types.h"
#include "symbols/source_lines.h"

namespace perfx {
namespace {

using DwarfPointer = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

DwarfPointer open_dwarf(const ElfFile& file) {
    return {dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end};
}

}  // namespace

class DebugInfo::Reader {
public:
    Reader(const ElfFile& file, const Locator& locator) : file_(file), dwarf_(open_dwarf(file)) {
        if (dwarf_ && !attach_shared_part(file, locator))
            dwarf_.reset();
    }

    // Each is null if the DWARF cannot be read.
    const SourceLines* lines() {
        if (dwarf_ && !lines_)
            lines_ = std::make_unique<SourceLines>(dwarf_.get(), file_);
        return lines_.get();
    }
    DataTypes* types() {
        if (dwarf_ && !types_)
            types_ = std::make_unique<DataTypes>(dwarf_.get(), shared_.get(),
                                                 file_.header().e_ident[EI_DATA] == ELFDATA2MSB);
        return types_.get();
    }

private:
    // dwz moves what a package's files have in common to one more file. Left to itself, libdw
    // would open that by name, whatever it is. False if it still might.
    bool attach_shared_part(const ElfFile& file, const Locator& locator) {
        const auto part = file.shared_part();
        if (!part)
            return true;
        shared_file_ = locator.shared_debug_file(file);
        if (shared_file_)
            shared_ = open_dwarf(*shared_file_);
        if (!shared_)
            return !part->name.starts_with('/') || access(part->name.data(), F_OK) != 0;
        dwarf_setalt(dwarf_.get(), shared_.get());
        return true;
    }

    const ElfFile& file_;
    ElfPointer shared_file_;
    DwarfPointer shared_{nullptr, dwarf_end};
    DwarfPointer dwarf_;
    std::unique_ptr<SourceLines> lines_;
    std::unique_ptr<DataTypes> types_;
};

std::unique_ptr<DebugInfo> DebugInfo::of(const ElfPointer& file, const Layout& layout,
                                         const Locator& locator) {
    if (!file || !file->has_line_table())
        return nullptr;
    return std::make_unique<DebugInfo>(file, layout, locator);
}

DebugInfo::DebugInfo(ElfPointer file, Layout layout, const Locator& locator)
    : file_(std::move(file)), layout_(std::move(layout)), locator_(locator) {}

DebugInfo::~DebugInfo() = default;

DebugInfo::Reader& DebugInfo::reader() {
    if (!reader_)
        reader_ = std::make_unique<Reader>(*file_, locator_);
    return *reader_;
}

std::optional<SourceLine> DebugInfo::source_line(uint64_t symbol_address) {
    const std::optional<uint64_t> address = layout_.address_of(symbol_address);
    if (!address)
        return std::nullopt;
    const std::lock_guard lock(mutex_);
    const SourceLines* lines = reader().lines();
    return lines != nullptr ? lines->find(*address) : std::nullopt;
}

std::optional<DataField> DebugInfo::field_of_variable(uint64_t start, uint64_t offset) {
    const std::optional<uint64_t> address = layout_.address_of(start);
    if (!address)
        return std::nullopt;
    const std::lock_guard lock(mutex_);
    DataTypes* types = reader().types();
    return types != nullptr ? types->field_of_variable(*address, offset) : std::nullopt;
}

std::optional<uint64_t> DebugInfo::size_of_type(const std::string& name) {
    const std::lock_guard lock(mutex_);
    DataTypes* types = reader().types();
    return types != nullptr ? types->size_of_type(name) : std::nullopt;
}

std::optional<DataField> DebugInfo::field_of_type(const std::string& name, uint64_t offset) {
    const std::lock_guard lock(mutex_);
    DataTypes* types = reader().types();
    return types != nullptr ? types->field_of_type(name, offset) : std::nullopt;
}

}  // namespace perfx
