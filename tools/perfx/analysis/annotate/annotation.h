// SPDX-License-Identifier: GPL-2.0
// A function's instructions and source, with their samples.
//
// code_counts.h adds up the samples by address, in pass 2. Then each function that is to be shown
// gets its bytes from symbols/code.h, and disassembly.h cuts those into instructions and names
// their targets. This header joins the three: a sample goes to the instruction that holds its
// address, and a source line comes before each run of instructions that it gave rise to.
#pragma once

#include "analysis/annotate/code_counts.h"
#include "analysis/annotate/disassembly.h"
#include "analysis/annotate/source_files.h"
#include "model/advice.h"

namespace perfx {

struct DataHits {
    std::string name;
    Hits hits;
};

struct InstructionHits {
    Hits hits;
    // The variables and mappings that it touched, those with the most samples first.
    std::vector<DataHits> data;
};

struct ShownSource {
    unsigned number;
    std::string text;
};

struct AnnotatedInstruction : ListedInstruction {
    // Its path is whole.
    std::optional<SourceLine> line;
    // It has another line than the instruction before it.
    bool starts_line = false;
    // Only then it has text: its own line last, after any that lead up to it and have no code.
    std::vector<ShownSource> source;
    // In the order of Annotation::events.
    std::vector<InstructionHits> events;
    // Only `with_types`: what it accesses, as the sort key `typeoff` has it. It is empty if
    // unknown.
    std::string data_type = {};
};

struct AnnotatedEvent {
    std::string label;
    Hits of_function;
    // What counts as 100% of the event.
    EventTotals whole;
};

struct PercentType {
    bool is_global = false;
    bool of_samples = false;

    double of(const Hits& hits, const AnnotatedEvent& event) const {
        if (of_samples)
            return percent_of(hits.samples,
                              is_global ? event.whole.samples : event.of_function.samples);
        return percent_of(hits.period, is_global ? event.whole.period : event.of_function.period);
    }
};

struct Annotation {
    std::string name;
    const Binary* binary = nullptr;
    std::vector<AnnotatedEvent> events;

    // If there are none, `why_missing` says why.
    std::vector<AnnotatedInstruction> instructions;
    Advice why_missing;
    // Where the code was read from. The section can be empty.
    std::string code_path;
    std::string section;
    // What the reader must know of this listing, as whole sentences.
    std::vector<std::string> notes;
};

struct AnnotationOptions {
    isa::Syntax syntax = isa::Syntax::att;
    // Without it, instructions still have their lines' numbers.
    bool with_source = true;
    SourcePrefix prefix;
    bool with_lines = true;
    // Whether a debug file or vmlinux may be downloaded for the listing alone.
    bool may_download = true;
    bool with_types = false;
};

// One thread at a time may use it.
class Annotator {
public:
    // Keeps both references.
    Annotator(const Session& session, const CodeCounts& counts, const AnnotationOptions& options)
        : session_(session), counts_(counts), options_(options), files_(session, options.prefix) {}

    Annotation annotate(const SampledFunction& function, std::span<const uint32_t> events);

private:
    void add_samples(const SampledFunction& function, std::span<const uint32_t> events,
                     Annotation& annotation) const;
    void add_lines(const SampledFunction& function, Annotation& annotation) const;
    void add_types(const SampledFunction& function, Annotation& annotation) const;
    void add_source(Annotation& annotation);

    const Session& session_;
    const CodeCounts& counts_;
    const AnnotationOptions options_;
    SourceFiles files_;
};

// "latency 142; table (db) 75%, [heap] 25%", or what of that the instruction has.
std::string access_text(const InstructionHits& of_event);
// The second half of that.
std::string data_text(const InstructionHits& of_event);

}  // namespace perfx
