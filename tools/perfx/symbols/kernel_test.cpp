// SPDX-License-Identifier: GPL-2.0
#include "symbols/kernel.h"

#include "base/error.h"
#include "symbols/test_directory.h"

namespace perfx {
namespace {

using testing::HasSubstr;

const std::string vmlinux_id(40, 'a');
const std::string other_vmlinux_id(40, 'b');
const std::string kernel_cache_entry = "cache/.build-id/aa/" + vmlinux_id.substr(2);
constexpr uint64_t text_start = 0xffffffff81000000;
constexpr uint64_t moved_text = 0xffffffff9a200000;
constexpr uint64_t module_base = 0xffffffffc0000000;

constexpr const char* kallsyms = R"(0000000000001000 D per_cpu_variable
ffffffff81000000 T _text
ffffffff81000000 t startup
ffffffff81000100 T schedule
ffffffff81000180 t $x
ffffffff81000200 T _etext
ffffffff81100000 r table
ffffffff81200000 D jiffies
ffffffff81200000 b __key.15
ffffffff81300000 B _end
ffffffffc0000040 t pcm_write	[snd_pcm]
ffffffffc0000000 t pcm_open	[snd_pcm]
ffffffffc0020000 d pcm_state	[snd_pcm]
ffffffffc0010000 t ext4_read	[ext4]
)";

// The running kernel is a made-up one, under "host".
class Kernel : public TestDirectory {
protected:
    Kernel() {
        write("host/proc/kallsyms", kallsyms);
        write("host/proc/sys/kernel/osrelease", "0.1-test\n");
        write("host/sys/kernel/notes", note('\xbb'));
        sources.kernel_build_id = vmlinux_id;
        sources.kernel_anchor = "_text";
        sources.kernel_anchor_address = moved_text;
    }

    // Another owner's note of the same type, and then a build id of 20 times `byte`.
    static std::string note(char byte) {
        return std::string("\4\0\0\0\1\0\0\0\3\0\0\0Xen\0x\0\0\0\4\0\0\0\24\0\0\0\3\0\0\0GNU\0",
                           36) +
               std::string(20, byte);
    }

    void build_vmlinux(const std::string& build_id) {
        write("k.c", "void in_vmlinux(void) {\n}\nlong variable[4];\n");
        run("gcc -g -nostdlib -static -e in_vmlinux k.c -o vmlinux -Wl,-Ttext=0x500000 "
            "-Wl,--defsym=_text=0x4ff000,--build-id=0x" +
            build_id);
    }

    std::string name(const ObjectSpec& spec, uint64_t symbol_address) {
        loaded = {};
        locator = std::make_unique<Locator>(sources);
        KernelLoader loader(sources, *locator, RunningKernel(path("host")));
        loaded = spec.kind == ObjectSpec::Kind::kernel ? loader.load_kernel(spec)
                                                       : loader.load_module(spec);
        return loaded.binary ? describe(*loaded.binary, symbol_address) : "none";
    }

    std::string in_kernel(uint64_t symbol_address) {
        return name({ObjectSpec::Kind::kernel, "[kernel.kallsyms]", "", "", 0, {}}, symbol_address);
    }

    std::string in_module(const std::string& file, uint64_t base, uint64_t offset,
                          const BuildId& build_id = "") {
        return name({ObjectSpec::Kind::module, file, build_id, "", base, {}}, base + offset);
    }

    // The running kernel's memory has "kernel" in schedule(), and "module" in pcm_write().
    void write_kcore() const {
        const auto text_of_struct = [](const auto& value) {
            return std::string(text_of(std::as_bytes(std::span(&value, 1))));
        };
        Elf64_Ehdr header{};
        std::memcpy(header.e_ident, ELFMAG "\2", SELFMAG + 1);
        header.e_phoff = sizeof(header);
        header.e_phentsize = sizeof(Elf64_Phdr);
        header.e_phnum = 2;
        constexpr uint64_t data = sizeof(header) + 2 * sizeof(Elf64_Phdr);
        write("host/proc/kcore",
              text_of_struct(header) +
                  text_of_struct(Elf64_Phdr{PT_LOAD, 0, data, text_start + 0x100, 0, 6, 6, 1}) +
                  text_of_struct(Elf64_Phdr{PT_LOAD, 0, data + 6, module_base + 0x40, 0, 6, 6, 1}) +
                  "kernelmodule");
    }

    // The bytes at that symbol address, or why there are none.
    std::string code_at(const ObjectSpec& spec, uint64_t symbol_address) {
        locator = std::make_unique<Locator>(sources);
        KernelLoader loader(sources, *locator, RunningKernel(path("host")));
        const MachineCode code =
            loader.open_code(spec, nullptr)({symbol_address, symbol_address + 16, "function"});
        return code.bytes + code.why_missing.message;
    }

    std::string notes() const {
        std::string all = loaded.failure ? loaded.failure->message : "";
        for (const Note& warning : loaded.warnings)
            all += warning.message;
        return all;
    }

    std::unique_ptr<Locator> locator;
    Loaded loaded;
};

TEST_F(Kernel, IsNamedFromKallsymsWhereverItWasLoaded) {
    sources.kallsyms = path("host/proc/kallsyms");
    EXPECT_EQ(in_kernel(moved_text - 1), "?");
    EXPECT_EQ(in_kernel(moved_text + 1), "startup+1");
    EXPECT_EQ(in_kernel(moved_text + 0x1ff), "schedule+255");
    EXPECT_EQ(in_kernel(moved_text + 0x100008), "table+8");
    EXPECT_EQ(in_kernel(moved_text + 0x200004), "jiffies+4");
    EXPECT_EQ(in_kernel(moved_text + 0x400000), "?");
    EXPECT_EQ(notes(), "");
}

TEST_F(Kernel, IsNamedFromKallsymsCopiedOffATerminal) {
    write("pasted",
          "ffffffff81000000 T _text   \r\n"
          "ffffffff81000100 T schedule\t\n"
          "ffffffffc0000000 t ext4_read    [ext4]  \n");
    sources.kallsyms = path("pasted");
    EXPECT_EQ(in_kernel(moved_text + 0x101), "schedule+1");
    EXPECT_EQ(in_module("[ext4]", module_base, 1), "ext4_read+1");
    EXPECT_EQ(notes(), "");
}

TEST_F(Kernel, IsTheRunningOneOnlyOnEvidence) {
    const auto named = [&] { return in_kernel(sources.kernel_anchor_address) == "startup+0"; };
    sources.kernel_release = "0.1-test";
    EXPECT_FALSE(named());
    EXPECT_THAT(notes(), HasSubstr(vmlinux_id));
    sources.kernel_build_id = other_vmlinux_id;
    EXPECT_TRUE(named());
    run("rm host/sys/kernel/notes");
    EXPECT_FALSE(named());

    sources.kernel_build_id = "";
    EXPECT_TRUE(named());
    sources.symfs = path("host");
    EXPECT_FALSE(named());
    sources.symfs = "";

    sources.kernel_release = "";
    EXPECT_FALSE(named());
    sources.kernel_anchor_address = text_start;
    EXPECT_TRUE(named());
    sources.kernel_release = "0.2";
    EXPECT_FALSE(named());
}

TEST_F(Kernel, IsNamedFromTheCacheOrTheRecording) {
    sources.recorded_kallsyms = kallsyms;
    EXPECT_EQ(in_kernel(moved_text), "startup+0");
    sources.recorded_kallsyms = "";
    write(kernel_cache_entry + "/kallsyms", kallsyms);
    EXPECT_EQ(in_kernel(moved_text), "startup+0");
    EXPECT_EQ(notes(), "");
    sources.kernel_anchor_address = 0;
    EXPECT_EQ(in_kernel(text_start), "startup+0");
    EXPECT_THAT(notes(), HasSubstr("KASLR"));
}

TEST_F(Kernel, SaysWhenAddressesAreHidden) {
    write("host/proc/kallsyms", "0000000000000000 T _text\n0000000000000000 T schedule\n");
    sources.kernel_build_id = other_vmlinux_id;
    EXPECT_EQ(in_kernel(0), "none");
    EXPECT_THAT(notes(), HasSubstr("kptr_restrict"));
}

TEST_F(Kernel, IsNamedFromItsOwnVmlinuxOnly) {
    build_vmlinux(vmlinux_id);
    sources.vmlinux = path("vmlinux");
    const uint64_t slide = moved_text - 0x4ff000;
    const uint64_t function = address("vmlinux", "in_vmlinux") + slide;
    EXPECT_EQ(in_kernel(address("vmlinux", "variable") + slide + 9), "variable+9");
    ASSERT_EQ(in_kernel(function), "in_vmlinux+0");
    EXPECT_EQ(loaded.binary->source_line(function).value_or(SourceLine{}).path, path("k.c"));

    write("root/boot/vmlinux-0.3", read("vmlinux"));
    build_vmlinux(other_vmlinux_id);
    EXPECT_EQ(in_kernel(function), "none");
    EXPECT_THAT(notes(), HasSubstr("vmlinux has build id " + other_vmlinux_id));

    sources.vmlinux = "";
    sources.symfs = path("root");
    sources.kernel_release = "0.3";
    EXPECT_EQ(in_kernel(function), "in_vmlinux+0");
}

TEST_F(Kernel, RefusesUnusableOptions) {
    write("junk", "junk\n");
    for (std::string* option : {&sources.vmlinux, &sources.kallsyms}) {
        for (const char* file : {"junk", "gone"}) {
            *option = path(file);
            EXPECT_THROW(in_kernel(0), Error) << file;
        }
        option->clear();
    }
}

TEST_F(Kernel, NamesAModuleOnlyWhereItWasLoaded) {
    sources.kernel_build_id = other_vmlinux_id;
    const std::string file = path("snd-pcm.ko.xz");
    EXPECT_EQ(in_module(file, module_base, 0x41), "pcm_write+1");
    EXPECT_EQ(in_module("[snd_pcm]", module_base, 0x20001), "pcm_state+1");
    EXPECT_EQ(in_module(file, module_base, 0x10000), "?");
    EXPECT_EQ(in_module(file, module_base + 0x1000, 0), "none");
    EXPECT_THAT(notes(), HasSubstr(file + " does not exist"));

    write("host/sys/module/snd_pcm/notes/.note.gnu.build-id", note('\xaa'));
    EXPECT_EQ(in_module(file, module_base, 0, vmlinux_id), "pcm_open+0");
    EXPECT_EQ(in_module(file, module_base, 0, other_vmlinux_id), "none");
}

TEST_F(Kernel, NamesAModuleFromItsFile) {
    write("m.s", R"(
        .text; first: .skip 20
        .section .init.text, "ax"; init: .skip 100
        .section .text.unlikely, "ax"; .balign 16; cold: .skip 8
        .data; state: .skip 64
    )");
    run("as m.s -o m.o && ld -r --build-id=0x" + vmlinux_id +
        " m.o -o m.ko && xz -k m.ko && gzip -k m.ko");
    for (const char* file : {"m.ko", "m.ko.xz", "m.ko.gz"}) {
        EXPECT_EQ(in_module(path(file), module_base, 19, vmlinux_id), "first+19") << file;
        EXPECT_EQ(in_module(path(file), module_base, 33, vmlinux_id), "cold+1") << file;
        EXPECT_EQ(in_module(path(file), module_base, 40, vmlinux_id), "?") << file;
        EXPECT_EQ(in_module(path(file), module_base, 0, other_vmlinux_id), "none") << file;
    }
    // Nothing shows that this machine's file is the recorded one.
    EXPECT_EQ(in_module(path("m.ko"), module_base, 0), "none");
    write(kernel_cache_entry + "/elf", read("m.ko.xz"));
    EXPECT_EQ(in_module("[m]", module_base, 0, vmlinux_id), "first+0");
}

TEST_F(Kernel, CodeComesFromMemoryOnlyIfThatIsTheRecordedKernels) {
    const ObjectSpec kernel = {ObjectSpec::Kind::kernel, "[kernel.kallsyms]", "", "", 0, {}};
    ObjectSpec module = {ObjectSpec::Kind::module, "[snd_pcm]", "", "", module_base, {}};
    sources.kernel_build_id = other_vmlinux_id;
    EXPECT_THAT(code_at(kernel, moved_text + 0x100), HasSubstr("/proc/kcore does not exist"));

    // The same build has been booted again, at another address.
    write_kcore();
    EXPECT_EQ(code_at(kernel, moved_text + 0x100), "kernel");
    EXPECT_THAT(code_at(kernel, moved_text + 0x200), HasSubstr("has no code for function"));
    EXPECT_THAT(code_at(module, module_base + 0x40), HasSubstr("not loaded as it was recorded"));

    sources.kernel_anchor_address = text_start;
    EXPECT_EQ(code_at(module, module_base + 0x40), "module");
    module.anchor_address += 0x10000;
    EXPECT_THAT(code_at(module, module_base + 0x40), HasSubstr("not loaded as it was recorded"));

    sources.kernel_build_id = vmlinux_id;
    EXPECT_THAT(code_at(kernel, text_start + 0x100), HasSubstr("not known to be the running one"));
}

}  // namespace
}  // namespace perfx
