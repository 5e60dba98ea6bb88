// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "perfdata/features.h"

namespace perfx {

// The fields of a recorded attr that are not 0, as `perf evlist -v` names them.
NamedTexts attr_fields(const Attr& attr, const Features& features);

}  // namespace perfx
