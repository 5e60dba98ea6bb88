// SPDX-License-Identifier: GPL-2.0
#include "base/version.h"

namespace perfx {

std::string_view version() {
    return PERFX_VERSION;
}

}  // namespace perfx
