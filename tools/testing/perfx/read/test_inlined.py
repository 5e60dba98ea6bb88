# SPDX-License-Identifier: GPL-2.0
"""Inlined calls, against llvm-addr2line, and as frames in each kind of output."""

import collections
import os
import random
import re
import shutil
import subprocess

import perf_data as pd
import pytest
import test_c2c
from build import PERFX
from perf_data import Event, Recording
from reading import Program, report, run, saved, squeezed

BASE = 0x5500_0000_0000
CHAINS = pd.USUAL | pd.CALLCHAIN
SOURCE = """#define INLINED inline __attribute__((always_inline))
#define KEPT extern "C" __attribute__((noinline))
volatile int sink;
namespace app { struct Counter { INLINED void bump(int by) { sink = sink + by; } }; }
INLINED void twice(int n) {
    app::Counter().bump(n);
    app::Counter().bump(n * 3);
}
KEPT void work(int n) {
    twice(n);
}
INLINED void relay(int n) {
    work(n);
}
__attribute__((cold, noinline)) void complain(int n) { sink = n; }
template <int depth> INLINED int fold(int n) {
    if constexpr (depth > 0) { for (int i = 0; i < n; i++) n -= fold<depth - 1>(sink); }
    if (n == 77) { complain(n); twice(n); }
    return n ^ sink;
}
namespace { __attribute__((noinline)) int hidden(int n) { return fold<3>(n); } }
int elsewhere(int n);
int main(int count, char**) {
    relay(count);
    sink = 5;
    auto lambda = [](int n) __attribute__((noinline)) { twice(n); return fold<1>(n); };
    return hidden(count) + lambda(count) + elsewhere(count);
}
"""
OTHER = """extern volatile int sink;
static inline __attribute__((always_inline)) int scaled(int n) { return n * sink; }
int elsewhere(int n) { return scaled(n) + scaled(sink); }
int unused(int n) { return scaled(scaled(n)); }
"""
RUST = """use std::hint::black_box;
struct Sum(u64);
impl Sum { #[inline(never)] fn add(&mut self, all: &[u64]) {
    self.0 += all.iter().map(|n| n * 3).filter(|n| n % 5 != 0).sum::<u64>(); } }
fn main() { let mut sum = Sum(0); sum.add(black_box(&[1, 2, 3])); black_box(sum.0); }
"""


def build(directory, *flags, compiler="g++"):
    (directory / "other.cpp").write_text(OTHER)
    return Program(directory / "program", SOURCE, "-O2", "-std=c++17", *flags,
                   directory / "other.cpp", compiler=compiler)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("inlined"))


def bytes_of_functions(path, pattern="", *options):
    listing = subprocess.check_output(["nm", "-S", *options, path], text=True)
    return sorted({address for start, size, name in
                   re.findall(r"^(\w+) (\w+) [tTwW] (.*)$", listing, re.M)
                   if re.search(pattern, name)
                   for address in range(int(start, 16), int(start, 16) + int(size, 16))})


def llvm_frames(path, addresses):
    """For each address, each frame's function and line. The outermost has no name."""
    text = subprocess.run(["llvm-addr2line", "-aif", "-e", path], check=True, text=True,
                          input="".join(f"{address:#x}\n" for address in addresses),
                          capture_output=True).stdout
    found = []
    for block in re.split(r"^0x\w+\n", text, flags=re.M)[1:]:
        rows = block.splitlines()
        lines = [None if re.search(r":0\b", line) else line.split()[0].split("/")[-1]
                 for line in rows[1::2]]
        found.append(list(zip([*rows[:-2:2], None], lines)))
    return found


def our_frames(data, *options):
    text = run("script", "-F", "ip,sym,srcline", "--no-demangle", *options, data=data).out
    return [[(name if inlined else None, None if line.endswith("]") else line)
             for name, line, inlined in
             re.findall(r"^\t *\w+ (.*)\n  (\S+)( \(inlined\))?$", block, re.M)]
            for block in text.split("\n\n") if block.strip()]


def sampled(program, chains, fields=CHAINS):
    """Sample n has the period 2^n, as far as that fits."""
    recording = Recording(Event(fields=fields))
    recording.comm(10, "app")
    program.map_into(recording, 10, BASE)
    for n, chain in enumerate(chains):
        recording.sample(BASE + chain[0], period=2**(n % 32),
                         chain=[pd.CONTEXT_USER, *(BASE + address for address in chain)])
    return recording.file()


def check_every_byte(program, reference=None, pattern=""):
    addresses = bytes_of_functions(reference or program.path, pattern)
    expected = llvm_frames(reference or program.path, addresses)
    assert max(map(len, expected)) >= 4
    data = sampled(program, [[address] for address in addresses])
    assert our_frames(data, "--jobs", 3) == expected


@pytest.mark.parametrize("compiler,flags", [
    ("g++", "-gdwarf-5"), ("g++", "-gdwarf-4 -gz=zlib-gnu"), ("g++", "-flto -gz"),
    ("g++", "-gsplit-dwarf"), ("g++", "-gsplit-dwarf -gdwarf-4"),
    ("g++", "-ffunction-sections -Wl,--gc-sections"), ("clang++", "-gdwarf-4"),
    ("clang++", "-gdwarf-5 -gz"), ("clang++", "-flto -fuse-ld=lld"), ("clang++", "-gsplit-dwarf")])
def test_every_byte_has_the_frames_that_llvm_gives(compiler, flags, tmp_path):
    program = build(tmp_path, *flags.split(), compiler=compiler)
    assert compiler != "g++" or any(name.endswith(".cold") for name in program.symbols)
    # LLVM 14 cannot read all of GCC's split DWARF, and the code is the same without.
    reference = None
    if compiler == "g++" and "split" in flags:
        (tmp_path / "whole").mkdir()
        reference = build(tmp_path / "whole", *flags.split()[1:]).path
    check_every_byte(program, reference)


@pytest.mark.parametrize("command", [
    "cp program twin; dwz -m shared.debug -M $PWD/shared.debug program twin",
    "objcopy --compress-debug-sections=zstd program", "objcopy -R .debug_aranges program"])
def test_dwarf_that_was_rewritten(command, program, tmp_path):
    copy = Program.at(shutil.copy(program.path, tmp_path))
    subprocess.check_call(command, shell=True, cwd=tmp_path)
    check_every_byte(copy, program.path)


@pytest.mark.unsanitized("a sanitizer has memory of its own")
@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_large_compressed_dwarf_is_not_kept_in_memory(method, program, tmp_path):
    copy = Program.at(shutil.copy(program.path, tmp_path))
    subprocess.check_call(
        "objcopy --dump-section .debug_str=strings program && cat /bin/sh /bin/ls /bin/cp >>strings"
        " && truncate -s +70M strings && "
        "objcopy --update-section .debug_str=strings program && rm strings && "
        f"objcopy --compress-debug-sections={method} program", shell=True, cwd=tmp_path)
    check_every_byte(copy, program.path)
    data = sampled(copy, [[address] for address in bytes_of_functions(program.path)])
    peak = run("-f", "%M", PERFX, "script", data=data, program="time").err.split()[-1]
    assert int(peak) < 60_000


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_rust(tmp_path):
    (tmp_path / "sums.rs").write_text(RUST)
    subprocess.check_call(["rustc", "-g", "-O", "-Clink-arg=-Wl,--build-id", "sums.rs"],
                          cwd=tmp_path)
    check_every_byte(Program.at(tmp_path / "sums"), pattern="4sums|4core3fmt5write")


def test_a_kernel_that_has_moved(tmp_path):
    start, slide = 0xffff_ffff_8100_0000, 0x60_0000
    kernel = build(tmp_path, "-nostdlib", "-static", "-mcmodel=large", "-fno-pie",
                   f"-Wl,-e,main,-Ttext={start:#x},--defsym=_text={start:#x}")
    addresses = bytes_of_functions(kernel.path)
    recording = Recording(Event(fields=CHAINS))
    recording.mmap(-1, start + slide, 0x1000, "[kernel.kallsyms]_text", start + slide)
    for address in addresses:
        recording.sample(address + slide, mode=pd.KERNEL,
                         chain=[pd.CONTEXT_KERNEL, address + slide])
    expected = llvm_frames(kernel.path, addresses)
    assert max(map(len, expected)) >= 4
    assert our_frames(recording.file(), "-k", kernel.path) == expected


def test_a_split_file_that_is_a_fifo_is_not_opened(tmp_path):
    program = build(tmp_path, "-gsplit-dwarf")
    split_files = list(tmp_path.glob("*.dwo"))
    for path in split_files:
        path.unlink()
        os.mkfifo(path)
    frames = our_frames(sampled(program, [[program.symbols["work"]]]))
    assert split_files and [name for name, _ in frames[0]] == [None]


@pytest.mark.parametrize("flags", ["-gz=none", "-gz"])
def test_damaged_dwarf(flags, tmp_path):
    program = build(tmp_path, flags)
    path = saved(tmp_path, sampled(program, [[at] for at in bytes_of_functions(program.path)[::9]]))
    headers = subprocess.check_output(["readelf", "-SW", program.path], text=True)
    places = [int(offset, 16) + i for offset, size in
              re.findall(r"\.debug_\w+ +\w+ +\w+ (\w+) (\w+)", headers)
              for i in range(int(size, 16))]
    intact, chance, results = program.path.read_bytes(), random.Random(1), set()
    for _ in range(25):
        image = bytearray(intact)
        for place in chance.sample(places, 6):
            image[place] = chance.choice((0, 255, chance.randrange(256)))
        program.path.write_bytes(image)
        results.add(run("report", "-i", path, "-g", "folded,0,srcline").out)
    assert len(results) > 1


@pytest.fixture(scope="module")
def stacks(program):
    """Two samples in `work`, one in each call of `bump`, and both called through `relay`."""
    def ending_in(function, *lines):
        addresses = bytes_of_functions(program.path, f"^{function}$")
        return [address for address, frames in zip(addresses, llvm_frames(program.path, addresses))
                if [line for _, line in frames] == [f"program.cpp:{line}" for line in lines]]

    # The call is the last instruction of `relay`, so the return address is on main's next line.
    returned = ending_in("main", 13, 24)[-1] + 1
    return [[ending_in("work", 4, line, 10)[0], returned] for line in (6, 7)]


BUMP, TWICE, RELAY = "app::Counter::bump(int)", "twice(int)", "relay(int)"


def test_script_has_perfs_layout(program, stacks):
    data = sampled(program, stacks[:1])
    inner, outer = (f"{BASE + address:x} {{}}+{address - program.symbols[name]:#x} ({{}})".format
                    for address, name in zip(stacks[0], ("work", "main")))
    expected = [inner(BUMP, "inlined"), inner(TWICE, "inlined"), inner("work", program.path),
                outer(RELAY, "inlined"), outer("main", program.path)]
    for options, frames in (("--force", expected), ("--no-inline --inline", expected),
                            ("--force --no-inline", [expected[2], expected[4]]),
                            ("--max-stack 1", expected[:3])):
        assert squeezed(run("script", *options.split(), data=data).out)[1:] == frames
    assert len(squeezed(run("script", "-F", "ip", data=data).out)) == 2


def test_a_callers_line_is_that_of_its_call(program, stacks):
    data = sampled(program, stacks[:1])
    assert [line for _, line in our_frames(data)[0]] == [
        f"program.cpp:{line}" for line in (4, 6, 10, 13, 24)]
    assert our_frames(data, "--no-inline")[0][1] == (None, "program.cpp:13")
    assert totals("srcline", "--no-inline", data=data) == {
        "program.cpp:4": (1, 1), "program.cpp:13": (0, 1)}


def totals(key, *options, data):
    """Each row's own period, and that with its callees."""
    rows = report("-s", key, *options, data=data)["tables"][0]["rows"]
    assert len({row[key] for row in rows}) == len(rows)
    return {row[key]: (row["period"], row.get("children_period")) for row in rows}


def test_rows(program, stacks):
    data = sampled(program, stacks)
    symbols = {"work": (3, 3), "main": (0, 3)}
    assert totals("sym", data=data) == {
        **symbols, **{f"{name} (inlined)": (0, 3) for name in (BUMP, TWICE, RELAY)}}
    assert totals("sym", "--no-inline", data=data) == symbols
    assert totals("sym", "--no-children", data=data) == {"work": (3, None)}
    assert totals("sym", "-S", "relay", data=data) == {f"{RELAY} (inlined)": (0, 3)}
    assert totals("srcline", data=data) == {
        f"program.cpp:{line}": sums for line, sums in
        {4: (3, 3), 6: (0, 1), 7: (0, 2), 10: (0, 3), 13: (0, 3), 24: (0, 3)}.items()}


def test_call_graphs(program, stacks):
    def chains(style):
        text = run("report", "-q", "--no-children", "-g", f"folded,0,caller,period,{style}",
                   data=sampled(program, stacks)).out
        return squeezed(text)[1:]

    assert chains("function") == [
        f"3 main;{RELAY} (inlined);work;{TWICE} (inlined);{BUMP} (inlined)"]
    assert chains("srcline") == [
        f"{period} main program.cpp:24;{RELAY} program.cpp:13 (inlined);work program.cpp:10;"
        f"{TWICE} program.cpp:{line} (inlined);{BUMP} program.cpp:4 (inlined)"
        for period, line in ((2, 7), (1, 6))]


def test_samples_without_call_chains_keep_their_one_frame(program, stacks):
    data = sampled(program, stacks, pd.USUAL)
    assert "(inlined)" not in run("script", data=data).out + run("report", data=data).out
    assert run("report", "--format", "folded", data=data).out == "app;work 3\n"
    assert "(inlined)" not in run("script", "-G", data=sampled(program, stacks)).out


def test_every_chain_of_a_report_is_llvms_with_any_number_of_jobs(program):
    addresses = bytes_of_functions(program.path, "hidden")
    expected = collections.Counter(tuple(name for name, _ in frames[-2::-1])
                                   for frames in llvm_frames(program.path, addresses))
    data = sampled(program, [[address] for address in addresses])
    texts = {run("report", "--format", "folded", "-n", "--no-demangle", "--jobs", jobs,
                 data=data).out for jobs in (1, 4)}
    found = collections.Counter()
    for stack, count in (line.rsplit(" ", 1) for line in texts.pop().splitlines()):
        found[tuple(stack.split(";")[2:])] += int(count)
    assert not texts and found == expected


def test_folded_stacks_and_the_page(program, stacks):
    data = sampled(program, stacks)
    assert run("report", "--format", "folded", data=data).out == (
        f"app;main;{RELAY};work;{TWICE};{BUMP} 3\n")
    assert f"{TWICE} (inlined)" in run("report", "--format", "html", "--no-children", data=data).out
    assert TWICE not in run("report", "--format", "html", "--no-children", "-g", "none",
                            data=data).out


def test_a_location_of_pprof_has_a_line_for_each_call(pprof, program, stacks):
    profile = pprof.of("report", data=sampled(program, stacks[:1]))
    locations = profile.show("-raw").split("Locations\n")[1].split("Mappings\n")[0]
    assert re.findall(r"(M=\d+ )?(\S+) \S*/program.cpp:(\d+)", locations) == [
        ("M=1 ", BUMP, "4"), ("", TWICE, "6"), ("", "work", "10"),
        ("M=1 ", RELAY, "13"), ("", "main", "24")]


def test_the_code_of_c2c(program, stacks):
    made = test_c2c.recording(pids=(10,))
    program.map_into(made, 10, BASE)
    test_c2c.touch(made, 10, test_c2c.HEAP, test_c2c.HITM, ip=BASE + stacks[0][0])
    code = test_c2c.found(made)["lines"][0]["offsets"][0]["code"][0]
    assert (code["sym"], code["srcline"], code["inlined"]) == (
        "work", "program.cpp:4", f"{BUMP} program.cpp:4;{TWICE} program.cpp:6;work program.cpp:10")
    assert (f"program.cpp:4 in {BUMP} (inlined) at program.cpp:6 in {TWICE} (inlined) at "
            "program.cpp:10\n") in test_c2c.c2c(made).out
    assert "(inlined)" not in test_c2c.c2c(made, "--no-inline").out
    table = test_c2c.c2c(made, "-c", "iaddr", "--format", "csv").out
    assert table.splitlines()[0].endswith(",nodes,inlined")
    assert "program.cpp" in test_c2c.c2c(made, "--format", "html").out
    assert "program.cpp" not in test_c2c.c2c(made, "--format", "html", "--no-source").out


def test_c2c_has_semicolons_only_between_frames(tmp_path):
    program = Program(tmp_path / "program", """#line 1 "a;b.cpp"
        static inline __attribute__((always_inline)) void inner() { asm("inside: nop"); }
        int main() { inner(); }""")
    made = test_c2c.recording(pids=(10,))
    program.map_into(made, 10, BASE)
    test_c2c.touch(made, 10, test_c2c.HEAP, test_c2c.HITM, ip=BASE + program.symbols["inside"])
    assert test_c2c.found(made)["lines"][0]["offsets"][0]["code"][0]["inlined"] == (
        "inner a:b.cpp:1;main a:b.cpp:2")


SHARED_RANGES = """
.file 1 "a.c"; .text; .globl main; .type main, %function
main: .loc 1 1; nop; .skip 64; .size main, . - main
.section .debug_abbrev
.byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0x10, 0x17, 0, 0   /* a unit, with code and lines */
.byte 2, 0x2e, 1, 0x11, 1, 0x12, 0x0b, 0, 0               /* a function */
.byte 3, 0x1d, 0, 0x55, 0x17, 0, 0, 0                     /* an inlined call, with ranges */
.section .debug_info
.long 2f - 1f; 1: .short 4; .long 0; .byte 8
.byte 1; .quad main; .byte 64; .long 0
.byte 2; .quad main; .byte 64
.rept 10000; .byte 3; .long 0; .endr
.byte 0, 0; 2:
.section .debug_ranges
.rept 10000; .quad 0, 8; .endr; .quad 0, 0
.section .note.GNU-stack
"""


@pytest.mark.unsanitized("a sanitizer needs more address space than the limit")
def test_calls_that_share_their_ranges_take_bounded_memory(tmp_path):
    (tmp_path / "a.S").write_text(SHARED_RANGES)
    subprocess.check_call(["gcc", "-Wl,--build-id", "a.S", "-o", "a"], cwd=tmp_path)
    program = Program.at(tmp_path / "a")
    done = run(f"--as={1 << 30}", PERFX, "script", "--jobs", 1, program="prlimit",
               data=sampled(program, [[program.symbols["main"]]]))
    assert "(inlined)" in done.out and "main+0x0" in done.out
