// SPDX-License-Identifier: GPL-2.0
// The files of web/, which web/embed.cmake compiles in.
#pragma once

#include <string_view>

namespace perfx {

struct PageAsset {
    std::string_view text;
    // As a Content-Security-Policy names it.
    std::string_view hash;
};

extern const PageAsset page_script;
extern const PageAsset page_style;

}  // namespace perfx
