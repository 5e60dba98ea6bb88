// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/code_cells.h"

#include <bit>
#include <fmt/core.h>

#include "analysis/query/common_names.h"

namespace perfx {
namespace {

// From its top, the first word has a process in 24 bits, the binary's number, flags and the mode.
constexpr uint64_t is_symbol_flag = 8;
constexpr uint64_t is_shared_flag = 16;
constexpr uint64_t is_inlined_flag = 32;
// The line is that of the byte before the address.
constexpr uint64_t is_return_flag = 64;
// The sample is a timed one that may be of an access, and has no data address.
constexpr uint64_t is_unresolved_flag = 128;
// A source line has no process, and in its place Location::inner_frames.
constexpr int inner_frames_shift = 40;

uint64_t first_word(const Location& location) {
    return uint64_t{location.binary != nullptr ? location.binary->number : 0} << 8 | location.mode;
}

bool lacks_data_address(const Point& point) {
    const Sample& sample = point.sample;
    return sample.addr == 0 && sample.event->times_accesses() &&
           TimedAccess::of(sample.data_src).finding != Finding::no_access;
}

const Binary* binary_in(const Naming& naming, uint64_t word) {
    const auto number = static_cast<uint32_t>(word >> 8);
    return number == 0 ? nullptr : &naming.session.history().binaries().numbered(number);
}

char letter_in(uint64_t word) {
    return (word & is_shared_flag) != 0 ? 's' : mode_letter(word & PERF_RECORD_MISC_CPUMODE_MASK);
}

std::string with_mode(uint64_t word, std::string_view text) {
    return std::string{'[', letter_in(word), ']', ' '}.append(text);
}

std::string short_name(const Binary* binary, bool comparable) {
    if (binary == nullptr)
        return "[unknown]";
    return comparable ? comparable_name(*binary) : binary->short_name;
}

// The number that perf shows for code with no symbol.
uint64_t shown_address(const Binary* binary, uint64_t symbol_address) {
    return binary != nullptr && binary->is(ObjectSpec::Kind::module)
               ? symbol_address - binary->spec->anchor_address
               : symbol_address;
}

// An address as it would be in any run, as far as that is known.
std::string comparable_address(const Binary* binary, uint64_t symbol_address) {
    const bool has_origin = binary != nullptr && binary->spec && binary->spec->anchor_address != 0;
    if (symbol_address == rest_of_binary ||
        (!has_origin && (binary == nullptr || binary->is_absolute)))
        return short_name(binary, true);
    return fmt::format("{}+{:#x}", binary->short_name,
                       symbol_address - (has_origin ? binary->spec->anchor_address : 0));
}

std::string name_of(const Naming& naming, Symbol symbol) {
    // Link-time optimization adds a number that changes with every edit.
    for (const std::string_view suffix : {".llvm.", ".lto_priv."}) {
        if (naming.options.comparable)
            symbol.name = symbol.name.substr(0, symbol.name.find(suffix));
    }
    return naming.session.name_of(symbol);
}

Cell named_cell(uint64_t word, std::string name, uint64_t identity) {
    return {with_mode(word, name), std::move(name), {static_cast<uint32_t>(word), identity}};
}

Cell address_cell(uint64_t word, uint64_t address) {
    return {with_mode(word, address_text(address, 16)),
            address_text(address),
            {static_cast<uint32_t>(word), address}};
}

Cell unresolved_cell(const Naming& naming, uint64_t word, uint64_t symbol_address) {
    const Binary* binary = binary_in(naming, word);
    return naming.options.comparable
               ? named_cell(word, comparable_address(binary, symbol_address), symbol_address)
               : address_cell(word, shown_address(binary, symbol_address));
}

std::optional<std::string> symbol_and_offset(const Naming& naming, const KeyWords& words) {
    const Binary* binary = binary_in(naming, words[0]);
    const Symbol* symbol =
        binary != nullptr ? naming.session.symbol_at(*binary, words[1]) : nullptr;
    if (symbol == nullptr)
        return std::nullopt;
    return fmt::format("{}+{:#x}", name_of(naming, *symbol), words[1] - symbol->start);
}

std::optional<SourceLine> line_of_frame(const Session& session, const Binary& binary,
                                        uint64_t symbol_address, size_t inner_frames) {
    return inner_frames == 0
               ? session.source_line(binary, symbol_address)
               : session.frames_at(binary, symbol_address, true).at(inner_frames).line;
}

// With no line, it is as near as one can get.
std::string source_text(const Session& session, const Binary* binary, uint64_t symbol_address,
                        size_t inner_frames, bool is_return, bool comparable) {
    if (binary == nullptr)
        return "??:0";
    if (const auto line = line_of_frame(session, *binary, symbol_address - is_return, inner_frames))
        return fmt::format("{}:{}", line->path, line->line);
    if (const Symbol* symbol = session.symbol_at(*binary, symbol_address))
        return binary->is_marker
                   ? std::string(symbol->name)
                   : fmt::format("{}+{}", session.name_of(*symbol), symbol_address - symbol->start);
    return comparable
               ? comparable_address(binary, symbol_address)
               : fmt::format("{}[{:x}]", binary->short_name, shown_address(binary, symbol_address));
}

}  // namespace

std::string comparable_name(const Binary& binary) {
    return binary.is(ObjectSpec::Kind::jit) ? "[JIT]" : binary.short_name;
}

Cell plain_address_cell(uint64_t address) {
    return {address_text(address, 16), address_text(address)};
}

void binary_words(const Location& location, uint64_t* out) {
    out[0] = uint64_t{location.binary != nullptr ? location.binary->namesake : 0} << 8;
}

// Where no binary names it, the word is the kind of memory.
void data_object_words(const Point& point, uint64_t* out) {
    const Location& data = point.data;
    if (lacks_data_address(point))
        out[0] = is_unresolved_flag;
    else if (data.binary == nullptr || data.kind == DataKind::heap)
        out[0] = static_cast<uint64_t>(data.kind);
    else
        binary_words(data, out);
}

Cell binary_cell(const Naming& naming, const KeyWords& words) {
    if (words[0] == is_unresolved_flag)
        return {std::string(unresolved_text), {}};
    const Binary* binary = binary_in(naming, words[0]);
    const std::string name = binary != nullptr
                                 ? short_name(binary, naming.options.comparable)
                                 : std::string(object_name_of(static_cast<DataKind>(words[0])));
    return {name, name};
}

void symbol_words(const Point& point, uint64_t* out) {
    const Location& code = point.code;
    out[0] = first_word(code) | (code.symbol != nullptr ? is_symbol_flag : 0) |
             (code.is_inlined ? is_inlined_flag : 0);
    out[1] =
        code.symbol != nullptr ? reinterpret_cast<uintptr_t>(code.symbol) : code.symbol_address;
}

Cell symbol_cell(const Naming& naming, const KeyWords& words) {
    if ((words[0] & is_symbol_flag) == 0)
        return unresolved_cell(naming, words[0], words[1]);
    const auto* symbol = std::bit_cast<const Symbol*>(static_cast<uintptr_t>(words[1]));
    std::string name = name_of(naming, *symbol);
    if ((words[0] & is_inlined_flag) != 0)
        name += inlined_suffix;
    return named_cell(words[0], std::move(name), symbol->start);
}

void instruction_words(const Point& point, uint64_t* out) {
    out[0] = first_word(point.code);
    out[1] = point.code.symbol_address;
}

Cell symbol_offset_cell(const Naming& naming, const KeyWords& words) {
    const auto name = symbol_and_offset(naming, words);
    return name ? named_cell(words[0], *name, words[1])
                : unresolved_cell(naming, words[0], words[1]);
}

void source_place_words(const Point& point, uint64_t* out) {
    const Location& code = point.code;
    instruction_words(point, out);
    out[0] |= uint64_t{code.inner_frames} << inner_frames_shift |
              (code.executing() != code.symbol_address ? is_return_flag : 0);
}

Cell source_line_cell(const Naming& naming, const KeyWords& words) {
    const std::string text = source_text(
        naming.session, binary_in(naming, words[0]), words[1], words[0] >> inner_frames_shift,
        (words[0] & is_return_flag) != 0, naming.options.comparable);
    return {text, text};
}

Cell source_file_cell(const Naming& naming, const KeyWords& words) {
    const Binary* binary = binary_in(naming, words[0]);
    const uint64_t executing = words[1] - ((words[0] & is_return_flag) != 0 ? 1 : 0);
    const auto line = binary != nullptr ? line_of_frame(naming.session, *binary, executing,
                                                        words[0] >> inner_frames_shift)
                                        : std::nullopt;
    return line ? Cell{line->path, line->path} : Cell{"??", {}};
}

void data_words(const Point& point, uint64_t* out) {
    const Location& data = point.data;
    out[0] = first_word(data) | (lacks_data_address(point) ? is_unresolved_flag : 0);
    out[1] = data.symbol_address;
    out[2] = data.address;
    if (!point.options.comparable)
        return;
    out[2] = 0;
    if (data.binary == nullptr)
        out[1] = 0;
    else if (data.binary->is_anonymous())
        out[1] = data.address - data.mapping->start;
}

// A shared file's line is one wherever it is mapped, and a private one is its process's alone.
void cache_line_words(const Point& point, uint64_t* out) {
    const Location& data = point.data;
    data_words(point, out);
    const bool is_shared = data.mapping != nullptr && data.mapping->is_shared;
    if (is_shared && !data.binary->is_absolute && !point.options.comparable) {
        out[0] = (out[0] & ~uint64_t{PERF_RECORD_MISC_CPUMODE_MASK}) | is_shared_flag;
        out[2] = data.symbol_address;
    } else if (!is_shared && data.address >> 63 == 0 && !point.options.comparable) {
        out[0] |= static_cast<uint64_t>(point.thread.pid) << 40;
    }
    out[1] &= point.options.line_mask;
    out[2] &= point.options.line_mask;
}

Cell data_cell(const Naming& naming, const KeyWords& words) {
    if ((words[0] & is_unresolved_flag) != 0)
        return {with_mode(words[0], unresolved_text), {}, {static_cast<uint32_t>(words[0]), 0}};
    if (const auto name = symbol_and_offset(naming, words))
        return named_cell(words[0], *name, words[2]);
    if (!naming.options.comparable)
        return address_cell(words[0], words[2]);
    const Binary* binary = binary_in(naming, words[0]);
    if (binary != nullptr && !binary->spec)
        return named_cell(words[0], fmt::format("{}+{:#x}", binary->short_name, words[1]), 0);
    return unresolved_cell(naming, words[0], words[1]);
}

std::optional<BareAddress> bare_data(const Naming& naming, const uint64_t* words) {
    const Binary* binary = binary_in(naming, words[0]);
    if ((words[0] & is_unresolved_flag) != 0 ||
        (binary != nullptr && naming.session.symbol_at(*binary, words[1]) != nullptr))
        return std::nullopt;
    return BareAddress{words[2], letter_in(words[0])};
}

void variable_words(const Point& point, uint64_t* out) {
    data_object_words(point, out);
    out[1] = reinterpret_cast<uintptr_t>(point.data.symbol);
}

Cell variable_cell(const Naming& naming, const KeyWords& words) {
    const auto* symbol = std::bit_cast<const Symbol*>(static_cast<uintptr_t>(words[1]));
    Cell object = binary_cell(naming, words);
    if (symbol == nullptr)
        return object;
    const std::string name = fmt::format("{} ({})", name_of(naming, *symbol), object.text);
    return {name, name};
}

std::optional<BareAddress> bare_physical_address(const Naming&, const uint64_t* words) {
    return words[1] != 0 ? std::optional(BareAddress{words[1], letter_in(words[0])}) : std::nullopt;
}

void physical_address_words(const Point& point, uint64_t* out) {
    out[0] = point.sample.cpu_mode();
    out[1] = is_resolved(point.sample.phys_addr) ? point.sample.phys_addr : 0;
}

Cell physical_address_cell(const Naming&, const KeyWords& words) {
    return words[1] == 0 ? Cell{with_mode(words[0], unresolved_text),
                                {},
                                {static_cast<uint32_t>(words[0]), 0}}
                         : address_cell(words[0], words[1]);
}

std::string frame_label(const Location& frame, const Session& session, bool with_source_line) {
    if (frame.symbol == nullptr) {
        const uint64_t address = shown_address(frame.binary, frame.symbol_address);
        return address == 0 ? "0" : address_text(address);
    }
    std::string label = session.name_of(*frame.symbol);
    if (with_source_line)
        label += " " + source_text(session, frame.binary, frame.symbol_address, frame.inner_frames,
                                   frame.executing() != frame.symbol_address, false);
    return frame.is_inlined ? label.append(inlined_suffix) : label;
}

}  // namespace perfx
