// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/data_names.h"

#include <filesystem>
#include <fmt/core.h>

#include "analysis/allocations/allocation_index.h"
#include "analysis/memory/file_numbers.h"
#include "analysis/query/allocation_cells.h"
#include "base/mapped_file.h"
#include "base/text.h"

namespace perfx {
namespace {

bool is_meant(const SegmentType& type, const Binary& binary) {
    const auto matches = [&](std::string_view name) {
        return name == type.mapping || without_deleted(name) == type.mapping ||
               // "[heap]" is a name, and no set of letters.
               (type.mapping.find_first_of("*?") != std::string::npos &&
                glob_match(type.mapping, without_deleted(name)));
    };
    return !binary.is_marker && (matches(binary.long_name) || matches(binary.short_name));
}

// Without what the compiler adds to tell statics apart: a number, or LTO's suffix.
std::string_view plain_name(std::string_view name) {
    for (const std::string_view suffix : {".llvm.", ".lto_priv."})
        name = name.substr(0, name.find(suffix));
    const size_t dot = name.find_last_not_of("0123456789");
    return dot != std::string_view::npos && dot > 0 && name[dot] == '.' ? name.substr(0, dot)
                                                                        : name;
}

// In its file, or from the start of anonymous memory.
uint64_t offset_in_mapping(const Location& data) {
    const bool has_file = data.mapping->is_shared || !data.binary->is_absolute;
    return data.address - data.mapping->start + (has_file ? data.mapping->file_offset : 0);
}

// All that the name of an address depends on.
std::array<uint64_t, 4> place_key(const Location& data) {
    const auto kind = static_cast<uint64_t>(data.kind);
    const Mapping* mapping = data.mapping;
    if (mapping == nullptr)
        return {kind, 0, 0, 0};
    const bool has_symbols = !data.binary->is_anonymous();
    return {uint64_t{data.binary->number} << 32 | uint64_t{mapping->is_writable} << 16 | kind,
            offset_in_mapping(data), has_symbols ? data.symbol_address : 0,
            has_symbols ? mapping->symbol_address_of(mapping->end) : 0};
}

void set_field(const std::string& outer, const DataField& field, DataName& name) {
    name.field = outer + field.path;
    name.field_type = field.type;
    name.offset_in_field = field.offset;
}

// The place of the byte that is `distance` past a typed access. Where an array's index is unknown,
// only the access's own field is sure.
std::optional<TypeOffset> place_beside(const TypedAccess& typed, uint64_t distance) {
    TypeOffset place = typed.place;
    place.offset += distance;
    const bool is_sure = place.folded_arrays == 0
                             ? place.offset < place.type->size
                             : place.offset - typed.field.start < typed.field.size;
    return is_sure ? std::optional(place) : std::nullopt;
}

// The index of a byte's object, if its allocation can be an array of such objects.
std::optional<uint64_t> index_in(const AllocationSpan& span, uint64_t address,
                                 const TypeOffset& place) {
    const uint64_t size = place.type->size, start = span.offset_of(address) - place.offset;
    if (place.folded_arrays != 0 || size == 0 || start % size != 0 || start >= span.size)
        return std::nullopt;
    return start / size;
}

void set_typed_field(const TypeOffset& place, const std::string& suffix, unsigned width,
                     DataName& name) {
    const DataType& type = *place.type;
    name.type = without_keyword(type.name);
    name.is_typed_by_code = true;
    name.is_in_record = type.is(DataType::Kind::record);
    if (name.lasting_name.empty() && name.is_in_record)
        name.lasting_name = name.type;
    const std::string outer = name.type + suffix;
    const TypeField field = field_at(place, width);
    if (field.type == nullptr || (name.is_in_record && field.path.empty())) {
        name.field = fmt::format("{}+{:#x}", outer, place.offset);
        return;
    }
    name.field = outer + (field.path.empty() || field.path[0] == '[' ? "" : ".") + field.path;
    name.field_type = without_keyword(field.type->name);
    name.offset_in_field = place.offset - field.start;
}

}  // namespace

uint64_t DataName::object_start() const {
    return allocation != nullptr && allocation->is_object() ? allocation->start : 0;
}

// The kernel can reach a page by its direct map, which names less than a process's mapping does.
int how_telling(const DataName& name) {
    if (name.field.empty() && name.allocation == nullptr)
        return name.mapping_offset ? 2 : !name.mapping.empty() ? 1 : 0;
    // What the address says is surer than what the code took the data for.
    if (name.allocation == nullptr && !name.variable.empty())
        return 8;
    return 3 + (name.allocation != nullptr ? 2 : 0) +
           (name.is_in_record    ? 2
            : !name.type.empty() ? 1
                                 : 0);
}

DataNamer::DataNamer(const Session& session, const std::vector<SegmentType>& types,
                     bool is_baseline)
    : session_(session),
      store_(session.symbol_sources()),
      has_watchpoints_(
          std::ranges::any_of(session.recording().events.all(), [](const RecordedEvent& event) {
              return event.attr.type == PERF_TYPE_BREAKPOINT && !event.has_nearby_stores();
          })) {
    for (const SegmentType& type : types) {
        try {
            segments_.push_back(find_segment(type, is_baseline));
        } catch (const Error& error) {
            if (!is_baseline)
                throw;
            failures_.push_back(error);
        }
    }
    // So one that starts later takes over from an array before it.
    std::ranges::stable_sort(segments_, std::greater(),
                             [](const Segment& segment) { return segment.asked.start; });
}

DataNamer::Segment DataNamer::find_segment(const SegmentType& type, bool is_baseline) {
    const std::deque<Binary>& binaries = session_.history().binaries().all();
    // A heap can be recorded as any other anonymous memory.
    if (type.mapping != object_name_of(DataKind::heap) &&
        std::ranges::none_of(binaries, [&](const Binary& one) { return is_meant(type, one); })) {
        std::vector<std::string> names;
        for (const Binary& binary : binaries) {
            if (!binary.is_marker)
                names.insert(names.end(), {binary.long_name, binary.short_name});
        }
        throw UsageError(
            fmt::format("{} has no mapping \"{}\"", session_.recording().name, type.mapping),
            did_you_mean(type.mapping, names, "without --type-of, each line names its mapping"));
    }

    // The kernel is the first binary, and the slowest to search.
    for (size_t i = 1; i <= binaries.size() && (type.file.empty() || is_baseline); i++) {
        const Binary& binary = binaries[i % binaries.size()];
        if (!binary.spec ||
            (!binary.is(ObjectSpec::Kind::file) && !binary.is(ObjectSpec::Kind::kernel)))
            continue;
        const Object& object = store_.load(*binary.spec);
        if (const auto size = object.size_of_type(type.type))
            return {type, &object, *size};
    }
    if (type.file.empty())
        throw Error(fmt::format("no binary of {} has DWARF that defines \"{}\"",
                                session_.recording().name, type.type),
                    "build with -g, or name a program that has it: --type-of MAPPING=STRUCT@FILE");

    if (!build_id_of_elf(type.file))
        throw Error(fmt::format("cannot read {} as an ELF file", type.file),
                    "after the @, name a program or library that was built with -g");
    ObjectSpec spec;
    spec.path = std::filesystem::absolute(type.file);
    const Object& object =
        (own_files_ ? *own_files_ : own_files_.emplace(SymbolSources())).load(spec);
    if (const auto size = object.size_of_type(type.type))
        return {type, &object, *size};
    throw Error(fmt::format("{} has no DWARF that defines \"{}\"", type.file, type.type),
                "build it with -g; compilers leave out a type that nothing uses");
}

bool DataNamer::name_in_segment(const Location& data, DataName& name) const {
    const uint64_t in_mapping = name.mapping_offset.value_or(0);
    for (const Segment& segment : segments_) {
        const SegmentType& asked = segment.asked;
        const bool is_its_heap = data.kind == DataKind::heap && asked.mapping == name.mapping;
        if ((!is_its_heap && !is_meant(asked, *data.binary)) || in_mapping < asked.start)
            continue;
        const uint64_t offset = in_mapping - asked.start;
        const bool repeats = asked.is_array && segment.size > 0;
        const auto field =
            segment.definer->field_of_type(asked.type, repeats ? offset % segment.size : offset);
        if (!field)
            continue;
        name.type = asked.type;
        set_field(repeats ? fmt::format("{}[{}]", asked.type, offset / segment.size) : asked.type,
                  *field, name);
        return true;
    }
    return false;
}

void DataNamer::name_variable(const Location& data, DataName& name) {
    const auto address = session_.symbol_address_of_data(*data.mapping, data.address);
    const Symbol* symbol = address ? session_.symbol_at(*data.binary, *address) : nullptr;
    if (!address || symbol == nullptr)
        return;
    const uint64_t offset = *address - symbol->start;
    name.variable = session_.name_of({symbol->start, symbol->end, plain_name(symbol->name)});
    const Object* object = session_.symbols_of(*data.binary);
    if (const auto field =
            object != nullptr ? object->field_of_variable(*symbol, offset) : std::nullopt) {
        name.type = field->outer_type;
        set_field(name.variable, *field, name);
    } else {
        name.field = fmt::format("{}+{:#x}", name.variable, offset);
    }
}

void DataNamer::find_objects(std::span<const LineAccess> line) {
    struct Objects {
        uint64_t size = 0;
        std::set<int64_t> starts;
        std::set<TypeInLine> keys;
    };
    std::map<std::string_view, Objects> by_type;
    const LineAccess* last = nullptr;
    bool has_owner = false;
    for (const LineAccess& access : line) {
        if (access.sampled_address == 0)
            continue;
        if (last == nullptr || last->data != access.data || last->address != access.address)
            has_owner = !name_by_address(access.data_location()).owner().empty();
        last = &access;
        if (has_owner)
            continue;
        const TypedAccess* typed = type_by_code(access);
        if (typed == nullptr || typed->place.folded_arrays != 0)
            continue;
        const DataType& type = *typed->place.type;
        if (const AllocationSpan* span = access.allocation; span != nullptr && span->is_object()) {
            if (const auto index = index_in(*span, access.sampled_address, typed->place))
                elements_[{span->start, span->identity, type.name}].insert(*index);
        } else if (type.is(DataType::Kind::record)) {
            const uint64_t line_start = access.address - access.offset;
            Objects& objects = by_type[type.name];
            objects.size = std::max(objects.size, type.size);
            objects.starts.insert(
                static_cast<int64_t>(access.sampled_address - typed->place.offset - line_start));
            objects.keys.emplace(access.data, line_start, type.name);
        }
    }
    for (const auto& [type, objects] : by_type) {
        // Objects that overlap took each other's place, and did not lie side by side.
        const auto overlap = [size = objects.size](int64_t one, int64_t next) {
            return static_cast<uint64_t>(next) - static_cast<uint64_t>(one) < size;
        };
        if (objects.starts.size() < 2 ||
            std::ranges::adjacent_find(objects.starts, overlap) != objects.starts.end())
            continue;
        for (const TypeInLine& key : objects.keys)
            instances_[key] = objects.starts;
    }
}

// Room for several objects does not make an array, as the type can be a base class or the head of a
// struct. A second sampled element does.
std::string DataNamer::instance_suffix(const LineAccess& byte, const TypeOffset& place,
                                       DataName& name) const {
    if (const AllocationSpan* span = name.allocation; span != nullptr && span->is_object()) {
        const auto sampled = elements_.find({span->start, span->identity, place.type->name});
        const auto index = index_in(*span, byte.address, place);
        return index && sampled != elements_.end() && sampled->second.size() > 1
                   ? fmt::format("[{}]", *index)
                   : "";
    }
    const auto found = instances_.find({byte.data, byte.address - byte.offset, place.type->name});
    if (found == instances_.end() || place.folded_arrays != 0)
        return "";
    const std::set<int64_t>& starts = found->second;
    const auto own = starts.find(static_cast<int64_t>(byte.offset - place.offset));
    if (own == starts.end())
        return "";
    name.instance = static_cast<unsigned>(std::distance(starts.begin(), own)) + 1;
    return fmt::format("#{}", name.instance);
}

const DataName& DataNamer::name_of(const LineAccess& access, unsigned offset) {
    LineAccess byte = access;
    byte.address = access.address - access.offset + offset;
    byte.offset = static_cast<uint8_t>(offset);
    const DataName& by_address = name_by_address(byte.data_location());
    if (!by_address.owner().empty() || access.sampled_address == 0)
        return by_address;

    const AllocationSpan* span = access.allocation;
    const bool is_allocated = span != nullptr && span->has_stack() &&
                              without_tag(byte.address) - span->low < span->end - span->low;
    const TypedAccess* typed = type_by_code(access);
    // Past its allocation's end, the code's type says nothing.
    const auto place = typed != nullptr && (is_allocated || span == nullptr || !span->is_object())
                           ? place_beside(*typed, byte.address - access.sampled_address)
                           : std::nullopt;
    if (!is_allocated && !place)
        return by_address;
    const unsigned width = offset == access.offset ? access.width : 0;
    const TypeOffset key = place.value_or(TypeOffset());
    const auto [entry, is_new] =
        object_names_.try_emplace({byte.data, byte.address, is_allocated ? span : nullptr, key.type,
                                   key.offset, key.folded_arrays, width},
                                  by_address);
    if (is_new && is_allocated)
        name_allocation(*span, byte.address, entry->second);
    if (is_new && place)
        set_typed_field(*place, instance_suffix(byte, *place, entry->second), width, entry->second);
    return entry->second;
}

const TypedAccess* DataNamer::type_by_code(const LineAccess& access) {
    if (has_watchpoints_ || access.code == nullptr ||
        session_.types_of(*access.code->binary) == nullptr)
        return nullptr;
    const AccessDirection direction = !access.is(tally::bit(tally::loads)) ? AccessDirection::store
                                      : !access.is(tally::writes)          ? AccessDirection::load
                                                                           : AccessDirection::any;
    const TypedAccess& typed = typer_.of(access.code_location(), {}, {.direction = direction});
    return typed.place.type != nullptr ? &typed : nullptr;
}

void DataNamer::name_allocation(const AllocationSpan& span, uint64_t address, DataName& name) {
    const auto [site, is_new] = sites_.try_emplace(span.stack);
    if (is_new)
        site->second = {allocation_site_name(session_, span.stack),
                        allocating_function_name(session_, span.stack)};
    name.allocation = &span;
    name.allocation_site = site->second.first;
    name.variable = "allocated by " + name.allocation_site;
    name.lasting_name = "allocated by " + site->second.second;
    if (span.is_object())
        name.field = fmt::format("allocation+{:#x}", span.offset_of(address));
}

const DataName& DataNamer::name_by_address(const Location& data) {
    const auto [number, is_new] = name_numbers_[place_key(data)];
    if (!is_new)
        return names_[number];
    DataName& name = names_.emplace_back();
    name.kind = data.kind;
    if (data.mapping == nullptr || data.kind == DataKind::heap) {
        if (data.kind != DataKind::unknown)
            name.mapping = name.short_mapping = object_name_of(data.kind);
    } else {
        name.mapping = data.binary->long_name;
        name.short_mapping = data.binary->short_name;
    }
    if (data.mapping == nullptr)
        return name;
    name.mapping_offset = offset_in_mapping(data);
    if (!name_in_segment(data, name))
        name_variable(data, name);
    return name;
}

std::string mapping_text(const DataName& name, uint64_t offset_in_line) {
    if (!name.mapping_offset)
        return name.mapping.empty() ? "[unknown]" : name.mapping;
    const uint64_t offset = *name.mapping_offset;
    return fmt::format("{}+{:#x}", name.short_mapping, offset - std::min(offset, offset_in_line));
}

}  // namespace perfx
