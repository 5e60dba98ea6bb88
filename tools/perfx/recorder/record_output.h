// SPDX-License-Identifier: GPL-2.0
// Where a recording goes, and how its records get there.
#pragma once

#include "base/pending_file.h"
#include "perfdata/compress.h"
#include "perfdata/writer.h"

namespace perfx {

// A file has no name until install(), so a start that fails or is killed changes nothing.
class RecordOutput {
public:
    // `name` may be "-". Opening a FIFO waits for its reader. `compression` may be 0.
    RecordOutput(const std::string& name, int compression);
    // A file in memory, which has no name.
    RecordOutput() : name_("the samples"), is_in_memory_(true) {}
    RecordOutput(const RecordOutput&) = delete;
    RecordOutput& operator=(const RecordOutput&) = delete;
    ~RecordOutput();

    bool is_pipe() const { return !place_ && !is_in_memory_; }
    bool is_stdout() const { return is_stdout_; }
    // For messages.
    const std::string& name() const { return name_; }
    // Reads the file, whatever has become of its name.
    std::string own_path() const;

    void create();
    void begin(const std::vector<RecordedEvent>& events, const Sections& sections);
    // Gives the file its name, and the one that had it ".old".
    void install();

    // These two keep a failure for failure(), and then do nothing. `is_in_haste` is as in
    // Compressor::set_haste().
    void write(std::string_view records, bool is_in_haste);
    void finish(const Sections& sections);
    const std::optional<Error>& failure() const { return failure_; }
    // After a failure: whether the file has the records from before it.
    bool has_what_fitted() const { return !is_pipe() && !is_spoiled_; }
    // After finish(): makes sure that name() leads to the recording, which somebody may have moved,
    // removed or replaced. Returns what to tell the user if so.
    std::optional<Error> find_again();
    // After that: adds the time of day to the file's name, as perf does. It leaves a file alone
    // that somebody has moved, and then returns false.
    bool stamp_name();
    // After finish(): gives up the file, and makes ready for the next under the first name.
    Fd start_again();

    uint64_t size() const { return writer_->size(); }
    // The records' size over their compressed size.
    double ratio() const;

private:
    void open_place();
    void create_file();
    bool was_cut_short();
    Error cannot_write(int error) const;
    Error cannot_keep(int error) const;

    const std::string chosen_name_;
    const int compression_ = 0;
    std::string name_;
    const bool is_in_memory_ = false;
    // Nothing for a pipe.
    std::optional<OutputPlace> place_;
    std::optional<PendingFile> pending_;
    bool is_stdout_ = false;
    // Until install(): the file has its name already, and a failed start must empty it again.
    bool is_in_place_ = false;
    bool is_spoiled_ = false;
    Fd file_;
    // `file_` was opened with no name, and this one follows the name through renames.
    Fd link_;
    std::optional<Compressor> compressor_;
    std::unique_ptr<RecordingWriter> writer_;
    uint64_t unpacked_bytes_ = 0;
    std::optional<Error> failure_;
};

}  // namespace perfx
