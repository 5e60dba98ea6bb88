// SPDX-License-Identifier: GPL-2.0
// Tells the frames that allocate for their callers from those of the program itself.
#pragma once

#include <string_view>

namespace perfx {

// Each name is empty if it is not known.
struct FrameNames {
    // This is the file's name without its directory.
    std::string_view binary;
    std::string_view mangled;
    std::string_view demangled;
    // This is the full path of the frame's source line.
    std::string_view source;
};

// Whether a frame is of an allocator, of a language's standard library, or of a well-known wrapper
// of malloc().
bool allocates_for_its_caller(const FrameNames& frame);

bool is_malloc_wrapper(std::string_view name);

}  // namespace perfx
