// SPDX-License-Identifier: GPL-2.0
#include "symbols/cache/build_id_cache.h"

#include <csignal>
#include <fcntl.h>
#include <sys/resource.h>
#include <thread>

#include "symbols/kernel.h"
#include "symbols/test_directory.h"

namespace perfx {
namespace {

using testing::HasSubstr;

const std::string id(40, 'a');
const std::string kernel_id(40, 'c');
const std::string entry_link = "cache/.build-id/aa/" + id.substr(2);
const std::string kernel_link = "cache/.build-id/cc/" + kernel_id.substr(2);

// The running kernel is a made-up one, under "host".
class Cache : public TestDirectory {
protected:
    Cache() {
        build("program", id);
        write("host/sys/kernel/notes",
              std::string("\4\0\0\0\24\0\0\0\3\0\0\0GNU\0", 16) + std::string(20, '\xcc'));
    }

    void build(const std::string& name, const std::string& build_id) const {
        write("p.c", "void start(void) {\n}\n");
        run("gcc -g -nostdlib -static -e start p.c -o " + name + " -Wl,--build-id=0x" + build_id);
    }

    // The error's text, or nothing.
    std::string add(const std::string& file, const std::string& recorded = "/bin/program") const {
        const auto error = cache.add_file(id, recorded, Fd(open(path(file).c_str(), O_RDONLY)));
        return error ? error->what() : "";
    }

    // The kernel is at `text`, and the module "disk" at `module`, both in hexadecimal.
    void boot(const std::string& text, const std::string& module) const {
        write("host/proc/kallsyms",
              text + " T _text\n" + module + " t read_at_" + module + "\t[disk]\n");
        write("host/proc/modules", "disk 4096 0 - Live 0x" + module + "\n");
        write("host/proc/sys/kernel/random/boot_id", text);
    }

    std::string files() const { return run("find cache -type f 2>/dev/null | sort"); }

    const BuildIdCache cache{path("cache"), RunningKernel(path("host"))};
};

TEST_F(Cache, HasPerfsLayoutAndAPrivateCopy) {
    EXPECT_FALSE(cache.covers(id, Fd()));
    ASSERT_EQ(add("program", "/usr/bin/program (deleted)"), "");
    EXPECT_TRUE(cache.covers(id, Fd()));
    EXPECT_EQ(run("readlink " + entry_link), "../../usr/bin/program/" + id);
    EXPECT_EQ(read(entry_link + "/elf"), read("program"));
    EXPECT_EQ(run("stat -c '%a %h' " + entry_link + "/elf"), "600 1");

    const std::string inode = run("stat -c %i " + entry_link + "/elf");
    ASSERT_EQ(add("program", "/elsewhere"), "");
    EXPECT_EQ(run("find cache -type f -printf %i"), inode);
}

TEST_F(Cache, RefusesAnotherFile) {
    build("other", std::string(40, 'b'));
    EXPECT_THAT(add("other"), HasSubstr("no longer the recorded file"));
    EXPECT_THAT(add("p.c"), HasSubstr("no longer the recorded file"));
    EXPECT_TRUE(cache.add_file("../../x", "/x", Fd()));
    EXPECT_EQ(files(), "");
}

TEST_F(Cache, KeepsEveryPathInside) {
    std::string deep;
    while (deep.size() < 9000)
        deep += "/d";
    for (const std::string& recorded :
         {std::string("/../../out"), std::string("../out"), std::string("/ .. /out"),
          std::string("/.build-id/aa/") + id.substr(2), std::string(""), std::string("/a\n\0b", 5),
          '/' + std::string(9000, 'x'), deep, std::string("/in-the-way/out")}) {
        run("rm -rf cache; mkdir cache; touch cache/in-the-way");
        ASSERT_EQ(add("program", recorded), "") << recorded;
        EXPECT_THAT(run("realpath --relative-to=. " + entry_link + "/elf"),
                    testing::StartsWith("cache/"));
        EXPECT_TRUE(cache.covers(id, Fd()));
    }
}

TEST_F(Cache, ReplacesAHardLinkAndLeavesItsOriginal) {
    build("other", std::string(40, 'b'));
    const std::string entry = "cache/old/" + id;
    const std::string as_perf_does = "rm -rf cache; mkdir -p cache/.build-id/aa " + entry +
                                     "; cp program installed; " + "ln installed " + entry +
                                     "/elf; ln -s ../../old/" + id + " " + entry_link;
    for (const bool overwritten : {false, true}) {
        run(as_perf_does);
        if (overwritten)
            run("cat other >installed; rm installed; cp other installed");
        EXPECT_FALSE(cache.covers(id, Fd()));
        ASSERT_EQ(add("program"), "");
        EXPECT_EQ(read("installed"), read(overwritten ? "other" : "program"));
        write("installed", "rebuilt");
        EXPECT_EQ(read(entry_link + "/elf"), read("program"));
    }
}

TEST_F(Cache, PrefersTheFileWithSymbols) {
    run("strip program -o stripped");
    for (const char* file : {"stripped", "program", "stripped"})
        ASSERT_EQ(add(file), "");
    EXPECT_EQ(read(entry_link + "/elf"), read("program"));
}

TEST_F(Cache, LeavesNoPartOfAFileWhenThereIsNoRoom) {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small{1000, before.rlim_max};
    const auto handler = signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    const std::string error = add("program");
    setrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, handler);
    EXPECT_THAT(error, HasSubstr("File too large"));
    EXPECT_EQ(files(), "");

    run("rm -r cache; touch cache");
    EXPECT_THAT(add("program"), HasSubstr("Not a directory"));
}

TEST_F(Cache, TakesWritersAtOnce) {
    std::vector<std::jthread> writers(8);
    for (size_t i = 0; i < writers.size(); i++)
        writers[i] = std::jthread([&, i] { EXPECT_EQ(add("program", i % 2 ? "/a" : "/b"), ""); });
    writers.clear();
    EXPECT_EQ(read(entry_link + "/elf"), read("program"));
    EXPECT_EQ(run("find cache -name '.perfx*'"), "");
}

TEST_F(Cache, HasTheVdso) {
    const BuildId own = own_vdso_build_id();
    if (own.empty())
        GTEST_SKIP() << "this kernel's vdso has no build id";
    ASSERT_FALSE(cache.add_vdso());
    EXPECT_THAT(run("readelf -n 'cache/[vdso]/" + own + "/vdso'"), HasSubstr("Build ID: " + own));
    EXPECT_TRUE(cache.covers(own, Fd(), "vdso"));
}

TEST_F(Cache, KeepsOnlyAKallsymsWithAddresses) {
    boot("0000000000000000", "0000000000000000");
    EXPECT_TRUE(cache.add_kallsyms(kernel_id));
    EXPECT_EQ(files(), "");

    write(kernel_link + "/kallsyms", read("host/proc/kallsyms"));
    boot("ffffffff81000000", "ffffffffc0000000");
    EXPECT_TRUE(cache.add_kallsyms(id));
    ASSERT_FALSE(cache.add_kallsyms(kernel_id));
    EXPECT_EQ(read(kernel_link + "/kallsyms"), read("host/proc/kallsyms"));
    EXPECT_EQ(run("stat -c %a " + kernel_link + "/kallsyms"), "600");

    // While only use counts change, the list is not read again.
    run("rm host/proc/kallsyms; sed -i 's/ 0 - / 2 fs, /' host/proc/modules");
    EXPECT_FALSE(cache.add_kallsyms(kernel_id));
}

TEST_F(Cache, NamesTheModulesOfEveryBoot) {
    const std::vector<std::pair<std::string, std::string>> boots = {
        {"ffffffff81000000", "ffffffffc0000000"},
        {"ffffffff9a000000", "ffffffffc0500000"},
        {"ffffffff9a000000", "ffffffffc0700000"}};
    for (const auto& [text, module] : boots) {
        boot(text, module);
        ASSERT_FALSE(cache.add_kallsyms(kernel_id));
    }
    for (const auto& [text, module] : boots) {
        const uint64_t base = std::stoull(module, nullptr, 16);
        sources.kernel_build_id = kernel_id;
        sources.kernel_anchor = "_text";
        sources.kernel_anchor_address = std::stoull(text, nullptr, 16);
        sources.symfs = path("host");
        const Locator locator(sources);
        KernelLoader loader(sources, locator, RunningKernel(path("elsewhere")));
        const Loaded loaded =
            loader.load_module({ObjectSpec::Kind::module, "[disk]", "", "", base, {}});
        ASSERT_TRUE(loaded.binary) << module;
        EXPECT_EQ(describe(*loaded.binary, base + 4), "read_at_" + module + "+4");
    }
}

}  // namespace
}  // namespace perfx
