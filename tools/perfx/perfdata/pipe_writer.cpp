// SPDX-License-Identifier: GPL-2.0
// In a pipe, the events and the sections are records too. perfx's own section comes last, in
// records of the obsolete type EVENT_TYPE, which every perf skips.
#include <cerrno>

#include "base/file.h"
#include "perfdata/header.h"
#include "perfdata/record_maker.h"
#include "perfdata/writer.h"

namespace perfx {
namespace {

std::string aligned(std::string bytes) {
    bytes.append(-bytes.size() % 8, '\0');
    return bytes;
}

std::string as_records(uint64_t number, const std::string& section) {
    if (number == feature::tracing_data) {
        const std::string bulk = aligned(section);
        return make_record(record_type::tracing_data, 0,
                           ByteWriter().u32(bulk.size()).u32(0).bytes()) +
               bulk;
    }
    // The mappings have the build ids, and perf gives up at a section that it does not know.
    // It takes the index of a trace only from a file.
    if (number == feature::build_ids || number == feature::extras || number == feature::auxtrace)
        return {};
    // perf takes any bytes after a topology that has no dies, as on arm64, for the list of them.
    constexpr uint64_t cpu_topology = 13;
    std::string body = ByteWriter().u64(number).raw(section).take();
    if (number != cpu_topology)
        body = aligned(std::move(body));
    return record_header_size + body.size() <= max_record_size
               ? make_record(record_type::feature, 0, body)
               : "";
}

class PipeWriter : public RecordingWriter {
public:
    explicit PipeWriter(int fd) : fd_(fd) {}

    int begin(const std::vector<RecordedEvent>& events, const Sections& sections) override {
        constexpr uint64_t update_of_name = 2;
        ByteWriter out;
        out.u64(file_magic).u64(pipe_header_size);
        // In a pipe every perf takes a longer attr, and those before 6.6 misread a shorter one.
        for (const RecordedEvent& event : events)
            out.raw(make_record(record_type::attr, 0,
                                write_attr(event.attr, longest_attr_size)
                                    .append(text_of(std::as_bytes(std::span(event.ids))))));
        for (const auto& [number, section] : sections)
            out.raw(as_records(number, section));
        // The section with the names may have been too large for a record.
        for (const RecordedEvent& event : events) {
            if (!event.ids.empty())
                out.raw(make_record(record_type::event_update, 0,
                                    ByteWriter()
                                        .u64(update_of_name)
                                        .u64(event.ids[0])
                                        .padded(event.name, 8)
                                        .take()));
        }
        header_bytes_ = out.size();
        return write_all(fd_, out.bytes()) ? 0 : errno;
    }

    int append(std::string_view records) override {
        if (!write_all(fd_, records))
            return errno;
        record_bytes_ += records.size();
        return 0;
    }

    int finish(const Sections& sections) override {
        const auto extras = sections.find(feature::extras);
        std::string records;
        for (std::string_view rest = extras != sections.end() ? extras->second : std::string_view();
             !rest.empty();) {
            const std::string_view piece = rest.substr(0, max_record_size / 2);
            records += make_record(
                record_type::event_type, 0,
                aligned(ByteWriter().raw(extras_magic).u64(piece.size()).raw(piece).take()));
            rest.remove_prefix(piece.size());
        }
        header_bytes_ += records.size();
        return write_all(fd_, records) ? 0 : errno;
    }
    uint64_t size() const override { return header_bytes_ + record_bytes_; }
    uint64_t record_bytes() const override { return record_bytes_; }

private:
    int fd_;
    uint64_t header_bytes_ = 0;
    uint64_t record_bytes_ = 0;
};

}  // namespace

std::unique_ptr<RecordingWriter> pipe_writer(int fd) {
    return std::make_unique<PipeWriter>(fd);
}

}  // namespace perfx
