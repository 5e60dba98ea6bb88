// SPDX-License-Identifier: GPL-2.0
// In a pipe, the events and the sections are records too.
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
        for (const RecordedEvent& event : events)
            out.raw(make_record(
                record_type::attr, 0,
                write_attr(event.attr).append(text_of(std::as_bytes(std::span(event.ids))))));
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
        prologue_size_ = out.size();
        return write_all(fd_, out.bytes()) ? 0 : errno;
    }

    int append(std::string_view records) override {
        if (!write_all(fd_, records))
            return errno;
        record_bytes_ += records.size();
        return 0;
    }

    int finish(const Sections&) override { return 0; }
    uint64_t size() const override { return prologue_size_ + record_bytes_; }
    uint64_t record_bytes() const override { return record_bytes_; }

private:
    int fd_;
    uint64_t prologue_size_ = 0;
    uint64_t record_bytes_ = 0;
};

}  // namespace

std::unique_ptr<RecordingWriter> pipe_writer(int fd) {
    return std::make_unique<PipeWriter>(fd);
}

}  // namespace perfx
