// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "symbols/elf_file.h"
#include "symbols/layout.h"
#include "symbols/locator.h"
#include "symbols/symbols.h"

namespace perfx {

class DwarfFile;

// The DWARF of one file, untouched until the first question. Any thread may ask.
class DebugInfo {
public:
    // Null if `file` has no line table.
    static std::unique_ptr<DebugInfo> of(const ElfPointer& file, const Layout& layout,
                                         const Locator& locator);

    DebugInfo(ElfPointer file, Layout layout, const Locator& locator);
    ~DebugInfo();

    // As in Object.
    std::optional<SourceLine> source_line(uint64_t symbol_address);
    // `function` is the symbol at that address.
    std::vector<InlinedCall> inlined_calls(const Symbol& function, uint64_t symbol_address,
                                           bool with_lines);
    std::optional<DataField> field_of_variable(uint64_t start, uint64_t offset);
    std::optional<uint64_t> size_of_type(const std::string& name);
    std::optional<DataField> field_of_type(const std::string& name, uint64_t offset);

    // These four are for symbols/types/, which keeps DIEs. The first gives null if the part that
    // dwz moved out is unusable.
    std::unique_ptr<DwarfFile> open(bool with_locations) const;
    const ElfPointer& file() const { return file_; }
    const Layout& layout() const { return layout_; }
    const Locator& locator() const { return locator_; }

private:
    class Reader;

    // Null if the DWARF cannot be read.
    Reader* reader();

    ElfPointer file_;
    Layout layout_;
    const Locator& locator_;
    std::once_flag is_opened_;
    std::unique_ptr<Reader> reader_;
};

}  // namespace perfx
