// SPDX-License-Identifier: GPL-2.0
// What a report's rows can be grouped by, and what can be added up for each.
#pragma once

#include <array>

#include "analysis/session/cache_lines.h"
#include "analysis/session/resolver.h"
#include "base/pattern.h"
#include "base/percent.h"
#include "table/cell.h"

namespace perfx {

inline constexpr std::string_view unresolved_text = "[unresolved]";

struct KeyOptions {
    uint64_t time_quantum = 100'000'000;
    // Taken off each time.
    uint64_t time_origin = 0;
    // Clears the offset in a cache line from an address.
    uint64_t line_mask = ~(usual_line_size - 1);
    bool nanoseconds = false;
    // The rows will be matched with another recording's by their values, so those must hold
    // nothing that differs from run to run: no address, thread id or time of day.
    bool comparable = false;
    // The functions that count as a `parent`. Without it, those are system calls and page faults.
    std::optional<Pattern> parents = {};
};

struct TypedAccess;

// Interns the strings that are built for each sample.
class TextNumbers {
public:
    virtual ~TextNumbers() = default;
    virtual uint64_t of_tracepoint(const Sample& sample) = 0;
    // The innermost function in the call chain that KeyOptions::parents picks, or null.
    virtual const Symbol* parent_of(const Sample& sample) = 0;
    virtual const TypedAccess& type_of(const Sample& sample, const Location& code,
                                       const Location& data) = 0;
};

// One sample, as a sort key sees it. For a caller, `code` is the caller's.
struct Point {
    const KeyOptions& options;
    const Sample& sample;
    const Thread& thread;
    const Location& code;
    const Location& data;
    const Topology* topology;
    TextNumbers* texts;
    const AllocationIndex* allocations = nullptr;
};

struct Naming {
    const KeyOptions& options;
    const Session& session;
    // By their numbers.
    const std::vector<std::string>& texts;
};

inline constexpr size_t max_key_words = 3;
using KeyWords = std::array<uint64_t, max_key_words>;

struct SortKey {
    enum Traits : unsigned {
        // What it reads of a Point, beyond the sample and the thread. A key that reads `code`
        // reads nothing else, so that it can be applied to a caller.
        of_code = 1 << 0,
        of_symbol = 1 << 1 | of_code,
        of_instruction = 1 << 2 | of_code,
        of_data = 1 << 3,
        // Different words can have the same name, and are then one row.
        merged_by_name = 1 << 4,
        largest_first = 1 << 5,
        // It is shown multiplied by the row's samples.
        summed = 1 << 6,
        // It means nothing in another recording.
        raw_address = 1 << 7,
        // It goes by the physical address.
        physical = 1 << 8,
        // Only SPE records have it.
        of_trace = 1 << 9,
        // It reads the data's symbol too.
        of_variable = 1 << 10 | of_data,
        // It goes by the source line, which differs between the frames at one address.
        of_source = 1 << 11 | of_instruction,
        // It goes by the type that the sample accesses, and reads the code as well as the data.
        of_type = 1 << 15 | of_variable,
        // Only a recording of `record --allocations` has it.
        of_allocation = 1 << 16,
        // It reads only the thread, or the binary, the mode and the symbol or else its address.
        coarse = 1 << 17,
        // It is a tracepoint's field, and has no `words`. Its word is the number of a text.
        of_payload = 1 << 18,
        // It goes by the whole call chain.
        of_chain = 1 << 19,
    };

    std::string_view name;
    std::string_view heading;
    size_t least_width;
    // The PERF_SAMPLE_* fields, of which it needs one.
    uint64_t fields;
    unsigned traits;
    size_t word_count;
    // Runs for each sample.
    void (*words)(const Point& point, uint64_t* out);
    // Runs once for each distinct key.
    Cell (*cell)(const Naming& naming, const KeyWords& words);
    // Only for a key whose last word is a data address: its cell, unless that has a name.
    std::optional<BareAddress> (*bare)(const Naming& naming, const uint64_t* words) = nullptr;

    bool is(Traits trait) const { return (traits & trait) == trait; }
};

// For a key that is `of_code`.
KeyWords words_of_code(const SortKey& key, const Location& code, const KeyOptions& options);

namespace sum {
// A row's sums. Most queries need only the first two, and pass 2 leaves out the last two.
enum : size_t {
    samples,
    period,
    system_period,
    user_period,
    weight1,
    weight2,
    weight3,
    children_samples,
    children_period,
    count,
};
// A comparison shows no shares or means. In their place it adds up the squares of the periods, for
// the sampling error. A square is cut into words of 32 bits, so that the sum is exact and does not
// depend on the order of the samples. With --children, it belongs to `children_period`.
inline constexpr size_t squares = user_period, square_words = 4;
static_assert(squares + square_words <= children_samples);
}  // namespace sum

using Sums = std::array<uint64_t, sum::count>;

inline void set_square(uint64_t value, uint64_t* sums) {
    // With halves h and l, the square is l*l + 2*h*l * 2^32 + h*h * 2^64.
    const uint64_t low = value & UINT32_MAX, high = value >> 32;
    uint64_t* const words = sums + sum::squares;
    words[0] = low * low & UINT32_MAX;
    words[1] = (low * low >> 32) + 2 * (high * low & UINT32_MAX);
    words[2] = 2 * (high * low >> 32) + (high * high & UINT32_MAX);
    words[3] = high * high >> 32;
}

inline void add_squares(const uint64_t* more, Sums& sums) {
    for (size_t i = sum::squares; i < sum::squares + sum::square_words; i++)
        sums[i] += more[i];
}

inline double squares_in(const Sums& sums) {
    double total = 0;
    for (size_t i = sum::square_words; i-- > 0;)
        total = total * 0x1p32 + static_cast<double>(sums[sum::squares + i]);
    return total;
}

inline double mean_of(const Sums& sums, size_t which) {
    const auto samples = static_cast<double>(sums[sum::samples]);
    return samples == 0 ? 0 : static_cast<double>(sums[which]) / samples;
}

struct Figure {
    enum class Kind { share, total, mean, squares };

    std::string_view name;
    std::string_view heading;
    Kind kind;
    size_t sum;
};

// A word of --sort or --fields: a key or a figure.
struct Term {
    const SortKey* key = nullptr;
    const Figure* figure = nullptr;
    // Its name in CSV and JSON.
    std::string_view name;

    bool same_as(const Term& other) const { return key == other.key && figure == other.figure; }
};

// Abbreviations mean what they mean to perf, which tries the figures first in --fields. Any
// other name is taken for a tracepoint's field, until check_payload_keys() has seen the recording.
Term term_named(std::string_view word, bool in_fields);
std::vector<std::string> term_names();
void check_payload_keys(const std::vector<Term>& terms, const Recording& recording);
// The field's own name, unless another key has that.
std::string payload_key_name(std::string_view label, const std::string& field);
// Whether a key that is `of_payload` is about the event with this label, and its field's name.
std::optional<std::string> field_in_event(std::string_view key, std::string_view label);

}  // namespace perfx
