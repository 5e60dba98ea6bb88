// SPDX-License-Identifier: GPL-2.0
#include "output/views/ability_report.h"

#include <algorithm>
#include <array>
#include <cmath>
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

std::string_view status_of(Check::Status status) {
    constexpr auto words = std::to_array<std::string_view>({"passed", "failed", "skipped"});
    return words.at(static_cast<size_t>(status));
}

// A share is rounded down, so that one just below its bound does not look as if it reached it.
std::string figure_text(const CheckedFigure& figure) {
    const auto number = [&](double value) {
        return figure.is_percent ? fmt::format("{:g}%", std::floor(value * 10) / 10)
                                 : fmt::format("{:.0f}", value);
    };
    const std::string range = !figure.most ? "at least " + number(figure.least)
                              : *figure.most == figure.least
                                  ? number(figure.least)
                                  : number(figure.least) + " to " + number(*figure.most);
    return fmt::format("{}{}: {}, expected {}", figure.holds() ? "" : "WRONG: ", figure.name,
                       number(figure.measured), range);
}

Json figure_json(const CheckedFigure& figure) {
    return json_object({{"name", figure.name},
                        {"measured", figure.measured},
                        {"least", figure.least},
                        {"most", figure.most},
                        {"unit", json_if(figure.is_percent, "%")},
                        {"holds", figure.holds()}});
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

std::string checks_as_text(const TestedSystem& tested, const std::vector<Check>& checks) {
    std::string out =
        fmt::format("perfx {} on Linux {}, {}, as {}\nCPU: {}\nHypervisor: {}\n\n", tested.version,
                    printable(tested.system.release), tested.system.machine,
                    tested.is_root ? "root" : "a user", printable(tested.cpu), tested.hypervisor);
    for (const Check& check : checks) {
        const Check::Status status = check.status();
        out += fmt::format(
            "{:<12} {}{}{}\n", status == Check::Status::failed ? "FAILED" : status_of(status),
            check.title, check.method.empty() ? "" : fmt::format(" ({})", check.method),
            check.core.empty() ? "" : ", on " + printable(check.core));
        for (const CheckedFigure& figure : check.figures)
            out += paragraph(figure_text(figure));
        if (!check.reason.empty())
            out += paragraph(check.reason);
    }
    const auto count = [&](Check::Status status) {
        return std::ranges::count(checks, status, &Check::status);
    };
    const auto skipped = count(Check::Status::skipped);
    return out + fmt::format("\n{} passed, {} failed, {} skipped{}\n", count(Check::Status::passed),
                             count(Check::Status::failed), skipped,
                             skipped > 0 ? "; `perfx doctor` says how to get what is missing" : "");
}

std::string checks_as_json(const TestedSystem& tested, const std::vector<Check>& checks) {
    std::string out;
    JsonWriter json(out);
    json.open_object().members({{"version", tested.version},
                                {"kernel", tested.system.release},
                                {"architecture", tested.system.machine},
                                {"cpu", tested.cpu},
                                {"hypervisor", tested.hypervisor},
                                {"root", tested.is_root}});
    json.name("checks").open_array();
    for (const Check& check : checks) {
        std::vector<Json> figures;
        std::ranges::transform(check.figures, std::back_inserter(figures), figure_json);
        json.new_line(2).value(
            json_object({{"name", check.name},
                         {"status", status_of(check.status())},
                         {"method", json_if(!check.method.empty(), check.method)},
                         {"core", json_if(!check.core.empty(), check.core)},
                         {"reason", json_if(!check.reason.empty(), check.reason)},
                         {"figures", figures}}));
    }
    json.close().close();
    return out + "\n";
}

}  // namespace perfx
