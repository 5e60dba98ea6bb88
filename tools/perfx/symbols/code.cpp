// SPDX-License-Identifier: GPL-2.0
#include "symbols/code.h"

#include <fmt/core.h>
#include <map>
#include <mutex>

#include "symbols/jitdump.h"
#include "symbols/running_kernel.h"

namespace perfx {
namespace {

MachineCode not_in_file(const Symbol& function, std::string_view path) {
    return missing_code(fmt::format("{} has no code for {}", path, demangle(function.name)),
                        "`perfx report -s symoff` shows where its samples fell");
}

// As much of the `size` bytes at `offset` as there is.
std::string part_of(Bytes all, uint64_t offset, uint64_t size) {
    return offset < all.size() ? std::string(text_of(all).substr(offset, size)) : "";
}

uint64_t size_to_read(const Symbol& function) {
    return std::min(function.end - function.start, most_function_bytes);
}

// The symbols and relocations of a module's file. A symbol's value counts from its section's start.
class ModuleFile : public std::enable_shared_from_this<ModuleFile> {
public:
    ModuleFile(ElfPointer file, uint64_t base)
        : file_(std::move(file)), layout_(Layout::of_module(*file_, base)) {
        const Section* table = file_->section_of_type(SHT_SYMTAB);
        const Section* strings = table != nullptr ? file_->linked_to(*table) : nullptr;
        Elf_Data* data = strings != nullptr ? elf_getdata(table->handle, nullptr) : nullptr;
        GElf_Sym raw;
        for (int i = 0; data != nullptr && gelf_getsym(data, i, &raw) != nullptr; i++) {
            const Entry& entry =
                entries_.emplace_back(Entry{raw, string_at(file_->content(*strings), raw.st_name)});
            const int type = GELF_ST_TYPE(raw.st_info);
            if (raw.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT))
                by_place_.try_emplace({raw.st_shndx, raw.st_value}, entry);
        }
        for (const Section& section : file_->sections()) {
            if (section.sh_type != SHT_RELA || !is_code(section.sh_info))
                continue;
            data = elf_getdata(section.handle, nullptr);
            GElf_Rela rela;
            for (int i = 0; data != nullptr && gelf_getrela(data, i, &rela) != nullptr; i++) {
                if (GELF_R_TYPE(rela.r_info) != 0 && GELF_R_SYM(rela.r_info) < entries_.size())
                    relocations_.try_emplace({section.sh_info, rela.r_offset}, rela);
            }
        }
    }

    MachineCode read(const Symbol& function) const {
        const Entry* entry = entry_of(function);
        if (entry == nullptr)
            return not_in_file(function, file_->path());
        const size_t index = entry->st_shndx;
        const Section& section = file_->sections()[index];
        MachineCode code;
        // In kallsyms a function takes in the padding after it.
        code.bytes = part_of(file_->content(section), entry->st_value,
                             entry->st_size != 0 ? std::min(entry->st_size, size_to_read(function))
                                                 : size_to_read(function));
        if (code.bytes.empty())
            return not_in_file(function, file_->path());
        code.machine = file_->header().e_machine;
        code.address = entry->st_value;
        code.path = file_->path();
        code.section = section.name;
        code.place_at = [self = shared_from_this(), index](uint64_t address) {
            return self->place_at(index, address);
        };
        code.relocation_in = [self = shared_from_this(), index](uint64_t first, uint64_t end) {
            return self->relocation_in(index, first, end);
        };
        return code;
    }

private:
    struct Entry : GElf_Sym {
        std::string_view name;
    };
    // A section's index, and an offset in it.
    using Position = std::pair<size_t, uint64_t>;

    bool is_code(size_t section) const {
        return section < file_->sections().size() &&
               (file_->sections()[section].sh_flags & SHF_EXECINSTR) != 0;
    }

    // Static functions can share a name, and then only the expected address tells them apart.
    const Entry* entry_of(const Symbol& function) const {
        const Entry* found = nullptr;
        size_t namesakes = 0;
        for (const Entry& entry : entries_) {
            if (entry.name != function.name || !is_code(entry.st_shndx))
                continue;
            if (layout_.symbol_address_of(entry.st_value, entry.st_shndx) == function.start)
                return &entry;
            found = &entry;
            namesakes++;
        }
        return namesakes == 1 ? found : nullptr;
    }

    std::optional<CodePlace> place_at(size_t section, uint64_t offset) const {
        if (auto next = by_place_.upper_bound({section, offset}); next != by_place_.begin()) {
            const Entry& entry = (--next)->second;
            if (entry.st_shndx == section &&
                offset - entry.st_value < std::max<uint64_t>(entry.st_size, 1))
                return CodePlace{
                    std::string(entry.name), static_cast<int64_t>(offset - entry.st_value), {}};
        }
        if (section >= file_->sections().size())
            return std::nullopt;
        return CodePlace{
            std::string(file_->sections()[section].name), static_cast<int64_t>(offset), {}};
    }

    std::optional<CodePlace> relocation_in(size_t section, uint64_t first, uint64_t end) const {
        const auto found = relocations_.lower_bound({section, first});
        if (found == relocations_.end() || found->first >= Position(section, end))
            return std::nullopt;
        const GElf_Rela& rela = found->second;
        const Entry& entry = entries_[GELF_R_SYM(rela.r_info)];
        auto addend = static_cast<uint64_t>(rela.r_addend);
        // The linker counts from the field, and an x86 CPU from the instruction's end.
        if (const auto type = GELF_R_TYPE(rela.r_info);
            file_->header().e_machine == EM_X86_64 &&
            (type == R_X86_64_PC32 || type == R_X86_64_PLT32))
            addend += end - rela.r_offset;
        if (entry.st_shndx == SHN_UNDEF || entry.st_shndx >= SHN_LORESERVE)
            return CodePlace{std::string(entry.name), static_cast<int64_t>(addend), {}};
        std::optional<CodePlace> place = place_at(entry.st_shndx, entry.st_value + addend);
        if (place && entry.st_shndx == section)
            place->address = entry.st_value + addend;
        return place;
    }

    const ElfPointer file_;
    const Layout layout_;
    std::vector<Entry> entries_;
    std::map<Position, Entry> by_place_;
    std::map<Position, GElf_Rela> relocations_;
};

}  // namespace

MachineCode missing_code(std::string message, std::string hint) {
    MachineCode code;
    code.why_missing = {std::move(message), std::move(hint)};
    return code;
}

CodeReader lazy_reader(std::function<CodeReader()> open) {
    const auto state = std::make_shared<std::pair<std::once_flag, CodeReader>>();
    return [state, open = std::move(open)](const Symbol& function) {
        std::call_once(state->first, [&] { state->second = open(); });
        return state->second(function);
    };
}

CodeReader failing_reader(std::string message, std::string hint) {
    return
        [code = missing_code(std::move(message), std::move(hint))](const Symbol&) { return code; };
}

CodeReader linked_file_reader(ElfPointer file, Layout layout) {
    return [file = std::move(file), layout = std::move(layout)](const Symbol& function) {
        const std::optional<uint64_t> address = layout.address_of(function.start);
        MachineCode code;
        for (const GElf_Phdr& segment : file->segments()) {
            if (const uint64_t offset = address.value_or(0) - segment.p_vaddr;
                address && offset < segment.p_filesz && (segment.p_flags & PF_X) != 0)
                code.bytes = part_of(file->image(), segment.p_offset + offset,
                                     std::min(size_to_read(function), segment.p_filesz - offset));
        }
        if (!address || code.bytes.empty())
            return not_in_file(function, file->path());
        code.machine = file->header().e_machine;
        code.address = *address;
        code.layout = layout;
        code.path = file->path();
        for (const Section& section : file->sections()) {
            if ((section.sh_flags & SHF_EXECINSTR) != 0 &&
                *address - section.sh_addr < section.sh_size)
                code.section = section.name;
        }
        return code;
    };
}

CodeReader module_file_reader(ElfPointer file, uint64_t base) {
    return [module = std::make_shared<ModuleFile>(std::move(file), base)](const Symbol& function) {
        return module->read(function);
    };
}

CodeReader jitdump_reader(std::shared_ptr<const JitDump> dump, std::string path) {
    return [dump = std::move(dump), path = std::move(path)](const Symbol& function) {
        const JitDump::Function* found = dump->function_at(function.start);
        if (found == nullptr || found->code.empty())
            return not_in_file(function, path);
        MachineCode code;
        code.bytes = part_of(found->code, 0, size_to_read(function));
        code.address = found->address;
        code.path = path;
        // Any other address can have held many functions in turn.
        code.place_at = [found](uint64_t address) -> std::optional<CodePlace> {
            const uint64_t offset = address - found->address;
            if (offset >= found->code.size())
                return std::nullopt;
            return CodePlace{std::string(found->symbol.name), static_cast<int64_t>(offset), {}};
        };
        return code;
    };
}

CodeReader core_reader(RegularFile file, std::string path, uint64_t slide) {
    return [core = std::make_shared<CoreFile>(std::move(file.fd)), path = std::move(path),
            slide](const Symbol& function) {
        MachineCode code;
        code.address = function.start - slide;
        code.bytes.resize(size_to_read(function));
        code.bytes.resize(core->read(code.address, std::as_writable_bytes(std::span(code.bytes))));
        // The kernel gives zeros for memory that it has freed, such as the code that booted it.
        if (code.bytes.find_first_not_of('\0') == std::string::npos)
            return not_in_file(function, path);
        code.machine = core->machine();
        code.layout = Layout::of_kernel(slide);
        code.path = path;
        return code;
    };
}

}  // namespace perfx
