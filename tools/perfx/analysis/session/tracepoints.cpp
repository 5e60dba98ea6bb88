// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/tracepoints.h"

#include <traceevent/event-parse.h>

#include "analysis/session/event_labels.h"
#include "analysis/session/trace_formats.h"

namespace perfx {

class TracepointPrinter::Impl {
public:
    explicit Impl(const Session& session)
        : formats_(session.recording().features.tracing), resolver_(session, true) {
        tep_set_function_resolver(formats_.handle(), name_function, this);
    }

    std::string_view text_of(const Sample& sample) {
        resolver_.enter(sample);
        if (const auto text = formats_.text_of(sample.event->attr.config, sample.raw, sample.cpu))
            return *text;
        return raw_ = "raw=" + hex_of(sample.raw);
    }

    std::optional<std::string_view> field_of(const Sample& sample, const std::string& name) {
        resolver_.enter(sample);
        return formats_.field_of(sample.event->attr.config, sample.raw, sample.cpu, name);
    }

private:
    static char* name_function(void* self, unsigned long long* address, char** module) {
        Impl& impl = *static_cast<Impl*>(self);
        const Location location = impl.resolver_.code(*address, PERF_RECORD_MISC_KERNEL);
        if (location.symbol == nullptr)
            return nullptr;
        *address -= location.symbol_address - location.symbol->start;
        impl.module_ = location.binary->short_name;
        *module = location.binary->is(ObjectSpec::Kind::module) ? impl.module_.data() : nullptr;
        return (impl.function_ = location.symbol->name).data();
    }

    TraceFormats formats_;
    Resolver resolver_;
    std::string raw_, function_, module_;
};

TracepointPrinter::TracepointPrinter(const Session& session) : session_(session) {}

TracepointPrinter::~TracepointPrinter() = default;

std::string_view TracepointPrinter::text_of(const Sample& sample) {
    if (!impl_)
        impl_ = std::make_unique<Impl>(session_);
    return impl_->text_of(sample);
}

std::optional<std::string_view> TracepointPrinter::field_of(const Sample& sample,
                                                            const std::string& name) {
    if (sample.event->attr.type != PERF_TYPE_TRACEPOINT)
        return std::nullopt;
    if (!impl_)
        impl_ = std::make_unique<Impl>(session_);
    return impl_->field_of(sample, name);
}

std::vector<std::pair<std::string, std::string>> tracepoint_fields(const Recording& recording) {
    std::vector<std::pair<std::string, std::string>> fields;
    TraceFormats formats(recording.features.tracing);
    for (const RecordedEvent& event : recording.events.all()) {
        const auto names = event.attr.type == PERF_TYPE_TRACEPOINT
                               ? formats.field_names(event.attr.config)
                               : std::nullopt;
        for (const std::string& name : names.value_or(std::vector<std::string>()))
            fields.emplace_back(label_of(event, recording.features), name);
    }
    return fields;
}

}  // namespace perfx
