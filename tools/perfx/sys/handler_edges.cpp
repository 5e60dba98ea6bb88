// SPDX-License-Identifier: GPL-2.0
#include "sys/handler_edges.h"

#include <fmt/core.h>
#include <traceevent/event-parse.h>

#include "base/ranges.h"

namespace perfx {
namespace {

constexpr const char* entry_name = "irq:irq_handler_entry";
constexpr const char* exit_name = "irq:irq_handler_exit";

tep_format_field* field(tep_event* event, const char* name) {
    if (tep_format_field* found = tep_find_any_field(event, name))
        return found;
    throw Error(fmt::format("this kernel's {} has no field \"{}\"", event->name, name));
}

std::string filter_for(const IrqSelection& selection) {
    constexpr size_t max_length = 4000;
    std::string filter;
    for (const auto& [first, last] : runs_of(selection.numbers)) {
        filter += filter.empty() ? "" : " || ";
        filter += first == last ? fmt::format("irq == {}", first)
                                : fmt::format("(irq >= {} && irq <= {})", first, last);
    }
    return selection.all || filter.size() > max_length ? "" : filter;
}

}  // namespace

std::array<Event, 2> edge_events(const Tracefs& tracefs, const IrqSelection& selection) {
    const auto edge = [&](const char* name) {
        Event event;
        event.name = name;
        event.role = Event::Role::handler_edge;
        event.filter = filter_for(selection);
        event.attr.type = PERF_TYPE_TRACEPOINT;
        event.attr.config = tracefs.id(name);
        return event;
    };
    return {edge(entry_name), edge(exit_name)};
}

EdgeDecoder::EdgeDecoder(const Tracefs& tracefs) : tep_(tep_alloc(), tep_free) {
    tep_set_long_size(tep_.get(), sizeof(long));
    const auto order = tep_is_bigendian() != 0 ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN;
    tep_set_file_bigendian(tep_.get(), order);
    tep_set_local_bigendian(tep_.get(), order);

    tep_event* entry = parse(tracefs, entry_name);
    entry_id_ = entry->id;
    type_ = field(entry, "common_type");
    flags_ = field(entry, "common_flags");
    entry_irq_ = field(entry, "irq");
    handler_ = field(entry, "name");
    exit_irq_ = field(parse(tracefs, exit_name), "irq");
}

void EdgeDecoder::decode(Bytes payload, HandlerEdge& edge) const {
    edge.entry = number(type_, payload) == static_cast<uint64_t>(entry_id_);
    edge.irq = static_cast<int>(number(edge.entry ? entry_irq_ : exit_irq_, payload));
    if (!edge.entry)
        return;
    // A string field holds its length above its offset.
    const uint64_t location = number(handler_, payload);
    ByteReader reader(payload);
    reader.take(location & 0xffff);
    edge.handler = text_before_nul(reader.take(location >> 16));
}

bool EdgeDecoder::is_in_nmi(Bytes payload) const {
    constexpr uint64_t trace_flag_nmi = 0x40;
    return (number(flags_, payload) & trace_flag_nmi) != 0;
}

tep_event* EdgeDecoder::parse(const Tracefs& tracefs, const char* name) {
    const std::string format = tracefs.format(name);
    tep_event* event = nullptr;
    tep_parse_format(tep_.get(), &event, format.data(), format.size(), "irq");
    if (event == nullptr)
        throw Error(fmt::format("libtraceevent cannot read the format of {}", name));
    return event;
}

uint64_t EdgeDecoder::number(const tep_format_field* field, Bytes payload) const {
    ByteReader reader(payload);
    reader.take(static_cast<size_t>(field->offset));
    return tep_read_number(tep_.get(), reader.take(static_cast<size_t>(field->size)).data(),
                           field->size);
}

}  // namespace perfx
