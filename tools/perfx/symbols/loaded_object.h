// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "symbols/code.h"
#include "symbols/debug_info.h"
#include "symbols/elf_file.h"
#include "symbols/jitdump.h"
#include "symbols/symbol_table.h"
#include "symbols/symbols.h"

namespace perfx {

// Whatever the names of symbols point into.
using NameOwners = std::vector<std::shared_ptr<const void>>;

class Kallsyms;

// The files that an object was read from. Any may be null.
struct Origin {
    ElfPointer file = {};
    ElfPointer debug = {};
    std::shared_ptr<const Kallsyms> list = {};
    // A JIT compiler's map or dump.
    std::shared_ptr<const std::string> text = {};
};

// A debug file that was downloaded for its DWARF alone. Both are null if there is none.
struct LateDebugFile {
    ElfPointer file;
    std::unique_ptr<DebugInfo> dwarf;
};

// The one kind of Object, whatever its symbols were read from.
class LoadedObject final : public Object {
public:
    LoadedObject(std::vector<Symbol> symbols, NameOwners owners,
                 std::unique_ptr<DebugInfo> dwarf = nullptr)
        : table_(std::move(symbols)), owners_(std::move(owners)), dwarf_(std::move(dwarf)) {
        has_dwarf_ = dwarf_ != nullptr;
    }

    const Symbol* find(uint64_t symbol_address) const override {
        const Symbol* own = table_.find(symbol_address);
        return own != nullptr || inherited == nullptr ? own : inherited->find(symbol_address);
    }
    std::optional<uint64_t> zero_filled(uint64_t mapped_end, uint64_t offset) const override {
        return layout ? layout->zero_filled(mapped_end, offset) : offset;
    }
    std::optional<SourceLine> source_line(uint64_t symbol_address) const override {
        if (dump)
            return dump->source_line(symbol_address);
        return dwarf() ? dwarf()->source_line(symbol_address) : std::nullopt;
    }
    std::array<ElfPointer, 2> files() const override {
        return {origin.file || !download_later_ ? origin.file : late().file, origin.debug};
    }
    MachineCode code_of(const Symbol& function, bool may_download) const override {
        if (inherited != nullptr && inherited->find(function.start) == &function)
            return inherited->code_of(function, may_download);
        MachineCode code = read_code ? read_code(function) : MachineCode();
        if (code.bytes.empty() && download_code && (may_download || is_late_here_))
            return download_code(function);
        return code;
    }
    bool awaits_download() const override { return download_later_ && !is_late_here_; }
    std::vector<InlinedCall> inlined_calls(uint64_t symbol_address,
                                           bool with_lines) const override {
        const Symbol* function =
            may_have_inlined_calls(with_lines) && dwarf() ? table_.find(symbol_address) : nullptr;
        if (function == nullptr)
            return {};
        return dwarf()->inlined_calls(*function, symbol_address, with_lines);
    }
    std::optional<DataField> field_of_variable(const Symbol& variable,
                                               uint64_t offset) const override {
        return dwarf() ? dwarf()->field_of_variable(variable.start, offset) : std::nullopt;
    }
    std::optional<uint64_t> size_of_type(const std::string& name) const override {
        return dwarf() ? dwarf()->size_of_type(name) : std::nullopt;
    }
    std::optional<DataField> field_of_type(const std::string& name,
                                           uint64_t offset) const override {
        return dwarf() ? dwarf()->field_of_type(name, offset) : std::nullopt;
    }

    // Null if there is none. This can start the download of a debug file.
    DebugInfo* dwarf() const { return download_later_ ? late().dwarf.get() : dwarf_.get(); }

    // For where this machine has the names but no DWARF. `download` runs once, when that is first
    // needed.
    void download_later(std::function<LateDebugFile()> download) {
        download_later_ = std::move(download);
        may_get_dwarf_ = true;
    }
    // Lets inlined calls start that download too, and not only lines and types.
    void download_for_inlined_calls() { has_dwarf_ = true; }

    Origin origin;
    // The store sets it, unless the object's loader has.
    CodeReader read_code;
    // Of the kernel or a module: it serves where that has no code, and may download a file.
    CodeReader download_code;
    // Of a program or library that was read from its file.
    std::optional<Layout> layout;
    // Of JIT code: what the process's parent had compiled. It may be null.
    const Object* inherited = nullptr;
    // Of the code in a jitdump. It has the lines and the instructions.
    std::shared_ptr<const JitDump> dump;

private:
    const LateDebugFile& late() const {
        std::call_once(has_late_, [&] {
            late_ = download_later_();
            is_late_here_ = true;
        });
        return late_;
    }

    SymbolTable table_;
    NameOwners owners_;
    std::unique_ptr<DebugInfo> dwarf_;
    std::function<LateDebugFile()> download_later_;
    mutable std::once_flag has_late_;
    mutable std::atomic<bool> is_late_here_ = false;
    mutable LateDebugFile late_;
};

struct Note {
    std::string message;
    std::string hint;
};

struct Loaded {
    std::unique_ptr<LoadedObject> binary;
    // Why no file named anything. The recording's own symbols, if any, make up for it.
    std::optional<Note> failure;
    // What the user should hear in any case.
    std::vector<Note> warnings;
};

inline Loaded failed(std::string message, std::string hint) {
    return {nullptr, Note{std::move(message), std::move(hint)}, {}};
}

}  // namespace perfx
