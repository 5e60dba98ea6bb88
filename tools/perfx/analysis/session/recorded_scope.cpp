// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/recorded_scope.h"

#include "analysis/session/chunk_reader.h"
#include "base/parallel.h"
#include "base/ranges.h"
#include "base/text.h"

namespace perfx {
namespace {

struct RecorderTarget {
    bool is_of_cpus = false;
    std::set<int> cpus;
};

bool is_one_of(std::string_view word, std::string_view words) {
    return std::ranges::count(split(words, " "), word) > 0;
}

// The options of a recorder's `record`, `mem record` or `c2c record` that choose a target.
class RecorderArguments {
public:
    explicit RecorderArguments(const std::vector<std::string>& words) : words_(words) {}

    // Returns nothing if it is no recorder's command line.
    std::optional<RecorderTarget> parse() {
        bool records = false, has_workload = false;
        for (next_ = 1; next_ < words_.size() && !has_workload;) {
            const std::string_view word = words_[next_++];
            if (word == "--")
                tool_ = "";
            else if (word.starts_with("--"))
                take_long(word.substr(2));
            else if (word.starts_with('-'))
                take_letters(word.substr(1));
            else if (records)
                has_workload = true;
            else if (word == "mem" || word == "c2c")
                tool_ = word;
            else
                records = word.size() >= 3 && std::string_view("record").starts_with(word);
        }
        if (!records)
            return std::nullopt;
        if (has_tasks_ || (has_workload && !has_cpus_))
            return RecorderTarget();
        return RecorderTarget{true, cpus_};
    }

private:
    std::string_view next_word() {
        return next_ < words_.size() ? std::string_view(words_[next_++]) : "";
    }

    void take_long(std::string_view option) {
        constexpr std::string_view with_values =
            "affinity app backend branch-filter buildid-dir call-graph cgroup clockid control "
            "count "
            "cpu "
            "delay duration event filter freq irq ldlat max-cost max-size mmap-flush mmap-pages "
            "num-thread-synthesize output pid proc-map-timeout realtime switch-max-files "
            "switch-output-event synth tid type uid vmlinux";
        const size_t equals = option.find('=');
        const std::string_view name = option.substr(0, equals);
        take(name, equals != std::string_view::npos ? option.substr(equals + 1)
                   : is_one_of(name, with_values)   ? next_word()
                                                    : "");
    }

    void take_letters(std::string_view letters) {
        // `mem` and `c2c` give some letters meanings of their own.
        const std::string_view with_values = tool_ == "mem"   ? "CDFGIcejkmortu"
                                             : tool_ == "c2c" ? "CDFGIcejlmoprt"
                                                              : "CDFGIcejkmoprtu";
        const size_t last = letters.find_first_of(with_values);
        has_cpus_ |= letters.substr(0, last).find('a') != std::string_view::npos;
        if (last == std::string_view::npos)
            return;
        const char letter = letters[last];
        const std::string_view value =
            last + 1 < letters.size() ? letters.substr(last + 1) : next_word();
        if (letter == 'C')
            take("cpu", value);
        else if (letter == 'p' || letter == 'u' || (letter == 't' && tool_ != "mem"))
            take("pid", value);
    }

    void take(std::string_view name, std::string_view value) {
        has_tasks_ |= is_one_of(name, "pid tid uid app");
        has_cpus_ |= is_one_of(name, "all-cpus cpu");
        if (name == "cpu")
            cpus_ = parse_ranges(value).value_or(std::set<int>());
    }

    const std::vector<std::string>& words_;
    size_t next_ = 0;
    std::string_view tool_;
    bool has_tasks_ = false, has_cpus_ = false;
    std::set<int> cpus_;
};

// What one thread finds in the records.
struct ScopeEvidence {
    static constexpr uint32_t id_index = 69;

    static bool is_told_by(uint32_t type) {
        return type == id_index || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK;
    }

    void take(const Record& record, const Recording& recording) {
        if (record.type == id_index) {
            take_index(record, recording.events);
        } else if (record.type == PERF_RECORD_COMM) {
            // Both recorders give a workload this name until it starts.
            if (const CommRecord comm = read_comm(record); comm.name != "perf-exec") {
                names.emplace(comm.name);
                named_processes.insert(comm.pid);
                if (comm.is_exec)
                    new_processes[comm.pid].emplace(comm.name);
            }
        } else if (record.type == PERF_RECORD_FORK) {
            const TaskRecord fork = read_task(record);
            // A recorder makes up forks for the threads that it finds, with a flag or with no time.
            if ((record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0 || fork.time == 0)
                return;
            new_threads.insert(fork.tid);
            if (fork.pid == fork.tid)
                new_processes[fork.pid];
        }
    }

    // After their number, each entry is an id, its ring, its CPU and its thread.
    void take_index(const Record& record, const EventSet& events) {
        ByteReader in = record.body();
        for (auto left = in.read<uint64_t>(); left > 0 && in.rest().size() >= 32; left--) {
            const RecordedEvent* event = events.with_id(in.read<uint64_t>());
            in.take(8);
            const auto cpu = static_cast<int>(in.read<uint64_t>());
            const auto thread = static_cast<int>(in.read<uint64_t>());
            if (event != nullptr && !event->is_dummy())
                opened.emplace(cpu, thread == -1);
        }
    }

    void add(ScopeEvidence& more) {
        names.merge(more.names);
        named_processes.merge(more.named_processes);
        for (auto& [pid, programs] : more.new_processes)
            new_processes[pid].merge(programs);
        new_threads.merge(more.new_threads);
        opened.merge(more.opened);
        has_idle_samples |= more.has_idle_samples;
    }

    std::set<std::string, std::less<>> names;
    std::set<int> named_processes, new_threads;
    std::map<int, std::set<std::string>> new_processes;
    // A CPU that an event was opened on, and whether that was for all its threads.
    std::set<std::pair<int, bool>> opened;
    bool has_idle_samples = false;
};

ScopeEvidence gather_scope_evidence(const Session& session, bool with_samples) {
    const Recording& recording = session.recording();
    const unsigned jobs = session.options().read.jobs;
    std::vector<ScopeEvidence> parts(jobs);
    std::vector<std::optional<ChunkReader>> readers(jobs);
    // Most threads start early, and after the last of their records only samples can tell more.
    std::atomic<uint64_t> unseen = 0;
    for (const auto& [type, count] : recording.scan.record_counts)
        unseen += ScopeEvidence::is_told_by(type) ? count : 0;
    parallel_for(recording.scan.chunks.size(), jobs, [&](size_t i, unsigned worker) {
        const Chunk& chunk = recording.scan.chunks[i];
        if (chunk.is_trace())
            return;
        ChunkReader& reader =
            readers[worker] ? *readers[worker] : readers[worker].emplace(recording);
        ScopeEvidence& found = parts[worker];
        const auto take_sample = [&](const Sample& sample) {
            found.has_idle_samples |= sample.tid == 0;
        };
        if (unseen == 0) {
            if (with_samples && !found.has_idle_samples)
                reader.for_each_sample(chunk, take_sample);
            return;
        }
        uint64_t seen = 0;
        reader.for_each_record(chunk, [&](const Record& record, uint64_t offset) {
            if (ScopeEvidence::is_told_by(record.type)) {
                found.take(record, recording);
                seen++;
            } else if (record.type == PERF_RECORD_SAMPLE && with_samples) {
                reader.for_each_sample_in(record, offset, take_sample);
            }
        });
        unseen -= seen;
    });
    for (size_t i = 1; i < parts.size(); i++)
        parts[0].add(parts[i]);
    return std::move(parts[0]);
}

}  // namespace

RecordedScope find_recorded_scope(const Session& session) {
    const Features& features = session.recording().features;
    const std::optional<RecorderTarget> asked = RecorderArguments(features.command_line).parse();
    ScopeEvidence evidence = gather_scope_evidence(session, !asked);

    RecorderTarget target = asked.value_or(RecorderTarget{evidence.has_idle_samples, {}});
    if (!evidence.opened.empty()) {
        target.is_of_cpus =
            std::ranges::all_of(evidence.opened, [](const auto& one) { return one.second; });
        // A PMU can have only some of the CPUs, so the command line is the better witness of -C.
        for (const auto& [cpu, is_whole] : evidence.opened) {
            if (!asked && target.is_of_cpus && cpu >= 0)
                target.cpus.insert(cpu);
        }
    }
    if (features.cpus_online != 0 && target.cpus.size() >= features.cpus_online)
        target.cpus.clear();

    const bool all_are_new = std::ranges::all_of(
        evidence.named_processes, [&](int pid) { return evidence.new_processes.contains(pid); });
    return {target.is_of_cpus || !features.extras.irq_method.empty(),
            std::move(target.cpus),
            std::move(evidence.names),
            std::move(evidence.new_processes),
            std::move(evidence.new_threads),
            all_are_new};
}

}  // namespace perfx
