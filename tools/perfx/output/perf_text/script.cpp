// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/script.h"

#include <fmt/core.h>

#include "base/text.h"
#include "output/perf_text/record_text.h"

namespace perfx {
namespace {

class ScriptPrinter : public TimelinePrinter {
public:
    ScriptPrinter(const Session& session, const SampleStyle& style, Resolver& resolver)
        : session_(session),
          resolver_(resolver),
          records_cpu_(records_field(session.recording(), PERF_SAMPLE_CPU)),
          text_(session, style, resolver) {}

    void sample(const Sample& sample, const Thread& thread, LineBuffer& out) override {
        text_.append(sample, thread, out);
    }
    void origin(const Sample& sample, const Thread& thread, LineBuffer& out) override {
        text_.append_start(sample, thread, out);
    }
    void other_record(const Record& record, LineBuffer& out) override {
        out << record_summary(record);
    }

    void dump_sample(const StoredRecord& stored, const Sample& sample, const Thread& thread,
                     LineBuffer& out) override {
        dump_bytes(stored, sample.cpu, sample.time, out);
        const Binary* binary = resolver_.code(sample.ip, sample.cpu_mode()).binary;
        out << sample_details(sample, session_.recording().features.architecture)
            << fmt::format(" ... thread: {}:{}\n ...... dso: {}\n",
                           printable(session_.history().name_of(thread.comm)), sample.tid,
                           binary != nullptr ? printable(binary->long_name) : "<not found>");
    }

    void dump_other(const StoredRecord& stored, const RecordOrigin& origin,
                    LineBuffer& out) override {
        const Record& record = stored.record;
        dump_bytes(stored, origin.cpu, origin.time, out);
        out << record_summary(record);
        if (record.type == record_type::auxtrace && session_.spe())
            out << spe_dump(bytes_of(
                stored.input.read(stored.offset + record.size, record.length - record.size)));
    }

private:
    void dump_bytes(const StoredRecord& stored, int cpu, uint64_t time, LineBuffer& out) const {
        const Record& record = stored.record;
        out << fmt::format("\n{:#x}@{} [{:#x}]: event: {}\n", stored.offset,
                           printable(stored.input.name()), record.size, record.type)
            << hex_dump(record);
        if (records_cpu_)
            out.decimal(std::max(cpu, 0)) << ' ';
        out << fmt::format("{} {:#x} [{:#x}]: ", time, stored.offset, record.size);
    }

    const Session& session_;
    Resolver& resolver_;
    const bool records_cpu_;
    SampleText text_;
};

}  // namespace

MakePrinter script_printers(const Session& session, const SampleStyle& style) {
    return [&session, &style](Resolver& resolver) {
        return std::make_unique<ScriptPrinter>(session, style, resolver);
    };
}

}  // namespace perfx
