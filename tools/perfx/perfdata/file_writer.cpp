// SPDX-License-Identifier: GPL-2.0
// perf wants the table of sections right after the last record, but the sections themselves may
// be anywhere. So they go first, and only the table moves as the file grows:
//
//   header, early table, sections, ids, attrs, records, table, sections known only at the end
#include <array>
#include <cerrno>
#include <unistd.h>

#include "base/byte_writer.h"
#include "perfdata/compress.h"
#include "perfdata/header.h"
#include "perfdata/writer.h"

namespace perfx {
namespace {

struct Extent {
    uint64_t offset = 0;
    uint64_t size = 0;
};

class FileWriter : public RecordingWriter {
public:
    explicit FileWriter(int fd) : fd_(fd) {}

    int begin(const std::vector<RecordedEvent>& events, const Sections& sections) override {
        const uint64_t start = file_header_size + early_table::size_for(sections.size());
        ByteWriter rest;
        const auto add = [&](std::string_view bytes) {
            const Extent extent = {start + rest.size(), bytes.size()};
            rest.raw(bytes).raw(std::string(-bytes.size() % 8, '\0'));
            return extent;
        };
        ByteWriter early, attrs;
        early.raw(early_table::magic).u32(0).u32(sections.size());
        for (const auto& [number, bytes] : sections)
            early.u64(number).put(extents_[number] = add(bytes));
        const size_t attr_size = shortest_attr_size(events);
        for (const RecordedEvent& event : events)
            attrs.raw(write_attr(event.attr, attr_size))
                .put(add(text_of(std::as_bytes(std::span(event.ids)))));
        attr_entry_size_ = attrs.size() / events.size();
        attrs_ = add(attrs.bytes());
        data_.offset = start + rest.size();
        early_sections_ = sections;
        table_ = table();
        return put(0, header() + early.bytes() + rest.bytes() + table_);
    }

    // The old table is overwritten last, so that a kill during the long write harms nothing.
    int append(std::string_view records) override {
        if (failure_ != 0)
            return failure_;
        const uint64_t end = data_.offset + data_.size;
        const size_t covered = std::min(records.size(), table_.size());
        uint64_t reached = end + table_.size();
        failure_ = put(end + covered, records.substr(covered), &reached);
        if (failure_ == 0)
            failure_ = put(end + records.size(), table_, &reached);
        if (failure_ != 0) {
            records =
                records.substr(0, whole_records_within(records, reached - table_.size() - end));
            if (put(end + records.size(), table_) != 0)
                return failure_;
        }
        data_.size += records.size();
        int error = put(0, header());
        if (error == 0)
            error = put(end, records.substr(0, covered));
        if (failure_ != 0)
            drop_what_follows_the_table();
        return failure_ != 0 ? failure_ : failure_ = error;
    }

    int finish(const Sections& sections) override {
        if (failure_ != 0)
            return failure_;
        const uint64_t end = data_.offset + data_.size;
        for (const auto& [number, bytes] : sections)
            extents_.try_emplace(number);
        uint64_t next = end + table().size();
        for (const auto& [number, bytes] : sections) {
            if (early_sections_[number] == bytes)
                continue;
            if (const int error = put(next, bytes)) {
                drop_what_follows_the_table();
                return error;
            }
            extents_[number] = {next, bytes.size()};
            next += bytes.size();
        }
        late_bytes_ = next - end - table().size();
        table_ = table();
        if (const int error = put(end, table_))
            return error;
        if (const int error = put(0, header()))
            return error;
        return put(file_header_size + early_table::magic.size(),
                   ByteWriter().u32(early_table::superseded).bytes());
    }

    uint64_t size() const override {
        return data_.offset + data_.size + table_.size() + late_bytes_;
    }
    uint64_t record_bytes() const override { return data_.size; }

private:
    std::string header() const {
        std::array<uint64_t, 4> present{};
        for (const auto& [number, extent] : extents_)
            present.at(number / 64) |= uint64_t{1} << number % 64;
        ByteWriter out;
        out.u64(file_magic).u64(file_header_size).u64(attr_entry_size_);
        return out.put(attrs_).put(data_).put(Extent()).put(present).take();
    }

    std::string table() const {
        ByteWriter out;
        for (const auto& [number, extent] : extents_)
            out.put(extent);
        return out.take();
    }

    // Raises `reached` to the end of what was written, even after a failure.
    int put(uint64_t offset, std::string_view bytes, uint64_t* reached = nullptr) const {
        while (!bytes.empty()) {
            const ssize_t size = TEMP_FAILURE_RETRY(
                pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
            if (size <= 0)
                return size < 0 ? errno : ENOSPC;
            bytes.remove_prefix(static_cast<size_t>(size));
            offset += static_cast<size_t>(size);
            if (reached != nullptr)
                *reached = std::max(*reached, offset);
        }
        return 0;
    }

    // No reader looks there, so it does not matter if this fails.
    void drop_what_follows_the_table() const {
        std::ignore = ftruncate(fd_, static_cast<off_t>(size()));
    }

    int fd_;
    uint64_t attr_entry_size_ = 0;
    Extent attrs_;
    Extent data_;
    std::map<uint64_t, Extent> extents_;
    Sections early_sections_;
    std::string table_;
    uint64_t late_bytes_ = 0;
    int failure_ = 0;
};

}  // namespace

std::unique_ptr<RecordingWriter> file_writer(int fd) {
    return std::make_unique<FileWriter>(fd);
}

}  // namespace perfx
