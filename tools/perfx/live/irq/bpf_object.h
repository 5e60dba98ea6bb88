// SPDX-License-Identifier: GPL-2.0
// The BPF method's programs and maps in the kernel, through libbpf. irq_hooks.bpf.c has the
// programs and says how they work.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/error.h"
#include "base/file.h"

struct bpf_map;
struct bpf_object;

namespace perfx {

// The kernel, or this process's privileges, do not allow the BPF method.
class BpfRefused : public Error {
public:
    using Error::Error;
};

// The ELF file of irq_hooks.bpf.c, which the build embeds.
std::string_view irq_hooks_object();

// Every member throws BpfRefused if the kernel refuses.
class BpfObject {
public:
    BpfObject();

    // These come before load(). Only the programs that are named are loaded.
    void use_program(const std::string& name);
    void set_constants(const void* constants, size_t size);
    void set_entries(const char* map, size_t count);
    // Makes an array fit for mapped().
    void set_array(const char* map, size_t count, size_t value_size);
    // Uses the map of that name that the programs of another perfx have, if there is one.
    void share_map(const char* map);

    void load();

    int program(const std::string& name) const;
    // The program runs until the result is closed. There is none if the kernel has no such
    // tracepoint.
    Fd attach(const std::string& name, const std::string& tracepoint) const;
    // The program runs in place of the event's own output, and decides whether that follows.
    void attach(const std::string& name, const Fd& event) const;

    // An array's memory, which lasts as long as this object.
    std::span<std::byte> mapped(const char* map);
    void update(const char* map, const void* key, const void* value) const;
    bool lookup(const char* map, const void* key, void* value) const;
    void erase(const char* map, const void* key) const;
    // With a null `key`, the first.
    bool next_key(const char* map, const void* key, void* next) const;

private:
    bpf_map* find(const char* map) const;

    std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
    std::vector<std::shared_ptr<void>> mappings_;
};

}  // namespace perfx
