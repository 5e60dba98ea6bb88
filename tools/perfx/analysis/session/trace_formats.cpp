// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/trace_formats.h"

#include <fmt/core.h>
#include <mutex>
#include <traceevent/event-parse.h>
#include <traceevent/trace-seq.h>

#include "base/text.h"

namespace perfx {
namespace {

// A field can point 64 KiB beyond itself and be as long again.
constexpr size_t payload_room = 4 * (max_record_size + 1);

// The parser keeps its state in globals.
std::mutex parser_mutex;

bool are_in_bounds(const tep_format_field* field) {
    for (; field != nullptr; field = field->next) {
        if (field->offset < 0 || field->size < 0 ||
            size_t(field->offset) + size_t(field->size) > max_record_size ||
            uint64_t{field->arraylen} * field->elementsize > max_record_size)
            return false;
    }
    return true;
}

// As in "%*d" and "%.*x", where a damaged payload could ask for gigabytes of padding.
bool takes_width_from_payload(std::string_view format) {
    for (size_t at = format.find('%'); at != std::string_view::npos;
         at = format.find('%', at + 1)) {
        const std::string_view flags = format.substr(
            at + 1, format.find_first_not_of("#0123456789-+ .*hlzL", at + 1) - at - 1);
        const std::string_view conversion = format.substr(at + 1 + flags.size(), 1);
        if (flags.find('*') != std::string_view::npos && conversion != "p" &&
            !(flags == ".*" && conversion == "s"))
            return true;
    }
    return false;
}

tep_event* parse(tep_handle* tep, const TracepointFormat& format) {
    const std::lock_guard lock(parser_mutex);
    tep_event* event = nullptr;
    // With a print format that it cannot parse, the event still prints its fields.
    tep_parse_format(tep, &event, format.text.data(), format.text.size(), format.system.c_str());
    if (event == nullptr || event->format.common_fields == nullptr ||
        !are_in_bounds(event->format.common_fields) || !are_in_bounds(event->format.fields))
        return nullptr;
    if (event->print_fmt.format != nullptr && takes_width_from_payload(event->print_fmt.format))
        event->flags |= TEP_EVENT_FL_PRINTRAW;
    return event;
}

}  // namespace

TraceFormats::TraceFormats(const TracingData& data)
    : data_(data), tep_(tep_alloc()), payload_(payload_room), text_(std::make_unique<trace_seq>()) {
    trace_seq_init(text_.get());
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_flag(tep_, TEP_NSEC_OUTPUT);
    tep_set_long_size(tep_, data.long_size);
    tep_set_file_bigendian(tep_, data.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(tep_, tep_is_bigendian() != 0 ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    for (const auto& [address, text] : data.strings) {
        // It takes off quotes and a line break without looking at the length.
        if (text.size() >= 4)
            tep_register_print_string(tep_, text.c_str(), address);
    }
}

TraceFormats::~TraceFormats() {
    trace_seq_destroy(text_.get());
    tep_free(tep_);
}

tep_event* TraceFormats::event(uint64_t id) {
    const auto [known, is_new] = events_.emplace(id, nullptr);
    if (is_new && data_.formats.contains(id))
        known->second = parse(tep_, data_.formats.at(id));
    return known->second;
}

std::optional<std::vector<std::string>> TraceFormats::field_names(uint64_t id) {
    if (event(id) == nullptr)
        return std::nullopt;
    std::vector<std::string> names;
    for (const tep_format_field* field = event(id)->format.fields; field != nullptr;
         field = field->next)
        names.emplace_back(field->name);
    return names;
}

template <typename Print>
std::optional<std::string_view> TraceFormats::printed(const tep_event& format, Bytes payload,
                                                      int cpu, const Print& print) {
    std::ranges::copy(payload, payload_.data());
    tep_record record{};
    record.cpu = cpu;
    record.size = static_cast<int>(payload.size());
    record.data = payload_.data();
    trace_seq_reset(text_.get());
    bool is_printed = false;
    run_unless_it_faults([this, &record, &format, &print, &is_printed] {
        // The library picks the format by the type in the payload.
        if (tep_data_type(tep_, &record) != format.id)
            return;
        print(record);
        is_printed = true;
    });
    std::fill_n(payload_.data(), payload.size(), std::byte{0});
    return is_printed ? std::optional(std::string_view(text_->buffer, text_->len)) : std::nullopt;
}

std::optional<std::string_view> TraceFormats::text_of(uint64_t id, Bytes payload, int cpu) {
    const tep_event* format = event(id);
    if (format == nullptr)
        return std::nullopt;
    return printed(*format, payload, cpu, [&](tep_record& record) {
        tep_print_event(tep_, text_.get(), &record, "%s", TEP_PRINT_INFO);
    });
}

std::optional<std::string_view> TraceFormats::field_of(uint64_t id, Bytes payload, int cpu,
                                                       const std::string& name) {
    tep_event* format = event(id);
    tep_format_field* field =
        format != nullptr ? tep_find_any_field(format, name.c_str()) : nullptr;
    if (field == nullptr)
        return std::nullopt;
    // The library takes any array of bytes for a string, and prints one that is not ASCII as
    // numbers.
    const std::string_view type = field->type;
    if ((field->flags & TEP_FIELD_IS_STRING) != 0 && type.find("char") != type.npos &&
        type.find("unsigned") == type.npos)
        return printed(*format, payload, cpu, [&](tep_record& record) {
            int size = 0;
            const auto* text = static_cast<const char*>(
                tep_get_field_raw(nullptr, format, name.c_str(), &record, &size, 0));
            if (text != nullptr)
                trace_seq_printf(text_.get(), "%.*s", size, text);
        });
    // Only the whole text has the names of flags and states.
    for (const std::string_view word : split(text_of(id, payload, cpu).value_or(""), " ")) {
        if (word.starts_with(name) && word.substr(name.size()).starts_with('='))
            return word.substr(name.size() + 1,
                               word.size() - name.size() - 1 - word.ends_with(','));
    }
    return printed(*format, payload, cpu, [&](tep_record& record) {
        tep_print_field_content(text_.get(), record.data, record.size, field);
    });
}

void drop_unusable_formats(Recording& recording) {
    TracingData& data = recording.features.tracing;
    std::set<uint64_t> used;
    for (const RecordedEvent& event : recording.events.all()) {
        if (event.attr.type == PERF_TYPE_TRACEPOINT && data.formats.contains(event.attr.config))
            used.insert(event.attr.config);
    }
    std::erase_if(data.formats, [&](const auto& format) { return !used.contains(format.first); });

    const std::vector<uint64_t> ids(used.begin(), used.end());
    const std::vector<bool> survived = try_in_child(ids.size(), [&](size_t i) {
        const TracingData alone = {
            data.big_endian, data.long_size, {{ids[i], data.formats.at(ids[i])}}, {}};
        TraceFormats formats(alone);
        // Zeros, after the type that starts every payload.
        std::array<std::byte, 1024> payload{};
        payload[data.big_endian ? 1 : 0] = std::byte(ids[i]);
        payload[data.big_endian ? 0 : 1] = std::byte(ids[i] >> 8);
        if (!formats.field_names(ids[i]))
            throw Error("it cannot be parsed");
        formats.text_of(ids[i], payload, 0);
    });
    for (size_t i = 0; i < ids.size(); i++) {
        if (survived[i])
            continue;
        recording.scan.losses.add(
            Loss::damaged_sections, 1,
            fmt::format("the format of the tracepoint {} is damaged, so its payloads are shown raw",
                        data.formats[ids[i]].name));
        data.formats.erase(ids[i]);
    }
}

}  // namespace perfx
