// SPDX-License-Identifier: GPL-2.0
#include "perfdata/header.h"

#include <array>
#include <bit>
#include <fmt/core.h>

#include "perfdata/features.h"

namespace perfx {
namespace {

constexpr uint64_t header_size_before_features = 72;
constexpr uint64_t section_size = 16;
// The kernel takes no attr that is larger than a page.
constexpr uint64_t max_attr_size = 65536;

struct Section {
    uint64_t offset;
    uint64_t size;
};

Section read_section(ByteReader& in) {
    return {in.read<uint64_t>(), in.read<uint64_t>()};
}

std::vector<RecordedEvent> read_events(const Input& input, bool swapped, Section attrs,
                                       uint64_t entry_size) {
    if (entry_size < PERF_ATTR_SIZE_VER0 + section_size || entry_size > max_attr_size ||
        attrs.size % entry_size != 0 || attrs.size == 0)
        throw Error("their size is impossible");
    if (!input.holds(attrs.offset, attrs.size))
        throw Error("they lie beyond the end of the file");
    if (attrs.size / entry_size > max_events)
        throw Error(fmt::format("there are more than the limit of {}", max_events));

    std::vector<RecordedEvent> events(attrs.size / entry_size);
    uint64_t id_room = std::min<uint64_t>(max_event_ids * 8, input.size());
    for (RecordedEvent& event : events) {
        const std::string entry = input.read(attrs.offset, entry_size);
        attrs.offset += entry_size;
        if (entry.find_first_not_of('\0') == std::string::npos)
            throw Error("one is all zeros");
        ByteReader in(bytes_of(entry), swapped);
        event.attr = read_attr(in.take(entry_size - section_size), swapped);
        const Section ids = read_section(in);
        if (ids.size > id_room || (ids.size > 0 && !input.holds(ids.offset, ids.size)))
            throw Error(fmt::format("their ids are outside the file, or over {}", max_event_ids));
        id_room -= ids.size;
        const std::string words = input.read(ids.offset, ids.size);
        for (ByteReader list(bytes_of(words), swapped); list.rest().size() >= 8;)
            event.ids.push_back(list.read<uint64_t>());
    }
    return events;
}

// They are a bitmap of the writer's `long`, whose size shows only in big-endian files. Every
// writer records the host's name, so take the reading that has it.
std::vector<uint64_t> feature_numbers(Bytes bitmap, bool swapped) {
    const auto read_as = [&]<typename Word>(Word) {
        std::vector<uint64_t> numbers;
        constexpr size_t bits = 8 * sizeof(Word);
        for (size_t bit = 0; bit < 8 * bitmap.size(); bit++) {
            if ((load<Word>(&bitmap[bit / bits * sizeof(Word)], swapped) >> bit % bits & 1) != 0)
                numbers.push_back(bit);
        }
        return numbers;
    };
    const auto has_host = [](const std::vector<uint64_t>& numbers) {
        return std::ranges::count(numbers, feature::hostname) > 0;
    };
    const auto wide = read_as(uint64_t{}), narrow = read_as(uint32_t{});
    return has_host(narrow) && !has_host(wide) ? narrow : wide;
}

// By feature.
using SectionTable = std::map<uint64_t, Section>;

SectionTable table_after_data(const Input& input, const std::vector<uint64_t>& numbers,
                              const Header& header) {
    SectionTable table;
    uint64_t entry = header.data_end;
    for (const uint64_t number : numbers) {
        table[number] = {UINT64_MAX, 0};
        if (input.holds(entry, section_size)) {
            const std::string bytes = input.read(entry, section_size);
            ByteReader in(bytes_of(bytes), header.swapped);
            table[number] = read_section(in);
        }
        entry += section_size;
    }
    return table;
}

struct EarlyTable {
    SectionTable sections;
    bool is_superseded = false;
};

// Empty unless perfx wrote the file.
EarlyTable read_early_table(const Input& input, bool swapped) {
    constexpr uint64_t most_sections = 256;
    const std::string bytes = input.read(
        0, std::min(input.size(), file_header_size + early_table::size_for(most_sections)));
    EarlyTable table;
    if (bytes.size() < file_header_size + early_table::size_for(0))
        return table;
    ByteReader in(bytes_of(bytes).subspan(file_header_size), swapped);
    if (text_of(in.take(early_table::magic.size())) != early_table::magic)
        return table;
    table.is_superseded = (in.read<uint32_t>() & early_table::superseded) != 0;
    for (auto left = in.read<uint32_t>(); left > 0 && in.rest().size() >= 8 + section_size;
         left--) {
        const auto number = in.read<uint64_t>();
        table.sections[number] = read_section(in);
    }
    return table;
}

// `spares` stand in for the sections that are lost.
void read_features(const Input& input, const SectionTable& table, const SectionTable& spares,
                   Header& header, Losses& losses) {
    const auto is_inside = [&](Section section) {
        return section.offset != 0 && input.holds(section.offset, section.size);
    };
    uint64_t room = std::min(max_feature_bytes, input.size());
    std::vector<uint64_t> outside;
    for (auto [number, section] : table) {
        if (!is_inside(section) && spares.contains(number))
            section = spares.at(number);
        if (!is_inside(section)) {
            outside.push_back(number);
        } else if (!is_read(number)) {
            header.features[number];
        } else if (section.size > room) {
            losses.add(Loss::damaged_sections, 1,
                       fmt::format("the {} section is ignored: it is past the limit of {} MiB for "
                                   "all sections, or overlaps others",
                                   feature_name(number), max_feature_bytes >> 20));
        } else {
            room -= section.size;
            header.features[number] = input.read(section.offset, section.size);
        }
    }
    std::string names;
    for (const uint64_t number : outside)
        names += " " + feature_name(number);
    if (!outside.empty())
        losses.add(Loss::damaged_sections, outside.size(),
                   fmt::format("header sections after offset {:#x} are cut off or damaged:{}",
                               header.data_end, names));
}

// A finished recording can have no records either, and its table of sections then comes first.
bool starts_with_sections(const Input& input, const Header& header, size_t count) {
    if (count == 0 || !input.holds(header.data_offset, section_size))
        return false;
    const std::string first = input.read(header.data_offset, 8);
    const auto offset = load<uint64_t>(bytes_of(first).data(), header.swapped);
    // A big-endian record's header reads as an offset of some gigabytes, which a file can have.
    return offset >= header.data_offset + count * section_size &&
           offset <= std::min(input.size(), header.data_offset + max_feature_bytes);
}

}  // namespace

namespace {

// What may be given in place of a recording, and what to do then.
constexpr auto other_magics = std::to_array<std::array<std::string_view, 2>>({
    {"PERFFILE", "it has the format of perf 3.1 and older; convert it with `perf inject`"},
    {"\x1f\x8b", "it is compressed with gzip: pipe zcat's output into `-i -`"},
    {"\x28\xb5\x2f\xfd", "it is compressed with zstd: pipe zstdcat's output into `-i -`"},
    {"\3757zXZ", "it is compressed with xz: pipe xzcat's output into `-i -`"},
    {"BZh",
     "it is compressed with bzip2: if `perf archive` made it, run `perf archive --unpack`; "
     "otherwise pipe bzcat's output into `-i -`"},
    {"\177ELF", "it is a program; -i takes what `perfx record` wrote"},
});

}  // namespace

bool starts_as_perfs_or_packed(std::string_view start) {
    // The rest of the magic number may not have come yet.
    const auto starts_as = [&](std::string_view magic) {
        return start.starts_with(magic.substr(0, start.size()));
    };
    return starts_as("PERFILE2") || starts_as("2ELIFREP") ||
           std::ranges::any_of(other_magics,
                               [&](const auto& other) { return starts_as(other[0]); });
}

void check_magic(const Input& input) {
    if (input.size() == 0)
        throw Error(fmt::format("{} is empty", input.name()),
                    "the recorder may have failed before it wrote anything");
    const std::string start = input.read(0, std::min<uint64_t>(input.size(), magic_size));
    if (start == "PERFILE2" || start == "2ELIFREP")
        return;
    if (std::string_view("PERFILE2").starts_with(start))
        throw Error(fmt::format("{} is cut short inside its header", input.name()),
                    "no sample can be in so few bytes; record again");

    std::string_view hint = "-i takes what `perfx record`, perf or simpleperf wrote";
    for (const auto& [signature, advice] : other_magics) {
        if (start.starts_with(signature))
            hint = advice;
    }
    throw Error(fmt::format("{} is not a perf.data file", input.name()), std::string(hint));
}

Header read_header(const Input& input, Losses& losses) {
    check_magic(input);
    const auto refuse = [&](std::string_view fault) {
        return Error(fmt::format("{} {}", input.name(), fault),
                     "nothing can be read without the header; record again");
    };
    const std::string bytes = input.read(0, std::min(input.size(), file_header_size));
    if (bytes.size() < pipe_header_size)
        throw refuse("is cut short inside its header");
    Header header;
    header.written = input.status() ? input.status()->st_mtime : 0;
    header.swapped = load<uint64_t>(bytes_of(bytes).data(), false) != file_magic;
    ByteReader in(bytes_of(bytes).subspan(magic_size), header.swapped);
    const auto size = in.read<uint64_t>();
    header.data_end = input.size();
    if (size == pipe_header_size) {
        header.is_pipe = true;
        header.data_offset = pipe_header_size;
        return header;
    }
    if (bytes.size() < (size == header_size_before_features ? size : file_header_size))
        throw refuse("is cut short inside its header");

    const auto attr_entry_size = in.read<uint64_t>();
    const Section attrs = read_section(in), data = read_section(in);
    read_section(in);
    std::vector<uint64_t> features;
    if (size != header_size_before_features)
        features = feature_numbers(in.rest(), header.swapped);
    if (data.offset < header_size_before_features)
        throw refuse("has a damaged header, which does not say where its records are");
    header.data_offset = std::min(data.offset, input.size());
    header.data_size = data.size;
    header.has_thread_files = std::ranges::count(features, feature::dir_format) > 0;

    try {
        header.events = read_events(input, header.swapped, attrs, attr_entry_size);
    } catch (const Error& error) {
        losses.add(
            Loss::damaged_sections, 1,
            fmt::format("the events at offset {:#x} are unusable: {}", attrs.offset, error.what()));
    }

    const EarlyTable early = read_early_table(input, header.swapped);
    if (data.size == 0 && !starts_with_sections(input, header, features.size()) &&
        early.sections.empty()) {
        losses.add(Loss::unfinished_recordings, 1,
                   "the recording is partial: its recorder was killed or is still running, so it "
                   "has no event names, build ids or topology");
    } else if (!input.holds(data.offset, data.size)) {
        const uint64_t present = input.size() - header.data_offset;
        losses.add(
            Loss::missing_bytes, std::max<uint64_t>(data.size - present, 1),
            fmt::format(
                "the file is cut short at offset {:#x}: {} of {} bytes of records "
                "are there{}",
                input.size(), present, data.size,
                early.sections.empty() ? ", and no event names, build ids or topology" : ""));
        read_features(input, early.sections, {}, header, losses);
    } else {
        header.data_end = data.offset + data.size;
        // Until the end, perf's table is overwritten several times a second.
        const bool only_early = !early.sections.empty() && !early.is_superseded;
        read_features(input,
                      only_early ? early.sections : table_after_data(input, features, header),
                      early.sections, header, losses);
    }
    return header;
}

}  // namespace perfx
