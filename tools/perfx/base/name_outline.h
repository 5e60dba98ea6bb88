// SPDX-License-Identifier: GPL-2.0
// Finds the parts of a demangled name that a reader can do without. It goes by the punctuation
// that C++, Rust, Java and Go have in common, and accepts any text.
#pragma once

#include <string_view>
#include <vector>

namespace perfx {

// The bytes of a name from `first` up to `end`.
struct NamePart {
    size_t first = 0;
    size_t end = 0;
};

// Whether the byte can be in an identifier. Every byte of a multibyte character can.
bool is_word_byte(char byte);

// Returns the parts in the order in which to leave them out. A later one can contain earlier ones.
std::vector<NamePart> dispensable_parts(std::string_view name);

}  // namespace perfx
