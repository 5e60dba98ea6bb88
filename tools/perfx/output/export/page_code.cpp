// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_code.h"

#include <fmt/core.h>

#include "output/export/page_names.h"

namespace perfx {
namespace {

constexpr size_t most_hot_functions = 20, most_code_events = 4, most_code_rows = 600;
constexpr double least_hot_percent = 0.5;
// A function that is too long keeps this many instructions on each side of its hottest ones.
constexpr size_t code_context = 5;
constexpr std::array<size_t, 1> code_name_widths = {100}, callee_name_widths = {60};

// The texts of rows repeat, so they are cut. A function's own name is whole.
std::string within_a_row(std::string text) {
    constexpr size_t longest = 200;
    if (text.size() <= longest)
        return text;
    size_t end = longest;
    while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80)
        end--;
    return text.replace(end, text.npos, "…");
}

// KASLR moves things by whole pages, so three digits tell nothing. arm64's movk builds an address
// from pieces, which can be short.
void hide_long_numbers(ListedInstruction& one) {
    const size_t most_digits = one.mnemonic == "movk" ? 0 : 3;
    std::string& text = one.operands;
    for (size_t at = text.find("0x"); at != text.npos; at = text.find("0x", at + 1)) {
        const size_t end =
            std::min(text.find_first_not_of("0123456789abcdef", at + 2), text.size());
        if (end - at - 2 > most_digits)
            text.replace(at, end - at, "…");
    }
    // The sign of a distance would say which of two things is higher.
    if (const size_t at = text.find("-…(%rip)"); at != text.npos)
        text.erase(at, 1);
    if (one.referent && one.referent->is_operand && one.referent->name.empty())
        one.referent->name = "…";
}

// The events with the most samples, in the recording's order.
std::vector<uint32_t> busiest_events(const CodeCounts& counts) {
    std::vector<uint32_t> events;
    for (uint32_t event = 0; event < counts.totals.size(); event++) {
        if (counts.totals[event].picked_samples > 0)
            events.push_back(event);
    }
    std::ranges::stable_sort(events, std::greater(),
                             [&](uint32_t event) { return counts.totals[event].picked_samples; });
    events.resize(std::min(events.size(), most_code_events));
    std::ranges::sort(events);
    return events;
}

std::vector<bool> instructions_that_fit(const Annotation& annotation) {
    const size_t count = annotation.instructions.size();
    std::vector<bool> is_kept(count, count <= most_code_rows);
    std::multimap<double, size_t, std::greater<>> hottest;
    for (size_t i = 0; i < count && count > most_code_rows; i++) {
        double share = 0;
        for (size_t event = 0; event < annotation.events.size(); event++)
            share += PercentType().of(annotation.instructions[i].events[event].hits,
                                      annotation.events[event]);
        if (share > 0)
            hottest.emplace(share, i);
    }
    size_t kept = 0;
    for (const auto& [share, hot] : hottest) {
        if (kept + 2 * code_context + 1 > most_code_rows)
            break;
        for (size_t i = hot - std::min(hot, code_context); i <= hot + code_context && i < count;
             i++) {
            kept += is_kept[i] ? 0 : 1;
            is_kept[i] = true;
        }
    }
    return is_kept;
}

Json instruction_row(const AnnotatedInstruction& one, bool hides_numbers) {
    ListedInstruction shown = one;
    if (hides_numbers)
        hide_long_numbers(shown);
    if (shown.referent && !shown.jumps_to) {
        const auto forms = short_forms({shown.referent->name}, callee_name_widths);
        if (!forms[0].empty())
            shown.referent->name = forms[0][0];
    }
    JsonMembers members = {
        {"at", fmt::format("{:x}", one.offset)},
        {"text", within_a_row(fmt::format("{:<6} {}", shown.mnemonic, shown.brief_operands()))}};
    if (one.jumps_to)
        members.push_back({"to", fmt::format("{:x}", *one.jumps_to)});
    std::vector<Json> figures;
    const InstructionHits* busiest = one.events.data();
    for (const InstructionHits& own : one.events) {
        figures.emplace_back(std::vector{own.hits.samples, own.hits.period});
        if (own.hits.samples > busiest->hits.samples)
            busiest = &own;
    }
    if (busiest->hits.samples > 0)
        members.push_back({"hits", figures});
    if (const std::optional<double> latency = busiest->hits.mean_latency())
        members.push_back({"latency", Decimal{*latency, 0}});
    if (!busiest->data.empty())
        members.push_back({"data", within_a_row(data_text(*busiest))});
    return json_object(members);
}

std::vector<Json> code_rows(const Annotation& annotation, bool hides_numbers) {
    const std::vector<bool> is_kept = instructions_that_fit(annotation);
    std::vector<Json> rows;
    const AnnotatedInstruction* line_start = nullptr;
    uint64_t skipped = 0, skipped_samples = 0;
    const auto end_gap = [&] {
        if (skipped > 0)
            rows.push_back(json_object(
                {{"gap", fmt::format("Left out: {}, with {}.", grouped(skipped, "instruction"),
                                     grouped(skipped_samples, "sample"))}}));
        skipped = skipped_samples = 0;
    };
    for (size_t i = 0; i < is_kept.size(); i++) {
        const AnnotatedInstruction& one = annotation.instructions[i];
        if (one.starts_line || !one.line)
            line_start = &one;
        if (!is_kept[i]) {
            skipped++;
            for (const InstructionHits& own : one.events)
                skipped_samples += own.hits.samples;
            continue;
        }
        end_gap();
        if (const AnnotatedInstruction* start = std::exchange(line_start, nullptr);
            start != nullptr && start->line) {
            const std::string& path = start->line->path;
            rows.push_back(json_object(
                {{"line", fmt::format("{}:{}", within_a_row(path.substr(path.rfind('/') + 1)),
                                      start->line->line)},
                 {"source",
                  start->source.empty() ? "" : within_a_row(start->source.back().text)}}));
        }
        rows.push_back(instruction_row(one, hides_numbers));
    }
    end_gap();
    return rows;
}

// A table's row or a frame finds its function by name, so it must know of others with that name.
JsonMembers namesake_members(const CodeCounts& counts, const SampledFunction& function) {
    bool anywhere = false, in_binary = false;
    for (const SampledFunction& other : counts.functions) {
        if (&other != &function && other.symbol->name == function.symbol->name) {
            anywhere = true;
            in_binary |= other.binary->namesake == function.binary->namesake;
        }
    }
    return {{"has_namesake", anywhere}, {"has_namesake_in_binary", in_binary}};
}

}  // namespace

Json hot_code_json(const Session& session, const CodeCounts& counts, const CodeStyle& style,
                   KernelMask& mask) {
    const std::vector<uint32_t> events = busiest_events(counts);
    std::vector<const SampledFunction*> hot = counts.hottest_first(events, least_hot_percent);
    hot.resize(std::min(hot.size(), most_hot_functions));
    Annotator annotator(session, counts,
                        {.with_source = style.detail == CodeDetail::source,
                         .prefix = {},
                         .with_lines = style.detail != CodeDetail::instructions,
                         .may_download = false});
    std::vector<Json> functions;
    for (const SampledFunction* function : hot) {
        const Annotation annotation = annotator.annotate(*function, events);
        const bool hides_numbers = annotation.binary->is_of_the_kernel() && !style.shows_private;
        const std::string name = mask.text(annotation.name);
        std::vector<Json> figures;
        figures.reserve(events.size());
        for (const AnnotatedEvent& event : annotation.events)
            figures.push_back(json_object({{"name", event.label},
                                           {"samples", event.of_function.samples},
                                           {"period", event.of_function.period},
                                           {"whole", event.whole.period}}));
        std::vector<std::string> notes = annotation.notes;
        if (hides_numbers && !annotation.instructions.empty())
            notes.emplace_back("Long numbers are left out, as they can tell where the kernel is.");
        JsonMembers members = namesake_members(counts, *function);
        members.insert(members.end(), {{"name", name},
                                       {"short", short_forms({name}, code_name_widths)[0]},
                                       {"binary", mask.text(function->binary->short_name)},
                                       {"events", figures},
                                       {"notes", notes},
                                       {"rows", code_rows(annotation, hides_numbers)}});
        if (const Advice& why = annotation.why_missing; annotation.instructions.empty())
            members.push_back({"missing", missing_view({mask.text(why.message), why.hint})});
        functions.push_back(json_object(members));
    }
    return json_object(
        {{"functions", functions},
         {"measure", style.by_weight ? "weight" : "period"},
         {"left_out",
          counts.functions.size() > hot.size()
              ? fmt::format("Not on this page: {}. `perfx annotate` has them all.",
                            grouped(counts.functions.size() - hot.size(), "further function"))
              : ""}});
}

}  // namespace perfx
