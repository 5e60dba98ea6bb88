// SPDX-License-Identifier: GPL-2.0
#include "output/views/ability_report.h"

#include <array>
#include <fmt/format.h>
#include <unistd.h>
#include <utility>

#include "base/privilege.h"
#include "base/text.h"
#include "table/json.h"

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
    std::string out = fmt::format(
        "perfx {} on Linux {}, {}, as {}\n\n", version, printable(system.release), system.machine,
        is_in_first_user_namespace() && geteuid() == 0
            ? "root"
            : fmt::format("user {}{}", geteuid(),
                          is_in_first_user_namespace() ? "" : " of a user namespace"));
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
    std::string out;
    JsonWriter json(out);
    json.open_object().members(
        {{"version", version}, {"kernel", system.release}, {"architecture", system.machine}});
    json.name("features").open_array();
    for (const Ability& ability : abilities) {
        const Verdict& verdict = ability.verdict;
        json.new_line(2).value(
            json_object({{"name", ability.name},
                         {"status", status_of(verdict)},
                         {"method", json_if(!verdict.method.empty(), verdict.method)},
                         {"detail", verdict.detail},
                         {"next_step", json_if(!verdict.next_step.empty(), verdict.next_step)}}));
    }
    json.close().close();
    return out + "\n";
}

}  // namespace perfx
