// SPDX-License-Identifier: GPL-2.0
// `top` and `mem top`. They record as `record --switch-output` does, into a file in memory for each
// interval, and report on the last few of those files. So they have every event, sort key and page
// that `record` and `report` have, and nothing outlives the window.
#include <climits>
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include "base/append_new.h"
#include "base/path_walk.h"
#include "base/pending_file.h"
#include "base/text.h"
#include "browser/profile_pages.h"
#include "cmd/browse.h"
#include "cmd/record_options.h"
#include "cmd/record_steering.h"
#include "cmd/top.h"
#include "live/host/sysfs.h"
#include "screen/browser.h"
#include "screen/live_screen.h"

namespace perfx {
namespace {

// The last intervals, as open recordings. One thread adds files and notes, and another reads.
class IntervalWindow {
public:
    IntervalWindow(SessionOptions options, size_t size)
        : options_(std::move(options)), size_(size) {
        options_.read.show_progress = false;
    }

    // The reader sees a file only after the next call of advance().
    void add(Fd file) { append(std::move(file), held_back_); }
    void advance() {
        const std::lock_guard lock(mutex_);
        for (Fd& file : std::exchange(held_back_, {}))
            append(std::move(file), waiting_);
    }

    void add_note(std::string note) {
        const std::lock_guard lock(mutex_);
        notes_.push_back(std::move(note));
    }
    std::vector<std::string> notes() const {
        const std::lock_guard lock(mutex_);
        return notes_;
    }

    // The latest comes first.
    Sessions sessions() {
        std::unique_lock lock(mutex_);
        const std::deque<Fd> files = std::exchange(waiting_, {});
        lock.unlock();
        for (const Fd& file : files)
            open(file);
        // The intervals that are gone were allocated by several threads, in several arenas.
        if (!files.empty())
            malloc_trim(0);
        return open_;
    }
    size_t open_count() const { return open_.size(); }

private:
    void append(Fd file, std::deque<Fd>& files) const {
        files.push_back(std::move(file));
        if (files.size() > size_)
            files.pop_front();
    }

    // The store keeps every binary that it has met. So it starts again now and then, and as soon as
    // it has far more than its first window needed.
    bool is_store_stale() {
        constexpr size_t most_intervals = 100, few_binaries = 64;
        if (intervals_in_store_ == 0)
            return true;
        const size_t binaries = options_.shared_symbols->size();
        if (intervals_in_store_ <= size_)
            binaries_of_a_window_ = binaries;
        return intervals_in_store_ >= most_intervals ||
               binaries > 2 * binaries_of_a_window_ + few_binaries;
    }

    void open(const Fd& file) {
        const std::string path = path_of_descriptor(file);
        if (is_store_stale()) {
            options_.shared_symbols =
                std::make_shared<SymbolStore>(Session(path, options_).symbol_sources());
            intervals_in_store_ = 0;
        }
        intervals_in_store_++;
        open_.insert(open_.begin(), std::make_shared<const Session>(path, options_));
        open_.resize(std::min(open_.size(), size_));
    }

    // These are the reading thread's.
    SessionOptions options_;
    Sessions open_;
    size_t intervals_in_store_ = 0, binaries_of_a_window_ = 0;

    // This is the adding thread's.
    std::deque<Fd> held_back_;

    const size_t size_;
    mutable std::mutex mutex_;
    std::deque<Fd> waiting_;
    std::vector<std::string> notes_;
};

struct TopChoices {
    std::chrono::milliseconds delay{2000};
    size_t window = 5;
    size_t entries = 20;
    std::optional<size_t> iterations;
};

// Shows each interval in the browser, or prints it.
class TopReader : public LiveReader {
public:
    TopReader(const ReportOptions& report, const TopChoices& choices, bool has_screen)
        : choices_(choices),
          style_(report.style),
          has_screen_(has_screen),
          name_(report.mem ? "mem top" : "top"),
          window_(std::make_shared<IntervalWindow>(report.reading.session, choices.window)) {
        const auto browsing = browsing_of(name_, report, {});
        browsing->sessions = [window = window_] { return window->sessions(); };
        browsing->name_of_first = "the latest interval";
        browsing->title = [window = window_, name = name_, delay = choices.delay,
                           cut = cut_from_last_] {
            const std::chrono::duration<double> time = delay * window->open_count() - *cut;
            return fmt::format("perfx {}: the last {:g} s", name, time.count());
        };
        browsing->notes = [window = window_, usual = browsing->notes](const Session& session,
                                                                      const Losses& losses) {
            std::vector<std::string> notes = usual(session, losses);
            append_new(notes, window->notes());
            return notes;
        };
        first_page_ = [browsing, is_of_data = report.mem.has_value()] {
            return is_of_data ? hot_data_page(browsing) : profile_page(browsing, {});
        };
    }

    void start() override {
        if (!has_screen_)
            return;
        browser_ = std::make_unique<Browser>(first_page_,
                                             fmt::format("perfx {}: sampling...", name_), true);
        screen_ = std::make_unique<LiveScreen>(*browser_, "--stdio");
        screen_->draw();
    }

    void take_note(std::string note) override { window_->add_note(std::move(note)); }

    void take_file(Fd file) override {
        window_->add(std::move(file));
        intervals_++;
        if (browser_ && !browser_->may_refresh())
            return;
        window_->advance();
        if (browser_)
            browser_->refresh();
        else
            print_interval();
    }

    std::vector<int> wakeup_fds() const override {
        return browser_ ? std::vector{STDIN_FILENO, browser_->wakeup_fd()} : std::vector<int>();
    }

    void poll() override {
        if (!browser_)
            return;
        screen_->take_keys();
        if (browser_->poll())
            screen_->draw();
    }

    bool has_had_enough() const override {
        return intervals_ == choices_.iterations || (browser_ && browser_->wants_to_quit());
    }

    // A screen would take its last interval with it.
    void finish(Fd last_file, std::chrono::milliseconds lasted) override {
        screen_.reset();
        browser_.reset();
        *cut_from_last_ = choices_.delay - std::min(lasted, choices_.delay);
        if (last_file)
            take_file(std::move(last_file));
    }

private:
    void print_interval() {
        BrowserPage page = first_page_();
        if (!style_.quiet)
            print(fmt::format("# {}\n", page.title));
        for (Table& table : page.tables) {
            table.row_count = std::min(table.row_count, choices_.entries);
            write_text(table, style_, print);
        }
        // The notes that go on are told once.
        for (const std::string& note : page.notes) {
            if (std::ranges::count(last_notes_, note) == 0 && !style_.quiet)
                write_all(STDERR_FILENO, complaint(note, ""));
        }
        last_notes_ = std::move(page.notes);
    }

    const TopChoices choices_;
    const TextStyle style_;
    const bool has_screen_;
    const std::string name_;
    const std::shared_ptr<IntervalWindow> window_;
    // By how much the run's end has shortened its last interval.
    const std::shared_ptr<std::chrono::milliseconds> cut_from_last_ =
        std::make_shared<std::chrono::milliseconds>();
    MakePage first_page_;
    std::unique_ptr<Browser> browser_;
    std::unique_ptr<LiveScreen> screen_;
    size_t intervals_ = 0;
    std::vector<std::string> last_notes_;
};

class TopCommand : public Command {
public:
    explicit TopCommand(bool is_of_memory)
        : recording_(is_of_memory ? make_memory_recording() : std::make_unique<RecordingCommand>()),
          report_(is_of_memory) {}

    Usage usage() const override {
        return {
            report_.mem ? "mem top" : "top", "[--] [COMMAND [ARGUMENT]...]", true,
            "-b -j -M --asm-raw --branch-any --branch-filter --disassembler-style "
            "--dump-symtab --gtk --ignore-callees --namespaces --objdump --overwrite --raw-trace "
            "--source --stitch-lbr --sym-annotate",
            help_paragraph("Sort keys and fields", term_names())};
    }

    void configure(PerfConfig& config) override {
        recording_->configure(config);
        config.take("top.call-graph", [&](Text text) {
            recording_->config().sampling.call_graph = parse_call_graph(text);
        });
        report_.configure(config, "top");
    }

    std::vector<Option> options() override {
        std::vector<Option> of_record = only(recording_->options(),
                                             "event filter cgroup all-cgroups all-user all-kernel "
                                             "all-cpus cpu pid tid uid no-inherit "
                                             "irq backend slower-than freq count call-graph "
                                             "mmap-pages realtime max-cost sample-cpu type "
                                             "ldlat phys-data");
        // Here these letters are those of perf's `top`.
        for (Option& option : of_record) {
            option.letter = option.name == "pid"                                  ? 'p'
                            : option.name == "tid"                                ? 't'
                            : option.name == "irq"                                ? 'I'
                            : option.name == "all-kernel"                         ? 'U'
                            : option.name == "all-user"                           ? 'K'
                            : option.name == "type" || option.name == "phys-data" ? '\0'
                                                                                  : option.letter;
        }
        std::vector<Option> of_report = only(report_.table(),
                                             "sort fields show-nr-samples show-total-period "
                                             "percent-limit percentage children no-children "
                                             "hierarchy group comms dsos symbols vmlinux kallsyms "
                                             "symfs no-demangle no-inline max-stack "
                                             "jobs stdio tui quiet");
        for (Option& option : of_report) {
            if (std::ranges::count(split("fields comms dsos symbols", " "), option.name) > 0)
                option.letter = 0;
        }
        RecordConfig& config = recording_->config();
        // clang-format off
        const std::vector<Option> own = {
            {'g', "", "", "take call chains, and count each sample toward its callers",
             [&](Text) { config.sampling.fields |= PERF_SAMPLE_CALLCHAIN; }},
            {'d', "delay", "SECONDS", "the length of an interval; the default is 2",
             [&](Text t) { choices_.delay = parse_delay(t, 100); }},
            {0, "window", "N", "show the sum of this many intervals; the default is 5",
             [&](Text t) { choices_.window = option_number("--window", t, 1, 100); }},
            {'z', "zero", "", "show each interval by itself",
             [&](Text) { choices_.window = 1; }},
            {'E', "entries", "N", "print this many rows of each table as text; the default is 20",
             [&](Text t) { choices_.entries = option_number("--entries", t, 1, INT_MAX); }},
            {0, "iterations", "COUNT", "stop after this many intervals",
             [&](Text t) { choices_.iterations = option_number("--iterations", t, 1, INT_MAX); }},
        };
        // clang-format on
        return joined({of_record, own, of_report});
    }

    int run(const Arguments& operands) override {
        RecordConfig& config = recording_->config();
        config.is_read_live = true;
        config.switching = {.time = choices_.delay};
        if (!config.max_cost)
            config.costs = RecordConfig::Costs::declined;
        report_.reading.inputs = {"the samples"};
        report_.finish({});
        // The CPU is cheap to have for the keys that are chosen later.
        config.sampling.fields |= PERF_SAMPLE_CPU | (report_.fields_of_keys() & PERF_SAMPLE_CGROUP);
        recording_->finish(operands);
        limit_the_rate(config);

        report_.usual_keys = report_.mem            ? "variable,access"
                             : !config.irqs.empty() ? "irq,dso,sym"
                                                    : "dso,sym";
        TopReader reader(report_, choices_,
                         report_.reading.may_browse() && operands.empty() && !choices_.iterations);
        return record(std::move(config), &reader);
    }

private:
    // The window's memory must not grow with the machine.
    static void limit_the_rate(RecordConfig& config) {
        constexpr uint64_t most_in_all = 64'000, usual = 2000, least = 99;
        const uint64_t each =
            most_in_all / (config.cpus ? config.cpus->size() : online_cpus().size());
        const bool are_all_timed = std::ranges::all_of(config.list.events, [](const Event& event) {
            return event.is_clock() || event.attr.type == PERF_TYPE_HARDWARE;
        });
        if (!config.sampling.period && !config.sampling.frequency && config.watches_cpus() &&
            are_all_timed && each < usual)
            config.sampling.frequency = std::max(each, least);
    }

    const std::unique_ptr<RecordingCommand> recording_;
    ReportOptions report_;
    TopChoices choices_;
};

}  // namespace

std::unique_ptr<Command> make_top() {
    return std::make_unique<TopCommand>(false);
}

std::unique_ptr<Command> make_mem_top() {
    return std::make_unique<TopCommand>(true);
}

}  // namespace perfx
