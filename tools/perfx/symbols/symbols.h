// SPDX-License-Identifier: GPL-2.0
// Names for addresses: functions, variables, source lines and fields, from ELF files, DWARF,
// kallsyms, JIT maps and jitdump files. This header is all that a reader of recordings needs.
//
// One instruction has three addresses:
//
//   runtime address   0x7f3a1c2a5e10   what was sampled
//        |  less the mapping's start (0x7f3a1c228000), plus its file offset (0x28000)
//   symbol address    0xa5e10          what Object::find() takes; the same in every process
//        |  by the file's program headers (see Layout)
//   ELF address       0xa5e10          what the file's symbol table and DWARF use; often different
//
// For the kernel, a module or a JIT map, the symbol address is the runtime address.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <sys/types.h>
#include <vector>

#include "perfdata/kept_names.h"

namespace perfx {

class Debuginfod;
class ElfFile;
class JitDump;
struct Archive;
struct ArchiveMember;
struct MachineCode;

// Lives as long as its SymbolStore, so its address can stand for it.
struct Symbol {
    // These are symbol addresses. `end` is the first byte beyond it.
    uint64_t start;
    uint64_t end;
    // Still mangled.
    std::string_view name;
};

struct SourceLine {
    std::string path;
    unsigned line;
};

// A call that the compiler replaced with the callee's code.
struct InlinedCall {
    // It has the callee's name, and the bounds of the symbol whose code this is a part of. So each
    // symbol has its own for a callee, and no other.
    const Symbol* callee;
    std::optional<SourceLine> call_site;
};

// The innermost member or element that holds a byte of some data.
struct DataField {
    // What follows the data's name in C, as in ".slots[2].count". Empty for a scalar.
    std::string path;
    // Of the whole data, and of the field.
    std::string outer_type;
    std::string type;
    // The bytes of the field that come before that one.
    uint64_t offset = 0;
};

// The symbols of one binary. Any thread may call any method.
class Object {
public:
    virtual ~Object() = default;

    // Returns the function or variable there, or null. This runs once for each sample and frame.
    virtual const Symbol* find(uint64_t symbol_address) const = 0;
    // The symbol address of zero-filled memory, such as .bss, that goes on from a mapping of the
    // file which ends at the offset `mapped_end`. `offset` counts on from the mapping's own.
    // Nothing if there is no such memory.
    virtual std::optional<uint64_t> zero_filled(uint64_t mapped_end, uint64_t offset) const = 0;
    virtual std::optional<SourceLine> source_line(uint64_t symbol_address) const = 0;
    // The calls that the instruction there is inside, innermost first. Without `with_lines` they
    // have no call sites, and no line table is read.
    virtual std::vector<InlinedCall> inlined_calls(uint64_t symbol_address,
                                                   bool with_lines) const = 0;
    // Whether that can give any. Only lines are worth the download of a vmlinux. This runs once
    // for each frame.
    bool may_have_inlined_calls(bool with_lines) const {
        return has_dwarf_ || (with_lines && may_get_dwarf_);
    }
    // Whether asking for a line would now start the download of a debug file.
    virtual bool awaits_download() const = 0;

    // `function` is from find(). See code.h.
    virtual MachineCode code_of(const Symbol& function, bool may_download) const = 0;

    // The file that was mapped, and its separate debug file. Either may be null.
    virtual std::array<std::shared_ptr<const ElfFile>, 2> files() const = 0;

    // These need DWARF. `variable` is from find(), and a type's name has its namespaces.
    virtual std::optional<DataField> field_of_variable(const Symbol& variable,
                                                       uint64_t offset) const = 0;
    virtual std::optional<uint64_t> size_of_type(const std::string& name) const = 0;
    virtual std::optional<DataField> field_of_type(const std::string& name,
                                                   uint64_t offset) const = 0;

protected:
    bool has_dwarf_ = false;
    bool may_get_dwarf_ = false;
};

// What a recording says about one binary.
struct ObjectSpec {
    enum class Kind { file, kernel, module, vdso, jit };

    Kind kind = Kind::file;
    // As recorded: "/usr/lib/libc.so.6", "[kernel.kallsyms]", "/lib/modules/.../ext4.ko.xz",
    // "[ext4]", "[vdso]" or "/tmp/perf-12.map".
    std::string path;
    BuildId build_id;

    // Of the kernel: a symbol such as "_text", and where it was. Of a module: where it was
    // loaded, with no name. The address is 0 if it is unknown.
    std::string anchor;
    uint64_t anchor_address = 0;

    // If there are any, they are used when no file serves. They have symbol addresses.
    std::vector<RecordedSymbol> recorded;

    // Of a file with no build id: what the recorder found out about it. See FileVersion.
    BuildId content_id = {};
    bool is_lost = false;
    // Of its first mapping, or 0.
    uint64_t inode = 0;

    // Of JIT code: its process, what the recorder stored of that, and the code that the process
    // inherited at its fork. The last two may be null, and must outlive the store.
    int pid = 0;
    const JitProcess* process = nullptr;
    const ObjectSpec* inherited = nullptr;
    // The process has a jitdump, so it is no fault if it has no map.
    bool has_jitdump = false;
    // Of the JIT code that is in a jitdump: that dump, and whether the recording holds it.
    std::shared_ptr<const JitDump> dump = nullptr;
    bool is_dump_stored = false;

    // What the right file has.
    const BuildId& file_id() const { return build_id.empty() ? content_id : build_id; }
};

// Where to look, from the command line and from the recording.
struct SymbolSources {
    std::string symfs;
    std::string vmlinux;
    std::string kallsyms;
    // perf's cache. Empty means $PERF_BUILDID_DIR, or ~/.debug.
    std::string build_id_directory;
    // Downloads what is not found here. Unless it is set, the network is never used.
    std::shared_ptr<Debuginfod> debuginfod;

    // Of the recorded machine. Each is empty, or 0, if the recording does not say.
    std::string kernel_release;
    std::string architecture;
    BuildId kernel_build_id;
    std::string kernel_anchor;
    uint64_t kernel_anchor_address = 0;
    // The text of its /proc/kallsyms, which simpleperf records.
    std::string recorded_kallsyms;
    std::vector<KernelLandmark> kernel_landmarks;
    // Where `perf record --kcore` would have put its copies of /proc/kcore and /proc/kallsyms.
    std::string kcore_directory;
    // Whose file the recording is. See regular_file.h.
    std::optional<uid_t> owner;
    // When it was last written, in nanoseconds since 1970, if it was made on this machine. Else 0.
    uint64_t written_here = 0;
    // What the recording came packed with, or null.
    std::shared_ptr<const Archive> archive;
};

// Why a binary has no symbols, or why those that it has may be wrong.
struct SymbolProblem {
    // As in ObjectSpec.
    std::string path;
    BuildId build_id;
    std::string message;
    std::string hint;
};

class SymbolStore {
public:
    // Throws if a file or directory that the user named is unusable.
    explicit SymbolStore(SymbolSources sources);
    ~SymbolStore();

    // Finds and reads the binary. It never fails: with no file, the object finds nothing and
    // problems() says why. Threads may load different binaries at once, and each one's caller
    // keeps the result, which lives as long as the store.
    const Object& load(const ObjectSpec& spec);

    // The text of one of that binary's source files, from this machine or else from debuginfod.
    // `prefix` is empty, or a directory that the user has put before `path`. See source_finder.h.
    std::optional<std::string> source_text(const ObjectSpec& spec, const std::string& path,
                                           const std::string& prefix);

    // How many binaries it has been asked for.
    size_t size() const;
    // Sorted, so that they do not depend on the order of loading.
    std::vector<SymbolProblem> problems() const;
    // The files that were read, as an archive holds them. No thread may be loading.
    std::vector<ArchiveMember> archive_members() const;

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

// A C++ or Rust name as in the source. Parameters stay, so that overloads can be told apart.
std::string demangle(std::string_view name);

// Nothing if the path is not an ELF file's.
std::optional<BuildId> build_id_of_elf(const std::string& path);
BuildId running_kernel_build_id();

}  // namespace perfx
