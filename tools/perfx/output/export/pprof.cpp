// SPDX-License-Identifier: GPL-2.0
#include "output/export/pprof.h"

#include <fmt/core.h>

#include "analysis/query/frame_sources.h"
#include "analysis/session/event_labels.h"
#include "base/error.h"
#include "base/text.h"
#include "output/export/gzip.h"
#include "output/export/protobuf.h"

namespace perfx {
namespace {

// The fields of profile.proto's messages.
// clang-format off
namespace in_profile {
enum : unsigned { sample_type = 1, sample, mapping, location, function, string_table,
                  time_nanos = 9, duration_nanos, period_type, comment = 13, default_sample_type };
}
namespace in_value_type { enum : unsigned { type = 1, unit }; }
namespace in_sample { enum : unsigned { location_id = 1, value, label }; }
namespace in_label { enum : unsigned { key = 1, str, num, num_unit }; }
namespace in_mapping {
enum : unsigned { id = 1, memory_start, memory_limit, file_offset, filename, build_id,
                  has_functions, has_filenames, has_line_numbers, has_inline_frames };
}
namespace in_location { enum : unsigned { id = 1, mapping_id, address, line }; }
namespace in_line { enum : unsigned { function_id = 1, line }; }
namespace in_function { enum : unsigned { id = 1, name, system_name, filename }; }
// clang-format on

// The format gives every stack a value of every sample type, and pprof keeps 8 bytes for each.
constexpr uint64_t max_values = 250'000'000;

bool has_weights(const RecordedEvent& event) {
    return has_latencies(event) && event.has(PERF_SAMPLE_WEIGHT_TYPE);
}

std::string_view unit_of_period(const RecordedEvent& event) {
    return is_clock(event.attr) ? "nanoseconds" : "count";
}

bool is_program(const Binary& binary) {
    return binary.is(ObjectSpec::Kind::file) && !binary.short_name.ends_with(".so") &&
           binary.short_name.find(".so.") == std::string::npos;
}

class PprofWriter {
public:
    PprofWriter(const Session& session, const Stacks& stacks, const PprofStyle& style,
                KernelMask& mask, const Sink& sink)
        : session_(session),
          recording_(session.recording()),
          stacks_(stacks),
          style_(style),
          mask_(mask),
          gzip_(sink),
          sources_(stacks.frames, session),
          location_ids_(stacks.frames.size()) {
        string_id("");
    }

    void write() {
        add_sample_types();
        if (stacks_.all.size() * value_count_ > max_values)
            throw Error(fmt::format("the profile is past the limit of {} million values: it has {} "
                                    "stacks, and its events make {} sample types",
                                    max_values / 1'000'000, stacks_.all.size(), value_count_),
                        "leave out callers with -g none, filter with --comms or --time, or use "
                        "--format json");
        add_samples();
        add_mappings();
        add_times();
        for (const std::string& comment : style_.comments)
            out_.number(in_profile::comment, string_id(comment));
        gzip_.write(out_.encoded());
        gzip_.finish();
    }

private:
    struct MappingUse {
        const Mapping* mapping;
        uint64_t id;
        // The kernel has code beyond the mapping that it records.
        uint64_t start, limit;
        uint64_t file_offset;
        uint64_t samples = 0;
        bool has_functions = false;
        bool has_lines = false;
        bool has_inlined_calls = false;
    };

    // A string of proto3 must be UTF-8, and pprof prints names to terminals as they are.
    uint64_t string_id(std::string_view text) {
        const auto [entry, is_new] =
            strings_.try_emplace(printable(mask_.text(text)), strings_.size());
        if (is_new)
            out_.bytes(in_profile::string_table, entry->first);
        return entry->second;
    }

    ProtoMessage value_type(std::string_view type, std::string_view unit) {
        ProtoMessage message;
        message.number(in_value_type::type, string_id(type));
        return message.number(in_value_type::unit, string_id(unit));
    }

    // Events without samples have them too, since pprof compares only profiles of equal types.
    void add_sample_types() {
        const std::vector<RecordedEvent>& events = recording_.events.all();
        const auto is_shown = [&](const RecordedEvent& event) {
            return event.takes_samples() || stacks_.totals[event.index].samples > 0;
        };
        const bool has_several = std::ranges::count_if(events, is_shown) > 1;
        std::map<std::string, unsigned> uses;
        first_values_.resize(events.size());
        for (const RecordedEvent& event : events) {
            if (!is_shown(event))
                continue;
            std::string name = label_of(event, recording_.features);
            if (const unsigned use = ++uses[name]; use > 1)
                name += fmt::format("#{}", use);
            const std::string prefix = has_several ? name + "_" : "";
            const auto add = [&](const char* type, std::string_view unit) {
                out_.message(in_profile::sample_type, value_type(prefix + type, unit));
                value_count_++;
            };
            first_values_[event.index] = value_count_;
            add("samples", "count");
            add("period", unit_of_period(event));
            if (has_weights(event))
                add("weight", "cycles");
            if (event.index != stacks_.leading_event)
                continue;
            const bool by_weight = style_.by_weight && has_weights(event);
            out_.number(in_profile::default_sample_type,
                        string_id(prefix + (by_weight ? "weight" : "period")));
            out_.message(in_profile::period_type, value_type(name, unit_of_period(event)));
        }
        // pprof refuses a profile that has none.
        if (value_count_ == 0)
            out_.message(in_profile::sample_type, value_type("samples", "count"));
    }

    // As a part of a sample. It is empty for what is unknown.
    ProtoMessage label_for(const Term& term, const Cell& cell) {
        if (cell.value.index() == 0 || cell.text == "N/A" || cell.value == Value(int64_t{-1}))
            return {};
        ProtoMessage label;
        const uint64_t key = string_id(term.name);
        label.number(in_label::key, key);
        std::optional<uint64_t> number;
        if (const auto* id = std::get_if<int64_t>(&cell.value))
            number = *id;
        else if (const auto* count = std::get_if<uint64_t>(&cell.value))
            number = *count;
        // Softirqs and vectors have no numbers, and a label keeps to one type.
        if (number && term.name != "irq")
            // Without a unit, pprof takes a label of 0 for none.
            label.number(in_label::num, *number).number(in_label::num_unit, key);
        else if (const auto* text = std::get_if<std::string>(&cell.value))
            label.number(
                in_label::str,
                string_id(term.key->is(SortKey::physical) ? mask_.physical_text(*text) : *text));
        else
            label.number(in_label::str, string_id(trim(cell.text)));
        return ProtoMessage().message(in_sample::label, label);
    }

    void add_samples() {
        std::vector<std::vector<ProtoMessage>> labels(stacks_.labels.size());
        for (size_t i = 0; i < labels.size(); i++) {
            for (const Cell& cell : stacks_.labels[i])
                labels[i].push_back(label_for(style_.labels[i], cell));
        }
        const auto signed_value = [](uint64_t sum) { return std::min<uint64_t>(sum, INT64_MAX); };
        std::vector<uint64_t> locations, values;
        ProtoMessage sample;
        for (const Stack& stack : stacks_.all) {
            locations.clear();
            for (const uint32_t frame : stack.frames)
                locations.push_back(location_id(frame));
            if (const Location& leaf = stacks_.frames[stack.frames[0]]; leaf.mapping != nullptr)
                use_of(*leaf.mapping).samples += stack.samples;
            values.assign(value_count_, 0);
            stack.events.for_each([&](uint32_t event) {
                const size_t first = first_values_[event];
                values[first] = signed_value(stack.samples);
                values[first + 1] = signed_value(stack.period);
                if (has_weights(recording_.events.all()[event]))
                    values[first + 2] = signed_value(stack.weight);
            });
            sample.clear();
            sample.packed(in_sample::location_id, locations).packed(in_sample::value, values);
            for (size_t i = 0; i < labels.size(); i++)
                sample.merge(labels[i][stack.labels[i]]);
            out_.message(in_profile::sample, sample);
            if (out_.encoded().size() >= size_t{1} << 16) {
                gzip_.write(out_.encoded());
                out_.clear();
            }
        }
    }

    MappingUse& use_of(const Mapping& mapping) {
        const std::array<uint64_t, 4> key = {mapping.binary->number, mapping.start, mapping.end,
                                             mapping.file_offset};
        const auto [number, is_new] = mapping_numbers_[key];
        // A mapping that the mask moves gets its bounds from its locations alone.
        const bool moves = mask_.moves(mapping);
        if (is_new)
            mappings_.push_back({&mapping, uint64_t{number} + 1, moves ? UINT64_MAX : mapping.start,
                                 moves ? 0 : mapping.end, moves ? 0 : mapping.file_offset});
        return mappings_[number];
    }

    uint64_t location_id(uint32_t number) {
        uint64_t& id = location_ids_[number];
        if (id != 0)
            return id;
        id = ++location_count_;
        const Location& frame = stacks_.frames[number];
        const uint64_t address = mask_.code_address(frame);
        ProtoMessage location;
        location.number(in_location::id, id).number(in_location::address, address);
        if (frame.mapping != nullptr) {
            MappingUse& use = use_of(*frame.mapping);
            use.start = std::min(
                use.start, mask_.moves(*frame.mapping) ? KernelMask::start_of(address) : address);
            use.limit = std::max(use.limit, address + 1);
            location.number(in_location::mapping_id, use.id);
            for (const SourceFrame& source : sources_[number]) {
                if (frame.symbol != nullptr)
                    location.message(
                        in_location::line,
                        line_of(source.is_inlined ? *source.function : *frame.symbol, source, use));
            }
        }
        out_.message(in_profile::location, location);
        return id;
    }

    ProtoMessage line_of(const Symbol& function, const SourceFrame& frame, MappingUse& use) {
        const SourceLine source = frame.line.value_or(SourceLine{});
        use.has_inlined_calls |= frame.is_inlined;
        use.has_functions = true;
        use.has_lines |= source.line != 0;
        ProtoMessage line;
        line.number(in_line::function_id, function_id(function, source.path));
        return line.number(in_line::line, source.line);
    }

    uint64_t function_id(const Symbol& symbol, const std::string& path) {
        const uint64_t file = string_id(path);
        const auto [number, is_new] =
            functions_[std::array<uint64_t, 2>{reinterpret_cast<uintptr_t>(&symbol), file}];
        const uint64_t id = uint64_t{number} + 1;
        if (!is_new)
            return id;
        const std::string name = session_.name_of(symbol);
        ProtoMessage function;
        function.number(in_function::id, id).number(in_function::name, string_id(name));
        // Where the two are equal, pprof cuts whatever is in brackets out of the name.
        if (name != symbol.name)
            function.number(in_function::system_name, string_id(symbol.name));
        out_.message(in_profile::function, function.number(in_function::filename, file));
        return id;
    }

    void add_mappings() {
        // pprof takes the first for the main program.
        std::ranges::stable_sort(mappings_, std::greater(), [](const MappingUse& use) {
            return std::pair(is_program(*use.mapping->binary), use.samples);
        });
        for (const MappingUse& use : mappings_) {
            const Binary& binary = *use.mapping->binary;
            ProtoMessage mapping;
            mapping.number(in_mapping::id, use.id)
                .number(in_mapping::memory_start, use.start)
                .number(in_mapping::memory_limit, use.limit)
                .number(in_mapping::file_offset, use.file_offset)
                .number(in_mapping::filename, string_id(binary.long_name))
                .number(in_mapping::has_functions, use.has_functions)
                .number(in_mapping::has_filenames, use.has_lines)
                .number(in_mapping::has_line_numbers, use.has_lines)
                .number(in_mapping::has_inline_frames, use.has_inlined_calls);
            if (binary.spec)
                mapping.number(in_mapping::build_id, string_id(binary.spec->build_id));
            out_.message(in_profile::mapping, mapping);
        }
    }

    void add_times() {
        const Scan& scan = recording_.scan;
        if (scan.first_sample_time > scan.last_sample_time)
            return;
        out_.number(in_profile::duration_nanos, scan.last_sample_time - scan.first_sample_time);
        if (const auto& clock = recording_.features.clock)
            out_.number(in_profile::time_nanos,
                        clock->wall_time + scan.first_sample_time - clock->time);
    }

    const Session& session_;
    const Recording& recording_;
    const Stacks& stacks_;
    const PprofStyle& style_;
    KernelMask& mask_;
    GzipWriter gzip_;
    const FrameSources sources_;
    // The part of the profile that has yet to be compressed. Its fields can come in any order.
    ProtoMessage out_;

    std::unordered_map<std::string, uint64_t> strings_;
    // By the event's index.
    std::vector<size_t> first_values_;
    size_t value_count_ = 0;
    // For each frame. It is 0 until it is written.
    std::vector<uint64_t> location_ids_;
    uint64_t location_count_ = 0;
    KeyNumbers functions_, mapping_numbers_;
    std::vector<MappingUse> mappings_;
};

}  // namespace

std::vector<Term> pprof_labels(const Recording& recording, const std::vector<Term>& more) {
    std::vector<Term> labels;
    for (const std::string_view name : split("comm tgid tid cpu irq mem snoop tlb", " ")) {
        Term term = term_named(name, false);
        // To perf's --sort a pid is a thread, and to everyone else a process.
        term.name = name == "tgid" ? "pid" : name;
        if (records_field(recording, term.key->fields))
            labels.push_back(term);
    }
    for (const Term& term : more) {
        if (term.key != nullptr && std::ranges::count(labels, term.key, &Term::key) == 0)
            labels.push_back(term);
    }
    return labels;
}

void write_pprof(const Session& session, const Stacks& stacks, const PprofStyle& style,
                 KernelMask& mask, const Sink& sink) {
    PprofWriter(session, stacks, style, mask, sink).write();
}

}  // namespace perfx
