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
        if (needed_.code || needed_.data)
            add(resolver_.code(sample.ip, sample.cpu_mode()), false);
        if (needed_.code && needed_.callers)
            resolver_.for_each_frame(sample, SIZE_MAX,
                                     [&](const Location& frame) { add(frame, false); });
        if (needed_.data)
            add(resolver_.anywhere(sample.addr, sample.cpu_mode()), true);
    }
    void take_traced(const Sample& sample, unsigned) { take(sample); }

    // A key is a binary's number, a symbol address, and whether it is of data.
    KeyTable addresses{1};
    bool has_kernel_samples = false;

private:
    void add(const Location& location, bool is_data) {
        if (location.binary != nullptr && location.binary->spec)
            ++*addresses[std::array<uint64_t, 3>{location.binary->number, location.symbol_address,
                                                 is_data}];
    }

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
    std::set<BuildId> build_ids;
    std::unordered_set<const Symbol*> symbols;

    uint64_t named() const { return code.named + data.named; }
};

struct NameSurvey {
    std::map<std::string, NameTally> binaries;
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
        lister->addresses.for_each([&](KeyTable::Key key, const uint64_t* samples) {
            const Binary& binary = binaries.numbered(static_cast<uint32_t>(key[0]));
            NameTally*& tally = tallies[binary.number];
            if (tally == nullptr) {
                tally = &survey.binaries[comparable_name(binary)];
                if (binary.spec && !binary.spec->build_id.empty())
                    tally->build_ids.insert(binary.spec->build_id);
            }
            const Symbol* symbol = session.symbol_at(binary, key[1]);
            NameTally::Count& count = key[2] != 0 ? tally->data : tally->code;
            (symbol != nullptr ? count.named : count.unnamed) += *samples;
            if (symbol != nullptr)
                tally->symbols.insert(symbol);
            if (needed.source_lines && !tally->has_source_lines)
                tally->has_source_lines = session.source_line(binary, key[1]).has_value();
        });
    }
    return survey;
}

// Whether `own` lacks names that `other` has, and has not just run a little code that has none.
bool lacks_names(const NameTally& own, const NameTally& other) {
    if (other.named() == 0)
        return false;
    const uint64_t unnamed = own.code.unnamed + own.data.unnamed;
    if (own.named() == 0)
        return unnamed * 100 >= other.named();
    // A stripped library still names what it exports. The shares of unnamed code tell that, with
    // the totals in the place of sampling rates.
    const auto real = [](uint64_t count) { return static_cast<double>(count); };
    if (own.code.all() == 0 || other.code.all() == 0)
        return false;
    const double own_step = 1 / real(own.code.all()), other_step = 1 / real(other.code.all());
    const double own_share = real(own.code.unnamed) * own_step,
                 other_share = real(other.code.unnamed) * other_step;
    return own_share > 4 * other_share &&
           judge_difference(
               {{{own_share, own_share * own_step}, {other_share, other_share * other_step}}},
               {{{own_step}, {other_step}}})
               .is_significant;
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
        for (const auto& [name, before] : surveys_[0].binaries) {
            const auto now = surveys_[1].binaries.find(name);
            if (now != surveys_[1].binaries.end() &&
                !(names_[0].merges_kernel && name == kernel_of(0).binary->short_name))
                match_binary(name, {&before, &now->second});
        }
        if (folded_.empty() && !names_[0].merges_kernel)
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

    void match_binary(const std::string& name, Both<const NameTally*> tallies) {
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

Location CommonNames::fold(const Location& location) const {
    if (merges_kernel && location.mode == PERF_RECORD_MISC_KERNEL)
        return as_rest_of(session->history().binaries().kernel(), location);
    const Binary* binary = location.binary;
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
