// SPDX-License-Identifier: GPL-2.0
#include "output/views/sharing_table.h"

#include <fmt/format.h>

#include "analysis/query/code_cells.h"
#include "analysis/session/event_labels.h"
#include "base/text.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using Page = Sharing::Page;
using Use = Sharing::Use;

constexpr size_t most_files_in_caption = 8;

struct EvidenceText {
    std::string_view name;
    std::string_view meaning;
};

// In the order of the enum.
constexpr auto evidence_texts = std::to_array<EvidenceText>({
    {"sampled", "a sample of the process has this physical address"},
    {"mapped", "the page was in the process's page tables when the recorder looked"},
    {"inferred", "the process maps this offset, and another gave its physical address"},
});

Cell text_cell(std::string_view text) {
    return {std::string(text), std::string(text)};
}

class SharingTable {
public:
    explicit SharingTable(const Sharing& sharing) : sharing_(sharing) {}

    Table build(const Recording& recording) {
        std::vector<std::string> events;
        for (const RecordedEvent& event : recording.events.all()) {
            if (event.takes_samples() && !event.has_nearby_stores())
                events.push_back(label_of(event, recording.features));
        }
        table_.event = fmt::format("{}", fmt::join(events, ","));
        add_columns();
        add_totals();
        describe_files();
        describe_evidence();
        return std::move(table_);
    }

private:
    template <typename Visit>
    void for_each_row(const Visit& visit) const {
        for (const Page& page : sharing_.pages) {
            for (const Use& use : page.uses)
                visit(page, use);
        }
    }

    using Word = uint64_t (*)(const Page&, const Use&);

    Column& add_key(const char* name, const char* heading, Word word_of,
                    const std::function<Cell(uint64_t)>& cell_of) {
        StoredColumn& column = columns_.emplace_back(name, heading, Column::Kind::key);
        KeyNumbers numbers;
        for_each_row([&](const Page& page, const Use& use) {
            const uint64_t word = word_of(page, use);
            const auto [number, is_new] = numbers[std::array{word}];
            if (is_new)
                column.cells.push_back(cell_of(word));
            column.values.cells.push_back(number);
        });
        return column;
    }

    Column& add_count(const char* name, const char* heading, Word count_of) {
        StoredColumn& column = columns_.emplace_back(name, heading, Column::Kind::count);
        for_each_row([&](const Page& page, const Use& use) { column.add(count_of(page, use)); });
        return column;
    }

    void add_columns() {
        using P = const Page&;
        using U = const Use&;
        const Word pid = [](P, U use) { return static_cast<uint64_t>(use.pid); };
        const Word file = [](P page, U) { return uint64_t{page.file}; };
        const std::vector<Sharing::File>& files = sharing_.files;
        // clang-format off
        add_key("phys_page", "Physical Page", [](P page, U) { return page.physical; }, plain_address_cell);
        add_key("pid", "Pid", pid, [](uint64_t word) {
            return Cell{std::to_string(static_cast<int>(word)), int64_t{static_cast<int>(word)}};
        });
        add_key("comm", "Command", pid,
                [&](uint64_t word) { return text_cell(sharing_.commands.at(static_cast<int>(word))); });
        add_key("addr", "Virtual Page", [](P, U use) { return use.address; }, plain_address_cell);
        add_count("samples", "Samples", [](P, U use) { return use.samples; });
        add_key("evidence", "Evidence", [](P, U use) { return static_cast<uint64_t>(use.evidence); },
                [](uint64_t word) { return text_cell(evidence_texts.at(word).name); });
        add_key("offset", "Offset", [](P page, U) { return page.offset; },
                [](uint64_t word) { return text_cell(fmt::format("{:#x}", word)); });
        add_key("path", "Mapping", file, [&](uint64_t word) { return text_cell(files[word].path); });
        add_key("dso_daddr", "", file, [&](uint64_t word) {
            return text_cell(files[word].path.substr(files[word].path.find_last_of('/') + 1));
        }).in_text = false;
        add_key("data_kind", "", file,
                [&](uint64_t word) { return text_cell(name_of(files[word].kind)); }).in_text = false;
        add_count("processes", "", [](P page, U) { return uint64_t{page.processes}; }).in_text = false;
        // clang-format on
        store_columns(table_, std::move(columns_));
    }

    void add_totals() {
        uint64_t samples = 0;
        for (const Page& page : sharing_.pages)
            samples += page.samples;
        table_.totals = {{"pages", sharing_.pages.size()},
                         {"samples", samples},
                         {"private_pages", sharing_.private_pages},
                         {"unmapped_samples", sharing_.unmapped_samples}};
        table_.caption.push_back(fmt::format("Shared pages: {}, with {} of '{}'",
                                             sharing_.pages.size(), counted(samples, "sample"),
                                             table_.event));
    }

    void describe_files() {
        struct Summary {
            uint32_t file = 0;
            uint64_t pages = 0;
            std::set<int> pids;
        };
        // In the order of their first rows.
        std::vector<Summary> summaries;
        KeyNumbers indexes;
        for (const Page& page : sharing_.pages) {
            const auto [index, is_new] = indexes[std::array<uint64_t, 1>{page.file}];
            if (is_new)
                summaries.push_back({page.file, 0, {}});
            summaries[index].pages++;
            for (const Use& use : page.uses)
                summaries[index].pids.insert(use.pid);
        }
        const size_t shown = std::min(summaries.size(), most_files_in_caption);
        for (const Summary& summary : std::span(summaries).first(shown)) {
            const Sharing::File& file = sharing_.files[summary.file];
            table_.caption.push_back(fmt::format("  {} of {} [{}], in {} processes",
                                                 counted(summary.pages, "page"), file.path,
                                                 name_of(file.kind), summary.pids.size()));
        }
        if (shown < summaries.size())
            table_.caption.push_back(fmt::format("  and {} more", summaries.size() - shown));
        if (sharing_.private_pages > 0)
            table_.caption.push_back(fmt::format(
                "Not listed: {} in several processes' private mappings (libraries, copy-on-write, "
                "reuse)",
                counted(sharing_.private_pages, "page")));
        if (sharing_.unmapped_samples > 0)
            table_.caption.push_back(fmt::format("Not listed: {} where no mapping was recorded",
                                                 counted(sharing_.unmapped_samples, "sample")));
    }

    void describe_evidence() {
        std::set<Evidence> kinds;
        for_each_row([&](const Page&, const Use& use) { kinds.insert(use.evidence); });
        if (!kinds.empty())
            table_.caption.emplace_back("Evidence:");
        for (const Evidence kind : kinds) {
            const EvidenceText& text = evidence_texts.at(static_cast<size_t>(kind));
            table_.caption.push_back(fmt::format("  {:<8}  {}", text.name, text.meaning));
        }
    }

    const Sharing& sharing_;
    StoredColumns columns_;
    Table table_;
};

}  // namespace

Table sharing_table(const Sharing& sharing, const Recording& recording) {
    return SharingTable(sharing).build(recording);
}

}  // namespace perfx
