// SPDX-License-Identifier: GPL-2.0
#include "live/events/vendor_events.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fmt/core.h>
#include <map>
#include <regex.h>
#include <zlib.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "live/events/vendor_tables.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

// Removes the text up to `end` from `rest`, and returns it. Unlike split(), it keeps empty fields.
std::string_view take_table_field(std::string_view& rest, char end) {
    const std::string_view field = rest.substr(0, rest.find(end));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
    return field;
}

class VendorTable {
public:
    // `line` is its line of the index, and `data` is all that follows the index.
    VendorTable(std::string_view line, std::string_view data)
        : kind(take_table_field(line, '\t')),
          pattern(take_table_field(line, '\t')),
          pmu(take_table_field(line, '\t')) {
        const auto number = [&] {
            return parse_unsigned(take_table_field(line, '\t')).value_or(0);
        };
        const size_t offset = number();
        packed_ = data.substr(offset, number());
        size_ = number();
    }

    // Sorted by name.
    const std::vector<VendorEvent>& events() {
        if (events_.empty())
            unpack();
        return events_;
    }

    std::optional<VendorEvent> find(std::string_view lower_case_name) {
        const auto found =
            std::ranges::lower_bound(events(), lower_case_name, {}, &VendorEvent::name);
        if (found == events_.end() || found->name != lower_case_name)
            return std::nullopt;
        return *found;
    }

    std::string_view kind, pattern, pmu;

private:
    void unpack() {
        text_.resize(size_);
        uLongf size = size_;
        if (uncompress(reinterpret_cast<Bytef*>(text_.data()), &size,
                       reinterpret_cast<const Bytef*>(packed_.data()), packed_.size()) != Z_OK)
            throw Error("the event tables in this program are damaged", "install it again");
        for (std::string_view rest = text_; !rest.empty();)
            events_.push_back({.name = take_table_field(rest, '\t'),
                               .terms = take_table_field(rest, '\t'),
                               .scale = take_table_field(rest, '\t'),
                               .is_deprecated = !take_table_field(rest, '\t').empty(),
                               .description = take_table_field(rest, '\n')});
    }

    std::string_view packed_;
    size_t size_ = 0;
    std::string text_;
    std::vector<VendorEvent> events_;
};

using VendorTables = std::vector<VendorTable*>;

std::vector<VendorTable>& all_vendor_tables() {
    static std::vector<VendorTable> all = [] {
        const std::string_view packed = packed_vendor_tables();
        const size_t end = packed.find("\n\n");
        std::vector<VendorTable> tables;
        for (std::string_view index = packed.substr(0, end); !index.empty();)
            tables.emplace_back(take_table_field(index, '\n'), packed.substr(end + 2));
        return tables;
    }();
    return all;
}

// The patterns are POSIX's extended regular expressions.
bool matches_whole(std::string_view pattern, const std::string& text) {
    regex_t compiled;
    if (regcomp(&compiled, fmt::format("^({})$", pattern).c_str(), REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    const bool matches = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
    regfree(&compiled);
    return matches;
}

// An id looks like "GenuineIntel-6-55-4". Most patterns leave out its last part, the stepping.
bool matches_x86_id(std::string_view pattern, const std::string& id) {
    // Compiling every pattern would take a millisecond.
    if (!id.starts_with(pattern.substr(0, pattern.find_first_of("([\\.*+?{|"))))
        return false;
    return matches_whole(fmt::format("({})(-[[:xdigit:]]+)?", pattern), id);
}

// A pattern is the MIDR of the oldest revision that its table is for.
bool matches_midr(std::string_view pattern, const std::string& id) {
    constexpr uint64_t revision_bits = 0xf0000f;
    const auto oldest = parse_decimal_or_hex(pattern), own = parse_decimal_or_hex(id);
    return oldest && own && (*oldest & ~revision_bits) == (*own & ~revision_bits) &&
           (*own & revision_bits) >= (*oldest & revision_bits);
}

// Empty on other architectures. Reading /proc/cpuinfo instead is slow on a large machine.
std::string x86_cpu_id() {
#if defined(__x86_64__) || defined(__i386__)
    std::array<unsigned, 3> vendor{};
    unsigned signature = 0, unused = 0;
    __get_cpuid(0, &unused, vendor.data(), &vendor[2], &vendor[1]);
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    std::string name(sizeof(vendor), ' ');
    memcpy(name.data(), vendor.data(), sizeof(vendor));
    const unsigned family = signature >> 8 & 15;
    const unsigned model = (signature >> 4 & 15) | (family >= 6 ? signature >> 12 & 0xf0 : 0);
    return fmt::format("{}-{}-{:X}-{:X}", name,
                       family + (family == 15 ? signature >> 20 & 0xff : 0), model, signature & 15);
#else
    return "";
#endif
}

std::string id_of_cpus(const std::set<int>& cpus) {
    if (const char* chosen = getenv("PERF_CPUID"))
        return chosen;
    // An offline CPU has no such file.
    for (const int cpu : cpus) {
        if (const auto midr = read_text(sysfs_path(
                fmt::format("devices/system/cpu/cpu{}/regs/identification/midr_el1", cpu))))
            return *midr;
    }
    static const std::string own = x86_cpu_id();
    return own;
}

// Those of the first model that matches.
const VendorTables& tables_of_model(const std::string& id) {
    static std::map<std::string, VendorTables> by_id;
    const auto [entry, is_new] = by_id.try_emplace(id);
    VendorTables& found = entry->second;
    if (!is_new)
        return found;
    std::string_view pattern;
    for (VendorTable& table : all_vendor_tables()) {
        if (table.pattern != pattern) {
            pattern = table.pattern;
            if (!found.empty())
                break;
            if ((table.kind == "cpuid" && matches_x86_id(pattern, id)) ||
                (table.kind == "midr" && matches_midr(pattern, id)))
                found.push_back(&table);
        } else if (!found.empty()) {
            found.push_back(&table);
        }
    }
    return found;
}

// Each word of a unit such as "hisi_sccl,ddrc" has its own number: "hisi_sccl3_ddrc0".
bool is_table_for(const VendorTable& table, const Pmu& pmu) {
    if (table.pmu.empty())
        return pmu.core;
    const size_t comma = table.pmu.find(',');
    if (comma == std::string_view::npos)
        return is_instance_of(table.pmu, pmu.name);
    const std::string_view outer = table.pmu.substr(0, comma), inner = table.pmu.substr(comma + 1);
    const size_t at = pmu.name.find(inner, outer.size());
    return pmu.name.starts_with(outer) && at != std::string::npos &&
           is_instance_of(inner, std::string_view(pmu.name).substr(at));
}

const VendorTables& tables_of(const Pmu& pmu) {
    static std::map<std::string, VendorTables> by_path;
    const auto [entry, is_new] = by_path.try_emplace(pmu.path);
    VendorTables& found = entry->second;
    if (!is_new || (!pmu.core && !pmu.uncore))
        return found;
    for (VendorTable* table : tables_of_model(id_of_cpus(pmu.cpus.value_or(std::set{0})))) {
        if (is_table_for(*table, pmu))
            found.push_back(table);
    }
    if (const auto identifier = read_text(pmu.path + "/identifier")) {
        for (VendorTable& table : all_vendor_tables()) {
            if (table.kind == "identifier" && is_table_for(table, pmu) &&
                matches_whole(table.pattern, *identifier))
                found.push_back(&table);
        }
    }
    return found;
}

}  // namespace

std::vector<VendorEvent> vendor_events(const Pmu& pmu) {
    std::vector<VendorEvent> events;
    for (VendorTable* table : tables_of(pmu))
        events.insert(events.end(), table->events().begin(), table->events().end());
    return events;
}

std::optional<VendorEvent> find_vendor_event(const Pmu& pmu, std::string_view name) {
    const std::string lower = to_lower(name);
    for (VendorTable* table : tables_of(pmu)) {
        if (const auto event = table->find(lower))
            return event;
    }
    return std::nullopt;
}

std::optional<std::string_view> pmu_of_vendor_event(std::string_view name) {
    const std::string lower = to_lower(name);
    for (VendorTable* table : tables_of_model(id_of_cpus({0}))) {
        if (table->find(lower))
            return table->pmu;
    }
    return std::nullopt;
}

}  // namespace perfx
