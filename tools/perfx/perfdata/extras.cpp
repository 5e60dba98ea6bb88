// SPDX-License-Identifier: GPL-2.0
#include "perfdata/extras.h"

#include <algorithm>
#include <fmt/core.h>

#include "base/byte_writer.h"
#include "perfdata/bounds.h"
#include "perfdata/format.h"

namespace perfx {
namespace {

constexpr uint32_t extras_version = 1;
constexpr uint32_t finished_flag = 1;
constexpr uint32_t whole_flag = 1;
constexpr uint32_t measured_flag = 1;
constexpr size_t text_alignment = 4;

constexpr uint32_t lost_flag = 1;
constexpr uint32_t unknown_user = UINT32_MAX;

enum Part : uint32_t {
    irqs = 1,
    kernel_areas = 2,
    snapshot = 3,
    midrs = 4,
    cost = 5,
    file_versions = 6,
    kept_symbols = 7,
    jit_processes = 8,
    kernel_landmarks = 9,
    jit_dumps = 10,
};

std::string read_counted(ByteReader& in) {
    return std::string(clipped(text_before_nul(in.take(in.read<uint32_t>()))));
}

void read_irqs(ByteReader& in, Extras& extras) {
    extras.irq_method = read_counted(in);
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        const auto irq = in.read<uint32_t>();
        with_room(extras.irq_names)[irq] = read_counted(in);
    }
    // In earlier recordings the part ends here.
    if (in.rest().empty())
        return;
    extras.own_samples = in.read<uint64_t>();
    extras.uncut_chains = in.read<uint64_t>();
}

void read_kernel_areas(ByteReader& in, Extras& extras) {
    for (auto left = in.read<uint32_t>(); left > 0; left--)
        extras.kernel_areas.push_back(
            {KernelArea::Kind{in.read<uint32_t>()}, in.read<uint64_t>(), in.read<uint64_t>()});
}

void read_snapshot(ByteReader& in, Extras& extras) {
    extras.has_snapshot = true;
    extras.pages_left_out = in.read<uint64_t>();
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        SharedMapping mapping{in.read<int32_t>(),  read_counted(in),
                              in.read<uint64_t>(), in.read<uint64_t>(),
                              in.read<uint64_t>(), in.read<uint32_t>(),
                              in.read<uint32_t>(), in.read<uint64_t>(),
                              read_counted(in),    {}};
        mapping.is_whole = (in.read<uint32_t>() & whole_flag) != 0;
        for (auto runs = in.read<uint32_t>(); runs > 0; runs--)
            mapping.runs.push_back({in.read<uint64_t>(), in.read<uint64_t>(), in.read<uint64_t>()});
        with_room(extras.shared_mappings).push_back(std::move(mapping));
    }
}

void read_midrs(ByteReader& in, Extras& extras) {
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        const auto cpu = in.read<uint32_t>();
        with_room(extras.midrs)[cpu] = in.read<uint64_t>();
    }
}

CostPart read_cost_part(ByteReader& in) {
    return {in.read<uint64_t>(), in.read<uint64_t>(), in.read<uint64_t>()};
}

Cost read_cost(ByteReader& in) {
    Cost cost;
    cost.is_measured = (in.read<uint32_t>() & measured_flag) != 0;
    cost.cpu_count = in.read<uint32_t>();
    cost.budget = in.read<uint32_t>();
    cost.rate_changes = in.read<uint32_t>();
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        const std::pair key{in.read<int32_t>(), CostKind{in.read<uint32_t>()}};
        cost.parts[key] = read_cost_part(in);
    }
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        cost.totals = {in.read<uint64_t>(), in.read<uint64_t>(), in.read<uint64_t>(),
                       read_cost_part(in)};
        cost.history.push_back(cost.totals);
    }
    for (auto left = in.rest().empty() ? 0 : in.read<uint32_t>(); left > 0; left--)
        with_room(cost.left_out).push_back(read_counted(in));
    return cost;
}

void read_file_versions(ByteReader& in, KeptNames& names) {
    for (auto left = in.read<uint32_t>(); left > 0; left--)
        with_room(names.files)
            .push_back({in.read<uint32_t>(), in.read<uint32_t>(), in.read<uint64_t>(),
                        in.read<uint64_t>(), (in.read<uint32_t>() & lost_flag) != 0,
                        read_counted(in)});
}

void read_kept_symbols(ByteReader& in, KeptNames& names) {
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        std::vector<RecordedSymbol>& symbols = with_room(names.symbols)[read_counted(in)];
        for (auto count = in.read<uint32_t>(); count > 0; count--)
            with_room(symbols).push_back(
                {in.read<uint64_t>(), in.read<uint64_t>(), read_counted(in)});
    }
}

void read_jit_processes(ByteReader& in, KeptNames& names) {
    for (auto left = in.read<uint32_t>(); left > 0; left--) {
        JitProcess& process = with_room(names.jit_processes)[in.read<int32_t>()];
        process.identity.inner_pid = in.read<int32_t>();
        if (const auto user = in.read<uint32_t>(); user != unknown_user)
            process.identity.user = user;
        process.identity.started = in.read<uint64_t>();
        for (auto count = in.read<uint32_t>(); count > 0; count--)
            process.file_mappings.push_back(in.read<uint64_t>());
        std::ranges::sort(process.file_mappings);
        process.packed_map = text_of(in.take(in.read<uint64_t>()));
    }
}

void read_kernel_landmarks(ByteReader& in, KeptNames& names) {
    for (auto left = in.read<uint32_t>(); left > 0; left--)
        with_room(names.kernel_landmarks).push_back({read_counted(in), in.read<uint64_t>()});
}

void read_jit_dumps(ByteReader& in, KeptNames& names) {
    for (auto left = in.read<uint32_t>(); left > 0; left--)
        with_room(names.clock_readings)
            .push_back({in.read<uint64_t>(), in.read<uint64_t>(), in.read<uint64_t>()});
    for (auto left = in.read<uint32_t>(); left > 0; left--)
        with_room(names.jit_dumps)
            .push_back({in.read<int32_t>(), read_counted(in), in.read<uint64_t>(),
                        in.read<uint64_t>(), in.read<uint64_t>(),
                        std::string(text_of(in.take(in.read<uint64_t>())))});
}

std::string irqs_part(const Extras& extras) {
    ByteWriter out;
    out.counted(extras.irq_method, text_alignment).u32(extras.irq_names.size());
    for (const auto& [irq, name] : extras.irq_names)
        out.u32(irq).counted(name, text_alignment);
    out.u64(extras.own_samples).u64(extras.uncut_chains);
    return out.take();
}

std::string kernel_areas_part(const Extras& extras) {
    ByteWriter out;
    out.u32(extras.kernel_areas.size());
    for (const KernelArea& area : extras.kernel_areas)
        out.put(area.kind).u64(area.start).u64(area.size);
    return out.take();
}

std::string snapshot_part(const Extras& extras) {
    ByteWriter out;
    out.u64(extras.pages_left_out).u32(extras.shared_mappings.size());
    for (const SharedMapping& mapping : extras.shared_mappings) {
        out.put(mapping.pid).counted(mapping.command, text_alignment);
        out.u64(mapping.start).u64(mapping.size).u64(mapping.offset);
        out.u32(mapping.major).u32(mapping.minor).u64(mapping.inode);
        out.counted(mapping.path, text_alignment)
            .u32(mapping.is_whole ? whole_flag : 0)
            .u32(mapping.runs.size());
        for (const SharedMapping::Run& run : mapping.runs)
            out.u64(run.address).u64(run.physical).u64(run.pages);
    }
    return out.take();
}

std::string midrs_part(const Extras& extras) {
    ByteWriter out;
    out.u32(extras.midrs.size());
    for (const auto& [cpu, midr] : extras.midrs)
        out.u32(cpu).u64(midr);
    return out.take();
}

std::string cost_part(const Cost& cost) {
    ByteWriter out;
    out.u32(cost.is_measured ? measured_flag : 0).u32(cost.cpu_count);
    out.u32(cost.budget).u32(cost.rate_changes).u32(cost.parts.size());
    for (const auto& [key, part] : cost.parts)
        out.put(key.first).put(key.second).put(part);
    out.u32(cost.history.size());
    for (const CostTotals& totals : cost.history)
        out.u64(totals.elapsed).u64(totals.cpu_time).u64(totals.tool).put(totals.kernel);
    out.u32(cost.left_out.size());
    for (const std::string& what : cost.left_out)
        out.counted(what, text_alignment);
    return out.take();
}

std::string file_versions_part(const KeptNames& names) {
    ByteWriter out;
    out.u32(names.files.size());
    for (const FileVersion& file : names.files) {
        out.u32(file.major).u32(file.minor).u64(file.inode).u64(file.since);
        out.u32(file.is_lost ? lost_flag : 0).counted(file.content_id, text_alignment);
    }
    return out.take();
}

std::string kept_symbols_part(const KeptNames& names) {
    ByteWriter out;
    out.u32(names.symbols.size());
    for (const auto& [id, symbols] : names.symbols) {
        out.counted(id, text_alignment).u32(symbols.size());
        for (const RecordedSymbol& symbol : symbols)
            out.u64(symbol.start).u64(symbol.size).counted(symbol.name, text_alignment);
    }
    return out.take();
}

std::string jit_processes_part(const KeptNames& names) {
    ByteWriter out;
    out.u32(names.jit_processes.size());
    for (const auto& [pid, process] : names.jit_processes) {
        const ProcessIdentity& identity = process.identity;
        out.put(pid).put(identity.inner_pid).u32(identity.user.value_or(unknown_user));
        out.u64(identity.started).u32(process.file_mappings.size());
        for (const uint64_t start : process.file_mappings)
            out.u64(start);
        out.u64(process.packed_map.size()).raw(process.packed_map);
    }
    return out.take();
}

std::string kernel_landmarks_part(const KeptNames& names) {
    ByteWriter out;
    out.u32(names.kernel_landmarks.size());
    for (const KernelLandmark& landmark : names.kernel_landmarks)
        out.counted(landmark.name, text_alignment).u64(landmark.offset);
    return out.take();
}

std::string jit_dumps_part(const KeptNames& names) {
    ByteWriter out;
    out.u32(names.clock_readings.size());
    for (const ClockReading& reading : names.clock_readings)
        out.u64(reading.time).u64(reading.monotonic).u64(reading.counter);
    out.u32(names.jit_dumps.size());
    for (const StoredJitDump& dump : names.jit_dumps) {
        out.put(dump.pid).counted(dump.path, text_alignment).u64(dump.since);
        out.u64(dump.original_size).u64(dump.damaged_bytes);
        out.u64(dump.packed.size()).raw(dump.packed);
    }
    return out.take();
}

}  // namespace

bool starts_as_extras(Bytes section) {
    return text_of(section).starts_with(extras_magic);
}

Extras read_extras(ByteReader& section) {
    if (text_of(section.take(extras_magic.size())) != extras_magic)
        throw Error("it does not start as perfx's do");
    if (const auto found = section.read<uint32_t>(); found != extras_version)
        throw Error(fmt::format("it has the unknown version {}", found));

    Extras extras;
    extras.finished = (section.read<uint32_t>() & finished_flag) != 0;
    extras.page_size = section.read<uint32_t>();
    if (extras.page_size < 512 || (extras.page_size & (extras.page_size - 1)) != 0)
        throw Error(fmt::format("it has the impossible page size {}", extras.page_size));
    while (!section.rest().empty()) {
        const auto part = section.read<uint32_t>();
        ByteReader in(section.take(section.read<uint64_t>()), section.swapped());
        if (part == Part::irqs)
            read_irqs(in, extras);
        else if (part == Part::kernel_areas)
            read_kernel_areas(in, extras);
        else if (part == Part::snapshot)
            read_snapshot(in, extras);
        else if (part == Part::midrs)
            read_midrs(in, extras);
        else if (part == Part::cost)
            extras.cost = read_cost(in);
        else if (part == Part::file_versions)
            read_file_versions(in, extras.names);
        else if (part == Part::kept_symbols)
            read_kept_symbols(in, extras.names);
        else if (part == Part::jit_processes)
            read_jit_processes(in, extras.names);
        else if (part == Part::kernel_landmarks)
            read_kernel_landmarks(in, extras.names);
        else if (part == Part::jit_dumps)
            read_jit_dumps(in, extras.names);
        else
            extras.unknown_parts++;
    }
    return extras;
}

std::string write_extras(const Extras& extras) {
    ByteWriter out;
    out.raw(extras_magic)
        .u32(extras_version)
        .u32(extras.finished ? finished_flag : 0)
        .u32(extras.page_size);
    const auto add = [&](Part part, const std::string& bytes) {
        out.put(part).u64(bytes.size()).raw(bytes);
    };
    if (!extras.irq_method.empty())
        add(Part::irqs, irqs_part(extras));
    if (!extras.kernel_areas.empty())
        add(Part::kernel_areas, kernel_areas_part(extras));
    if (extras.has_snapshot)
        add(Part::snapshot, snapshot_part(extras));
    if (!extras.midrs.empty())
        add(Part::midrs, midrs_part(extras));
    if (extras.cost)
        add(Part::cost, cost_part(*extras.cost));
    if (!extras.names.files.empty())
        add(Part::file_versions, file_versions_part(extras.names));
    if (!extras.names.symbols.empty())
        add(Part::kept_symbols, kept_symbols_part(extras.names));
    if (!extras.names.jit_processes.empty())
        add(Part::jit_processes, jit_processes_part(extras.names));
    if (!extras.names.kernel_landmarks.empty())
        add(Part::kernel_landmarks, kernel_landmarks_part(extras.names));
    if (!extras.names.clock_readings.empty() || !extras.names.jit_dumps.empty())
        add(Part::jit_dumps, jit_dumps_part(extras.names));
    return out.take();
}

}  // namespace perfx
