// SPDX-License-Identifier: GPL-2.0
#include "symbols/debug_info.h"

#include <map>
#include <unistd.h>

#include "symbols/data_types.h"
#include "symbols/inlined_calls.h"

namespace perfx {

class DebugInfo::Reader {
public:
    Reader(const ElfPointer& file, std::unique_ptr<DwarfFile> dwarf, const Locator& locator)
        : file_(*file),
          locator_(locator),
          owned_dwarf_(std::move(dwarf)),
          dwarf_(*owned_dwarf_),
          index_(dwarf_, *file) {}

    std::optional<SourceLine> source_line(uint64_t address) {
        Unit* unit = unit_of(address);
        return unit != nullptr ? lines_of(*unit).find(address) : std::nullopt;
    }

    std::vector<InlinedCall> inlined_calls(const Symbol& function, uint64_t address,
                                           bool with_lines) {
        std::vector<InlinedCall> calls;
        Unit* unit = unit_of(address);
        if (unit == nullptr)
            return calls;
        for (const InlinedCalls::Call& call : unit->calls.at(address))
            calls.push_back(
                {inlined_symbol(function, call.name),
                 with_lines ? lines_of(*unit).in_file(call.file, call.line) : std::nullopt});
        return calls;
    }

    // Returns `question(types)`, or nothing if the DWARF cannot be read.
    template <typename Question>
    std::invoke_result_t<Question, DataTypes&> ask_types(const Question& question) {
        const std::lock_guard lock(types_mutex_);
        if (!types_) {
            types_dwarf_ = dwarf_.borrow();
            if (!types_dwarf_)
                return std::nullopt;
            types_ = std::make_unique<DataTypes>(
                types_dwarf_.get(),
                dwarf_.has_shared_part() ? dwarf_getalt(types_dwarf_.get()) : nullptr,
                file_.header().e_ident[EI_DATA] == ELFDATA2MSB);
        }
        return question(*types_);
    }

private:
    struct Unit {
        Unit(Reader& reader, uint64_t header)
            : offset(header),
              calls(reader.dwarf_, reader.locator_, header, reader.index_.has_code_at_zero()) {}

        const uint64_t offset;
        InlinedCalls calls;
        std::once_flag has_lines;
        SourceLines lines;
    };

    Unit* unit_of(uint64_t address) {
        const std::optional<uint64_t> offset = index_.find(address);
        if (!offset)
            return nullptr;
        const std::lock_guard lock(mutex_);
        return &units_.try_emplace(*offset, *this, *offset).first->second;
    }

    const SourceLines& lines_of(Unit& unit) {
        std::call_once(unit.has_lines, [&] {
            const DwarfFile::Loan dwarf = dwarf_.borrow_for_lines();
            if (const auto root = unit_at(dwarf.get(), unit.offset)) {
                unit.lines = SourceLines(root->die);
                dwarf_.count_read(root->size);
            }
        });
        return unit.lines;
    }

    const Symbol* inlined_symbol(const Symbol& function, const char* text) {
        constexpr size_t longest_name = 65536;
        const std::string_view name = text != nullptr && *text != '\0'
                                          ? std::string_view(text, strnlen(text, longest_name))
                                          : "??";
        const std::lock_guard lock(mutex_);
        return &symbols_
                    .try_emplace({function.start, name}, Symbol{function.start, function.end, name})
                    .first->second;
    }

    const ElfFile& file_;
    const Locator& locator_;
    const std::unique_ptr<DwarfFile> owned_dwarf_;
    DwarfFile& dwarf_;
    UnitIndex index_;

    // It guards the two maps, and not what is in their entries.
    std::mutex mutex_;
    std::unordered_map<uint64_t, Unit> units_;
    std::map<std::pair<uint64_t, std::string_view>, Symbol> symbols_;

    // The types keep DIEs, and so a handle of their own.
    std::mutex types_mutex_;
    DwarfFile::Loan types_dwarf_;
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

std::unique_ptr<DwarfFile> DebugInfo::open(bool with_locations) const {
    // dwz moves what a package's files have in common to one more file. Left to itself, libdw
    // would open that by name, whatever it is.
    std::unique_ptr<DwarfFile> shared;
    if (const auto part = file_->shared_part()) {
        if (ElfPointer found = locator_.shared_debug_file(*file_))
            shared = std::make_unique<DwarfFile>(std::move(found), nullptr);
        else if (part->name.starts_with('/') && access(part->name.data(), F_OK) == 0)
            return nullptr;
    }
    return std::make_unique<DwarfFile>(file_, std::move(shared), with_locations);
}

DebugInfo::Reader* DebugInfo::reader() {
    std::call_once(is_opened_, [this] {
        if (std::unique_ptr<DwarfFile> dwarf = open(false))
            reader_ = std::make_unique<Reader>(file_, std::move(dwarf), locator_);
    });
    return reader_.get();
}

std::optional<SourceLine> DebugInfo::source_line(uint64_t symbol_address) {
    const std::optional<uint64_t> address = layout_.address_of(symbol_address);
    return address && reader() != nullptr ? reader_->source_line(*address) : std::nullopt;
}

std::vector<InlinedCall> DebugInfo::inlined_calls(const Symbol& function, uint64_t symbol_address,
                                                  bool with_lines) {
    const std::optional<uint64_t> address = layout_.address_of(symbol_address);
    if (!address || reader() == nullptr)
        return {};
    return reader_->inlined_calls(function, *address, with_lines);
}

std::optional<DataField> DebugInfo::field_of_variable(uint64_t start, uint64_t offset) {
    const std::optional<uint64_t> found = layout_.address_of(start);
    if (!found || reader() == nullptr)
        return std::nullopt;
    return reader_->ask_types([address = *found, offset](DataTypes& types) {
        return types.field_of_variable(address, offset);
    });
}

std::optional<uint64_t> DebugInfo::size_of_type(const std::string& name) {
    if (reader() == nullptr)
        return std::nullopt;
    return reader_->ask_types([&](DataTypes& types) { return types.size_of_type(name); });
}

std::optional<DataField> DebugInfo::field_of_type(const std::string& name, uint64_t offset) {
    if (reader() == nullptr)
        return std::nullopt;
    return reader_->ask_types([&](DataTypes& types) { return types.field_of_type(name, offset); });
}

}  // namespace perfx
