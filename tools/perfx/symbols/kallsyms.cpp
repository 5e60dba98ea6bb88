// SPDX-License-Identifier: GPL-2.0
#include "symbols/kallsyms.h"

#include <algorithm>

#include "symbols/symbol_table.h"
#include "symbols/text_lines.h"

namespace perfx {
namespace {

struct Line {
    uint64_t address;
    char type;
    std::string_view name;
    std::string_view module;
};

// "ffffffffc0a01000 t ext4_read\t[ext4]"
std::optional<Line> parse_line(std::string_view text) {
    const std::optional<uint64_t> address = take_hex_field(text);
    if (!address || text.size() < 3 || text[1] != ' ')
        return std::nullopt;
    Line line{*address, text[0], text.substr(2), {}};
    if (const size_t open = text.ends_with(']') ? line.name.rfind('[') : 0;
        open != 0 && open != std::string_view::npos) {
        line.module = line.name.substr(open + 1, line.name.size() - open - 2);
        line.name = line.name.substr(0, line.name.find_first_of(" \t["));
    }
    return line;
}

enum class Content { code, data, other };

Content content_of(char type) {
    switch (type | 0x20) {
    case 't':
    case 'w':
        return Content::code;
    case 'b':
    case 'd':
    case 'r':
    case 'v':
        return Content::data;
    default:
        return Content::other;
    }
}

// With nothing after it to go by, a symbol gets at least a page, as in perf.
uint64_t guessed_end(uint64_t start) {
    constexpr uint64_t page = 4096;
    return end_of(start, page + (page - start % page) % page);
}

// The list has no sizes, so each symbol runs to the next. Of aliases perf keeps the last.
void give_ends(std::vector<Symbol>& symbols, const std::vector<uint64_t>& foreign_starts) {
    // Further than any array reaches: what follows is another region, as after per-CPU offsets.
    constexpr uint64_t largest_symbol = uint64_t{1} << 28;
    size_t kept = 0;
    auto foreign = std::ranges::upper_bound(foreign_starts, symbols.front().start);
    for (size_t i = 0; i < symbols.size(); i++) {
        Symbol symbol = symbols[i];
        const bool last = i + 1 == symbols.size();
        symbol.end = last ? UINT64_MAX : symbols[i + 1].start;
        if (symbol.end == symbol.start)
            continue;
        if (foreign != foreign_starts.end() && *foreign <= symbol.start)
            foreign = std::upper_bound(foreign, foreign_starts.end(), symbol.start);
        if (foreign != foreign_starts.end() && *foreign < symbol.end)
            symbol.end = std::min(*foreign, guessed_end(symbol.start));
        else if (last || symbol.end - symbol.start > largest_symbol)
            symbol.end = guessed_end(symbol.start);
        symbols[kept++] = symbol;
    }
    symbols.resize(kept);
}

}  // namespace

Kallsyms::Kallsyms(std::string text) : text_(std::move(text)) {
    constexpr size_t short_line = 32;
    // The modules' regions interleave, so one module's symbol can end another's.
    std::vector<uint64_t> module_starts;
    Part* current = nullptr;
    std::string_view current_module;
    for (std::string_view rest = text_; !rest.empty();) {
        const std::optional<Line> line = parse_line(take_line(rest));
        if (!line)
            continue;
        has_zeros_ |= line->address == 0;
        const Content content = content_of(line->type);
        if (line->address == 0 || content == Content::other || line->name.empty() ||
            line->name[0] == '$')
            continue;

        if (!current || line->module != current_module) {
            current_module = line->module;
            current = &parts_[current_module];
            if (current_module.empty() && current->symbols.empty())
                current->symbols.reserve(text_.size() / short_line);
        }
        current->symbols.push_back({line->address, 0, line->name});
        if (content == Content::code &&
            (!current->first_code || line->address < current->first_code))
            current->first_code = line->address;
        if (!current_module.empty())
            module_starts.push_back(line->address);
    }

    std::ranges::sort(module_starts);
    for (auto& [module, each] : parts_) {
        if (!std::ranges::is_sorted(each.symbols, {}, &Symbol::start))
            std::ranges::stable_sort(each.symbols, {}, &Symbol::start);
        give_ends(each.symbols, module_starts);
    }
}

const Kallsyms::Part* Kallsyms::part(std::string_view module) const {
    const auto found = parts_.find(module);
    return found == parts_.end() ? nullptr : &found->second;
}

std::optional<uint64_t> Kallsyms::address_of(std::string_view name) const {
    // An anchor is usually an alias that lost, and among the first lines.
    for (std::string_view rest = text_; !rest.empty();) {
        const std::optional<Line> line = parse_line(take_line(rest));
        if (line && line->name == name && line->module.empty() && line->address != 0)
            return line->address;
    }
    return std::nullopt;
}

}  // namespace perfx
