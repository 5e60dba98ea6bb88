// SPDX-License-Identifier: GPL-2.0
#include <algorithm>
#include <filesystem>
#include <fmt/core.h>
#include <map>
#include <mutex>
#include <tuple>

#include "base/error.h"
#include "symbols/archive_layout.h"
#include "symbols/debuginfod.h"
#include "symbols/jit_map.h"
#include "symbols/jitdump_finder.h"
#include "symbols/kernel.h"
#include "symbols/program.h"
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
                entry.loaded.binary->read_code = code_reader(spec, entry.loaded);
        });
        const Loaded& loaded = entry.loaded;
        if (inherited != nullptr && !loaded.binary)
            return *inherited;
        std::unique_ptr<LoadedObject> fallback;
        if ((!loaded.binary || loaded.failure) && !spec.recorded.empty())
            fallback = from_recording(spec.recorded);
        if (fallback)
            fallback->read_code = code_reader(spec, loaded);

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

    std::optional<std::string> source_text(const ObjectSpec& spec, const std::string& path) {
        // Sources are often at their own paths here, even when the binaries are not.
        for (const std::string& candidate : {locator_.rooted(path), path}) {
            if (auto text = read_whole(locator_.open_file(candidate)))
                return text;
        }
        if (!sources_.debuginfod)
            return std::nullopt;
        const ElfPointer file = load(spec).files()[0];
        const BuildId& id = file ? file->build_id() : spec.build_id;
        return read_whole(sources_.debuginfod->fetch(Debuginfod::Kind::source, id, path).file);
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
        return load_file(spec, locator_);
    }

    CodeReader code_reader(const ObjectSpec& spec, const Loaded& loaded) {
        const ElfPointer file = loaded.binary ? loaded.binary->origin.file : nullptr;
        if (spec.kind == ObjectSpec::Kind::kernel || spec.kind == ObjectSpec::Kind::module) {
            const ObjectSpec brief = {spec.kind,   spec.path,           spec.build_id,
                                      spec.anchor, spec.anchor_address, {}};
            return lazy_reader([this, brief, file] { return kernel_.open_code(brief, file); });
        }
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

std::optional<std::string> SymbolStore::source_text(const ObjectSpec& spec,
                                                    const std::string& path) {
    return impl_->source_text(spec, path);
}

std::vector<SymbolProblem> SymbolStore::problems() const {
    return impl_->problems();
}

std::vector<ArchiveMember> SymbolStore::archive_members() const {
    return impl_->archive_members();
}

}  // namespace perfx
