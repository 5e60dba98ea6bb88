// SPDX-License-Identifier: GPL-2.0
// The jit-PID.dump in which a JIT compiler logs each function that it compiles or moves, with the
// time, the instructions and the source lines. Linux's jitdump-specification.txt has the format.
//
// One runtime address can hold many functions in turn, so it cannot be a symbol address. The dump's
// functions are instead laid end to end, as in a file, and each placement maps one of them.
#pragma once

#include <functional>
#include <memory>

#include "base/bytes.h"
#include "base/regular_file.h"
#include "symbols/symbols.h"

namespace perfx {

// It never changes, so any thread may call any method.
class JitDump {
public:
    static constexpr size_t header_size = 40;

    struct Function {
        Symbol symbol;
        // The runtime address for which it was compiled.
        uint64_t address;
        // Empty if the dump leaves the instructions out.
        Bytes code;
        // Its debug record, or empty.
        Bytes lines;
    };

    // A function was loaded at a runtime address, or moved there.
    struct Placement {
        uint64_t time;
        uint64_t address;
        size_t function;
        // A forked child can go on writing to its parent's dump.
        int pid;
        Bytes record;
    };

    // Null unless `bytes` start with the header of a known version. Damaged records are skipped.
    static std::shared_ptr<const JitDump> parse(std::string bytes, uid_t supplier = anybody);

    // As in RegularFile.
    uid_t supplier() const { return supplier_; }
    const std::string& bytes() const { return bytes_; }
    // From the header. Some writers have this time on another clock than their records.
    uint64_t created() const { return created_; }
    // The times are values of the CPU's counter, and not of CLOCK_MONOTONIC.
    bool has_counter_times() const { return has_counter_times_; }
    uint64_t damaged_bytes() const { return damaged_bytes_; }
    const std::vector<Function>& functions() const { return functions_; }
    // In the file's order.
    const std::vector<Placement>& placements() const { return placements_; }

    // Null if no function has that symbol address.
    const Function* function_at(uint64_t symbol_address) const;
    std::optional<SourceLine> source_line(uint64_t symbol_address) const;

    // A dump with all the same names. It has the instructions and lines of only those functions
    // that have been in a range of runtime addresses for which `is_wanted(start, end)` is true.
    std::string condensed(const std::function<bool(uint64_t, uint64_t)>& is_wanted) const;

private:
    class Parser;

    std::string bytes_;
    uid_t supplier_ = anybody;
    bool swapped_ = false;
    bool has_counter_times_ = false;
    bool is_of_v8_ = false;
    uint64_t created_ = 0;
    size_t first_record_ = 0;
    uint64_t damaged_bytes_ = 0;
    std::vector<Function> functions_;
    std::vector<Placement> placements_;
};

}  // namespace perfx
