// SPDX-License-Identifier: GPL-2.0
#include "recorder/record_binaries.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/clock.h"
#include "base/path_walk.h"
#include "symbols/cache/cache_limit.h"
#include "symbols/program.h"

namespace perfx {
namespace {

constexpr std::string_view kernel_path = "[kernel.kallsyms]";
constexpr std::string_view vdso_path = "[vdso]";

// Up to this size, any sampled binary is copied. A larger one needs this many samples.
constexpr uint64_t small_binary = 32 << 20;
constexpr uint64_t samples_worth_a_copy = 100;

uint64_t size_of_file(const Fd& file) {
    struct stat status {};
    return fstat(file.get(), &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}

std::vector<RecordedSymbol> symbols_at(const std::set<uint64_t>& addresses, const Object& object) {
    std::vector<RecordedSymbol> symbols;
    std::set<const Symbol*> seen = {nullptr};
    for (const uint64_t address : addresses) {
        if (const Symbol* symbol = object.find(address); seen.insert(symbol).second)
            symbols.push_back(
                {symbol->start, symbol->end - symbol->start, std::string(symbol->name)});
    }
    return symbols;
}

bool is_at_its_path(const MappedFile& file) {
    struct stat now {};
    return stat(file.path.c_str(), &now) == 0 && is_same_file(now, file.status);
}

// A record keeps at most 20 bytes of an id.
std::pair<std::string, BuildId> as_recorded(const MappedFile& file) {
    return {file.path, file.build_id.substr(0, 40)};
}

// A file can be mapped under several paths, and only its id tells that it is the same.
const BinaryKeeper::Use* use_of(const MappedFile& file, const BinaryKeeper::Uses& uses,
                                const std::map<BuildId, BinaryKeeper::Use>& by_id) {
    if (const auto found = by_id.find(as_recorded(file).second);
        !file.build_id.empty() && found != by_id.end())
        return &found->second;
    const auto found = uses.find({file.path, ""});
    return found != uses.end() && (file.build_id.empty() || file.was_read_late) ? &found->second
                                                                                : nullptr;
}

}  // namespace

BinaryKeeper::BinaryKeeper(const MappedFiles& files, bool copies, bool spares_reachable)
    : files_(files),
      copies_(copies),
      spares_reachable_(spares_reachable),
      cache_limit_(cache_limit()),
      started_(nanoseconds_now(CLOCK_REALTIME_COARSE)),
      room_(cache_limit_) {}

BuildId BinaryKeeper::vdso_id(const MmapRecord& map) const {
    // A 32-bit process has another vdso than ours.
    return map.path == vdso_path && (map.start > UINT32_MAX) == (sizeof(void*) == 8) ? vdso_ : "";
}

BinaryKeeper::Uses BinaryKeeper::mapped() const {
    Uses all = {{{std::string(kernel_path), running_kernel_build_id()}, {}},
                {{std::string(vdso_path), vdso_}, {}}};
    for (const MappedFile& file : files_.all()) {
        if (file.was_executable)
            all[as_recorded(file)];
    }
    return all;
}

BinaryKeeper::Uses BinaryKeeper::at_risk() const {
    Uses some;
    for (const MappedFile& file : files_.all()) {
        const bool is_large = static_cast<uint64_t>(file.status.st_size) > small_binary;
        const bool is_lasting = is_at_its_path(file) && (is_of_a_package(file.path) || is_large) &&
                                !file.build_id.empty() && !file.was_read_late &&
                                (!file.debug_files || file.debug_files->empty());
        if (file.was_executable && !is_lasting)
            some[as_recorded(file)];
    }
    return some;
}

std::set<std::string> BinaryKeeper::large_paths() const {
    std::set<std::string> paths;
    uint64_t total = 0;
    for (const MappedFile& file : files_.all())
        total += file.was_executable ? static_cast<uint64_t>(file.status.st_size) : 0;
    for (const MappedFile& file : files_.all()) {
        if (static_cast<uint64_t>(file.status.st_size) > small_binary || total > cache_limit_)
            paths.insert(file.path);
    }
    return paths;
}

std::vector<DebugFile> BinaryKeeper::debug_files_now(const MappedFile& file,
                                                     const Fd& program) const {
    if (!file.debug_files || file.debug_files->empty())
        return MappedFiles::debug_files_of(file, program, locator_);
    std::vector<DebugFile> same;
    for (const DebugFile& debug : *file.debug_files)
        same.push_back({debug.own_id, Fd(fcntl(debug.fd.get(), F_DUPFD_CLOEXEC, 0))});
    return same;
}

// Returns the file's id, or nothing if it has no build id and is gone.
BuildId BinaryKeeper::plan(const MappedFile& file, const Use& use, KeptNames& names) {
    const Fd program = MappedFiles::reopen(file);
    const ElfPointer elf = elf_of(program, file.path);
    if (!elf) {
        if (copies_ && !cache_.covers(file.build_id, Fd()))
            problems_.emplace_back(
                fmt::format("{} was gone or changed before it could be copied", file.path),
                "its names need that very file; give it to the report with --symfs");
        return file.build_id;
    }
    BuildId id = file.build_id.empty() ? elf->content_id() : as_recorded(file).second;
    if (!copies_ || (spares_reachable_ && is_at_its_path(file)))
        return id;

    const std::vector<DebugFile> debug_files = debug_files_now(file, program);
    // A program that is copied afresh for each run has many versions, and one id.
    if (debug_files.empty() && !is_planned_.emplace(id, elf->image().size()).second)
        return id;
    const bool is_cached = cache_.covers(id, program);
    uint64_t size = is_cached ? 0 : size_of_file(program);
    for (const DebugFile& debug : debug_files)
        size += size_of_file(debug.fd);
    const bool is_worth_it =
        size <= small_binary || use.samples.value_or(UINT64_MAX) >= samples_worth_a_copy;
    if (size <= room_ && (is_worth_it || use.symbol_addresses.empty())) {
        room_ -= size;
        planned_.push_back({&file, id});
        return id;
    }
    if (use.symbol_addresses.empty()) {
        problems_.emplace_back(
            fmt::format("{} is not copied, as the cache has no room for it", file.path),
            "keep it until the report, or raise PERFX_CACHE_MB");
        return id;
    }
    const bool has_own = !debug_files.empty() && debug_files[0].own_id.empty();
    const Loaded loaded = read_program(
        elf, has_own ? elf_of(debug_files[0].fd) : separate_debug_file(*elf, file.path, locator_),
        locator_);
    std::vector<RecordedSymbol> symbols = symbols_at(use.symbol_addresses, *loaded.binary);
    if (symbols.size() > names.symbols[id].size())
        names.symbols[id] = std::move(symbols);
    return id;
}

void BinaryKeeper::describe(const Uses& uses, Features& features) {
    std::map<BuildId, Use> by_id;
    for (const auto& [binary, use] : uses) {
        Use& sum = by_id[binary.second];
        if (use.samples)
            sum.samples = sum.samples.value_or(0) + *use.samples;
        sum.symbol_addresses.insert(use.symbol_addresses.begin(), use.symbol_addresses.end());
    }

    std::set<std::string> without_id;
    std::set<BuildId> of_programs = {vdso_};
    for (const MappedFile& file : files_.all()) {
        const Use* use = file.was_executable ? use_of(file, uses, by_id) : nullptr;
        const bool is_program = file.kind == MappedFile::Kind::program;
        const BuildId id =
            use != nullptr && is_program ? plan(file, *use, features.extras.names) : "";
        of_programs.insert(as_recorded(file).second);
        if ((!file.build_id.empty() && !file.was_read_late) || !file.was_executable)
            continue;
        without_id.insert(file.path);
        const bool is_lost = file.kind == MappedFile::Kind::lost || (is_program && id.empty());
        if (use != nullptr || file.kind == MappedFile::Kind::lost)
            features.extras.names.files.push_back(
                {file.map.major, file.map.minor, file.map.inode, file.since, is_lost, id});
        // One with no name was most likely a JIT's.
        if (use != nullptr && use->samples && file.kind == MappedFile::Kind::lost &&
            !file.path.ends_with(" (deleted)"))
            problems_.emplace_back(
                fmt::format(
                    "{} was gone or changed, or its process had ended, before it could be read",
                    file.path),
                "its names need that very file; give it to the report with --symfs");
    }

    for (const auto& [binary, use] : uses) {
        const auto& [path, id] = binary;
        // Readers would take the entry for the file of that path which has no id.
        if (!id.empty() && !without_id.contains(path))
            features.build_ids.push_back(
                {static_cast<unsigned>(of_programs.contains(id) ? PERF_RECORD_MISC_USER
                                                                : PERF_RECORD_MISC_KERNEL),
                 id, path});
    }
}

void BinaryKeeper::copy_program(const Copy& copy) {
    const std::string& path = copy.file->path;
    const Fd program = MappedFiles::reopen(*copy.file);
    // The owners of a container's files say nothing of who made its image.
    const bool is_contained = copy.file->debug_files.has_value();
    if (const auto problem = cache_.add_file(
            copy.id, path, program, is_contained ? anybody : supplier_of(copy.file->status)))
        problems_.push_back(*problem);
    for (const DebugFile& debug : debug_files_now(*copy.file, program)) {
        if (const auto problem =
                debug.own_id.empty()
                    ? cache_.add_debug_file(copy.id, path, debug.fd,
                                            is_contained ? anybody : debug.supplier)
                    : cache_.add_debug_file(debug.own_id, "[dwz]", debug.fd))
            problems_.push_back(*problem);
    }
}

std::vector<Error> BinaryKeeper::copy(const Uses& uses) {
    for (const Copy& each : planned_)
        copy_program(each);
    if (spares_reachable_ && planned_.empty())
        return std::move(problems_);
    for (const auto& [binary, use] : uses) {
        const auto& [path, id] = binary;
        const auto problem = !copies_ || spares_reachable_ || id.empty() ? std::nullopt
                             : path == kernel_path                       ? cache_.add_kallsyms(id)
                             : path == vdso_path                         ? cache_.add_vdso()
                                                                         : std::nullopt;
        if (problem)
            problems_.push_back(*problem);
    }
    try {
        cache_.trim(cache_limit_, started_);
    } catch (const Error& error) {
        problems_.push_back(error);
    }
    return std::move(problems_);
}

}  // namespace perfx
