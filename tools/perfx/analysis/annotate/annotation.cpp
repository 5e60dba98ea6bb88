// SPDX-License-Identifier: GPL-2.0
#include "analysis/annotate/annotation.h"

#include <fmt/format.h>

#include "analysis/session/event_labels.h"
#include "analysis/types/access_typer.h"

namespace perfx {
namespace {

constexpr unsigned most_leading_lines = 4;
constexpr size_t most_data_names = 3;

MachineCode machine_code_of(const Session& session, const SampledFunction& function,
                            bool may_download) {
    if (const Object* object = session.symbols_of(*function.binary))
        return object->code_of(*function.symbol, may_download);
    return missing_code("code that the kernel made while it ran is not in the recording",
                        "for a BPF program that is still loaded, run `bpftool prog dump jited`");
}

// Whether a line with no code of its own can be the start of the statement or heading below it.
bool leads_on(std::string_view text) {
    return !text.empty() && !text.ends_with(';') && !text.ends_with('}') &&
           !text.starts_with('#') && !text.starts_with("//") && !text.ends_with("*/");
}

}  // namespace

Annotation Annotator::annotate(const SampledFunction& function, std::span<const uint32_t> events) {
    const Recording& recording = session_.recording();
    Annotation annotation;
    annotation.name = session_.name_of(*function.symbol);
    annotation.binary = function.binary;
    for (const uint32_t event : events)
        annotation.events.push_back({label_of(recording.events.all()[event], recording.features),
                                     function.total_of(event), counts_.totals[event]});

    const MachineCode code = machine_code_of(session_, function, options_.may_download);
    if (code.bytes.empty()) {
        annotation.why_missing = code.why_missing;
        return annotation;
    }
    const std::optional<Architecture> architecture =
        code.machine != 0 ? architecture_of_elf(code.machine)
                          : architecture_of_uname(recording.features.architecture);
    if (!architecture) {
        annotation.why_missing = {
            fmt::format("{} has code for neither x86-64 nor arm64", code.path),
            "run Linux's own `perf annotate`, with an objdump for that architecture"};
        return annotation;
    }
    std::vector<ListedInstruction> listed;
    try {
        listed =
            disassemble_function(session_, *function.binary, code, *architecture, options_.syntax);
    } catch (const Error& error) {
        // The disassembler is a library that may not be installed.
        annotation.why_missing = {error.what(), error.hint()};
        return annotation;
    }
    annotation.code_path = code.path;
    annotation.section = code.section;
    for (ListedInstruction& one : listed)
        annotation.instructions.push_back(
            {std::move(one), {}, false, {}, std::vector<InstructionHits>(events.size())});
    add_samples(function, events, annotation);
    if (options_.with_lines)
        add_lines(function, annotation);
    if (options_.with_source)
        add_source(annotation);
    if (options_.with_types)
        add_types(function, annotation);
    return annotation;
}

void Annotator::add_types(const SampledFunction& function, Annotation& annotation) const {
    AccessTyper typer(session_);
    for (AnnotatedInstruction& one : annotation.instructions) {
        const TypedAccess& access = typer.of(
            {.symbol_address = function.symbol->start + one.offset, .binary = function.binary}, {});
        if (access.place.type != nullptr)
            one.data_type = type_offset_text(access);
    }
}

void Annotator::add_samples(const SampledFunction& function, std::span<const uint32_t> events,
                            Annotation& annotation) const {
    auto& instructions = annotation.instructions;
    uint64_t inside = 0, beyond = 0;
    for (const SampledFunction::Spot& spot : function.spots) {
        const auto event = std::ranges::find(events, spot.event);
        if (event == events.end())
            continue;
        AnnotatedInstruction& instruction = *std::prev(
            std::ranges::upper_bound(instructions, spot.offset, {}, &ListedInstruction::offset));
        if (spot.offset - instruction.offset >= instruction.bytes.size()) {
            beyond += spot.hits.samples;
            continue;
        }
        inside += spot.offset != instruction.offset ? spot.hits.samples : 0;
        InstructionHits& own = instruction.events[static_cast<size_t>(event - events.begin())];
        own.hits += spot.hits;
        if (!spot.data)
            continue;
        const std::string& name = counts_.data_names[*spot.data];
        const auto known = std::ranges::find(own.data, name, &DataHits::name);
        (known != own.data.end() ? *known : own.data.emplace_back(DataHits{name, {}})).hits +=
            spot.hits;
    }
    for (AnnotatedInstruction& instruction : instructions) {
        for (InstructionHits& own : instruction.events)
            std::ranges::sort(own.data, [](const DataHits& a, const DataHits& b) {
                return std::tie(b.hits.samples, a.name) < std::tie(a.hits.samples, b.name);
            });
    }
    if (inside > 0)
        annotation.notes.push_back(fmt::format(
            "Samples inside an instruction, so the code that ran may differ from this: {}.",
            inside));
    if (beyond > 0)
        annotation.notes.push_back(
            fmt::format("Samples beyond the last instruction, which no line has: {}.", beyond));
}

void Annotator::add_lines(const SampledFunction& function, Annotation& annotation) const {
    const Object& object = *session_.symbols_of(*function.binary);
    if (!options_.may_download && object.awaits_download()) {
        annotation.notes.emplace_back(
            "Its source lines are not on this machine. `perfx annotate` asks debuginfod for them.");
        return;
    }
    const SourceLine* last = nullptr;
    for (AnnotatedInstruction& instruction : annotation.instructions) {
        instruction.line = object.source_line(function.symbol->start + instruction.offset);
        const SourceLine* line = instruction.line ? &*instruction.line : nullptr;
        instruction.starts_line = line != nullptr && (last == nullptr || last->line != line->line ||
                                                      last->path != line->path);
        last = line;
    }
}

void Annotator::add_source(Annotation& annotation) {
    // The lines that have code in this function, and those that have been shown.
    std::set<std::pair<std::string_view, unsigned>> taken;
    for (const AnnotatedInstruction& instruction : annotation.instructions) {
        if (instruction.line)
            taken.emplace(instruction.line->path, instruction.line->line);
    }
    for (AnnotatedInstruction& instruction : annotation.instructions) {
        if (!instruction.line || !instruction.starts_line)
            continue;
        const std::string& path = instruction.line->path;
        const unsigned own = instruction.line->line;
        for (unsigned number = own; own - number <= most_leading_lines; number--) {
            const auto text = files_.line(*annotation.binary, path, number);
            if (!text ||
                (number != own && !(leads_on(*text) && taken.emplace(path, number).second)))
                break;
            std::string spaced(*text);
            std::ranges::replace(spaced, '\t', ' ');
            instruction.source.insert(instruction.source.begin(), {number, std::move(spaced)});
        }
    }
}

std::string data_text(const InstructionHits& of_event) {
    uint64_t all = 0;
    for (const DataHits& data : of_event.data)
        all += data.hits.samples;
    std::vector<std::string> parts;
    for (const DataHits& data : of_event.data) {
        if (parts.size() == most_data_names) {
            parts.push_back(fmt::format("{} more", of_event.data.size() - most_data_names));
            break;
        }
        parts.push_back(fmt::format("{} {:.0f}%", data.name, percent_of(data.hits.samples, all)));
    }
    return fmt::to_string(fmt::join(parts, ", "));
}

std::string access_text(const InstructionHits& of_event) {
    const std::optional<double> latency = of_event.hits.mean_latency();
    const std::string data = data_text(of_event);
    return latency ? fmt::format("latency {:.0f}{}{}", *latency, data.empty() ? "" : "; ", data)
                   : data;
}

}  // namespace perfx
