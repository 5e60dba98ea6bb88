// SPDX-License-Identifier: GPL-2.0
#include "output/ability_report.h"

#include <array>
#include <fmt/format.h>
#include <unistd.h>

#include "base/text.h"
#include "output/escape.h"
#include "output/frame.h"

namespace perfx {
namespace {

std::string_view status_of(const Verdict& verdict) {
    constexpr auto words = std::to_array<std::string_view>({"works", "limited", "unavailable"});
    return words.at(static_cast<size_t>(verdict.status));
}

// Beneath a title, in lines that fit 80 columns.
std::string paragraph(std::string_view text) {
    constexpr size_t width = 79;
    const std::string indent(12, ' ');
    std::string out, line = indent;
    for (const std::string_view word : split(text, " ")) {
        if (line.size() + 1 + word.size() > width && line != indent)
            out += std::exchange(line, indent) + "\n";
        line += " " + printable(word);
    }
    return out + line + "\n";
}

}  // namespace

std::string abilities_as_text(std::string_view version, const utsname& system,
                              const std::vector<Ability>& abilities) {
    std::string out =
        fmt::format("perfx {} on Linux {}, {}, as {}\n\n", version, printable(system.release),
                    system.machine, geteuid() == 0 ? "root" : fmt::format("user {}", geteuid()));
    for (const Ability& ability : abilities) {
        const Verdict& verdict = ability.verdict;
        out += fmt::format("{:<12} {} ({})\n", status_of(verdict), ability.title, ability.commands);
        out += paragraph(verdict.detail);
        if (!verdict.next_step.empty())
            out += paragraph("next: " + verdict.next_step);
    }
    return out;
}

std::string abilities_as_json(std::string_view version, const utsname& system,
                              const std::vector<Ability>& abilities) {
    const auto or_null = [](const std::string& text) {
        return text.empty() ? "null" : json_text(text);
    };
    std::vector<std::string> objects;
    objects.reserve(abilities.size());
    for (const Ability& ability : abilities)
        objects.push_back(json_object({{"name", json_text(ability.name)},
                                       {"status", json_text(status_of(ability.verdict))},
                                       {"method", or_null(ability.verdict.method)},
                                       {"detail", json_text(ability.verdict.detail)},
                                       {"next_step", or_null(ability.verdict.next_step)}}));
    return json_object({{"version", json_text(version)},
                        {"kernel", json_text(system.release)},
                        {"architecture", json_text(system.machine)},
                        {"features", fmt::format("[\n  {}]", fmt::join(objects, ",\n  "))}}) +
           "\n";
}

}  // namespace perfx
