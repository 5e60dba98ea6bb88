// SPDX-License-Identifier: GPL-2.0
#include "perfdata/inline_header.h"

#include <fmt/core.h>

#include "base/text.h"
#include "perfdata/allocation_records.h"
#include "perfdata/bounds.h"

namespace perfx {
namespace {

void add_event(const Record& record, InlineHeader& header) {
    if (header.events.size() >= max_events)
        throw Error(fmt::format("there are more events than the limit of {}", max_events));
    ByteReader in = record.body();
    RecordedEvent event;
    event.attr = read_attr(in.rest(), in.swapped());
    for (in.take(event.attr.size); in.rest().size() >= 8;)
        event.ids.push_back(in.read<uint64_t>());
    header.events.push_back(std::move(event));
}

// The record's body with its bulk data.
std::string whole_body(const Recording& recording, const KeptRecord& kept, const Record& record) {
    if (record.length > max_feature_bytes)
        throw Error(fmt::format("it is past the limit of {} MiB", max_feature_bytes >> 20));
    return recording.streams[kept.stream].input->read(kept.offset + record_header_size,
                                                      record.length - record_header_size);
}

void add_bulk(const Record& record, const std::string& body, InlineHeader& header) {
    ByteReader in(bytes_of(body), record.swapped);
    if (record.type == record_type::simpleperf_event_id) {
        for (auto left = in.read<uint64_t>(); left > 0; left--) {
            const auto index = in.read<uint64_t>(), id = in.read<uint64_t>();
            if (index < header.events.size())
                header.events[index].ids.push_back(id);
        }
        return;
    }
    const auto size = in.read<uint32_t>();
    // perf pads its record before the data.
    if (record.type == record_type::tracing_data && record.length > record.size)
        in.take(record.size - record_header_size - sizeof(size));
    const std::string_view data = text_of(in.take(size));
    if (record.type == record_type::simpleperf_kallsyms)
        header.kallsyms = data;
    else
        header.features[feature::tracing_data] = data;
}

void add_record(const Recording& recording, const KeptRecord& kept, InlineHeader& header) {
    constexpr uint64_t update_of_name = 2;
    const Record record = recording.record_of(kept);
    ByteReader in = record.body();
    if (record.type == record_type::attr) {
        add_event(record, header);
    } else if (record.type == record_type::feature) {
        // One with no content marks their end, with a number that differs between versions.
        const auto number = in.read<uint64_t>();
        if (!in.rest().empty() || number < feature::first_end_marker)
            header.features[number] = text_of(in.rest());
    } else if (record.type == record_type::build_id) {
        header.build_ids.push_back(read_build_id(record));
    } else if (has_piece_of_extras(record)) {
        in.take(extras_magic.size());
        header.features[feature::extras] += text_of(in.take(in.read<uint64_t>()));
    } else if (record.type == record_type::event_type && !is_of_allocations(record)) {
        const auto config = in.read<uint64_t>();
        header.names_by_config[config] = text_before_nul(in.rest());
    } else if (record.type == record_type::event_update) {
        const auto what = in.read<uint64_t>(), id = in.read<uint64_t>();
        if (what == update_of_name)
            header.names_by_id[id] = text_before_nul(in.rest());
    } else if (record.type == record_type::tracing_data ||
               record.type >= record_type::first_of_simpleperf) {
        add_bulk(record, whole_body(recording, kept, record), header);
    }
}

// Lines of "name,type,config", in the order of the events.
std::vector<std::string_view> simpleperf_names(const Features& features) {
    std::vector<std::string_view> names;
    for (const auto& [key, value] : features.simpleperf_info) {
        for (const std::string_view line :
             split(key == "event_type_info" ? std::string_view(value) : "", "\n"))
            names.push_back(line.substr(0, line.find(',')));
    }
    return names;
}

}  // namespace

InlineHeader read_inline_header(const Recording& recording, const std::vector<KeptRecord>& records,
                                Losses& losses) {
    InlineHeader header;
    header.events = recording.header.events;
    header.features = recording.header.features;
    for (const KeptRecord& kept : records) {
        try {
            add_record(recording, kept, header);
        } catch (const Error& error) {
            losses.add(Loss::malformed_records, 1,
                       fmt::format("the {} record at offset {:#x} was skipped: {}",
                                   shape_of(recording.record_of(kept).type)->name, kept.offset,
                                   error.what()));
        }
    }
    return header;
}

void InlineHeader::complete(Features& parsed) {
    parsed.build_ids.insert(parsed.build_ids.end(), build_ids.begin(), build_ids.end());
    parsed.simpleperf_kallsyms = std::move(kallsyms);
    // The second copy stands in for attrs that were damaged.
    if (parsed.events.size() > events.size())
        events = parsed.events;

    for (const RecordedEvent& described : parsed.events) {
        if (!described.ids.empty())
            names_by_id.emplace(described.ids.front(), described.name);
    }
    const auto from_simpleperf = simpleperf_names(parsed);
    for (size_t i = 0; i < events.size(); i++) {
        RecordedEvent& event = events[i];
        const auto format = parsed.tracing.formats.find(event.attr.config);
        const bool is_tracepoint = event.attr.type == PERF_TYPE_TRACEPOINT;
        if (!event.ids.empty() && names_by_id.contains(event.ids.front()))
            event.name = clipped(names_by_id[event.ids.front()]);
        else if (parsed.events.size() == events.size())
            event.name = clipped(parsed.events[i].name);
        else if (from_simpleperf.size() == events.size())
            event.name = clipped(from_simpleperf[i]);
        else if (is_tracepoint && format != parsed.tracing.formats.end())
            event.name = fmt::format("{}:{}", format->second.system, clipped(format->second.name));
        else if (is_tracepoint && names_by_config.contains(event.attr.config))
            event.name = clipped(names_by_config[event.attr.config]);
        else
            event.name.resize(clipped(event.name).size());
    }
}

}  // namespace perfx
