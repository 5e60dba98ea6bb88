// SPDX-License-Identifier: GPL-2.0
#include "analysis/tracepoints.h"

#include <mutex>
#include <traceevent/event-parse.h>
#include <traceevent/trace-seq.h>

namespace perfx {
namespace {

// libtraceevent checks no bounds. A field can point 64 KiB away and be as long again, so a
// payload is followed by that many zeros.
constexpr size_t padded_payload_size = 4 * (max_record_size + 1);

// Its parser keeps its state in globals.
std::mutex parser_mutex;

class Formats {
public:
    explicit Formats(const TracingData& data) : data_(data) {
        tep_set_loglevel(TEP_LOG_NONE);
        tep_set_flag(tep_.get(), TEP_NSEC_OUTPUT);
        tep_set_long_size(tep_.get(), data.long_size);
        tep_set_file_bigendian(tep_.get(), data.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
        tep_set_local_bigendian(tep_.get(),
                                tep_is_bigendian() != 0 ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    }

    tep_handle* handle() const { return tep_.get(); }

    // Null if it is missing or unusable.
    tep_event* event(uint64_t id) {
        const auto [known, is_new] = events_.emplace(id, nullptr);
        const auto format = data_.formats.find(id);
        if (is_new && format != data_.formats.end()) {
            const std::lock_guard lock(parser_mutex);
            known->second = parse(format->second);
        }
        return known->second;
    }

private:
    static bool fields_are_in_bounds(const tep_format_field* field) {
        for (; field != nullptr; field = field->next) {
            if (field->offset < 0 || field->size < 0 ||
                size_t(field->offset) + size_t(field->size) > max_record_size ||
                uint64_t{field->arraylen} * field->elementsize > max_record_size)
                return false;
        }
        return true;
    }

    tep_event* parse(const TracepointFormat& format) {
        tep_event* event = nullptr;
        // With a print format that it cannot parse, the event still prints its fields.
        tep_parse_format(tep_.get(), &event, format.text.data(), format.text.size(),
                         format.system.c_str());
        const bool usable = event != nullptr && event->format.common_fields != nullptr &&
                            fields_are_in_bounds(event->format.common_fields) &&
                            fields_are_in_bounds(event->format.fields);
        return usable ? event : nullptr;
    }

    const TracingData& data_;
    std::unique_ptr<tep_handle, void (*)(tep_handle*)> tep_{tep_alloc(), tep_free};
    std::map<uint64_t, tep_event*> events_;
};

}  // namespace

class TracepointPrinter::Impl {
public:
    explicit Impl(const Session& session)
        : formats_(session.recording().features.tracing), resolver_(session, true) {
        trace_seq_init(&seq_);
        tep_set_function_resolver(formats_.handle(), name_function, this);
        for (const auto& [address, text] : session.recording().features.tracing.strings) {
            if (text.size() >= 4)
                tep_register_print_string(formats_.handle(), text.c_str(), address);
        }
    }
    ~Impl() { trace_seq_destroy(&seq_); }

    std::string_view text_of(const Sample& sample) {
        tep_event* event = formats_.event(sample.event->attr.config);
        std::ranges::copy(sample.raw, payload_.begin());
        tep_record record{};
        record.cpu = sample.cpu;
        record.size = static_cast<int>(sample.raw.size());
        record.data = payload_.data();

        trace_seq_reset(&seq_);
        // The library picks the format by the type in the payload.
        const bool is_known =
            event != nullptr && tep_data_type(formats_.handle(), &record) == event->id;
        if (is_known) {
            resolver_.enter(sample);
            tep_print_event(formats_.handle(), &seq_, &record, "%s", TEP_PRINT_INFO);
        }
        std::fill_n(payload_.begin(), sample.raw.size(), std::byte{0});
        if (is_known)
            return {seq_.buffer, seq_.len};
        return text_ = "raw=" + build_id_from(sample.raw);
    }

private:
    static char* name_function(void* self, unsigned long long* address, char** module) {
        Impl& impl = *static_cast<Impl*>(self);
        const Place place = impl.resolver_.code(*address, PERF_RECORD_MISC_KERNEL);
        if (place.symbol == nullptr)
            return nullptr;
        *address -= place.place - place.symbol->start;
        impl.module_ = place.binary->short_name;
        *module = place.binary->is(ObjectSpec::Kind::module) ? impl.module_.data() : nullptr;
        return (impl.function_ = place.symbol->name).data();
    }

    Formats formats_;
    Resolver resolver_;
    trace_seq seq_{};
    std::vector<std::byte> payload_ = std::vector<std::byte>(padded_payload_size);
    std::string text_, function_, module_;
};

TracepointPrinter::TracepointPrinter(const Session& session) : session_(session) {}

TracepointPrinter::~TracepointPrinter() = default;

std::string_view TracepointPrinter::text_of(const Sample& sample) {
    if (!impl_)
        impl_ = std::make_unique<Impl>(session_);
    return impl_->text_of(sample);
}

std::optional<std::vector<std::string>> tracepoint_fields(const Attr& attr,
                                                          const TracingData& data) {
    Formats formats(data);
    const tep_event* event = formats.event(attr.config);
    if (event == nullptr)
        return std::nullopt;
    std::vector<std::string> names;
    for (const tep_format_field* field = event->format.fields; field != nullptr;
         field = field->next)
        names.emplace_back(field->name);
    return names;
}

}  // namespace perfx
