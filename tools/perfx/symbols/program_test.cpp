// SPDX-License-Identifier: GPL-2.0
#include <dlfcn.h>
#include <elf.h>
#include <fmt/core.h>
#include <random>
#include <sys/auxv.h>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "perfdata/archive.h"
#include "symbols/test_directory.h"

namespace perfx {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string program_id = "ab" + std::string(38, '1');
const std::string other_id = "cd" + std::string(38, '2');
const std::string cache_entry = "cache/.build-id/ab/" + program_id.substr(2);

constexpr const char* program = R"(struct pair { long a[700]; };
struct pair left, right;
long filled[4] = {1};
static int hidden(int x) {
    return x + 1;
}
int main(void) { return hidden(left.a[0] + right.a[0] + filled[0]); }
)";

class Programs : public TestDirectory {
protected:
    // The program above as "p". Without a C library it links quickly, and for any machine.
    void build(const std::string& options = "", const std::string& build_id = "0x" + program_id,
               const std::string& compiler = "gcc") {
        write("p.c", program);
        run(compiler + " -g -nostdlib -e main p.c -o p -Wl,--build-id=" + build_id + ' ' + options);
        hidden = offset("p", "hidden");
    }

    void split() {
        run("objcopy --only-keep-debug p p.dbg && strip p && objcopy --add-gnu-debuglink=p.dbg p");
    }

    void assemble(const std::string& code, const std::string& options = "") {
        write("p.s", code);
        run("x86_64-linux-gnu-gcc -nostdlib -shared p.s -o p " + options);
    }

    // Each call starts a new store.
    const Object& load(const std::string& file, const BuildId& build_id = "",
                       ObjectSpec::Kind kind = ObjectSpec::Kind::file) {
        store = std::make_unique<SymbolStore>(sources);
        return store->load(spec(file, build_id, kind));
    }

    static ObjectSpec spec(const std::string& file, const BuildId& build_id = "",
                           ObjectSpec::Kind kind = ObjectSpec::Kind::file) {
        return {kind, file, build_id, "", 0, {}};
    }

    std::string problems() const {
        std::string text;
        for (const SymbolProblem& problem : store->problems())
            text += problem.message + " / " + problem.hint + '\n';
        return text;
    }

    void relabel_as_arm() {
        std::string image = read("p");
        image[offsetof(Elf32_Ehdr, e_machine)] = EM_ARM;
        write("p", image);
    }

    std::unique_ptr<SymbolStore> store;
    uint64_t hidden = 0;
};

TEST_F(Programs, NameCodeAndDataInEveryLayout) {
    const std::string x86 = "x86_64-linux-gnu-gcc";
    const std::string arm64 = "aarch64-linux-gnu-gcc";
    for (const auto& [compiler, options] : std::vector<std::pair<std::string, std::string>>{
             {x86, "-pie"},
             {x86, "-no-pie"},
             {x86, "-m32 -no-pie"},
             {x86, "-pie -Wl,-Ttext=0x31230,-Tdata=0x95670"},
             {arm64, "-pie"},
             {arm64, "-static -mbig-endian"}}) {
        SCOPED_TRACE(testing::Message() << compiler << ' ' << options);
        build(options, "0x" + program_id, compiler);
        const Object& object = load(path("p"), program_id);
        EXPECT_EQ(describe(object, hidden + 3), "hidden+3");
        EXPECT_EQ(describe(object, offset("p", "filled", ".data") + 9), "filled+9");
        // The mapping of .data continues into .bss, whose own offset means nothing.
        const uint64_t last = options.starts_with("-m32") ? 2799 : 5599;
        for (const std::string name : {"left", "right"}) {
            const uint64_t start = offset("p", name, ".data");
            EXPECT_EQ(describe(object, start), name + "+0");
            EXPECT_EQ(describe(object, start + last), name + '+' + std::to_string(last));
        }
        EXPECT_EQ(problems(), "");
    }
}

TEST_F(Programs, ChooseAmongAliasesAsPerfDoes) {
    assemble(R"(
        .macro f name, binding, size=4
        \binding \name; .type \name, @function; \name: .size \name, \size
        .endm
        f weak_and_long, .weak; f local, .local; .skip 4
        f local_and_long, .local; f global, .globl; .skip 4
        f __underscored, .globl; f plain, .globl; .skip 4
        f brief, .globl; f the_longest, .globl; f medium, .globl; .skip 4
        f _ZN1n7mangledEv, .globl; f _c_function, .globl; .skip 4
        f sizeless_and_long, .local, 0; f sized, .local; .skip 4
    )");
    const Object& object = load(path("p"));
    uint64_t symbol_address = offset("p", "local");
    for (const std::string name :
         {"local", "global", "plain", "the_longest", "_ZN1n7mangledEv", "sized"}) {
        EXPECT_EQ(describe(object, symbol_address + 3), name + "+3");
        symbol_address += 4;
    }
}

TEST_F(Programs, NameLabelsAndNestedFunctions) {
    assemble(R"(
        .type outer, @function; outer: .skip 4
        .type inner, @function; inner: .skip 4; .size inner, 4
        .skip 4; .size outer, 12
        .skip 4
        .type chooser, @gnu_indirect_function; chooser: .skip 4; .size chooser, 4
        label: .skip 4
        last: .skip 4
        end_mark:
        .data; variable: .skip 4
    )");
    const Object& object = load(path("p"));
    uint64_t symbol_address = offset("p", "outer");
    for (const char* expected :
         {"outer+1", "inner+1", "outer+9", "?", "chooser+1", "label+1", "last+1", "?"}) {
        EXPECT_EQ(describe(object, symbol_address + 1), expected);
        symbol_address += 4;
    }
}

TEST_F(Programs, IgnoreArmsMarks) {
    assemble(R"(
        start: .skip 4
        "$d.1": .skip 4
        "$t": .skip 1
        .type thumb, @function; thumb: .skip 7; .size thumb, 8
    )",
             "-m32");
    relabel_as_arm();
    const Object& object = load(path("p"));
    EXPECT_EQ(describe(object, offset("p", "start") + 5), "start+5");
    EXPECT_EQ(describe(object, offset("p", "start") + 8), "thumb+0");
}

TEST_F(Programs, NameTheStubsThatObjdumpNames) {
    write("p.c", "void a(void), b(void), c(void); void* f(void) { a(); b(); c(); return c; }");
    for (const auto& [machine, options] : std::vector<std::pair<std::string, std::string>>{
             {"x86_64", ""},
             {"x86_64", "-fcf-protection -Wl,-z,ibtplt"},
             {"x86_64", "-m32"},
             {"x86_64", "-m32 -fcf-protection -Wl,-z,ibtplt,-z,now"},
             {"aarch64", ""},
             {"aarch64", "-Wl,-z,pac-plt"}}) {
        SCOPED_TRACE(testing::Message() << machine << ' ' << options);
        const std::string tools = machine + "-linux-gnu-";
        run(fmt::format("{}gcc -fPIC -shared -nostdlib -s p.c -o p {}", tools, options));
        const Object& object = load(path("p"));
        for (const std::string name : {"a@plt", "b@plt", "c@plt"}) {
            const uint64_t stub = hex(fmt::format("{}objdump -d p | grep '<{}>:'", tools, name));
            EXPECT_EQ(describe(object, stub + to_offset("p", ".plt") + 7), name + "+7");
        }
        EXPECT_EQ(describe(object, offset("p", "f")), "f+0");
    }
}

TEST_F(Programs, NameArmStubs) {
    // An i386 library supplies the relocation, as no linker for Arm is at hand.
    assemble("call callee@PLT",
             "-m32 -Wl,--section-start=.plt=0x2000,--section-start=.got.plt=0x135000");
    ASSERT_EQ(hex("readelf -r p | grep callee"), 0x13500cU);
    const uint64_t stub = 0x2010 + to_offset("p", ".plt");
    // 0x2010 + 8 + 0x100000 + 0x32000 + 0xff4
    write("p", read("p").replace(stub, 12, "\x01\xc6\x8f\xe2\x32\xca\x8c\xe2\xf4\xff\xbc\xe5"));
    relabel_as_arm();
    const Object& object = load(path("p"));
    EXPECT_EQ(describe(object, stub + 11), "callee@plt+11");
    EXPECT_EQ(describe(object, stub - 1), ".plt+15");
}

TEST_F(Programs, FindDebugFiles) {
    build("-no-pie");
    const uint64_t right = offset("p", "right", ".data");
    split();
    run("mkdir -p root/bin && mv p root/bin");
    sources.symfs = path("root");
    EXPECT_EQ(describe(load("/bin/p", program_id), hidden), "?");
    EXPECT_THAT(problems(), HasSubstr("root/bin/p is stripped"));

    for (const std::string& debug_path : std::vector<std::string>{
             "root/bin/p.dbg", "root/bin/.debug/p.dbg", "root/usr/lib/debug/bin/p.dbg",
             "root/usr/lib/debug/.build-id/ab/" + program_id.substr(2) + ".debug",
             cache_entry + "/debug"}) {
        write(debug_path, read("p.dbg"));
        const Object& object = load("/bin/p");
        EXPECT_EQ(describe(object, hidden), "hidden+0") << debug_path;
        EXPECT_EQ(describe(object, right + 8), "right+8") << debug_path;
        EXPECT_EQ(object.source_line(hidden).value_or(SourceLine{}).line, 4U) << debug_path;
        run("rm " + debug_path);
    }

    write(cache_entry + "/debug", read("p.dbg"));
    EXPECT_EQ(describe(load("/bin/gone", program_id), hidden), "?");
    EXPECT_THAT(problems(), HasSubstr("only debug information"));
}

TEST_F(Programs, RefuseDebugFilesOfOtherBuilds) {
    build("", "none");
    split();
    EXPECT_EQ(describe(load(path("p")), hidden), "hidden+0");
    run("echo >>p.dbg");
    EXPECT_EQ(describe(load(path("p")), hidden), "?");

    build("", "0x" + other_id);
    run("mv p other");
    build();
    split();
    run("mv other p.dbg");
    EXPECT_EQ(describe(load(path("p")), hidden), "?");
}

TEST_F(Programs, ReadMiniDebugInfo) {
    build();
    run("objcopy --only-keep-debug p mini && xz mini && strip p && "
        "objcopy --add-section .gnu_debugdata=mini.xz p");
    EXPECT_EQ(describe(load(path("p"), program_id), hidden), "hidden+0");
}

TEST_F(Programs, NeverUseAnotherBuild) {
    build();
    const std::string recorded = read("p");
    build("", "0x" + other_id);
    EXPECT_EQ(describe(load(path("p"), program_id), hidden), "?");
    EXPECT_THAT(problems(),
                AllOf(HasSubstr(other_id), HasSubstr(program_id), HasSubstr("--symfs")));

    write(cache_entry + "/elf", read("p"));
    EXPECT_EQ(describe(load(path("gone"), program_id), hidden), "?");
    EXPECT_THAT(problems(), HasSubstr("/elf has build id " + other_id));

    write(cache_entry + "/elf", recorded);
    EXPECT_EQ(describe(load(path("p"), program_id), hidden), "hidden+0");
    run("rm -r cache");
    write(cache_entry, recorded);
    EXPECT_EQ(describe(load(path("p"), program_id), hidden), "hidden+0");
    EXPECT_EQ(problems(), "");

    run("rm -r cache");
    build("", "none");
    EXPECT_EQ(describe(load(path("p"), program_id), hidden), "?");
}

TEST_F(Programs, NeedTheRecordedArchitectureIfThereIsNoBuildId) {
    build("", "none", "aarch64-linux-gnu-gcc");
    sources.architecture = "aarch64";
    EXPECT_EQ(describe(load(path("p")), hidden), "hidden+0");
    sources.architecture = "x86_64";
    EXPECT_EQ(describe(load(path("p")), hidden), "hidden+0");
    EXPECT_THAT(problems(), HasSubstr("architecture, x86_64, so its names may be wrong"));
    sources.architecture = "s390x";
    load("/bin/sh");
    EXPECT_THAT(problems(), HasSubstr("/bin/sh is not for the recorded architecture, s390x"));
    EXPECT_THAT(problems(), testing::Not(HasSubstr("s390x, so")));
}

TEST_F(Programs, StayInsideSymfs) {
    build();
    sources.symfs = path("root");
    EXPECT_THROW(load("/p"), Error);
    run("mkdir root");
    EXPECT_EQ(describe(load(path("p"), program_id), hidden), "?");
    EXPECT_EQ(describe(load("/../p", program_id), hidden), "?");
    write(cache_entry + "/elf", read("p"));
    EXPECT_EQ(describe(load("/p", program_id), hidden), "hidden+0");
}

TEST_F(Programs, GiveTheLinesThatAddr2lineGives) {
    for (const std::string options : {"-no-pie", "-gdwarf-4", "-gz"}) {
        build(options);
        const uint64_t start = address("p", "hidden");
        std::vector<std::string> expected(4);
        for (size_t i = 0; i < expected.size(); i++)
            expected[i] = run(fmt::format("addr2line -e p {:x}", start + 8 * i));
        run("objcopy -R .debug_aranges p");

        const Object& object = load(path("p"));
        std::vector<std::string> lines(expected.size());
        std::vector<std::jthread> threads(lines.size());
        for (size_t i = 0; i < lines.size(); i++) {
            threads[i] = std::jthread([&, i] {
                if (const auto line = object.source_line(hidden + 8 * i))
                    lines[i] = line->path + ':' + std::to_string(line->line);
            });
        }
        threads.clear();
        EXPECT_EQ(lines, expected) << options;
        EXPECT_FALSE(object.source_line(1));
    }
}

TEST_F(Programs, AreReadOnceAndHoldNoDescriptor) {
    build();
    const size_t descriptors = list_directory("/proc/self/fd").size();
    const Object& object = load(path("p"), program_id);
    EXPECT_TRUE(object.source_line(hidden));
    EXPECT_EQ(list_directory("/proc/self/fd").size(), descriptors);
    run("rm p");
    EXPECT_EQ(&store->load(spec(path("p"), program_id)), &object);
}

TEST_F(Programs, MustBeRegularFiles) {
    run("mkfifo fifo && mkdir directory");
    for (const auto kind : {ObjectSpec::Kind::file, ObjectSpec::Kind::jit}) {
        for (const char* name : {"fifo", "directory"}) {
            load(path(name), "", kind);
            EXPECT_THAT(problems(), HasSubstr("is not a regular file"));
        }
    }
    load("//anon");
    EXPECT_THAT(store->problems(), IsEmpty());
}

TEST_F(Programs, SurviveDamage) {
    build("-shared -fPIC -Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro");
    const std::string intact = read("p");
    std::mt19937 random(1);
    int named = 0;
    constexpr int rounds = 1000;
    for (int round = 0; round < rounds; round++) {
        std::string image = intact;
        for (int i = 0; i < 20; i++)
            image[random() % image.size()] = static_cast<char>(i % 2 ? 0xff : random());
        if (round % 10 == 0)
            image.resize(random() % image.size());
        store.reset();
        std::filesystem::remove(path("p"));
        write("p", image);
        const Object& object = load(path("p"));
        named += describe(object, hidden) == "hidden+0";
        object.source_line(hidden);
        object.inlined_calls(hidden, true);
    }
    EXPECT_GT(named, 0);
    EXPECT_LT(named, rounds);
}

TEST_F(Programs, FallBackOnTheRecordedSymbols) {
    build();
    store = std::make_unique<SymbolStore>(sources);
    for (const char* name : {"p", "gone"}) {
        ObjectSpec wanted = spec(path(name), program_id);
        wanted.recorded = {{hidden + 8, 4, "second"}, {hidden, 0, "first"}};
        EXPECT_EQ(describe(store->load(wanted), hidden + 7), *name == 'p' ? "hidden+7" : "first+7");
    }
    EXPECT_EQ(problems(), "");
}

TEST_F(Programs, ListTheirProblemsInOrder) {
    load(path("b"));
    store->load(spec(path("a")));
    store->load(spec(path("b")));
    ASSERT_EQ(store->problems().size(), 2U);
    EXPECT_EQ(store->problems()[0].message, path("a") + " does not exist");
}

TEST_F(Programs, ReadTypesThatDwzMovedToAnotherFile) {
    write("types.h", R"(typedef struct { long low, high; } span;
typedef const volatile span steady_span;
struct table { int count; steady_span spans[3]; char label[16]; };
)");
    write("p.c",
          "#include \"types.h\"\nstruct table shared = {1};\nint main(void) { return 0; }\n");
    for (const std::string option : {"", "-5"}) {
        run("for name in p q; do gcc -g -nostdlib -e main p.c -o $name; done; rm -f common; dwz " +
            option + " -m common -M common p q");
        ASSERT_THAT(run("readelf -SW p"), HasSubstr(option.empty() ? "debugaltlink" : "debug_sup"));
        const Object& object = load(path("p"), "");
        const Symbol* variable = object.find(offset("p", "shared", ".data"));
        ASSERT_NE(variable, nullptr);
        EXPECT_EQ(object.field_of_variable(*variable, 8 + 16 + 8).value_or(DataField()).path,
                  ".spans[1].high");
        EXPECT_EQ(object.size_of_type("steady_span"), 16);
        EXPECT_EQ(store->archive_members().size(), 4U) << "both files, and two links";
    }
}

TEST_F(Programs, OutliveTheirFileBeingCutShort) {
    build();
    const Object& object = load(path("p"));
    run(": >p");
    const Symbol* symbol = object.find(hidden);
    ASSERT_NE(symbol, nullptr);
    // A small program's names have been copied, and the rest of its file reads as zeros.
    EXPECT_EQ(symbol->name, "hidden");
    EXPECT_EQ(text_of(object.files()[0]->image()).substr(0, 4), std::string(4, '\0'));
}

TEST_F(Programs, ReadJitMaps) {
    write("perf-1.map",
          "1000 100 old\nnonsense\n0x1040 0x10 LazyCompile:*f a.js:1\r\n"
          "2010 10 replaced\n2000 40 new\n3000 10 \n4000 10 unterminated");
    const Object& object = load(path("perf-1.map"), "", ObjectSpec::Kind::jit);
    EXPECT_EQ(describe(object, 0x1041), "LazyCompile:*f a.js:1+1");
    EXPECT_EQ(describe(object, 0x1050), "old+80");
    EXPECT_EQ(describe(object, 0x2010), "new+16");
    EXPECT_EQ(describe(object, 0x3000), "?");
    EXPECT_EQ(describe(object, 0x4000), "unterminated+0");

    load(path("perf-2.map"), "", ObjectSpec::Kind::jit);
    EXPECT_THAT(problems(),
                HasSubstr("/ a JIT compiler can list its code in " + path("perf-2.map")));
}

TEST_F(Programs, BorrowTheVdsoOnlyFromTheSameKernel) {
    void* vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    ASSERT_TRUE(vdso);
    void* function = dlsym(vdso, "__vdso_clock_getres");
    if (!function)
        function = dlsym(vdso, "__kernel_clock_getres");
    const uint64_t symbol_address =
        reinterpret_cast<uintptr_t>(function) - getauxval(AT_SYSINFO_EHDR);
    const auto name = [&](const BuildId& build_id) {
        return describe(load("[vdso]", build_id, ObjectSpec::Kind::vdso), symbol_address);
    };

    sources.kernel_release = "0.1";
    EXPECT_EQ(name(""), "?");
    sources.kernel_release = run("uname -r");
    EXPECT_THAT(name(""), HasSubstr("_clock_getres+0"));
    EXPECT_EQ(name(program_id), "?");

    build();
    write(cache_entry + "/vdso", read("p"));
    EXPECT_EQ(describe(load("[vdso]", program_id, ObjectSpec::Kind::vdso), hidden), "hidden+0");
}

}  // namespace
}  // namespace perfx
