// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/type_text.h"

#include <fmt/core.h>

#include "base/text.h"
#include "output/perf_text/call_graph_text.h"

namespace perfx {
namespace {

class TypeProfileText {
public:
    TypeProfileText(const TypeProfile& profile, uint64_t line_size, const AnnotationStyle& style)
        : profile_(profile),
          style_(style),
          line_size_(line_size),
          figure_width_(style.figure == AnnotationStyle::Figure::period ? 11 : 7),
          width_((figure_width_ + 1) * profile.events.size()) {}

    std::string make() {
        uint64_t samples = 0;
        for (const AnnotatedEvent& event : profile_.events)
            samples += event.of_function.samples;
        out_ =
            fmt::format("Annotate type: '{}' in {} ({} samples):\n", printable(profile_.whole.type),
                        printable(profile_.binary->long_name), samples);
        for (size_t i = 0; i < profile_.events.size() && profile_.events.size() > 1; i++)
            out_ += fmt::format(" event[{}] = {}\n", i, printable(profile_.events[i].label));
        out_ += fmt::format(
            "{:=<76}\n{:>{}} {:>10} {:>10}  field\n", "",
            std::array{"Percent", "Samples", "Period"}.at(static_cast<size_t>(style_.figure)),
            width_, "offset", "size");
        add_field(profile_.whole, 0);
        return out_ + '\n';
    }

private:
    static constexpr size_t place_width = 24;

    // This is C's "%#10x".
    static std::string column(uint64_t number) {
        return number == 0 ? fmt::format("{:10}", 0) : fmt::format("{:#10x}", number);
    }

    std::string figure_text(const Hits& hits, const AnnotatedEvent& event) const {
        using enum AnnotationStyle::Figure;
        const double share = style_.percent_type.of(hits, event);
        const std::string text =
            style_.figure == percent
                ? fmt::format(" {:7.2f}", share)
                : fmt::format(" {:{}}", style_.figure == period ? hits.period : hits.samples,
                              figure_width_);
        return style_.color ? colored(text, share) : text;
    }

    // A boundary inside a field is told before the next one.
    void add_boundary(uint64_t offset, size_t indent) {
        const uint64_t line = offset / line_size_, past = offset % line_size_;
        if (line <= line_)
            return;
        line_ = line;
        out_ += fmt::format("{:{}}/* --- cache line {} at {:#x}{} --- */\n", "",
                            width_ + place_width + indent, line, line * line_size_,
                            past == 0 ? "" : fmt::format(", {} ago", counted(past, "byte")));
    }

    void add_field(const ProfiledField& field, size_t indent) {
        using enum ProfiledField::Kind;
        add_boundary(field.offset, indent);
        for (size_t i = 0; i < field.hits.size(); i++)
            out_ += figure_text(field.hits[i], profile_.events[i]);
        out_ += fmt::format("{:{}} {} {}  {:{}}", "", field.hits.empty() ? width_ : 0,
                            column(field.offset), column(field.size), "", indent);
        if (field.kind == hole || field.kind == padding) {
            out_ += fmt::format("/* {}: {} */\n", field.kind == hole ? "hole" : "padding",
                                counted(field.size, "byte"));
            return;
        }
        out_ += fmt::format("{}\t{}{}", printable(field.type),
                            field.kind == base ? "(base)" : printable(field.name),
                            field.bits != 0 ? fmt::format(":{}", field.bits) : "");
        if (!field.fields.empty()) {
            out_ += " {\n";
            for (const ProfiledField& inner : field.fields)
                add_field(inner, indent + 4);
            out_ += fmt::format("{:{}}}}", "", width_ + place_width + indent);
        }
        out_ += ";\n";
    }

    const TypeProfile& profile_;
    const AnnotationStyle& style_;
    const uint64_t line_size_;
    // Of one event's figure, and of all figures.
    const size_t figure_width_, width_;
    // The last cache line that was named.
    uint64_t line_ = 0;
    std::string out_;
};

}  // namespace

std::string type_profile_text(const TypeProfile& profile, uint64_t line_size,
                              const AnnotationStyle& style) {
    return TypeProfileText(profile, line_size, style).make();
}

std::string typing_counts_text(std::string_view event, std::span<const TypingCount> counts) {
    uint64_t total = 0, typed = 0;
    std::string rows;
    for (const TypingCount& count : counts) {
        total += count.samples;
        typed += count.is_typed ? count.samples : 0;
        if (count.samples > 0)
            rows += fmt::format("{:10} : {}\n", count.samples, count.name);
    }
    return fmt::format(
        "Annotate data type stats for {}:\ntotal {}, ok {} ({:.1f}%), bad {} "
        "({:.1f}%)\n{:-<59}\n{}\n",
        printable(event), total, typed, percent_of(typed, total), total - typed,
        percent_of(total - typed, total), "", rows);
}

}  // namespace perfx
