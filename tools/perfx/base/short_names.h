// SPDX-License-Identifier: GPL-2.0
// Shortens the names of functions and variables from the middle.
//
// A C++ name can run to kilobytes, and what a reader looks for, the method, comes after most of
// that. So a name that is too wide loses, in this order and only until it fits: what is inside its
// brackets, innermost first; its return type and outer scopes; its parameter list; and the middle
// of what is left.
//
//   std::__detail::_Executor<char const*, std::allocator<…>, true>::_M_dfs(_Match_mode, long)
//   std::__detail::_Executor<…>::_M_dfs(…)
//   …_Executor<…>::_M_dfs(…)
//   …_M_dfs…
//
// Names that would then read the same each keep the word at which they differ, as in
// "_Executor<…true…>", or with no room for that get a number, as in "…_M_dfs(…) #2".
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

// Returns each of `names` in at most `width` characters, which must be 12 or more. The names must
// be valid UTF-8. One that fits is unchanged, a leading mode such as "[k] " stays, and different
// names get different results.
std::vector<std::string> short_names(std::span<const std::string> names, size_t width,
                                     std::string_view ellipsis);

}  // namespace perfx
