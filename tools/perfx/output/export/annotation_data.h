// SPDX-License-Identifier: GPL-2.0
// The JSON of `annotate`, which perfx-annotate(1) describes.
#pragma once

#include "analysis/annotate/annotation.h"
#include "base/sink.h"
#include "table/json.h"

namespace perfx {

// Writes an item of the open array. The annotation is of one event, and may lack its code. `json`
// writes to `out`.
void write_annotation_json(const Annotation& annotation, PercentType percent_type, JsonWriter& json,
                           BufferedText& out);

}  // namespace perfx
