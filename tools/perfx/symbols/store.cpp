// SPDX-License-Identifier: GPL-2.0
#include <algorithm>
#include <filesystem>
#include <fmt/core.h>
#include <map>
#include <mutex>
#include <tuple>

#include "base/error.h"
#include "base/path_walk.h"
#include "symbols/archive_layout.h"
#include "symbols/debuginfod.h"
#include "symbols/jit_map.h"
#include "symbols/jitdump_finder.h"
#include "symbols/kernel.h"
#include "symbols/program.h"
#include "symbols/source_finder.h"
#include "symbols/symbols.h"

namespace perfx {
namespace {

std::unique_ptr<LoadedObject> from_recording(const std::vector<RecordedSymbol>& recorded) {
    const auto copy = std::make_shared<const std::vector<RecordedSymbol>>(recorded);
    std::vector<Symbol> symbols;
    symbols.reserve(copy->size());
    for (const RecordedSymbol& each : *copy)
        symbols.push_back({each.start, end_of(each.start, each.size), each.name});
    std::ranges::stable_sort(symbols, {}, &Symbol::start);
    // One with no size runs to the next.
    for (size_t i = 0; i < symbols.size(); i++) {
        if (symbols[i].end == symbols[i].start)
            symbols[i].end =
                i + 1 < symbols.size() ? symbols[i + 1].start : end_of(symbols[i].start, 1);
    }
    return std::make_unique<LoadedObject>(std::move(symbols), NameOwners{copy});
}

SymbolProblem withheld_source(const ObjectSpec& spec, uid_t user) {
    return {spec.path, spec.build_id,
            fmt::format("some source of {} is not shown, as {}", spec.path,
                        user == anybody
                            ? "not everybody may read it, and it is not known who chose its path"
                            : user_name(user) + " could have chosen its path, and may not read it"),
            "if you trust the recording and its programs, give --symfs /"};
}

auto fields(const SymbolProblem& problem) {
    return std::tie(problem.path, problem.build_id, problem.message, problem.hint);
}

}  // namespace

class SymbolStore::Impl {
public:
    explicit Impl(SymbolSources sources)
        : sources_(std::move(sources)),
          locator_(sources_),
          kernel_(sources_, locator_, RunningKernel()) {
        std::error_code error;
        if (!sources_.symfs.empty() && !std::filesystem::is_directory(sources_.symfs, error)) {
            throw Error(fmt::format("{} is not a directory", sources_.symfs),
                        "--symfs takes a directory that has the recorded files at their own paths");
        }
    }

    const Object& load(const ObjectSpec& spec) {
        const Object* inherited = spec.inherited != nullptr ? &load(*spec.inherited) : nullptr;
        std::unique_lock lock(mutex_);
        Entry& entry =
            entries_[{spec.kind, spec.path, spec.file_id(), spec.anchor, spec.anchor_address,
                      spec.is_lost, spec.inherited, spec.dump.get()}];
        lock.unlock();
        std::call_once(entry.once, [&] {
            entry.loaded = read(spec);
            if (entry.loaded.binary)
                entry.loaded.binary->inherited = inherited;
            if (entry.loaded.binary && !entry.loaded.binary->read_code)
                add_code_readers(*entry.loaded.binary, spec, entry.loaded);
        });
        const Loaded& loaded = entry.loaded;
        if (inherited != nullptr && !loaded.binary)
            return *inherited;
        std::unique_ptr<LoadedObject> fallback;
        if ((!loaded.binary || loaded.failure) && !spec.recorded.empty())
            fallback = from_recording(spec.recorded);
        if (fallback)
            add_code_readers(*fallback, spec, loaded);

        lock.lock();
        if (!std::exchange(entry.warned, true)) {
            for (const Note& note : loaded.warnings)
                problems_.push_back({spec.path, spec.build_id, note.message, note.hint});
        }
        if (fallback && loaded.binary) {
            fallback->layout = loaded.binary->layout;
            fallback->origin = loaded.binary->origin;
        }
        if (fallback)
            return *fallbacks_.emplace_back(std::move(fallback));
        if (loaded.failure && !std::exchange(entry.failure_told, true)) {
            problems_.push_back(
                {spec.path, spec.build_id, loaded.failure->message, loaded.failure->hint});
        }
        return loaded.binary ? *loaded.binary : nothing_;
    }

    size_t size() {
        const std::lock_guard lock(mutex_);
        return entries_.size();
    }

    std::optional<std::string> source_text(const ObjectSpec& spec, const std::string& path,
                                           const std::string& prefix) {
        const std::array files = load(spec).files();
        std::vector<uid_t> suppliers;
        if (spec.dump)
            suppliers.push_back(spec.dump->supplier());
        for (const ElfPointer& file : files) {
            if (file)
                suppliers.push_back(file->supplier());
        }
        // Lines that are in neither file came from debuginfod, or from a parent's jitdump.
        if (!spec.dump && std::ranges::none_of(files, [](const ElfPointer& file) {
                return file && file->has_line_table();
            }))
            suppliers.push_back(anybody);
        FoundSource found = find_source(path, prefix, std::move(suppliers), sources_);
        if (!found.text && sources_.debuginfod) {
            const BuildId& id = files[0] ? files[0]->build_id() : spec.build_id;
            found.text =
                read_whole(sources_.debuginfod->fetch(Debuginfod::Kind::source, id, path).file);
        }
        if (!found.text && found.withheld_from) {
            const std::lock_guard lock(mutex_);
            problems_.push_back(withheld_source(spec, *found.withheld_from));
        }
        return std::move(found.text);
    }

    std::vector<SymbolProblem> problems() const {
        std::vector<SymbolProblem> sorted =
            sources_.debuginfod ? sources_.debuginfod->problems() : std::vector<SymbolProblem>();
        const std::lock_guard lock(mutex_);
        sorted.insert(sorted.end(), problems_.begin(), problems_.end());
        std::ranges::sort(sorted, {}, fields);
        const auto same = [](const auto& a, const auto& b) { return fields(a) == fields(b); };
        sorted.erase(std::unique(sorted.begin(), sorted.end(), same), sorted.end());
        return sorted;
    }

    std::vector<ArchiveMember> archive_members() const {
        ArchiveLayout layout(locator_, sources_.kernel_build_id);
        for (const auto& [key, entry] : entries_) {
            if (entry.loaded.binary) {
                layout.add(std::get<0>(key), std::get<1>(key), std::get<2>(key),
                           entry.loaded.binary->origin);
            }
        }
        return layout.finish();
    }

private:
    using Key = std::tuple<ObjectSpec::Kind, std::string, BuildId, std::string, uint64_t, bool,
                           const ObjectSpec*, const JitDump*>;

    struct Entry {
        std::once_flag once;
        Loaded loaded;
        bool warned = false;
        bool failure_told = false;
    };

    Loaded read(const ObjectSpec& spec) {
        switch (spec.kind) {
        case ObjectSpec::Kind::kernel:
            return kernel_.load_kernel(spec);
        case ObjectSpec::Kind::module:
            return kernel_.load_module(spec);
        case ObjectSpec::Kind::vdso:
            return load_vdso(spec, sources_, locator_);
        case ObjectSpec::Kind::jit:
            return spec.dump ? load_jitdump(spec) : load_jit_map(spec, locator_);
        case ObjectSpec::Kind::file:
            break;
        }
        Loaded loaded = load_file(spec, locator_);
        // Most commands need nothing more of the files, and a recording can have thousands.
        if (loaded.binary) {
            for (const ElfPointer& file :
                 {loaded.binary->origin.file, loaded.binary->origin.debug}) {
                if (file)
                    file->suspend();
            }
        }
        return loaded;
    }

    void add_code_readers(LoadedObject& object, const ObjectSpec& spec, const Loaded& loaded) {
        const ElfPointer file = loaded.binary ? loaded.binary->origin.file : nullptr;
        if (spec.kind != ObjectSpec::Kind::kernel && spec.kind != ObjectSpec::Kind::module) {
            object.read_code = user_code_reader(spec, loaded, file);
            return;
        }
        const ObjectSpec brief = {spec.kind,   spec.path,           spec.build_id,
                                  spec.anchor, spec.anchor_address, {}};
        object.read_code =
            lazy_reader([this, brief, file] { return kernel_.open_code(brief, file); });
        if (locator_.can_download())
            object.download_code =
                lazy_reader([this, brief, file] { return kernel_.open_code(brief, file, true); });
    }

    static CodeReader user_code_reader(const ObjectSpec& spec, const Loaded& loaded,
                                       const ElfPointer& file) {
        if (spec.dump)
            return jitdump_reader(spec.dump, spec.path);
        if (spec.kind == ObjectSpec::Kind::jit)
            return failing_reader(fmt::format("{} has names, but no code", spec.path),
                                  "have the runtime write a jitdump file, which has both");
        if (file && loaded.binary->layout)
            return linked_file_reader(file, *loaded.binary->layout);
        const Note why = loaded.failure.value_or(Note{spec.path + " is no file", ""});
        return failing_reader(why.message, why.hint);
    }

    const SymbolSources sources_;
    const Locator locator_;
    KernelLoader kernel_;
    const LoadedObject nothing_{{}, {}};

    // Guards what follows, but is not held while a file is read.
    mutable std::mutex mutex_;
    std::map<Key, Entry> entries_;
    std::vector<std::unique_ptr<LoadedObject>> fallbacks_;
    std::vector<SymbolProblem> problems_;
};

std::optional<BuildId> build_id_of_elf(const std::string& path) {
    const RegularFile file = open_regular(path);
    const auto elf = file.fd ? ElfFile::map(file, path, false) : nullptr;
    return elf ? std::optional(elf->build_id()) : std::nullopt;
}

BuildId running_kernel_build_id() {
    return RunningKernel().build_id();
}

SymbolStore::SymbolStore(SymbolSources sources)
    : impl_(std::make_unique<Impl>(std::move(sources))) {}

SymbolStore::~SymbolStore() = default;

const Object& SymbolStore::load(const ObjectSpec& spec) {
    return impl_->load(spec);
}

std::optional<std::string> SymbolStore::source_text(const ObjectSpec& spec, const std::string& path,
                                                    const std::string& prefix) {
    return impl_->source_text(spec, path, prefix);
}

size_t SymbolStore::size() const {
    return impl_->size();
}

std::vector<SymbolProblem> SymbolStore::problems() const {
    return impl_->problems();
}

std::vector<ArchiveMember> SymbolStore::archive_members() const {
    return impl_->archive_members();
}

}  // namespace perfx
