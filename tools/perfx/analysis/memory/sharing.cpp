// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/sharing.h"

#include <bit>
#include <sys/sysmacros.h>

#include "analysis/memory/file_numbers.h"
#include "analysis/memory/page_sweep.h"
#include "base/mapped_file.h"

namespace perfx {
namespace {

// Beyond those that samples bring. A few bytes of a snapshot can describe any number of pages.
constexpr uint64_t most_uses = uint64_t{1} << 19;

// The samples of one process on one page.
struct Touch {
    int pid;
    uint64_t address;
    std::optional<uint64_t> physical;
    const Mapping* mapping;
    uint64_t samples;
};

void view_words(const Point& point, uint64_t* out) {
    out[0] = static_cast<uint32_t>(point.sample.pid);
    out[1] = point.topology->page_of(point.sample.addr);
    out[2] = reinterpret_cast<uintptr_t>(point.data.mapping);
}

constexpr SortKey view_key = {"", "",         0,      PERF_SAMPLE_ADDR, SortKey::of_data,
                              3,  view_words, nullptr};

// A process's mapping of a file, however many records and snapshots tell of it.
struct View {
    int pid;
    uint32_t file;
    // The address of offset 0.
    uint64_t origin;

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that <=> is compared with for one
    auto operator<=>(const View&) const = default;
};

struct SnapshotRun {
    View view;
    uint64_t address;
    uint64_t size;
    uint64_t physical;

    std::pair<int, uint64_t> start() const { return {view.pid, address}; }
};

class SharingFinder {
public:
    SharingFinder(const Session& session, const Selection& selection)
        : session_(session),
          history_(session.history()),
          extras_(session.recording().features.extras),
          topology_(session.topology()),
          filter_(selection, session) {}

    Sharing find(const SampleCounts& counts) {
        result_.losses = counts.losses;
        result_.non_accesses = counts.non_accesses;
        add_mmap_records();
        for (const SharedMapping& mapping : extras_.shared_mappings)
            add_snapshot(mapping);
        std::ranges::stable_sort(runs_, {}, &SnapshotRun::start);
        const std::vector<Touch> touches = touches_in(counts);
        sightings_.resize(files_.size());
        for (const SnapshotRun& run : runs_)
            add(run.view, Evidence::mapped, run.address, run.size, run.physical, 0);
        for (const Touch& touch : touches)
            add_touch(touch);
        infer();
        list_pages(touches.size());
        count_private_pages(touches);
        return std::move(result_);
    }

private:
    Thread leader_of(int pid, Moment moment = end_of_time) const {
        return history_.thread(pid, pid, moment);
    }

    View view_of(int pid, const Mapping& mapping) {
        return {pid, files_.add(mapping.inode, mapping.binary->long_name),
                mapping.start - mapping.file_offset};
    }

    Sighting& add(const View& view, Evidence evidence, uint64_t address, uint64_t size,
                  std::optional<uint64_t> physical, uint64_t samples) {
        return sightings_[view.file].emplace_back(
            Sighting{view.pid, evidence, topology_.page_of(address - view.origin),
                     topology_.page_of(size), address, physical, samples});
    }

    void add_mmap_records() {
        for (const auto& [pid, mapping] : history_.shared_mappings()) {
            const View view = view_of(pid, mapping);
            if (filter_.picks_thread(leader_of(pid, mapping.since)))
                extents_.emplace(view, mapping.start, mapping.end);
        }
    }

    // The mmap record knows better which file it is, as /proc has no generation, and on some
    // file systems another device.
    View view_in_snapshot(const SharedMapping& seen) {
        const Inode inode = {makedev(seen.major, seen.minor), seen.inode, 0};
        const uint64_t origin = seen.start - seen.offset;
        const AddressSpace* space = leader_of(seen.pid).space;
        const Mapping* known =
            space != nullptr ? space->find(seen.start, end_of_time).mapping : nullptr;
        if (known != nullptr && known->is_shared && known->start - known->file_offset == origin &&
            (known->inode.is_known()
                 ? known->inode.number == inode.number
                 : without_deleted(known->binary->long_name) == without_deleted(seen.path)))
            return view_of(seen.pid, *known);
        return {seen.pid, files_.add(inode, seen.path), origin};
    }

    void add_snapshot(const SharedMapping& seen) {
        const Thread leader = leader_of(seen.pid);
        const bool is_named = leader.comm != History::unnamed(seen.pid);
        if (!is_named)
            result_.commands.emplace(seen.pid, seen.command);
        if (!filter_.picks_thread(leader))
            return;
        const View view = view_in_snapshot(seen);
        extents_.emplace(view, seen.start, seen.start + seen.size);
        snapshot_views_.insert(view);
        if (seen.is_whole)
            fully_seen_.insert(view);
        for (const SharedMapping::Run& run : seen.runs) {
            const uint64_t into = run.address - seen.start;
            if (into >= seen.size || !is_resolved(run.physical))
                continue;
            const uint64_t pages = std::min(run.pages, (seen.size - into) / topology_.page_size());
            runs_.push_back({view, topology_.page_of(run.address), pages * topology_.page_size(),
                             topology_.page_of(run.physical)});
        }
    }

    std::vector<Touch> touches_in(const SampleCounts& counts) const {
        std::vector<Touch> touches;
        const std::vector<RecordedEvent>& events = session_.recording().events.all();
        counts.table.for_each([&](KeyTable::Key key, const uint64_t* sums) {
            const bool is_kernels = key[2] >> 63 != 0;
            const bool has_no_address = key[2] == 0 && key[4] == 0;
            if (is_kernels || has_no_address ||
                !events[EventChoice{key[0]}.first()].has(PERF_SAMPLE_ADDR))
                return;
            touches.push_back(
                {static_cast<int>(key[1]), key[2],
                 key[4] != 0 ? std::optional(topology_.page_of(key[4])) : std::nullopt,
                 std::bit_cast<const Mapping*>(static_cast<uintptr_t>(key[3])),
                 sums[sum::samples]});
        });
        return touches;
    }

    // The run that has the touched page, at the same physical address if that is known.
    const SnapshotRun* run_with(const Touch& touch) const {
        const auto later = std::ranges::upper_bound(runs_, std::pair(touch.pid, touch.address), {},
                                                    &SnapshotRun::start);
        if (later == runs_.begin() || later[-1].view.pid != touch.pid)
            return nullptr;
        const SnapshotRun& run = later[-1];
        const uint64_t into = touch.address - run.address;
        return into < run.size && (!touch.physical || *touch.physical == run.physical + into)
                   ? &run
                   : nullptr;
    }

    void add_touch(const Touch& touch) {
        const Mapping* mapping = touch.mapping;
        const SnapshotRun* run = run_with(touch);
        const auto add_to = [&](const View& view) -> Sighting& {
            return add(view, touch.physical ? Evidence::sampled : Evidence::inferred, touch.address,
                       topology_.page_size(), touch.physical, touch.samples);
        };
        if (mapping != nullptr && mapping->is_shared) {
            const View view = view_of(touch.pid, *mapping);
            // This is how a mapping that a child inherited comes to count.
            extents_.emplace(view, mapping->start, mapping->end);
            // The process went on to other pages after the recorder had last looked.
            if (run == nullptr)
                fully_seen_.erase(view);
            if (touch.physical || files_[view.file].offsets_agree)
                add_to(view);
        } else if (run != nullptr && (touch.physical || mapping == nullptr)) {
            // mremap() leaves no record.
            add_to(run->view);
        } else if (mapping == nullptr) {
            result_.unmapped_samples += touch.samples;
        } else if (touch.physical && mapping->inode.is_known()) {
            if (const auto file = files_.find(mapping->inode, mapping->binary->long_name))
                add_to({touch.pid, *file, mapping->start - mapping->file_offset}).is_private = true;
        }
    }

    void infer() {
        for (const auto& [view, start, end] : extents_) {
            // After mremap(), the mapping's record has an address that it has left.
            const auto own = fully_seen_.lower_bound({view.pid, view.file, 0});
            const bool has_moved = own != fully_seen_.end() && own->pid == view.pid &&
                                   own->file == view.file && !snapshot_views_.contains(view);
            if (files_[view.file].offsets_agree && !fully_seen_.contains(view) && !has_moved)
                add(view, Evidence::inferred, start, end - start, std::nullopt, 0);
        }
    }

    void list_pages(size_t touch_count) {
        // So that one vast file does not take the room of all the others.
        std::vector<std::pair<uint64_t, uint32_t>> by_size;
        for (uint32_t file = 0; file < files_.size(); file++) {
            result_.files.push_back({std::string(files_[file].path), files_[file].kind});
            uint64_t pages = 0;
            for (const Sighting& sighting : sightings_[file])
                pages += sighting.physical ? sighting.size / topology_.page_size() : 0;
            by_size.emplace_back(pages, file);
        }
        std::ranges::sort(by_size);

        PageSweep sweep(topology_.page_size(), most_uses + touch_count);
        for (const bool with_samples : {true, false}) {
            for (const auto& [pages, file] : by_size)
                sweep.add(file, sightings_[file], with_samples, result_.pages);
        }
        result_.losses.add(Loss::unlisted_shared_pages, sweep.pages_left_out());
        result_.losses.add(Loss::unread_shared_pages, extras_.pages_left_out);

        std::ranges::sort(result_.pages, {}, [](const Sharing::Page& page) {
            return std::tuple(~page.samples, page.file, page.offset, page.physical);
        });
        for (const Sharing::Page& page : result_.pages) {
            for (const Sharing::Use& use : page.uses) {
                if (!result_.commands.contains(use.pid))
                    result_.commands[use.pid] = history_.name_of(leader_of(use.pid).last_comm);
            }
        }
    }

    void count_private_pages(const std::vector<Touch>& touches) {
        std::vector<std::pair<uint64_t, int>> seen;
        for (const Touch& touch : touches) {
            if (touch.physical && (touch.mapping == nullptr || !touch.mapping->is_shared))
                seen.emplace_back(*touch.physical, touch.pid);
        }
        std::vector<uint64_t> listed;
        for (const Sharing::Page& page : result_.pages)
            listed.push_back(page.physical);
        std::ranges::sort(seen);
        std::ranges::sort(listed);
        for (size_t first = 0, end = 0; first < seen.size(); first = end) {
            while (end < seen.size() && seen[end].first == seen[first].first)
                end++;
            if (seen[first] != seen[end - 1] &&
                !std::ranges::binary_search(listed, seen[first].first))
                result_.private_pages++;
        }
    }

    const Session& session_;
    const History& history_;
    const Extras& extras_;
    const Topology& topology_;
    Filter filter_;

    FileNumbers files_;
    // The addresses that each view is known to have covered.
    std::set<std::tuple<View, uint64_t, uint64_t>> extents_;
    std::set<View> snapshot_views_;
    // Views of which the snapshot has every page that they touched, as far as samples tell.
    std::set<View> fully_seen_;
    std::vector<SnapshotRun> runs_;
    // By file.
    std::vector<std::vector<Sighting>> sightings_;
    Sharing result_;
};

}  // namespace

Pending<Sharing> find_sharing(Pass& pass, const Selection& selection) {
    Query query;
    query.order = {{&view_key, nullptr, ""}, term_named("phys_page", false)};
    query.selection = selection;
    return [counts = count_samples(pass, query), &pass, selection] {
        return SharingFinder(pass.session(), selection).find(counts());
    };
}

}  // namespace perfx
