// SPDX-License-Identifier: GPL-2.0
#include "recorder/name_keeper.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "analysis/query/sampled_binaries.h"
#include "base/parallel.h"
#include "symbols/jitdump_finder.h"

namespace perfx {

NameKeeper::NameKeeper(const RecordConfig& config, const RecordOutput& output,
                       std::vector<RecordedEvent> events, bool has_trace)
    : config_(config),
      output_(output),
      files_(config.copies_binaries, config.sampling.clock),
      jit_maps_(config.sampling.clock),
      jit_dumps_(config.sampling.clock),
      binaries_(files_, config.copies_binaries, config.is_read_live) {
    if (config.binaries == RecordConfig::Binaries::sampled && !output.is_pipe() && !has_trace)
        census_.emplace(std::move(events),
                        BinaryCensus::Options{.has_rounds = config.slower_than == 0,
                                              .has_allocations = config.tracks_allocations},
                        [this](const BinaryCensus::Binary& binary) { return layout_of(binary); });
}

Layout NameKeeper::layout_of(const BinaryCensus::Binary& binary) const {
    const auto& files = files_.all();
    const auto file = std::find_if(files.rbegin(), files.rend(), [&](const MappedFile& each) {
        // A record keeps only the start of a long id.
        return each.kind == MappedFile::Kind::program &&
               (binary.build_id.empty() ? each.path == binary.path
                                        : each.build_id.starts_with(binary.build_id));
    });
    return file != files.rend() ? Layout::of_segments(file->segments) : Layout();
}

NameKeeper::Mapped NameKeeper::notice_mapping(const MmapRecord& map, uint64_t time,
                                              const ProcessMaps* maps) {
    if (is_jitdump_marker(map)) {
        jit_dumps_.notice(map, time);
        return {};
    }
    const size_t known = files_.all().size();
    const MappedFile* file = files_.identify(map, time);
    Mapped mapped = {
        file != nullptr ? file->build_id : binaries_.vdso_id(map), {}, files_.all().size() > known};
    if ((map.protection & PROT_EXEC) == 0 || (file == nullptr && !map.is_anonymous()))
        return mapped;
    if (file != nullptr && file->has_code_in(map)) {
        moved_text_.notice_code(map, *file);
        mapped.files[0] = file;
        return mapped;
    }
    mapped.origins = moved_text_.origins_of(map, maps);
    for (const MmapRecord& origin : mapped.origins)
        mapped.files.push_back(files_.identify(origin, 0));
    // A file that could not be read is more likely a program, unless it has no name.
    const bool may_be_program = file != nullptr && file->kind != MappedFile::Kind::program &&
                                file->kind != MappedFile::Kind::other &&
                                !map.path.ends_with(" (deleted)");
    mapped.files[0] = may_be_program ? file : nullptr;
    if (mapped.origins.empty() && !may_be_program)
        mapped.is_news |= jit_maps_.notice_code(map, time != 0);
    return mapped;
}

bool NameKeeper::notice_task(const Record& record, uint64_t time) {
    if (record.type == PERF_RECORD_COMM) {
        if (const CommRecord comm = read_comm(record); comm.is_exec) {
            moved_text_.forget(comm.pid);
            jit_maps_.notice_exec(comm.pid, time);
        }
        return false;
    }
    const TaskRecord task = read_task(record);
    if (record.type == PERF_RECORD_EXIT) {
        if (task.pid == task.tid)
            moved_text_.forget(task.pid);
        jit_maps_.notice_exit(task.pid, task.tid, time);
        return false;
    }
    if (task.pid != task.tid)
        return false;
    moved_text_.notice_fork(task.parent_pid, task.pid);
    jit_dumps_.notice_fork(task.parent_pid, task.pid);
    return jit_maps_.notice_fork(task.parent_pid, task.pid);
}

// Sets the uses of the sampled binaries, and returns the sampled processes.
std::set<int> NameKeeper::take_census(BinaryCensus& census) {
    census.finish();
    const std::set<std::string> large = binaries_.large_paths();
    for (const BinaryCensus::Binary* binary : census.binaries()) {
        BinaryKeeper::Use& use = uses_[{binary->path, binary->build_id}];
        use.samples = binary->samples;
        if (large.contains(binary->path))
            use.symbol_addresses.insert(binary->addresses.begin(), binary->addresses.end());
    }
    sampled_addresses_ = census.runtime_addresses();
    return {census.processes().begin(), census.processes().end()};
}

// The same from the file. Only the finished recording tells whose a trace's records are.
std::set<int> NameKeeper::read_back() {
    SessionOptions options;
    options.read.jobs = default_jobs();
    options.reads_jitdumps = false;
    const Session session(output_.own_path(), options);
    const std::set<std::string> large = binaries_.large_paths();
    SampledBinaries sampled = find_sampled_binaries(
        session, false,
        [&](const Binary& binary) {
            return binary.is(ObjectSpec::Kind::file) && large.contains(binary.spec->path);
        },
        !jit_dumps_.empty());
    sampled_addresses_ = std::move(sampled.runtime_addresses);
    for (const Binary& binary : session.history().binaries().all()) {
        if (!binary.spec || sampled.samples[binary.number] == 0)
            continue;
        // A memfd that holds a program is taken for a JIT's until the header says otherwise.
        const bool is_file =
            binary.is(ObjectSpec::Kind::jit) && binary.long_name != binary.spec->path;
        BinaryKeeper::Use& use =
            uses_[{is_file ? binary.long_name : binary.spec->path, binary.spec->build_id}];
        use.samples = use.samples.value_or(0) + sampled.samples[binary.number];
        use.symbol_addresses.merge(sampled.addresses[binary.number]);
    }
    return std::move(sampled.processes);
}

std::vector<Error> NameKeeper::describe(Features& features) {
    using enum RecordConfig::Binaries;
    std::vector<Error> problems;
    std::optional<std::set<int>> processes;
    if (config_.binaries == all) {
        uses_ = binaries_.mapped();
    } else if (census_) {
        processes = take_census(*census_);
    } else if (config_.binaries == sampled && output_.is_pipe()) {
        // A pipe has no header to list the sampled ones in.
        uses_ = binaries_.at_risk();
    } else if (config_.binaries == sampled) {
        try {
            processes = read_back();
        } catch (const Error& error) {
            uses_ = binaries_.mapped();
            problems.emplace_back(
                fmt::format("cannot tell which binaries were sampled, so all are kept: {}",
                            error.what()),
                "to skip the attempt, record with --buildid-all");
        }
    }
    binaries_.describe(uses_, features);
    std::ranges::move(jit_maps_.store(processes ? &*processes : nullptr, features.extras.names),
                      std::back_inserter(problems));
    std::ranges::move(jit_dumps_.store(processes ? &*processes : nullptr, sampled_addresses_,
                                       features.extras.names),
                      std::back_inserter(problems));
    return problems;
}

}  // namespace perfx
