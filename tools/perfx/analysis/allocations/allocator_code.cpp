// SPDX-License-Identifier: GPL-2.0
#include "analysis/allocations/allocator_code.h"

#include <algorithm>
#include <array>

namespace perfx {
namespace {

using Names = std::string_view;

constexpr auto runtime_libraries =
    std::to_array<Names>({"libc.so", "libc-2.", "ld-linux", "libpthread", "libstdc++.", "libc++.",
                          "libc++abi.", "libgcc_s.", "libjemalloc", "libtcmalloc", "libmimalloc",
                          "libasan.", "libstd-", "memfd:perfx-allocations"});

// An inlined function can have a name without its namespace, and then only its source tells.
constexpr auto runtime_sources =
    std::to_array<Names>({"/include/c++/", "/library/alloc/src/", "/library/core/src/",
                          "/library/std/src/", "/hashbrown-", "/include/boost/"});

constexpr auto rust_prefixes = std::to_array<Names>(
    {"alloc::", "core::", "std::", "hashbrown::", "__rustc::", "__rust_", "__rdl_", "__rg_"});

// These are from gnulib and libiberty, GLib, Redis, CPython, SQLite and OpenSSL.
constexpr std::string_view wrappers =
    " xmalloc xcalloc xzalloc xrealloc xreallocarray xnmalloc xpalloc xstrdup xstrndup xmemdup "
    "g_malloc g_malloc0 g_malloc_n g_malloc0_n g_realloc g_realloc_n g_try_malloc g_strdup "
    "g_strndup g_memdup2 g_slice_alloc g_slice_alloc0 "
    "zmalloc zcalloc zrealloc zstrdup zmalloc_usable zcalloc_usable zrealloc_usable ztrymalloc "
    "ztrymalloc_usable ztrycalloc_usable ztryrealloc_usable "
    "PyMem_RawMalloc PyMem_RawCalloc PyMem_RawRealloc PyMem_Malloc PyMem_Calloc PyMem_Realloc "
    "PyObject_Malloc PyObject_Calloc PyObject_Realloc _PyMem_RawMalloc _PyMem_RawCalloc "
    "_PyMem_RawRealloc _PyObject_Malloc _PyObject_Calloc _PyObject_Realloc "
    "sqlite3MemMalloc sqlite3MemRealloc sqlite3Malloc sqlite3MallocZero sqlite3Realloc "
    "sqlite3_malloc sqlite3_malloc64 sqlite3_realloc sqlite3_realloc64 "
    "CRYPTO_malloc CRYPTO_zalloc CRYPTO_realloc ";

bool starts_with_any(std::string_view text, const auto& prefixes) {
    return std::ranges::any_of(prefixes, [&](Names prefix) { return text.starts_with(prefix); });
}

// A demangled name can start with its return type, so the mangled one says better whose it is.
bool is_of_the_cxx_library(std::string_view name) {
    if (!name.starts_with("_Z"))
        return false;
    // What may come before the outermost name: a local scope, nesting, and a method's qualifiers.
    name.remove_prefix(std::min(name.find_first_not_of("ZNKVROL", 2), name.size()));
    constexpr auto outermost = std::to_array<Names>(
        {"St", "Sa", "Sb", "Ss", "Si", "So", "Sd", "nw", "na", "9__gnu_cxx", "5boost", "4absl"});
    return starts_with_any(name, outermost);
}

// A trait's method is "<Type as Trait>::method", and belongs to the program if the type does.
bool is_of_the_rust_library(std::string_view name) {
    if (!name.starts_with('<'))
        return starts_with_any(name, rust_prefixes);
    name.remove_prefix(1);
    const size_t as = name.find(" as ");
    const bool is_for_any_type =
        as != name.npos && name.substr(0, as).find("::") == std::string_view::npos;
    return starts_with_any(is_for_any_type ? name.substr(as + 4) : name, rust_prefixes);
}

// Rust's older mangling is C++'s, with a hash for its last name.
bool is_rust_name(std::string_view mangled) {
    return !mangled.starts_with("_Z") || mangled.find("17h") != std::string_view::npos;
}

}  // namespace

bool is_malloc_wrapper(std::string_view name) {
    // The compiler adds suffixes such as ".part.0".
    name = name.substr(0, name.find('.'));
    if (name.empty())
        return false;
    for (size_t at = wrappers.find(name, 1); at != wrappers.npos;
         at = wrappers.find(name, at + 1)) {
        if (wrappers[at - 1] == ' ' && wrappers.substr(at + name.size()).starts_with(' '))
            return true;
    }
    return false;
}

bool allocates_for_its_caller(const FrameNames& frame) {
    const auto has = [&](Names part) { return frame.source.find(part) != Names::npos; };
    return starts_with_any(frame.binary, runtime_libraries) ||
           is_of_the_cxx_library(frame.mangled) ||
           (is_rust_name(frame.mangled) && is_of_the_rust_library(frame.demangled)) ||
           is_malloc_wrapper(frame.mangled) || std::ranges::any_of(runtime_sources, has);
}

}  // namespace perfx
