// SPDX-License-Identifier: GPL-2.0
#include "symbols/kallsyms.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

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
    while (text.ends_with(' ') || text.ends_with('\t'))
        text.remove_suffix(1);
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

bool is_code(const Line& line) {
    const int type = line.type | 0x20;
    return type == 't' || type == 'w';
}

bool is_wanted(const Line& line) {
    const int type = line.type | 0x20;
    return (is_code(line) || type == 'b' || type == 'd' || type == 'r' || type == 'v') &&
           line.address != 0 && !line.name.empty() && line.name[0] != '$';
}

// Only a global symbol's name is unique.
bool is_landmark(const Line& line) {
    return line.type == 'T' && line.module.empty() && line.address != 0;
}

// With nothing after it to go by, a symbol gets at least a page, as in perf.
uint64_t guessed_end(uint64_t start) {
    constexpr uint64_t page = 4096;
    return end_of(start, page + (page - start % page) % page);
}

// Without lockdep it is empty, and has the address of some real variable.
bool is_lock_key(std::string_view name) {
    return name == "__key" || name.starts_with("__key.");
}

// The list has no sizes, so each symbol runs to the next. Of aliases perf keeps the last.
void give_ends(std::vector<Symbol>& symbols, const std::vector<uint64_t>& foreign_starts) {
    // Further than any array reaches: what follows is another region, as after per-CPU offsets.
    constexpr uint64_t largest_symbol = uint64_t{1} << 28;
    if (!std::ranges::is_sorted(symbols, {}, &Symbol::start))
        std::ranges::stable_sort(symbols, {}, &Symbol::start);
    size_t kept = 0;
    auto foreign = foreign_starts.begin();
    for (size_t i = 0; i < symbols.size(); i++) {
        Symbol symbol = symbols[i];
        const bool last = i + 1 == symbols.size();
        symbol.end = last ? UINT64_MAX : symbols[i + 1].start;
        if (symbol.end == symbol.start) {
            if (!last && is_lock_key(symbols[i + 1].name))
                symbols[i + 1] = symbol;
            continue;
        }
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
    for (std::string_view rest = text_; !rest.empty() && !has_addresses_;) {
        if (const std::optional<Line> line = parse_line(take_line(rest))) {
            has_lines_ = true;
            has_addresses_ = is_wanted(*line);
        }
    }

    const size_t first_bracket = text_.find('[');
    if (first_bracket == std::string::npos)
        return;
    const size_t first_line = text_.rfind('\n', first_bracket) + 1;
    for (auto rest = std::string_view(text_).substr(first_line); !rest.empty();) {
        const std::optional<Line> line = parse_line(take_line(rest));
        if (!line || line->module.empty() || !is_wanted(*line))
            continue;
        Module& owner = modules_[line->module];
        owner.symbols.push_back({line->address, 0, line->name});
        if (is_code(*line) && (owner.first_code == 0 || line->address < owner.first_code))
            owner.first_code = line->address;
        module_starts_.push_back(line->address);
    }
    std::ranges::sort(module_starts_);
    for (auto& [name, each] : modules_)
        give_ends(each.symbols, module_starts_);
}

std::vector<Symbol> Kallsyms::kernel_symbols(uint64_t slide) const {
    constexpr size_t short_line = 32;
    std::vector<Symbol> symbols;
    symbols.reserve(text_.size() / short_line);
    for (std::string_view rest = text_; !rest.empty();) {
        const std::optional<Line> line = parse_line(take_line(rest));
        if (line && line->module.empty() && is_wanted(*line))
            symbols.push_back({line->address, 0, line->name});
    }
    give_ends(symbols, module_starts_);
    for (Symbol& symbol : symbols) {
        symbol.end = end_of(symbol.start + slide, symbol.end - symbol.start);
        symbol.start += slide;
    }
    return symbols;
}

const Kallsyms::Module* Kallsyms::module(std::string_view name) const {
    const auto found = modules_.find(name);
    return found == modules_.end() ? nullptr : &found->second;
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

std::optional<std::string> Kallsyms::misplaced(const std::vector<KernelLandmark>& landmarks) const {
    std::unordered_map<std::string_view, uint64_t> offsets;
    for (const KernelLandmark& landmark : landmarks)
        offsets.emplace(landmark.name, landmark.offset);
    std::optional<uint64_t> base;
    for (std::string_view rest = text_; !rest.empty() && !offsets.empty();) {
        const std::optional<Line> line = parse_line(take_line(rest));
        const auto found = line && is_landmark(*line) ? offsets.find(line->name) : offsets.end();
        if (!line || found == offsets.end())
            continue;
        const uint64_t own_base = line->address - found->second;
        if (std::exchange(base, own_base).value_or(own_base) != own_base)
            return std::string(line->name);
    }
    return std::nullopt;
}

std::vector<KernelLandmark> landmarks_in(std::string_view kallsyms) {
    constexpr size_t wanted = 64;
    std::vector<KernelLandmark> landmarks;
    uint64_t first = 0;
    for (std::string_view rest = kallsyms; !rest.empty();) {
        const std::optional<Line> line = parse_line(take_line(rest));
        if (!line || !is_landmark(*line))
            continue;
        first = landmarks.empty() ? line->address : first;
        landmarks.push_back({std::string(line->name), line->address - first});
        rest.remove_prefix(std::min(rest.size(), rest.find('\n', kallsyms.size() / wanted)));
    }
    return landmarks;
}

std::string module_lines(std::string_view kallsyms) {
    std::string lines;
    while (!kallsyms.empty()) {
        const std::string_view line = take_line(kallsyms);
        if (line.ends_with(']') || line.ends_with(" _text") || line.ends_with(" _stext"))
            lines.append(line).push_back('\n');
    }
    return lines;
}

}  // namespace perfx
