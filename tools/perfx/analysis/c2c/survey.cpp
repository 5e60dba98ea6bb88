// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/survey.h"

#include <fmt/core.h>

#include "analysis/c2c/c2c_notes.h"

namespace perfx {

void check_for_contention(const Recording& recording) {
    if (evidence_in(recording) != LineEvidence::data_sources) {
        if (!records_field(recording, PERF_SAMPLE_TIME) ||
            !records_field(recording, PERF_SAMPLE_TID))
            throw Error(fmt::format("the samples in {} do not say when or in which thread they "
                                    "were taken",
                                    recording.name),
                        "record with `perfx c2c record`, and leave the timestamps on");
        return;
    }
    const bool has_address = records_field(recording, PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR);
    if (!has_address || !records_field(recording, PERF_SAMPLE_DATA_SRC))
        throw Error(fmt::format("the samples in {} have no data {}", recording.name,
                                has_address ? "sources" : "addresses"),
                    "record with `perfx c2c record`");
}

ContentionSurvey::ContentionSurvey(Pass& pass, const ContentionChoice& its_choice,
                                   const Selection& selection, double percent_limit,
                                   bool is_baseline)
    : choice(its_choice),
      session(pass.session()),
      namer(session, choice.types, is_baseline),
      finder(ContentionFinder::count(pass, selection, choice.line_size(session.recording()),
                                     {choice.measure, percent_limit})()) {}

const HitMeasure& ContentionSurvey::measure_beside(const ContentionSurvey& other) const {
    const HitMeasure* own = finder.totals().suitable_measure();
    if (finder.totals().evidence != LineEvidence::data_sources)
        return *own;
    for (const HitMeasure* measure :
         {choice.measure, own, other.finder.totals().suitable_measure()}) {
        if (measure != nullptr)
            return *measure;
    }
    return usual_measure(session.recording());
}

ContentionReport ContentionSurvey::report(const HitMeasure& measure, double percent_limit) {
    ContentionReport found = {session, finder.totals(), measure,
                              choice.line_size(session.recording()),
                              choice.coalescing.value_or(Coalescing())};
    found.add_lines(finder.rank(measure, percent_limit), namer);
    return found;
}

}  // namespace perfx
