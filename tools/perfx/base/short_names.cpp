// SPDX-License-Identifier: GPL-2.0
#include "base/short_names.h"

#include <algorithm>
#include <fmt/core.h>
#include <map>
#include <optional>
#include <set>

#include "base/name_outline.h"
#include "base/text_width.h"

namespace perfx {
namespace {

// Each round lets names that still read the same keep one more word.
constexpr int most_word_rounds = 3;

class LongName {
public:
    LongName(std::string_view whole, std::string_view ellipsis)
        : whole_(whole), ellipsis_(ellipsis), parts_(dispensable_parts(whole)) {}

    // Leaves out as few parts as it can. Returns nothing if leaving out all is not enough.
    std::optional<std::string> folded(size_t width) const {
        std::string best = without(parts_.size());
        if (width_of(best) > width)
            return std::nullopt;
        for (size_t too_few = 0, enough = parts_.size(); enough - too_few > 1;) {
            const size_t count = (too_few + enough) / 2;
            std::string text = without(count);
            if (width_of(text) <= width) {
                enough = count;
                best = std::move(text);
            } else {
                too_few = count;
            }
        }
        return best;
    }

    std::string fitted(size_t width) const {
        if (auto text = folded(width))
            return std::move(*text);
        const std::string text = without(parts_.size());
        const size_t room = width - std::min(width, width_of(ellipsis_)), tail = room / 3;
        return fmt::format("{}{}{}", clipped(text, room - tail), ellipsis_,
                           text.substr(clipped(text, width_of(text) - tail).size()));
    }

    // From now on the word at which `other` first differs is never left out.
    void keep_difference_from(const LongName& other) {
        const auto at =
            static_cast<size_t>(std::ranges::mismatch(whole_, other.whole_).in1 - whole_.begin());
        NamePart word = {at, at};
        while (word.first > 0 && is_word_byte(whole_[word.first - 1]))
            word.first--;
        // Against "f(int)", the word of "f(int, char)" is the one after the comma.
        if (whole_.substr(at).starts_with(", "))
            word = {at + 2, at + 2};
        word.end = std::min(whole_.find_first_not_of(" *&", word.end), whole_.size());
        while (word.end < whole_.size() && is_word_byte(whole_[word.end]))
            word.end++;
        kept_.push_back(word);
    }

    void forget_differences() { kept_.clear(); }

private:
    // The name with an ellipsis for each run of bytes in the first `count` parts.
    std::string without(size_t count) const {
        std::vector<NamePart> gone(parts_.begin(), parts_.begin() + static_cast<long>(count));
        std::ranges::sort(gone, {}, &NamePart::first);
        std::vector<NamePart> shown = kept_;
        size_t at = 0;
        for (const NamePart& part : gone) {
            if (part.first > at)
                shown.push_back({at, part.first});
            at = std::max(at, part.end);
        }
        shown.push_back({at, whole_.size()});
        std::ranges::sort(shown, {}, &NamePart::first);

        std::string text;
        at = 0;
        for (const auto& [first, end] : shown) {
            if (end <= at || (first == end && end < whole_.size()))
                continue;
            const size_t from = std::max(first, at);
            text.append(from > at ? ellipsis_ : "").append(whole_.substr(from, end - from));
            at = end;
        }
        return text;
    }

    std::string_view whole_, ellipsis_;
    std::vector<NamePart> parts_;
    std::vector<NamePart> kept_;
};

struct ShortName {
    LongName name;
    std::string text;
};

// The sets of two or more names that read the same, each in the order of `names`.
std::vector<std::vector<ShortName*>> lookalikes_among(const std::vector<ShortName*>& names) {
    std::map<std::string_view, std::vector<ShortName*>> by_text;
    for (ShortName* one : names)
        by_text[one->text].push_back(one);
    std::vector<std::vector<ShortName*>> sets;
    for (auto& [text, set] : by_text) {
        if (set.size() > 1)
            sets.push_back(std::move(set));
    }
    return sets;
}

// `names` are sorted, so each has most in common with its neighbours.
void keep_differing_words(const std::vector<ShortName*>& names, size_t width) {
    for (int round = 0; round < most_word_rounds; round++) {
        for (const std::vector<ShortName*>& set : lookalikes_among(names)) {
            for (size_t i = 1; i < set.size(); i++) {
                set[i - 1]->name.keep_difference_from(set[i]->name);
                set[i]->name.keep_difference_from(set[i - 1]->name);
            }
            for (ShortName* one : set)
                one->text = one->name.folded(width).value_or(one->text);
        }
    }
}

// `taken` starts as the names that fit whole.
void number_lookalikes(const std::vector<ShortName*>& names, size_t width,
                       std::set<std::string> taken) {
    std::map<std::string, size_t> uses;
    for (const ShortName* one : names)
        uses[one->text]++;
    // Counting by what stands before the number keeps the search for a free one short.
    std::map<std::string, size_t> last_numbers;
    for (ShortName* one : names) {
        if (uses[one->text] == 1 && taken.insert(one->text).second)
            continue;
        one->name.forget_differences();
        size_t& number = last_numbers[one->name.fitted(width - 3)];
        do {
            const std::string tag = fmt::format(" #{}", ++number);
            one->text = one->name.fitted(width - tag.size()) + tag;
        } while (!taken.insert(one->text).second);
    }
}

}  // namespace

std::vector<std::string> short_names(std::span<const std::string> names, size_t width,
                                     std::string_view ellipsis) {
    std::map<std::string_view, ShortName> too_wide;
    std::set<std::string> taken;
    for (const std::string& name : names) {
        if (width_of(name) > width) {
            if (!too_wide.contains(name))
                too_wide.emplace(name, ShortName{{name, ellipsis}, ""});
        } else if (name.find(ellipsis) != std::string::npos) {
            // Only a name with an ellipsis of its own can read like a shortened one.
            taken.insert(name);
        }
    }
    std::vector<ShortName*> sorted;
    sorted.reserve(too_wide.size());
    for (auto& [whole, one] : too_wide) {
        one.text = one.name.fitted(width);
        sorted.push_back(&one);
    }
    keep_differing_words(sorted, width);
    number_lookalikes(sorted, width, std::move(taken));

    std::vector<std::string> results;
    results.reserve(names.size());
    for (const std::string& name : names)
        results.push_back(width_of(name) > width ? too_wide.at(name).text : name);
    return results;
}

}  // namespace perfx
