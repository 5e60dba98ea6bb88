// SPDX-License-Identifier: GPL-2.0
#include "cmd/browse.h"

#include <csignal>
#include <filesystem>
#include <fmt/core.h>
#include <unistd.h>

#include "base/append_new.h"
#include "base/text.h"
#include "live/host/signals.h"
#include "screen/browser.h"
#include "screen/live_screen.h"

namespace perfx {

Sessions open_all(const Reading& reading) {
    Sessions sessions;
    for (const std::string& path : reading.inputs)
        sessions.push_back(std::make_shared<const Session>(path, reading.session));
    return sessions;
}

std::shared_ptr<Browsing> browsing_of(const std::string& command, const ReportOptions& options,
                                      const Sessions& sessions) {
    auto browsing = std::make_shared<Browsing>();
    browsing->selection = options.reading.selection;
    browsing->sessions = [sessions] { return sessions; };
    if (sessions.size() > 1)
        browsing->name_of_first = sessions[0]->recording().name + " alone";
    const std::string subject =
        sessions.size() == 1
            ? std::filesystem::path(sessions[0]->recording().name).filename().string()
            : counted(sessions.size(), "recording");
    browsing->title = [title = fmt::format("perfx {}: {}", command, subject)] { return title; };
    browsing->plan = [options](const Session& session, const ProfileView& view) {
        ReportOptions own = options;
        own.learn_from(session);
        return own.plan(session.recording(), view);
    };
    browsing->notes = [options, names_files = sessions.size() > 1](const Session& session,
                                                                   const Losses& losses) {
        std::vector<std::string> notes = options.reading.counted(losses).sentences();
        for (std::string& note : notes)
            note.insert(0, names_files ? session.recording().name + ": " : "");
        ReportOptions own = options;
        own.reading.wants_text = true;
        append_new(notes, own.notes_on(session));
        for (const SymbolProblem& problem : session.symbol_problems())
            notes.push_back(problem.hint.empty()
                                ? problem.message
                                : fmt::format("{} ({})", problem.message, problem.hint));
        return notes;
    };
    // A selection that does not suit a recording is refused before a screen opens.
    for (const auto& session : sessions)
        const Filter trial(browsing->selection, *session);
    return browsing;
}

void browse(MakePage first) {
    using namespace std::chrono_literals;
    Signals signals;
    Browser browser(std::move(first), "perfx", false);
    std::optional<StopSignal> stop;
    {
        LiveScreen screen(browser, "--stdio");
        screen.draw();
        while (!browser.wants_to_quit() && !(stop && stop->number != SIGINT)) {
            stop =
                signals.wait(browser.is_busy() ? 100ms : 1s, {STDIN_FILENO, browser.wakeup_fd()});
            if (stop)
                browser.interrupt();
            screen.take_keys();
            if (browser.poll() || stop)
                screen.draw();
        }
    }
    if (stop && stop->number != SIGINT)
        Signals::die_by(stop->number);
}

}  // namespace perfx
