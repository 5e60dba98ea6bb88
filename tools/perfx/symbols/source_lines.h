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

// The DWARF line tables of one file, untouched until the first question. Any thread may ask.
class SourceLines {
public:
    // Null if `file` has no line table.
    static std::unique_ptr<SourceLines> of(const ElfPointer& file, const Layout& layout,
                                           const Locator& locator);

    SourceLines(ElfPointer file, Layout layout, const Locator& locator);
    ~SourceLines();

    std::optional<SourceLine> find(uint64_t place);

private:
    class Reader;

    ElfPointer file_;
    Layout layout_;
    const Locator& locator_;
    // libdw fills its caches as it is asked.
    std::mutex mutex_;
    std::unique_ptr<Reader> reader_;
};

}  // namespace perfx
