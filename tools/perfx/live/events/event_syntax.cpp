// SPDX-License-Identifier: GPL-2.0
#include "live/events/event_syntax.h"

#include <algorithm>
#include <fmt/core.h>
#include <functional>

#include "base/error.h"
#include "base/text.h"

namespace perfx {
namespace {

constexpr std::string_view space = " \t\r\n";

bool made_of(std::string_view text, std::string_view letters) {
    return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

class Parser {
public:
    explicit Parser(std::string_view text) : text_(text) {}

    std::vector<GroupSyntax> list() {
        std::vector<GroupSyntax> groups;
        do {
            groups.push_back(item());
        } while (accept(',') && !at_end());
        if (!at_end())
            fail_here("expected a comma between events");
        return groups;
    }

    std::vector<TermSyntax> terms() {
        std::vector<TermSyntax> terms;
        while (!at_end() && peek() != '/') {
            TermSyntax term{.name = required_word("=,/{}", "a term"), .value = {}};
            if (accept('='))
                term.value = value();
            terms.push_back(term);
            if (!accept(','))
                break;
        }
        return terms;
    }

private:
    GroupSyntax item() {
        const size_t start = at_;
        word(",:/{}");  // perf lets a group have a name, and does not show it
        if (!accept('{')) {
            at_ = start;
            return {.events = {event()}, .modifiers = {}};
        }

        GroupSyntax group;
        group.braced = true;
        do {
            group.events.push_back(event());
        } while (accept(',') && peek() != '}');
        if (!accept('}'))
            fail_here("this group has no closing '}'");
        if (accept(':'))
            group.modifiers = modifiers();
        return group;
    }

    EventSyntax event() {
        skip_space();
        const size_t start = at_;
        EventSyntax event;
        if (text_.substr(at_).starts_with("mem:")) {
            at_ += 4;
            event.breakpoint = breakpoint();
        } else {
            event.name = required_word(",/{}", "an event");
            if (event.name.size() > 1 && event.name.ends_with(':'))
                event.name.remove_suffix(1);
            const size_t colon = event.name.rfind(':');
            if (colon != std::string_view::npos && colon > 0 &&
                made_of(event.name.substr(colon + 1), modifier_letters)) {
                event.name = event.name.substr(0, colon);
                at_ = start + colon;
            }
        }

        if (accept('/')) {
            event.terms = terms();
            if (!accept('/'))
                fail_here("expected ',' or the closing '/'");
        }
        if (accept(':') || (event.terms && !at_end() && peek() != ',' && peek() != '}'))
            event.modifiers = modifiers();
        event.text = trim(text_.substr(start, at_ - start));
        return event;
    }

    BreakpointSyntax breakpoint() {
        BreakpointSyntax breakpoint;
        breakpoint.address = required_word(",:/{}", "an address");
        // A '/' may also start terms and a ':' modifiers, but those begin with other characters.
        if (next_is('/', "0123456789"))
            breakpoint.length = word(",:/{}");
        if (next_is(':', "rwx"))
            breakpoint.access = word(",:/{}");
        return breakpoint;
    }

    std::string_view modifiers() {
        const std::string_view letters = required_word(",{}", "a modifier");
        if (const size_t bad = letters.find_first_not_of(modifier_letters);
            bad != std::string_view::npos)
            throw UsageError(point_at(text_, letters.substr(bad, 1), "unknown modifier"),
                             modifier_hint);
        return letters;
    }

    std::string_view value() {
        const char quote = peek();
        if (quote != '\'' && quote != '"')
            return required_word(",/{}", "a value");
        const size_t start = ++at_;
        at_ = std::min(text_.find(quote, start), text_.size());
        if (at_ == text_.size())
            fail_here("this value has no closing quote");
        return text_.substr(start, at_++ - start);
    }

    std::string_view word(std::string_view stops) {
        skip_space();
        const size_t start = at_;
        while (at_ < text_.size() && stops.find(text_[at_]) == std::string_view::npos &&
               space.find(text_[at_]) == std::string_view::npos)
            at_++;
        return text_.substr(start, at_ - start);
    }

    std::string_view required_word(std::string_view stops, std::string_view what) {
        const std::string_view found = word(stops);
        if (found.empty())
            fail_here(fmt::format("expected {}", what));
        return found;
    }

    void skip_space() { at_ = std::min(text_.find_first_not_of(space, at_), text_.size()); }

    bool at_end() {
        skip_space();
        return at_ == text_.size();
    }

    char peek() { return at_end() ? '\0' : text_[at_]; }

    bool accept(char c) {
        const bool found = peek() == c;
        at_ += found ? 1 : 0;
        return found;
    }

    // Accepts `c` if one of `followers` comes after it.
    bool next_is(char c, std::string_view followers) {
        return peek() == c && made_of(text_.substr(at_ + 1, 1), followers) && accept(c);
    }

    [[noreturn]] void fail_here(std::string_view message) const {
        throw UsageError(point_at(text_, text_.substr(at_, 1), message),
                         "events look like cycles:k, '{cycles,instructions}', "
                         "cpu/event=0x3c/ or sched:sched_switch");
    }

    std::string_view text_;
    size_t at_ = 0;
};

}  // namespace

std::vector<GroupSyntax> parse_event_syntax(std::string_view text) {
    return Parser(text).list();
}

std::vector<TermSyntax> parse_term_syntax(std::string_view text) {
    return Parser(text).terms();
}

std::string point_at(std::string_view text, std::string_view piece, std::string_view message) {
    constexpr size_t context = 60;
    const std::less<> before;
    if (before(piece.data(), text.data()) || before(text.data() + text.size(), piece.data()))
        return std::string(message);

    const auto column = static_cast<size_t>(piece.data() - text.data());
    const size_t from = column - std::min(column, context);
    const std::string left = printable(text.substr(from, column - from));
    const std::string marked = printable(piece.substr(0, context));
    return fmt::format("{}\n    {}{}\n    {}{}", message, left,
                       printable(text.substr(column, context)), std::string(left.size(), ' '),
                       std::string(std::max<size_t>(marked.size(), 1), '^'));
}

}  // namespace perfx
