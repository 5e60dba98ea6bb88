// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/common_names.h"

#include <fmt/core.h>

#include "analysis/query/code_cells.h"
#include "analysis/session/pass.h"
#include "base/key_table.h"

namespace perfx {
namespace {

// Counts the samples at each distinct address, and looks up no symbol.
class AddressLister {
public:
    static constexpr Feed feed = Feed::event_sets;

    AddressLister(const Session& session, const Selection& selection, const NamesNeeded& needed)
        : needed_(needed), resolver_(session, false), filter_(selection, session) {}

    void take(const Sample& sample) {
        if (!filter_.is_in_scope(sample, resolver_) ||
            !filter_.picks_thread(resolver_.enter(sample)))
            return;
        has_kernel_samples |= sample.cpu_mode() == PERF_RECORD_MISC_KERNEL;
        const Location code = resolver_.code(sample.ip, sample.cpu_mode());
        if (code.mode == PERF_RECORD_MISC_USER)
            (code.binary != nullptr ? mapped : unmapped)++;
        add(code, false);
        if (needed_.code && needed_.callers)
            resolver_.for_each_frame(sample, SIZE_MAX,
                                     [&](const Location& frame) { add(frame, false); });
        if (needed_.data)
            add(resolver_.anywhere(sample.addr, sample.cpu_mode()), true);
    }
    void take_traced(const Sample& sample, unsigned) { take(sample); }

    // A key is twice a binary's number, plus one for data, and then a symbol address.
    const KeyTable& addresses() {
        addresses_.add_all(std::span(batch_).first(std::exchange(batched_, 0)));
        return addresses_;
    }

    // The samples in user space.
    uint64_t mapped = 0, unmapped = 0;
    bool has_kernel_samples = false;

private:
    void add(const Location& location, bool is_data) {
        if (location.binary == nullptr || !location.binary->spec)
            return;
        // Where only binaries are compared, one address stands for them all.
        const std::array<uint64_t, entry_words> entry = {
            2, uint64_t{location.binary->number} * 2 + (is_data ? 1 : 0),
            needed_.code || needed_.data ? location.symbol_address : 0, 1};
        std::ranges::copy(entry, batch_.data() + batched_);
        batched_ += entry_words;
        if (batched_ == batch_.size())
            addresses();
    }

    static constexpr size_t entry_words = 4;

    KeyTable addresses_{1};
    // Entries for KeyTable::add_all(), which is quicker than adding them one by one.
    std::array<uint64_t, 256 * entry_words> batch_{};
    size_t batched_ = 0;
    const NamesNeeded& needed_;
    Resolver resolver_;
    Filter filter_;
};

// How one recording names the binaries that have one short name.
struct NameTally {
    struct Count {
        uint64_t named = 0, unnamed = 0;

        uint64_t all() const { return named + unnamed; }
    };

    Count code, data;
    bool has_source_lines = false;
    // Its symbols could not be read.
    bool has_problem = false;
    std::set<BuildId> build_ids;
    std::unordered_set<const Symbol*> symbols;

    uint64_t named() const { return code.named + data.named; }
};

struct NameSurvey {
    std::map<std::string, NameTally> binaries;
    // The samples in user space, by whether they have a binary.
    NameTally::Count mapped;
    bool has_kernel_samples = false;
};

NameSurvey survey_names(const Session& session, const Selection& selection,
                        const NamesNeeded& needed) {
    Pass pass(session, "surveying names");
    const Workers<AddressLister> listers = pass.add<AddressLister>(
        [&] { return std::make_unique<AddressLister>(session, selection, needed); })();
    NameSurvey survey;
    const Binaries& binaries = session.history().binaries();
    std::vector<NameTally*> tallies(binaries.all().size() + 1);
    for (const auto& lister : listers) {
        survey.has_kernel_samples |= lister->has_kernel_samples;
        survey.mapped.named += lister->mapped;
        survey.mapped.unnamed += lister->unmapped;
        lister->addresses().for_each([&](KeyTable::Key key, const uint64_t* samples) {
            const Binary& binary = binaries.numbered(static_cast<uint32_t>(key[0] / 2));
            NameTally*& tally = tallies[binary.number];
            if (tally == nullptr) {
                tally = &survey.binaries[comparable_name(binary)];
                if (binary.spec && !binary.spec->build_id.empty())
                    tally->build_ids.insert(binary.spec->build_id);
            }
            if (!needed.code && !needed.data)
                return;
            const Symbol* symbol = session.symbol_at(binary, key[1]);
            NameTally::Count& count = key[0] % 2 != 0 ? tally->data : tally->code;
            (symbol != nullptr ? count.named : count.unnamed) += *samples;
            if (symbol != nullptr)
                tally->symbols.insert(symbol);
            if (needed.source_lines && !tally->has_source_lines)
                tally->has_source_lines = session.source_line(binary, key[1]).has_value();
        });
    }
    std::set<std::string> problems;
    for (const SymbolProblem& problem : session.symbol_problems())
        problems.insert(problem.path);
    for (const Binary& binary : binaries.all()) {
        if (tallies[binary.number] != nullptr && binary.spec)
            tallies[binary.number]->has_problem |= problems.contains(binary.spec->path);
    }
    return survey;
}

// Whether a far greater share has no name in `own`. The totals take the place of sampling rates.
bool has_far_more_unnamed(const NameTally::Count& own, const NameTally::Count& other) {
    if (own.all() == 0 || other.all() == 0)
        return false;
    const double own_step = 1 / static_cast<double>(own.all()),
                 other_step = 1 / static_cast<double>(other.all());
    const double own_share = static_cast<double>(own.unnamed) * own_step,
                 other_share = static_cast<double>(other.unnamed) * other_step;
    const Both<SampledSum> shares = {
        {{own_share, own_share * own_step}, {other_share, other_share * other_step}}};
    return own_share > 4 * other_share &&
           judge_difference(shares, {{{own_step}, {other_step}}}).is_significant;
}

// Whether `own` lacks names that `other` has, and has not just run a little code that has none. A
// stripped library still names what it exports, so only its share of unnamed code tells.
bool lacks_names(const NameTally& own, const NameTally& other) {
    return other.named() > 0 &&
           ((own.named() == 0 && own.has_problem) || has_far_more_unnamed(own.code, other.code));
}

class NameMatcher {
public:
    NameMatcher(CommonView& view, const NamesNeeded& needed) : view_(view), needed_(needed) {
        for (const size_t side : {0U, 1U}) {
            const Session& session = *view.sessions[side];
            surveys_[side] = survey_names(session, view.selections[side], needed);
            names_[side].session = &session;
        }
    }

    Both<std::shared_ptr<const CommonNames>> match() {
        match_kernels();
        const bool any_is_unmapped = match_mappings();
        for (const auto& [name, before] : surveys_[0].binaries) {
            const auto now = surveys_[1].binaries.find(name);
            if (now != surveys_[1].binaries.end() &&
                !(names_[0].merges_kernel && name == kernel_of(0).binary->short_name))
                match_binary(name, {&before, &now->second});
        }
        if (folded_.empty() && !names_[0].merges_kernel && !any_is_unmapped)
            return {};
        for (CommonNames& names : names_) {
            names.folds_code = names.folds_data = {false};
            for (const Binary& binary : names.session->history().binaries().all()) {
                const auto found = folded_.find(comparable_name(binary));
                names.folds_code.push_back(found != folded_.end());
                names.folds_data.push_back(found != folded_.end() && found->second);
            }
        }
        return {std::make_shared<const CommonNames>(std::move(names_[0])),
                std::make_shared<const CommonNames>(std::move(names_[1]))};
    }

private:
    const Mapping& kernel_of(size_t side) const {
        return view_.sessions[side]->history().kernel_mapping();
    }

    // A recorder that may not see the kernel's addresses maps it at 0, and none of its modules.
    void match_kernels() {
        const size_t blind = kernel_of(0).start == 0 ? 0 : 1;
        if ((kernel_of(0).start == 0) == (kernel_of(1).start == 0) ||
            !surveys_[0].has_kernel_samples || !surveys_[1].has_kernel_samples)
            return;
        const auto& tallies = surveys_[blind].binaries;
        const auto tally = tallies.find(kernel_of(blind).binary->short_name);
        if (tally != tallies.end() && tally->second.named() > 0)
            return;
        names_[0].merges_kernel = names_[1].merges_kernel = true;
        view_.left_out.push_back(
            {"symbols", fmt::format("The kernel and its modules are compared as a whole, as {} "
                                    "does not have their addresses.",
                                    recording_called(blind))});
    }

    // A recorder that may not read a process's mappings cannot tell which binaries it runs.
    bool match_mappings() {
        for (const size_t side : {0U, 1U}) {
            if (!needed_.binaries ||
                !has_far_more_unnamed(surveys_[side].mapped, surveys_[1 - side].mapped))
                continue;
            for (const Binary& binary : names_[1 - side].session->history().binaries().all()) {
                if (!surveys_[side].binaries.contains(comparable_name(binary)))
                    names_[1 - side].unknown_binaries.insert(&binary);
            }
            view_.left_out.push_back(
                {"symbols", fmt::format("Binaries that {} has no samples in count as [unknown], "
                                        "as much of its code has no mapping.",
                                        recording_called(side))});
            return true;
        }
        return false;
    }

    void match_binary(const std::string& name, Both<const NameTally*> tallies) {
        if (!needed_.code && tallies[0]->data.all() + tallies[1]->data.all() == 0)
            return;
        for (const size_t side : {0U, 1U}) {
            const NameTally &own = *tallies[side], &other = *tallies[1 - side];
            if (lacks_names(own, other)) {
                keep_names_of(own, side, other);
                return fold(name, true,
                            own.named() == 0
                                ? fmt::format("{} is compared as a whole, as {} has no symbols for "
                                              "it.",
                                              name, recording_called(side))
                                : fmt::format("The part of {} that {} has no symbols for is "
                                              "compared as a whole.",
                                              name, recording_called(side)));
            }
        }
        if (tallies[0]->has_source_lines != tallies[1]->has_source_lines)
            return fold(name, false,
                        fmt::format("{} is compared as a whole, as {} has no source lines for it.",
                                    name, recording_called(tallies[0]->has_source_lines ? 1 : 0)));
        const std::set<BuildId>&before = tallies[0]->build_ids, &now = tallies[1]->build_ids;
        if (needed_.code && !before.empty() && !now.empty() && before != now &&
            tallies[0]->code.unnamed + tallies[1]->code.unnamed > 0) {
            for (const size_t side : {0U, 1U})
                names_[side].kept.insert(tallies[side]->symbols.begin(),
                                         tallies[side]->symbols.end());
            fold(name, false,
                 fmt::format("The code of {} that has no symbols is compared as a whole, as its "
                             "offsets differ between builds.",
                             name));
        }
    }

    void keep_names_of(const NameTally& poorer, size_t side, const NameTally& richer) {
        std::unordered_set<std::string_view> known;
        for (const Symbol* symbol : poorer.symbols) {
            known.insert(symbol->name);
            names_[side].kept.insert(symbol);
        }
        for (const Symbol* symbol : richer.symbols) {
            if (known.contains(symbol->name))
                names_[1 - side].kept.insert(symbol);
        }
    }

    void fold(const std::string& name, bool with_data, std::string why) {
        folded_[name] = with_data;
        view_.left_out.push_back({"symbols", std::move(why)});
    }

    CommonView& view_;
    const NamesNeeded& needed_;
    Both<NameSurvey> surveys_;
    Both<CommonNames> names_;
    // Each binary that is folded, and whether its data is too.
    std::map<std::string, bool> folded_;
};

Location as_rest_of(const Binary& binary, Location location) {
    location.binary = &binary;
    location.symbol_address = rest_of_binary;
    location.symbol = nullptr;
    return location;
}

}  // namespace

Location CommonNames::fold(Location location) const {
    if (merges_kernel && location.mode == PERF_RECORD_MISC_KERNEL)
        return as_rest_of(session->history().binaries().kernel(), location);
    const Binary* binary = location.binary;
    if (location.mode == PERF_RECORD_MISC_USER && unknown_binaries.contains(binary))
        return {.address = location.address, .mode = location.mode};
    if (binary == nullptr || !folds_code[binary->number] ||
        kept.contains(session->symbol_at(*binary, location.symbol_address)))
        return location;
    return as_rest_of(*binary, location);
}

Location CommonNames::fold_data(const Location& data) const {
    if (merges_kernel && data.address >> 63 != 0) {
        Location whole = as_rest_of(session->history().binaries().kernel(), data);
        whole.kind = DataKind::kernel;
        return whole;
    }
    // Only a symbol tells a file's .bss from the anonymous memory that it lies in.
    const Mapping* file = data.mapping != nullptr && data.kind == DataKind::anonymous
                              ? data.mapping->continues
                              : nullptr;
    if (file != nullptr && folds_data[file->binary->number]) {
        Location whole = as_rest_of(*file->binary, data);
        whole.kind = DataKind::globals;
        return whole;
    }
    if (data.binary == nullptr || !folds_data[data.binary->number] ||
        kept.contains(session->symbol_at(*data.binary, data.symbol_address)))
        return data;
    return as_rest_of(*data.binary, data);
}

Both<std::shared_ptr<const CommonNames>> find_common_names(CommonView& view,
                                                           const NamesNeeded& needed) {
    if (!needed.binaries && !needed.code && !needed.data)
        return {};
    return NameMatcher(view, needed).match();
}

}  // namespace perfx
