// SPDX-License-Identifier: GPL-2.0
// What was mapped where in one process, or in the kernel, at any time.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/session/data_kind.h"
#include "analysis/session/heap_finder.h"
#include "symbols/symbols.h"

namespace perfx {

// A file, or a kind of memory, that was mapped.
struct Binary {
    // From 1, in the order in which the recording names them.
    uint32_t number = 0;
    // The number of the first with the same short name.
    uint32_t namesake = 0;
    // As `script` and `report` show it.
    std::string long_name;
    std::string short_name;
    // Nothing for anonymous memory, and for a file that nothing executes.
    std::optional<ObjectSpec> spec;
    // Of code that the kernel made while running, such as a BPF program, or of a marker.
    std::optional<Symbol> only_symbol;
    // Its symbol addresses are runtime addresses, not offsets in a file.
    bool is_absolute = false;
    // It is no code, but the frame that ends an unfinished stack.
    bool is_marker = false;

    bool is_anonymous() const { return is_absolute && !spec && !only_symbol; }
    bool is(ObjectSpec::Kind kind) const { return spec && spec->kind == kind; }
    bool is_of_the_kernel() const {
        return is(ObjectSpec::Kind::kernel) || is(ObjectSpec::Kind::module) ||
               (only_symbol && !is_marker);
    }
};

// Each part is 0 if the recording does not say.
struct Inode {
    uint64_t device = 0;
    uint64_t number = 0;
    uint64_t generation = 0;

    bool is_known() const { return device != 0 || number != 0; }
};

struct Mapping {
    Moment since;
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t file_offset = 0;
    const Binary* binary = nullptr;
    bool is_shared = false;
    bool is_code = false;
    DataKind kind = DataKind::unknown;
    // Of anonymous memory, the file that ends where it starts. It may be that file's .bss.
    const Mapping* continues = nullptr;
    Inode inode = {};
    bool is_writable = false;

    uint64_t symbol_address_of(uint64_t address) const {
        return binary->is_absolute ? address : address - start + file_offset;
    }
};

// The answer for one address and moment, and all the others that have the same one.
struct MappedRegion {
    const Mapping* mapping = nullptr;
    // An exec has replaced it since.
    bool is_stale = false;
    uint64_t first = 0;
    uint64_t last = UINT64_MAX;
    Moment from;
    Moment until = end_of_time;

    bool covers(uint64_t address, Moment moment) const {
        return address - first <= last - first && from <= moment && moment < until;
    }
};

// The kernel reports no unmapping, so the latest mapping of an address is the one that counts.
class AddressSpace {
public:
    // These three come in order of time. A fork shares the parent's past, and copies nothing.
    // Unless `heir` is null, it names the JIT code that the child inherits.
    void fork_from(const AddressSpace& parent, Moment moment, const Binary* heir);
    void add(const Mapping& mapping);
    void exec(Moment moment);
    // For a function from a jitdump, which may be of any later time. It may be up to `head_start`
    // nanoseconds early; see FoundJitDump.
    void add_compiled(const Mapping& function, uint64_t head_start);

    // After the last change, and after the parent's.
    void index();

    MappedRegion find(uint64_t address, Moment moment) const;

private:
    void build_tree();
    MappedRegion find_mapped(uint64_t address, Moment moment) const;
    void find_own(uint64_t address, Moment moment, MappedRegion& region) const;
    const Mapping* as_inherited(const Mapping* ancestors) const;

    std::vector<Mapping> mappings_;
    std::vector<Moment> execs_;
    const AddressSpace* parent_ = nullptr;
    Moment forked_;
    // The ancestors that find() may have to ask.
    unsigned depth_ = 0;
    HeapFinder heap_finder_;
    const Binary* heir_ = nullptr;
    // Copies of ancestors' JIT mappings that have `heir_`. Each is made when it is first found.
    mutable std::map<const Mapping*, Mapping> inherited_jit_;
    // The functions from jitdumps, or null. They are a layer of their own, because the kernel
    // reports the memory beneath them anew whenever that grows or changes its protection.
    std::unique_ptr<AddressSpace> compiled_;
    uint64_t head_start_ = 0;

    // A segment tree over the gaps between `bounds_`. A mapping is listed in the few nodes that
    // together cover it, so a JIT that maps one range a million times costs only a logarithm.
    // A space with few mappings has none.
    std::vector<uint64_t> bounds_;
    std::vector<uint32_t> node_starts_;
    std::vector<uint32_t> listed_;
};

}  // namespace perfx
