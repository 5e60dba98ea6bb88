// SPDX-License-Identifier: GPL-2.0
#include "live/events/trace_fields.h"

#include <fmt/core.h>
#include <memory>
#include <traceevent/event-parse.h>

namespace perfx {

uint64_t TraceField::number(Bytes payload) const {
    ByteReader reader(payload);
    reader.take(offset);
    return size == 1   ? reader.read<uint8_t>()
           : size == 2 ? reader.read<uint16_t>()
           : size == 4 ? reader.read<uint32_t>()
                       : reader.read<uint64_t>();
}

Bytes TraceField::data(Bytes payload) const {
    // The field holds the length above the offset.
    const uint64_t location = number(payload);
    ByteReader reader(payload);
    reader.take(location & 0xffff);
    return reader.take(location >> 16);
}

TraceFormat::TraceFormat(const Tracefs& tracefs, std::string tracepoint)
    : tracepoint_(std::move(tracepoint)) {
    const std::unique_ptr<tep_handle, void (*)(tep_handle*)> tep(tep_alloc(), tep_free);
    tep_set_long_size(tep.get(), sizeof(long));
    // The line that prints it is not needed, and may use what libtraceevent does not know.
    std::string format = tracefs.format(tracepoint_);
    format = format.substr(0, format.find("print fmt:")) + "print fmt: \"\"\n";
    tep_event* event = nullptr;
    tep_parse_format(tep.get(), &event, format.data(), format.size(), "");
    if (event == nullptr)
        throw Error(fmt::format("libtraceevent cannot read the format of {}", tracepoint_));
    id_ = static_cast<uint64_t>(event->id);
    for (const tep_format_field* field : {event->format.common_fields, event->format.fields}) {
        for (; field != nullptr; field = field->next)
            fields_[field->name] = {static_cast<size_t>(field->offset),
                                    static_cast<size_t>(field->size)};
    }
}

uint64_t TraceFormat::id_in(Bytes payload) {
    return ByteReader(payload).read<uint16_t>();
}

std::optional<TraceField> TraceFormat::find(const std::string& field) const {
    const auto found = fields_.find(field);
    return found != fields_.end() ? std::optional(found->second) : std::nullopt;
}

TraceField TraceFormat::operator[](const std::string& field) const {
    if (const auto found = find(field))
        return *found;
    throw Error(fmt::format("this kernel's {} has no field \"{}\"", tracepoint_, field));
}

}  // namespace perfx
