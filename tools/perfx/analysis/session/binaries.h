// SPDX-License-Identifier: GPL-2.0
// Each thing that a recording maps, once, however many processes map it.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "analysis/session/address_space.h"
#include "perfdata/features.h"

namespace perfx {

class Binaries {
public:
    // Keeps the reference.
    explicit Binaries(const Features& features);

    // Of a process's mapping at that time. `inherited` is the JIT code from its parent, or null.
    const Binary& of_user(const MmapRecord& map, uint64_t time, const ObjectSpec* inherited);
    // For the JIT code that process `pid` inherits. Null after too many generations.
    const Binary* heir_of(const Binary& parents, int pid);
    // For the functions in a process's jitdump, which is at `path`.
    const Binary& of_jitdump(int pid, const std::string& path, std::shared_ptr<const JitDump> dump,
                             bool is_stored);
    // After the last of those calls, for the processes that announced a jitdump.
    void expect_no_jit_map(const std::set<int>& pids);
    // The kernel itself, or one of its modules.
    const Binary& of_kernel(const MmapRecord& map);
    const Binary& of_kernel_code(const KsymbolRecord& code);
    // Its only symbol has that name, which must outlive it.
    const Binary& of_unfinished_stack(std::string_view name);

    // There is one even if the recording does not map it.
    const Binary& kernel() const { return all_.front(); }
    const Binary& numbered(uint32_t number) const { return all_[number - 1]; }
    const std::deque<Binary>& all() const { return all_; }

private:
    Binary& add(std::string long_name, std::string short_name);
    ObjectSpec spec_of(ObjectSpec::Kind kind, std::string_view path, const BuildId& id,
                       uint64_t load_address);

    ObjectSpec jit_spec_of(int pid, const ObjectSpec* inherited) const;
    bool holds_jit_code(const MmapRecord& map, const FileVersion* version) const;
    const FileVersion* version_of(const MmapRecord& map, uint64_t time) const;

    const KeptNames& kept_;
    // By device and inode, and then by the time from which each holds.
    std::map<std::tuple<uint32_t, uint32_t, uint64_t>, std::map<uint64_t, const FileVersion*>>
        versions_;
    std::deque<Binary> all_;
    std::unordered_map<std::string, Binary*> by_identity_;
    // The latest key of that map. It is kept so that a look-up allocates nothing.
    std::string identity_;
    std::unordered_map<std::string, uint32_t> by_short_name_;
    std::unordered_map<std::string_view, BuildId> build_ids_;
    // Each with the number of binaries that have a copy of its symbols.
    std::unordered_map<std::string_view, std::pair<const SimpleperfFile*, int>> simpleperf_files_;
};

}  // namespace perfx
