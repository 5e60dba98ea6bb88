# SPDX-License-Identifier: GPL-2.0
"""The types and fields that samples access, against the source, Valgrind and the C ABI."""

import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import perf_data as pd
import pytest
from lib.bench import type_witness
from perf_data import Event, Recording
from reading import Program, lines, report, run, saved, squeezed, tally

SHAPES = Path(__file__).parents[1] / "support/typed_shapes.c"
BASE = 0x555555550000
MEMORY = pd.USUAL | pd.ADDR | pd.WEIGHT | pd.DATA_SRC
LOAD = 2
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="runs or reads x86-64 code")

CLASSES = """\
namespace shop {
struct Item { long price; int count; };
class Base { public: virtual long worth(); long id; };
template <typename T> struct Box { T* first; T* last; T& at(long i) { return first[i]; } };
class Cart : public Base {
public:
    long total(long i);
    long number();
    struct Line { Item item; long discount; };
    Box<Line> lines;
};
long Base::worth() { return 1; }
long Cart::total(long i) { return lines.at(i).discount; } // => struct shop::Cart::Line +0x10 (discount)
long Cart::number() { return id; } // => shop::Cart +0x8 (id)
}
long by_reference(const shop::Item& item) { return item.count; } // => struct shop::Item +0x8 (count)
long in_box(shop::Box<shop::Item>& box) { return (long)box.last; } // => struct shop::Box<shop::Item> +0x8 (last)
template <typename T> struct __aligned_membuf { alignas(T) char bytes[sizeof(T)]; };
struct Node { Node* next; __aligned_membuf<shop::Item> value; };
int in_node(Node* node) { return ((shop::Item*)&node->value)->count; } // => struct Node +0x10 (value.count)
struct _Vector_impl_data { shop::Item *_M_start, *other; };
int second(_Vector_impl_data& all) { return all._M_start[1].count; } // => struct shop::Item +0x8 (count)
int beyond(_Vector_impl_data& all) { return all.other[1].count; } // => not Item
namespace std { inline namespace __1 { template <typename T> struct atomic { T __a_; }; } }
struct Gauge { long id; std::atomic<long> level; };
long level_of(Gauge& gauge) { return gauge.level.__a_; } // => struct Gauge +0x8 (level)
int main() { shop::Cart cart; return cart.worth(); }
"""  # noqa: E501

RUST = """\
#[repr(C)] pub struct Leaf { pub a: u64, pub b: u64 }
#[repr(C)] pub struct Stem<'a> { pub size: u64, pub leaf: &'a Leaf }
#[no_mangle] pub fn deep(stem: &Stem) -> u64 { stem.leaf.b } // => struct plant::Leaf +0x8 (b)
#[no_mangle] pub fn sliced(all: &[Leaf], i: usize) -> u64 {
    if i < all.len() { all[i].b } else { 0 } // => struct plant::Leaf +0x8 (b)
}
#[repr(C)] pub struct Slot { pub id: u64, pub done: std::sync::atomic::AtomicU64 }
#[no_mangle] pub unsafe fn second(all: &Vec<Slot>) -> u64 {
    *(all.as_ptr() as *const u64).add(3) // => struct plant::Slot +0x8 (done)
}
"""

SMALL = """\
struct inner { int low, high; };
typedef struct wide { char flag; long count; inner pair; char text[50]; long far; short end; } wide_t;
wide_t shared;
long numbers[100000];
char pool[4096];
extern "C" long count_of(wide_t* one) { return one->count; }
extern "C" long far_of(wide* one) { return one->far; }
extern "C" int high_of(wide* one) { return one->pair.high; }
extern "C" void add(void* counter) { ++*(volatile long*)counter; }
extern "C" void wait_for(wide* one) { do asm("" ::: "memory"); while (one->count != 7); }
#ifdef __x86_64__
extern "C" long spill(wide* one) {
    return one->far * ({ long two; asm volatile("" : "=a"(two) :: "rbx", "rcx", "rdx", "rsi", "rdi",
        "rbp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "memory"); two; });
}
#endif
extern "C" void guarded(void (*use)(char*)) { char text[64]; use(text); }
int main() {}
"""  # noqa: E501


def instructions(path, machine="x86_64"):
    """Each one's address, function, line in the main source and text, according to binutils."""
    listing = subprocess.check_output(
        [f"{machine}-linux-gnu-objdump", "-dl", "--no-show-raw-insn", "-j", ".text", path],
        text=True)
    found, function, line = [], None, None
    for text in listing.splitlines():
        if match := re.fullmatch(r"\w+ <(.*)>:", text):
            function, line = match[1], None
        elif match := re.match(r"/.*:(\d+)", text):
            line = int(match[1])
        elif match := re.match(r" *(\w+):\t(.*)", text):
            found.append((int(match[1], 16), function, line, match[2]))
    return found


def started(program, *events, base=BASE):
    made = Recording(*events)
    made.comm(10, "app")
    program.map_into(made, 10, base)
    return made


def is_met(mark, texts):
    if mark == "none":
        return not any(re.match(r"struct \w+ ", text) for text in texts)
    return not any(mark[4:] in text for text in texts) if mark.startswith("not ") else mark in texts


def check_marked_lines(source, path, machine="x86_64", listed=None, base=BASE):
    """Samples every instruction. `listed` is the file that objdump can find the lines in."""
    code = instructions(listed or path, machine)
    made = started(Program.at(path), base=base)
    for address, *_ in code:
        made.sample(base + address)
    texts = lines("typeoff", data=made.pipe())
    assert len(texts) == len(code)
    by_line = {}
    for (_, _, line, _), text in zip(code, texts):
        by_line.setdefault(line, set()).add(text.replace("long int", "long"))
    marks = [(number, text.split("// => ")[1])
             for number, text in enumerate(source.splitlines(), 1) if "// => " in text]
    assert len(marks) >= 2
    missed = [(number, wanted, by_line[number]) for number, wanted in marks
              if not is_met(wanted, by_line[number])]
    assert not missed, str(missed)


def build_shapes(directory, compiler, machine, flags):
    command = ([f"{machine}-linux-gnu-gcc"] if compiler == "gcc"
               else ["clang", f"--target={machine}-linux-gnu"])
    subprocess.check_call(
        [*command, "-g", "-Wl,--build-id", *flags.split(), SHAPES, "-o", "shapes"], cwd=directory)
    return directory / "shapes"


@pytest.mark.parametrize("compiler, machine, flags", [
    ("gcc", "x86_64", "-O0"), ("gcc", "x86_64", "-O2 -fPIC -shared"),
    ("gcc", "x86_64", "-O3 -gdwarf-4 -fno-pie -no-pie"), ("clang", "x86_64", "-O0 -gdwarf-4"),
    ("clang", "x86_64", "-O2"), ("gcc", "aarch64", "-O0"), ("gcc", "aarch64", "-O2"),
    ("gcc", "aarch64", "-O2 -fPIC -shared"), ("clang", "aarch64", "-O2")])
def test_each_way_to_a_field(tmp_path, compiler, machine, flags):
    check_marked_lines(SHAPES.read_text(), build_shapes(tmp_path, compiler, machine, flags),
                       machine, base=0 if "-no-pie" in flags else BASE)


@on_x86
def test_a_compressed_debug_file_after_dwz(tmp_path):
    path = build_shapes(tmp_path, "gcc", "x86_64", "-O2")
    subprocess.check_call(
        "cp shapes whole; cp shapes twin; dwz -m $PWD/common shapes twin;"
        "objcopy --only-keep-debug --compress-debug-sections shapes shapes.debug;"
        "objcopy -g --add-gnu-debuglink=shapes.debug shapes", shell=True, cwd=tmp_path)
    assert (tmp_path / "common").exists()
    check_marked_lines(SHAPES.read_text(), path, listed=tmp_path / "whole")


@on_x86
def test_split_dwarf(tmp_path):
    whole = build_shapes(tmp_path, "gcc", "x86_64", "-O2").rename(tmp_path / "whole")
    check_marked_lines(SHAPES.read_text(),
                       build_shapes(tmp_path, "gcc", "x86_64", "-O2 -gsplit-dwarf"), listed=whole)


@on_x86
@pytest.mark.parametrize("compiler, flags", [("g++", "-O2"), ("clang++", "-O2"),
                                             ("g++", "-O0 -fdebug-types-section")])
def test_classes(tmp_path, compiler, flags):
    program = Program(tmp_path / "classes", CLASSES, *flags.split(), compiler=compiler)
    check_marked_lines(CLASSES, program.path)


@on_x86
def test_a_type_inside_a_struct_that_another_unit_defines(tmp_path):
    source = """struct Outer { struct Inner; Inner* inner; };
long get(Outer* o) { return ((long*)o->inner)[1]; } // => struct Outer::Inner +0x8 (b)
int main(int, char** v) { return ((Outer*)v)->inner != 0; }
long first(Outer* o) { return *(long*)o->inner; } // => struct Outer::Inner +0 (a)
"""
    (tmp_path / "other.cpp").write_text(
        "struct Outer { struct Inner { long a, b; }; Inner* inner; }; Outer::Inner one;")
    check_marked_lines(source, Program(tmp_path / "nested", source, "-O2",
                                       tmp_path / "other.cpp").path)


@on_x86
@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_rust(tmp_path):
    (tmp_path / "plant.rs").write_text(RUST)
    subprocess.check_call(["rustc", "-O", "-g", "-Cpanic=abort", "--crate-type=cdylib",
                           "-Clink-arg=-Wl,--build-id", "plant.rs"], cwd=tmp_path)
    check_marked_lines(RUST, tmp_path / "libplant.so")


@on_x86
def test_the_types_are_those_of_the_memory_that_valgrind_sees_touched(tmp_path):
    program = build_shapes(tmp_path, "gcc", "x86_64", "-O2 -static")
    verdict = type_witness.judge(
        program, lambda path: run("script", "-F", "typeoff", "-i", path).out)
    assert verdict.wrong == [] and verdict.right > 0.8 * verdict.accesses > 500


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    made = Program(tmp_path_factory.mktemp("types") / "small", SMALL, "-O2", "-fomit-frame-pointer",
                   "-fcf-protection=none", "-fstack-protector-strong")
    made.code = instructions(made.path, platform.machine())
    made.at = lambda name: BASE + made.symbols[name]
    return made


def address_of(program, function, pattern):
    return BASE + next(address for address, own, _, text in program.code
                       if own == function and re.search(pattern, text))


def with_fields(small):
    made = started(small)
    for name, period in ("count_of", 50), ("far_of", 20), ("high_of", 10), ("main", 20):
        made.sample(small.at(name), period=period)
    return made


def test_the_sort_keys(small):
    data = with_fields(small).pipe()
    assert tally("type", data=data, of="period") == {"struct wide": 80, "(unknown)": 20}
    assert tally("typeoff", data=data, of="period") == {
        "struct wide +0x8 (count)": 50, "struct wide +0x50 (far)": 20,
        "struct wide +0x14 (pair.high)": 10, "(unknown)": 20}
    assert tally("typecln", data=data, of="period") == {
        "struct wide: cache-line 0": 60, "struct wide: cache-line 1": 20, "(unknown)": 20}
    assert "# Overhead Data Type Data Type Offset" in squeezed(
        run("report", "--stdio", "-s", "type,typeoff", data=data).out)


def test_a_data_address_in_a_variable_tells_its_type(small):
    made = started(small, Event("mem-loads", MEMORY, type=4))
    for function, name, offset in (
            ("add", "shared", 8), ("count_of", "shared", 0x50), ("add", "numbers", 8),
            ("add", "numbers", 80000), ("count_of", "pool", 8), ("add", "pool", 16)):
        made.sample(small.at(function), addr=small.at(name) + offset, data_src=LOAD)
    made.sample(small.at("add"), addr=0x7000000, data_src=LOAD)
    assert lines("typeoff", data=made.pipe()) == [
        "struct wide +0x8 (count)", "struct wide +0x50 (far)", *["long int[] +0 (no field)"] * 2,
        "struct wide +0x8 (count)", "char[] +0 (no field)", "(unknown)"]


@on_x86
def test_the_instruction_that_a_sample_stands_for(small):
    watchpoint, faults = Event("mem:0x1000", type=5), Event("faults", MEMORY, type=1, config=2)
    made = started(small, Event(fields=MEMORY), faults)
    made.sample(address_of(small, "guarded", "push|call"))
    made.sample(address_of(small, "guarded", "%fs:0x28"))
    made.sample(address_of(small, "guarded", r"mov +%r..,0x\w+\(%rsp\)"))
    made.sample(small.at("count_of"), event=1, addr=0x7000008)
    made.sample(small.at("count_of"), event=1, addr=small.at("count_of"))
    assert lines("typeoff", data=made.pipe()) == [
        "(stack operation)", "(stack canary)", "(stack canary)", "struct wide +0x8 (count)",
        "(unknown)"]
    made = started(small, watchpoint)
    made.sample(address_of(small, "far_of", "ret"))
    assert lines("typeoff", data=made.pipe()) == ["struct wide +0x50 (far)"]


@on_x86
def test_a_fused_jump_and_a_spill(small):
    made = started(small)
    made.sample(address_of(small, "wait_for", "jne"))
    for address, function, _, text in small.code:
        if function == "spill" and "(%rsp)" in text:
            made.sample(BASE + address)
    assert lines("typeoff", data=made.pipe()) == [
        "struct wide +0x8 (count)", *["long int +0 (no field)"] * 2]


def test_a_timed_sample_that_is_at_no_access_has_no_type(small):
    class Timed(Recording):
        def attr(self, event):
            plain = super().attr(event)
            return plain[:120] + b"PERFXTIM" + plain[128:]

    made = Timed(Event("cpu-clock", MEMORY, type=1))
    small.map_into(made, 10, BASE)
    for finding in 1, 0, 8, 12:
        made.sample(small.at("count_of"), data_src=finding << 60 | 8 << 52 | LOAD)
    assert lines("typeoff", data=made.pipe()) == ["struct wide +0x8 (count)", "(unknown)"] * 2


def test_a_baseline_matches_types_by_name(small, tmp_path):
    before, now = with_fields(small), with_fields(small)
    now.sample(small.at("far_of"), period=300)
    rows = report("-s", "typeoff", "-i", saved(tmp_path, now.file()), "--baseline",
                  saved(tmp_path, before.file(), "old.data"))["tables"][0]["rows"]
    assert len(rows) == 4 and rows[0]["typeoff"] == "struct wide +0x50 (far)"


def test_a_struct_is_laid_out_with_its_holes_and_lines(small):
    data = with_fields(small).pipe()
    text = run("annotate", "--data-type", "--stdio", data=data).out
    assert squeezed(text) == [
        f"Annotate type: 'struct wide' in {small.path} (3 samples):", "=" * 76,
        "Percent offset size field",
        "100.00 0 0x60 struct wide {",
        "0.00 0 0x1 char flag;",
        "0x1 0x7 /* hole: 7 bytes */",
        "62.50 0x8 0x8 long int count;",
        "12.50 0x10 0x8 struct inner pair {",
        "0.00 0x10 0x4 int low;",
        "12.50 0x14 0x4 int high;",
        "};",
        "0.00 0x18 0x32 char[] text;",
        "/* --- cache line 1 at 0x40, 10 bytes ago --- */",
        "0x4a 0x6 /* hole: 6 bytes */",
        "25.00 0x50 0x8 long int far;",
        "0.00 0x58 0x2 short int end;",
        "0x5a 0x6 /* padding: 6 bytes */",
        "};"]
    for name in "wide", "struct wide", "wide_t":
        assert run("annotate", f"--data-type={name}", data=data).out == text
    assert "1 0x50 0x8 long int far;" in squeezed(
        run("annotate", "--data-type", "-n", "-s", "far_of", data=data).out)
    assert "did you mean wide?" in run("annotate", "--data-type=wyde", data=data, status=1).err
    assert "total 4, ok 3 (75.0%), bad 1 (25.0%)" in run(
        "annotate", "--data-type", "--type-stat", data=data).out


def test_the_json_of_types(small):
    data = with_fields(small).pipe()
    whole = json.loads(run("annotate", "--data-type", "--format", "json", data=data).out)
    assert {name: count for name, count in whole["typing"][0].items() if count} == {
        "event": "cycles", "by_code": 3, "no_access": 1}
    wide, = whole["types"]
    assert (wide["type"], wide["size"], wide["period"], wide["overhead"]) == (
        "struct wide", 96, 80, 80)
    assert [(one["kind"], one["offset"], one["cache_line"], one.get("percent"))
            for one in wide["fields"][-4:]] == [
        ("hole", 74, 1, None), ("member", 80, 1, 25), ("member", 88, 1, 0),
        ("padding", 90, 1, None)]
    assert "# data-type: struct wide +0x50 (far)" in run(
        "annotate", "--code-with-type", "far_of", data=data).out


def test_damaged_dwarf_neither_crashes_nor_hangs(tmp_path):
    path = build_shapes(tmp_path, "gcc", platform.machine(), "-O2")
    program, whole = Program.at(path), path.read_bytes()
    made = started(program)
    for address, *_ in instructions(path, platform.machine()):
        made.sample(BASE + address)
    data = made.pipe()
    sections = re.findall(r"\.(?:debug_(?:info|abbrev|loclists)|text) +\w+ +\w+ (\w+) (\w+)",
                          subprocess.check_output(["readelf", "-SW", path], text=True))
    assert len(sections) == 4
    for seed in range(24):
        start, size = (int(number, 16) for number in sections[seed % 4])
        damaged = bytearray(whole)
        for i in range(8):
            damaged[start + (seed * 7919 + i * 104729) % size] ^= (seed * 37 + i * 11) % 255 + 1
        path.write_bytes(damaged)
        run("annotate", "--data-type", "--type-stat", data=data)
