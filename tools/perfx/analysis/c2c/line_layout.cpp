// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/line_layout.h"

namespace perfx {
namespace {

using Kind = LinePart::Kind;

Kind kind_of(const DataName& name) {
    if (!name.field_type.empty())
        return Kind::field;
    if (!name.type.empty())
        return Kind::padding;
    return name.variable.empty() ? Kind::unknown : Kind::variable;
}

bool continues(const LinePart& part, const DataName& name) {
    return part.kind == kind_of(name) && part.name->owner() == name.owner() &&
           part.name->object_start() == name.object_start() &&
           part.name->instance == name.instance &&
           (part.kind != Kind::field || part.name->field == name.field);
}

}  // namespace

std::vector<LinePart> layout_of(const DetailedLine& line, uint64_t line_size, DataNamer& namer) {
    if (!line.address())
        return {{0, static_cast<unsigned>(line_size), Kind::unknown, line.name}};
    std::vector<LinePart> parts;
    for (unsigned offset = 0; offset < line_size; offset++) {
        const DataName* best = &namer.name_of(line.chief, offset);
        for (const LineAccess& access : line.namesakes) {
            if (const DataName& other = namer.name_of(access, offset);
                access.address != 0 && how_telling(other) > how_telling(*best))
                best = &other;
        }
        const DataName& name = *best;
        if (parts.empty() || !continues(parts.back(), name))
            parts.push_back({offset, 0, kind_of(name), &name});
        parts.back().size++;
    }
    return parts;
}

}  // namespace perfx
