// SPDX-License-Identifier: GPL-2.0
#include "symbols/jitdump.h"

#include <algorithm>
#include <unordered_map>

#include "perfdata/bounds.h"
#include "symbols/symbol_table.h"

namespace perfx {
namespace {

enum JitRecord : uint32_t { jit_load = 0, jit_move = 1, jit_debug_info = 2 };

// A record starts with its u32 kind, u32 size and u64 time.
constexpr size_t jit_prefix_size = 16;
// In a load, the name follows the pid, the tid, two addresses, the size and the index.
constexpr size_t jit_name_offset = jit_prefix_size + 40;
// In a debug record's entry, the file's name follows the address, the line and the column.
constexpr size_t jit_entry_size = 16;
// V8 adds the size of the ELF header that `perf inject` used to put before the code.
constexpr uint64_t line_bias_of_v8 = 64;

struct JitLine {
    uint64_t offset = 0;
    int32_t line = 0;
    std::string_view path;
};

struct LineQuery {
    // The address that the entries give for the function's first byte.
    uint64_t origin;
    uint64_t size;
    uint64_t offset;
};

// The last entry at or before the offset. Nothing if any entry is damaged.
//
// Node 20 often writes a script's name from freed memory, which spoils its first 16 bytes with NULs
// among others. If `script` is not empty, every entry must have such a copy of that name.
std::optional<JitLine> find_jit_line(ByteReader in, uint64_t count, const LineQuery& query,
                                     std::string_view script) {
    const size_t spoiled = std::min<size_t>(16, script.size());
    JitLine entry, best;
    for (; count > 0; count--) {
        if (in.rest().size() <= jit_entry_size + script.size())
            return std::nullopt;
        entry.offset = in.read<uint64_t>() - query.origin;
        entry.line = in.read<int32_t>();
        in.read<uint32_t>();
        const std::string_view name =
            script.empty() ? text_before_nul(in.rest()) : text_of(in.rest().first(script.size()));
        if (name.size() == in.rest().size() || entry.offset > query.size ||
            !name.ends_with(script.substr(spoiled)))
            return std::nullopt;
        in.take(name.size() + 1);
        // That byte stands for the name of the entry before.
        if (name != "\xff")
            entry.path = script.empty() ? name : script;
        if (entry.offset <= query.offset && entry.offset >= best.offset)
            best = entry;
    }
    if (std::ranges::any_of(best.path, [](unsigned char each) { return each < ' '; }))
        return std::nullopt;
    return best;
}

// The script in a name such as "JS:*f /a b/c.js:1:13", if `count` entries with it take `size` bytes
// but for padding. Otherwise it is empty.
std::string_view script_of_v8(std::string_view name, uint64_t count, size_t size) {
    for (int numbers = 0; numbers < 2; numbers++)
        name = name.substr(0, name.rfind(':'));
    for (size_t space = name.find(' '); space != std::string_view::npos; space = name.find(' ')) {
        name.remove_prefix(space + 1);
        const size_t each = jit_entry_size + name.size() + 1;
        if (size / each == count && size % each < 8)
            return name;
    }
    return {};
}

}  // namespace

class JitDump::Parser {
public:
    explicit Parser(JitDump& dump) : dump_(dump) {}

    bool read_header() {
        constexpr uint32_t magic = 0x4a695444, mark_of_v8 = 0xdeadbeef;
        const Bytes all = bytes_of(dump_.bytes_);
        if (all.size() < header_size)
            return false;
        dump_.swapped_ = load<uint32_t>(all.data(), false) != magic;
        ByteReader in(all, dump_.swapped_);
        // The specification is in its second revision, and some writers took that for the version.
        if (in.read<uint32_t>() != magic || in.read<uint32_t>() > 2)
            return false;
        dump_.first_record_ = in.read<uint32_t>();
        in.read<uint32_t>();
        dump_.is_of_v8_ = in.read<uint32_t>() == mark_of_v8;
        pid_ = in.read<int32_t>();
        dump_.created_ = in.read<uint64_t>();
        dump_.has_counter_times_ = (in.read<uint64_t>() & 1) != 0;
        return dump_.first_record_ >= header_size && dump_.first_record_ <= all.size();
    }

    void read_records() {
        Bytes rest = bytes_of(dump_.bytes_).subspan(dump_.first_record_);
        while (!rest.empty()) {
            size_t size = size_of_record(rest);
            if (size == 0) {
                // A writer that maps its file can leave the unused end as zeros.
                if (rest.size() >= jit_prefix_size &&
                    text_of(rest).find_first_not_of('\0') == std::string_view::npos)
                    return;
                for (size = 1; size < rest.size() && !starts_with_load(rest.subspan(size));)
                    size++;
                if (!is_repeated(rest.first(size), rest.subspan(size)))
                    dump_.damaged_bytes_ += size;
            } else if (!read_record(rest.first(size))) {
                dump_.damaged_bytes_ += size;
            }
            rest = rest.subspan(size);
        }
    }

private:
    template <typename T>
    T field(Bytes record, size_t offset) const {
        return load<T>(record.data() + offset, dump_.swapped_);
    }

    // 0 unless `rest` starts with a whole record. There is room for kinds that may be added.
    size_t size_of_record(Bytes rest) const {
        constexpr uint32_t most_kinds = 32;
        if (rest.size() < jit_prefix_size || field<uint32_t>(rest, 0) >= most_kinds)
            return 0;
        const size_t size = field<uint32_t>(rest, 4);
        return size >= jit_prefix_size && size <= rest.size() ? size : 0;
    }

    // Reading goes on from such a place after damage. Only a load has enough to tell it by.
    bool starts_with_load(Bytes rest) const {
        return size_of_record(rest) > jit_name_offset && field<uint32_t>(rest, 0) == jit_load &&
               field<int32_t>(rest, jit_prefix_size) == pid_ &&
               field<uint64_t>(rest, 24) == field<uint64_t>(rest, 32);
    }

    // The earlier load of which this one is a copy, or null. Python's forks write out their
    // parent's buffer, so that its content is in the dump twice.
    const Placement* original_of(Bytes record) const {
        const auto found = by_index_.find(field<uint64_t>(record, jit_name_offset - 8));
        if (found == by_index_.end())
            return nullptr;
        const Placement& earlier = dump_.placements_[found->second];
        const auto fields = [](Bytes each) {
            return text_of(each.first(jit_name_offset).subspan(8));
        };
        return fields(record) == fields(earlier.record) ? &earlier : nullptr;
    }

    // Such a copy starts in the middle of a record, and yet nothing is lost.
    bool is_repeated(Bytes skipped, Bytes rest) const {
        const Placement* original = rest.empty() ? nullptr : original_of(rest);
        if (original == nullptr)
            return false;
        const auto* end = reinterpret_cast<const char*>(original->record.data());
        return std::string_view(dump_.bytes_.data(), end).ends_with(text_of(skipped));
    }

    // False if it is damaged.
    bool read_record(Bytes record) {
        const auto kind = field<uint32_t>(record, 0);
        if (kind == jit_debug_info) {
            if (record.size() < jit_prefix_size + 16)
                return false;
            pending_lines_[field<uint64_t>(record, jit_prefix_size)] = record;
            return true;
        }
        if (kind != jit_load && kind != jit_move)
            return true;
        if (record.size() <= jit_name_offset || dump_.placements_.size() >= max_list_entries)
            return false;
        ByteReader in(record.subspan(8), dump_.swapped_);
        const auto time = in.read<uint64_t>();
        Placement placement = {time, 0, 0, in.read<int32_t>(), record};
        // These are the thread, and an address that perf ignores too.
        in.take(12);
        return kind == jit_load ? read_load(in, placement) : read_move(in, placement);
    }

    bool read_load(ByteReader& in, Placement placement) {
        placement.address = in.read<uint64_t>();
        const auto size = in.read<uint64_t>(), index = in.read<uint64_t>();
        const std::string_view name = text_before_nul(in.rest());
        if (name.size() == in.rest().size() || size > UINT32_MAX)
            return false;
        in.take(name.size() + 1);
        const auto lines = pending_lines_.extract(placement.address);
        if (size == 0 || original_of(placement.record) != nullptr)
            return true;

        std::vector<Function>& functions = dump_.functions_;
        const uint64_t start = functions.empty() ? 0 : functions.back().symbol.end;
        by_index_[index] = dump_.placements_.size();
        placement.function = functions.size();
        functions.push_back({{start, start + size, name},
                             placement.address,
                             size <= in.rest().size() ? in.rest().first(size) : Bytes(),
                             lines ? lines.mapped() : Bytes()});
        dump_.placements_.push_back(placement);
        return true;
    }

    bool read_move(ByteReader& in, Placement placement) {
        if (in.rest().size() < 32)
            return false;
        in.read<uint64_t>();
        placement.address = in.read<uint64_t>();
        const auto size = in.read<uint64_t>();
        const auto loaded = by_index_.find(in.read<uint64_t>());
        if (size == 0 || loaded == by_index_.end())
            return size == 0;
        placement.function = dump_.placements_[loaded->second].function;
        dump_.placements_.push_back(placement);
        return true;
    }

    JitDump& dump_;
    int pid_ = 0;
    // A debug record comes before its load, but other threads' records can be between them.
    std::unordered_map<uint64_t, Bytes> pending_lines_;
    // The place of each load among the placements, by the writer's index.
    std::unordered_map<uint64_t, size_t> by_index_;
};

std::shared_ptr<const JitDump> JitDump::parse(std::string bytes, uid_t supplier) {
    auto dump = std::make_shared<JitDump>();
    dump->bytes_ = std::move(bytes);
    dump->supplier_ = supplier;
    Parser parser(*dump);
    if (!parser.read_header())
        return nullptr;
    parser.read_records();
    return dump;
}

const JitDump::Function* JitDump::function_at(uint64_t symbol_address) const {
    const auto found = std::ranges::upper_bound(
        functions_, symbol_address, {}, [](const Function& each) { return each.symbol.end; });
    return found == functions_.end() ? nullptr : &*found;
}

std::optional<SourceLine> JitDump::source_line(uint64_t symbol_address) const {
    const Function* function = function_at(symbol_address);
    if (function == nullptr || function->lines.empty())
        return std::nullopt;
    ByteReader in(function->lines.subspan(jit_prefix_size + 8), swapped_);
    const auto count = in.read<uint64_t>();
    const LineQuery query = {function->address + (is_of_v8_ ? line_bias_of_v8 : 0),
                             function->symbol.end - function->symbol.start,
                             symbol_address - function->symbol.start};
    std::optional<JitLine> found = find_jit_line(in, count, query, "");
    if (const std::string_view script =
            !found && is_of_v8_ ? script_of_v8(function->symbol.name, count, in.rest().size()) : "";
        !script.empty())
        found = find_jit_line(in, count, query, script);
    if (!found || found->line <= 0 || found->path.empty())
        return std::nullopt;
    return SourceLine{std::string(clipped(found->path)), static_cast<unsigned>(found->line)};
}

std::string JitDump::condensed(const std::function<bool(uint64_t, uint64_t)>& is_wanted) const {
    std::vector<bool> wanted(functions_.size());
    for (const Placement& each : placements_) {
        const Symbol& symbol = functions_[each.function].symbol;
        if (is_wanted(each.address, end_of(each.address, symbol.end - symbol.start)))
            wanted[each.function] = true;
    }

    std::string out = bytes_.substr(0, first_record_);
    for (const Placement& each : placements_) {
        const Function& function = functions_[each.function];
        const bool is_load = load<uint32_t>(each.record.data(), swapped_) == jit_load;
        if (!is_load || wanted[each.function]) {
            out.append(text_of(is_load ? function.lines : Bytes())).append(text_of(each.record));
            continue;
        }
        const auto size = static_cast<uint32_t>(jit_name_offset + function.symbol.name.size() + 1);
        const uint32_t stored_size = swapped_ ? byte_swapped(size) : size;
        out += text_of(each.record.first(size));
        std::memcpy(&out[out.size() - size + 4], &stored_size, sizeof(stored_size));
    }
    return out;
}

}  // namespace perfx
