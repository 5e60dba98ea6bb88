// SPDX-License-Identifier: GPL-2.0
#include "output/export/sample_rows.h"

#include "analysis/query/code_cells.h"
#include "analysis/query/counts.h"
#include "analysis/session/event_labels.h"
#include "analysis/session/tracepoints.h"
#include "table/csv.h"
#include "table/json.h"

namespace perfx {
namespace {

// A column that has the value of a sort key.
struct KeyedColumn {
    std::string_view name;
    std::string_view key;
};

// The columns and their order are an interface. SampleRowPrinter::sample() writes the first ones.
constexpr auto plain_columns = std::to_array<std::string_view>(
    {"event", "time_ns", "unix_time_ns", "cpu", "pid", "tid", "period", "ip", "is_kernel", "symbol",
     "stack", "data_address", "weight", "trace"});
constexpr auto keyed_columns = std::to_array<KeyedColumn>({
    {"host", "host"},
    {"file", "file"},
    {"comm", "comm"},
    {"cgroup", "cgroup"},
    {"dso", "dso"},
    {"build_id", "build_id"},
    {"irq", "irq"},
    {"handler", "handler"},
    {"data_object", "dso_daddr"},
    {"variable", "variable"},
    {"access", "access"},
    {"level", "mem"},
});

std::vector<std::string> sample_column_names() {
    std::vector<std::string> names(plain_columns.begin(), plain_columns.end());
    for (const KeyedColumn& column : keyed_columns)
        names.emplace_back(column.name);
    return names;
}

class SampleRowPrinter : public TimelinePrinter {
public:
    SampleRowPrinter(const Session& session, const SampleRowStyle& style, Resolver& resolver)
        : session_(session), style_(style), resolver_(resolver), tracepoints_(session) {
        for (const std::string& name : sample_column_names()) {
            const bool is_first = starts_.empty();
            starts_.push_back(style.is_json ? (is_first ? "{" : ",") + json_text(name) + ":"
                              : is_first    ? ""
                                            : ",");
        }
        for (const KeyedColumn& column : keyed_columns)
            keys_.push_back(term_named(column.key, false).key);
        for (const RecordedEvent& event : session.recording().events.all())
            events_.push_back(encode(label_of(event, session.recording().features)));
    }

    void sample(const Sample& sample, const Thread& thread, LineBuffer& out) override {
        const RecordedEvent& event = *sample.event;
        const auto& clock = session_.recording().features.clock;
        const Location code = resolver_.code(sample.ip, sample.cpu_mode());
        const bool has_data = event.has(PERF_SAMPLE_ADDR) && sample.addr != 0;
        out_ = &out;
        column_ = 0;
        next() << events_[event.index];
        number(event.has(PERF_SAMPLE_TIME), sample.time);
        number(event.has(PERF_SAMPLE_TIME) && clock,
               clock ? sample.time - clock->time + clock->wall_time : 0);
        number(sample.cpu >= 0, sample.cpu);
        number(sample.pid >= 0, sample.pid);
        number(sample.tid >= 0, sample.tid);
        number(true, sample.period);
        address(event.has(PERF_SAMPLE_IP), sample.ip);
        next() << (sample.cpu_mode() == PERF_RECORD_MISC_KERNEL ? "true" : "false");
        next() << (code.symbol != nullptr ? name_of(*code.symbol) : null_);
        stack(sample);
        address(has_data, sample.addr);
        number(event.has(PERF_SAMPLE_WEIGHT_TYPE) && has_latencies(event), sample.weight);
        next() << (event.attr.type == PERF_TYPE_TRACEPOINT
                       ? encode(std::string(tracepoints_.text_of(sample)))
                       : null_);

        const Location data =
            has_data ? resolver_.named(resolver_.anywhere(sample.addr, sample.cpu_mode()))
                     : Location();
        const Point point = {options_, sample,
                             thread,   code,
                             data,     &session_.topology(),
                             nullptr,  session_.allocations()};
        for (const SortKey* key : keys_) {
            const bool applies = key->is(SortKey::of_data) ? has_data : event.has(key->fields);
            next() << (applies ? value_of(*key, point) : null_);
        }
        out << (style_.is_json ? "}\n" : "\n");
    }

    // These are only for the options that do not go with these formats.
    void origin(const Sample&, const Thread&, LineBuffer&) override {}
    void other_record(const Record&, LineBuffer&) override {}
    void dump_sample(const StoredRecord&, const Sample&, const Thread&, LineBuffer&) override {}
    void dump_other(const StoredRecord&, const RecordOrigin&, LineBuffer&) override {}

private:
    LineBuffer& next() { return *out_ << starts_[column_++]; }
    std::string encode(const Value& value) const {
        return style_.is_json ? json_text(value) : csv_.encode(value);
    }

    template <typename Integer>
    void number(bool is_known, Integer value) {
        if (is_known)
            next().decimal(value);
        else
            next() << null_;
    }

    void address(bool is_known, uint64_t value) {
        const std::string_view quote = style_.is_json ? "\"" : "";
        if (is_known)
            (next() << quote << "0x").hex(value) << quote;
        else
            next() << null_;
    }

    // The result lasts until the next call.
    template <typename Make>
    const std::string& memo(std::array<uint64_t, 1 + max_key_words> key, const Make& make) {
        const auto [number, is_new] = numbers_[key];
        return is_new ? texts_.emplace_back(make()) : texts_[number];
    }

    const std::string& name_of(const Symbol& symbol) {
        return memo({0, reinterpret_cast<uintptr_t>(&symbol)},
                    [&] { return encode(session_.name_of(symbol)); });
    }

    const std::string& value_of(const SortKey& key, const Point& point) {
        KeyWords words{};
        key.words(point, words.data());
        return memo({reinterpret_cast<uintptr_t>(&key), words[0], words[1], words[2]}, [&] {
            const Value value = key.cell({options_, session_, {}}, words).value;
            const auto* count = std::get_if<uint64_t>(&value);
            // A column has one type, and most interrupt sources are named.
            return encode(count != nullptr ? std::to_string(*count) : value);
        });
    }

    // The functions at one address, innermost first, each after a separator.
    std::string names_at(const Location& frame) const {
        std::vector<std::string> names;
        if (frame.symbol != nullptr) {
            for (const SourceFrame& source :
                 session_.frames_at(*frame.binary, frame.executing(), false)) {
                if (source.is_inlined)
                    names.push_back(session_.name_of(*source.function));
            }
        }
        names.push_back(frame_label(frame, session_, false));
        std::string text;
        for (std::string& name : names) {
            if (!style_.is_json)
                std::ranges::replace(name, ';', ':');
            text += style_.is_json ? "," + json_text(name) : ";" + name;
        }
        return text;
    }

    void stack(const Sample& sample) {
        frames_.clear();
        if (sample.event->has(PERF_SAMPLE_CALLCHAIN) && style_.most_frames > 0)
            resolver_.for_each_frame(sample, style_.most_frames, [&](const Location& frame) {
                frames_ += memo({1, reinterpret_cast<uintptr_t>(frame.binary), frame.symbol_address,
                                 frame.is_return},
                                [&] { return names_at(frame); });
            });
        frames_.erase(0, 1);
        if (style_.is_json)
            next() << '[' << frames_ << ']';
        else
            next() << encode(frames_);
    }

    const Session& session_;
    const SampleRowStyle style_;
    Resolver& resolver_;
    TracepointPrinter tracepoints_;
    const KeyOptions options_;
    std::string unused_;
    const CsvWriter csv_{unused_};
    const std::string null_ = encode({});
    // What comes before each column's value.
    std::vector<std::string> starts_;
    std::vector<const SortKey*> keys_;
    std::vector<std::string> events_;
    KeyNumbers numbers_;
    std::vector<std::string> texts_;

    LineBuffer* out_ = nullptr;
    size_t column_ = 0;
    std::string frames_;
};

}  // namespace

std::string sample_rows_heading() {
    std::string line;
    CsvWriter csv(line);
    for (const std::string& name : sample_column_names())
        csv.text(name);
    csv.end_line();
    return line;
}

MakePrinter sample_row_printers(const Session& session, const SampleRowStyle& style) {
    return [&session, style](Resolver& resolver) {
        return std::make_unique<SampleRowPrinter>(session, style, resolver);
    };
}

}  // namespace perfx
