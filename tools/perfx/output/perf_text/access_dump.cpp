// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/access_dump.h"

#include <fmt/core.h>

#include "analysis/session/data_source.h"
#include "analysis/session/sample_reader.h"
#include "analysis/session/time_order.h"
#include "base/text.h"

namespace perfx {
namespace {

class DumpWorker {
public:
    DumpWorker(const Session& session, const AccessDump& dump)
        : session_(session),
          dump_(dump),
          reader_(session),
          resolver_(session, true),
          filter_(dump.selection, session) {}

    void format(const Chunk& chunk, TimedText& out) {
        reader_.for_each_sample(chunk, [&](const Sample& sample) {
            if (!filter_.is_in_scope(sample.cpu, sample.time) ||
                !filter_.picks_thread(resolver_.enter(sample)))
                return;
            const Place code = resolver_.code(sample.ip, sample.cpu_mode());
            if (!filter_.picks_code(code))
                return;
            append(sample, code, out.text);
            out.end_piece(std::max(sample.time, sample.moment.time));
        });
    }

    void add_losses_to(Losses& losses) const {
        losses.add_all(reader_.losses());
        losses.add(Loss::unresolved_physical_addresses, unresolved_);
    }

private:
    void append(const Sample& sample, const Place& code, LineBuffer& out) {
        const std::string_view between = dump_.separator;
        out.decimal(sample.pid) << between;
        out.decimal(sample.tid) << between << "0x";
        out.hex(sample.ip) << between << "0x";
        out.hex(sample.addr) << between;
        if (dump_.with_physical_address) {
            (out << "0x").hex(sample.phys_addr, 16, '0') << between;
            if (!is_resolved(sample.phys_addr) && sample.event->has(PERF_SAMPLE_PHYS_ADDR))
                unresolved_++;
        }
        if (dump_.with_page_size)
            out << page_size_name(sample.data_page_size) << between;
        out.decimal(sample.weight) << between << "0x";
        out.hex(sample.data_src) << between << name_of(code) << '\n';
    }

    const std::string& name_of(const Place& code) {
        std::string& name = names_[{code.binary, code.symbol}];
        if (name.empty())
            name = printable(
                fmt::format("{}:{}", code.binary != nullptr ? code.binary->long_name : "???",
                            code.symbol != nullptr ? session_.name_of(*code.symbol) : "???"));
        return name;
    }

    const Session& session_;
    const AccessDump& dump_;
    SampleReader reader_;
    Resolver resolver_;
    Filter filter_;
    std::map<std::pair<const Binary*, const Symbol*>, std::string> names_;
    uint64_t unresolved_ = 0;
};

}  // namespace

Losses write_access_dump(const Session& session, const AccessDump& dump, const Sink& sink) {
    ReadOptions options = session.options().read;
    options.show_progress = false;
    // The first is made here, so that a bad selection is refused before anything is written.
    std::vector<std::unique_ptr<DumpWorker>> workers(options.jobs);
    workers[0] = std::make_unique<DumpWorker>(session, dump);
    sink(fmt::format("# PID, TID, IP, ADDR, {}{}LOCAL WEIGHT, DSRC, SYMBOL\n",
                     dump.with_physical_address ? "PHYS ADDR, " : "",
                     dump.with_page_size ? "DATA PAGE SIZE, " : ""));
    write_in_time_order(
        session.recording(), options,
        [&](const Chunk& chunk, unsigned worker, TimedText& out) {
            if (!workers[worker])
                workers[worker] = std::make_unique<DumpWorker>(session, dump);
            workers[worker]->format(chunk, out);
        },
        sink);

    Losses losses = session.recording().scan.losses;
    for (const auto& worker : workers) {
        if (worker)
            worker->add_losses_to(losses);
    }
    return losses;
}

}  // namespace perfx
