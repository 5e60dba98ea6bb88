# SPDX-License-Identifier: GPL-2.0
"""`annotate`, against binutils, upstream perf and arithmetic. Its part of the page is here too."""

import ctypes.util
import json
import os
import re
import struct
import subprocess

import perf_data as pd
import pytest
import spe_data
from perf_data import Event, Recording
from reading import Program, run, saved, squeezed
from test_html import data_of

SOURCE = """\
#include <stdio.h>
volatile long counter, other;
extern "C" __attribute__((noinline)) void leaf() { other = other + 0xff00ff00ff00ff00; }
extern "C" __attribute__((noinline)) void
hot(long times)
{
    for (long i = 0; i < times; i++) {
        counter = counter + i; // <b>markup</b> \x1b[31m
        if (i % 3 == 0)
            leaf();
    }
    puts("done");
}
namespace space { __attribute__((noinline)) int twice(int x) { return 2 * x; } }
extern "C" void huge() { asm(".rept 5000; nop; .endr"); }
int main(int count, char**) { hot(count); return space::twice(count); }
"""
BASE = 0x555555550000
MEMORY = pd.USUAL | pd.ADDR | pd.WEIGHT | pd.DATA_SRC


def objdump(path, name, tool="objdump"):
    """Each instruction's bytes and text, by its address."""
    text = subprocess.check_output([tool, f"--disassemble={name}", "--insn-width=16", path]
                                   if tool == "objdump" else [tool, f"--disassemble={name}", path],
                                   text=True)
    return {int(address, 16): (code.replace(" ", ""), " ".join(words.split()))
            for address, code, words in re.findall(r"^ *(\w+):\t([\w ]+)\t(.*)", text, re.M)}


def functions(*arguments, **options):
    return json.loads(run("annotate", "--format", "json", *arguments, **options).out)["functions"]


def by_address(function, field):
    return {int(one["address"], 16): one[field] for one in function["instructions"] if field in one}


def names_in(function, field):
    return [one["name"] for one in by_address(function, field).values()]


def figures(text):
    """The figures of each instruction in the layout of --stdio."""
    return {int(address, 16): numbers.split()
            for numbers, address in re.findall(r"^((?: +[\d.]+)+) : +(\w+):", text, re.M)}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    made = Program(tmp_path_factory.mktemp("annotate") / "program", SOURCE)
    made.hot = objdump(made.path, "hot")
    return made


def started(program, *events):
    made = Recording(*events)
    made.features[3] = made.string(os.uname().nodename)
    made.features[6] = made.string("x86_64")
    made.features[7] = made.pack("II", 2, 2)
    made.comm(10, "program")
    program.map_into(made, 10, BASE)
    return made


@pytest.fixture(scope="module")
def profile(program):
    """The Nth instruction of hot() has N % 4 samples of period 10 * N, and leaf() a little."""
    made = started(program)
    for n, address in enumerate(program.hot):
        for _ in range(n % 4):
            made.sample(BASE + address, period=10 * n, cpu=n % 2)
    made.sample(BASE + program.symbols["leaf"], period=100)
    made.sample(BASE + program.symbols["_ZN5space5twiceEi"], period=7)
    return saved(program.path.parent, made.file())


def test_instructions_and_names_are_objdump_s(program, profile):
    [function] = functions("-i", profile, "hot")
    assert by_address(function, "bytes") == {at: code for at, (code, _) in program.hot.items()}
    assert by_address(function, "samples") == {at: n % 4 for n, at in enumerate(program.hot)}
    named = {at: text for at, (_, text) in program.hot.items()
             if re.search("<(hot|leaf|puts|counter)", text)}
    assert len(named) > 5
    shown = {int(one["address"], 16): " ".join([one["mnemonic"], *one["operands"].split()])
             for one in function["instructions"]}
    assert {at: shown[at] for at in named} == named
    assert {"leaf", "puts@plt"} <= set(names_in(function, "target"))
    assert "counter" in names_in(function, "reference")


def test_lines_are_addr2line_s_and_have_their_text(program, profile):
    [function] = functions("-i", profile, "hot")
    places = subprocess.check_output(["addr2line", "-e", program.path, *map(hex, program.hot)],
                                     text=True).splitlines()
    assert [f"{one['file']}:{one['line']}" for one in function["instructions"]] == [
        place.split()[0] for place in places]
    lines = by_address(function, "line")
    texts = {lines[at]: text for at, text in by_address(function, "source").items()}
    source = SOURCE.replace("\x1b", "\\x1b").split("\n")
    assert texts == {line: source[line - 1].strip() for line in lines.values()}

    text = run("annotate", "-i", profile, "hot").out
    assert squeezed(text)[4:8] == [
        ": program.cpp:6", ': 4 extern "C" __attribute__((noinline)) void', ": 5 hot(long times)",
        ": 6 {"]
    assert "markup</b> \\x1b[31m" in text and "\x1b" not in text
    assert "times" not in run("annotate", "-i", profile, "hot", "--no-source").out


@pytest.mark.parametrize("options", [
    "hot", "hot -n", "hot --show-total-period", "hot --percent-type local-hits",
    "--percent-type global-period", "-s hot -C 1", "--percent-limit 0.5"])
def test_the_figures_and_headings_are_perf_s(options, profile, perf):
    ours, theirs = (run("annotate", "--stdio", "-i", profile, *options.split(), **tool).out
                    for tool in ({}, {"program": perf}))
    assert list(figures(ours).items()) == list(figures(theirs).items()) != []
    assert ours.splitlines()[:2] == theirs.splitlines()[:2]


def test_a_global_percentage_is_of_all_samples_even_with_a_symbol(program, profile):
    counts = {at: n % 4 for n, at in enumerate(program.hot)}
    text = run("annotate", "-i", profile, "hot", "--percent-type", "global-hits").out
    assert figures(text) == {at: [f"{100 * count / (sum(counts.values()) + 2):.2f}"]
                             for at, count in counts.items()}


def test_the_hottest_lines_come_first(program, profile):
    [function] = functions("-i", profile, "hot")
    periods = {}
    for n, line in enumerate(by_address(function, "line").values()):
        periods[line] = periods.get(line, 0) + n % 4 * 10 * n
    whole = sum(periods.values())
    expected = [f"{100 * period / whole:.2f} program.cpp:{line}" for line, period
                in sorted(periods.items(), key=lambda one: -one[1]) if period > whole / 200]
    text = run("annotate", "-i", profile, "-l", "hot").out
    assert squeezed(text)[2:2 + len(expected)] == expected and " // program.cpp:8" in text
    assert f" // {program.path}.cpp:8" in run("annotate", "-i", profile, "-lP", "hot").out


def test_the_other_layouts(program, profile):
    def text(*options):
        return run("annotate", "-i", profile, "hot", *options).out
    assert re.search(r"\w:   55 +push   %rbp", text("--asm-raw"))
    assert "push   rbp" in text("-M", "intel")
    assert "\x1b[31m" in text("--stdio-color", "--no-source")
    brief = text("--stdio2")
    start = min(program.hot)
    targets = {f"{int(words.split()[1], 16) - start:x}" for _, words in program.hot.values()
               if "<hot+" in words}
    assert set(re.findall(r"[↑↓] j\w+ +(\w+)", brief)) == targets
    assert set(re.findall(r" (\w+): [↑↓→← ] ", brief)) == targets
    assert "→ call   leaf" in brief and "← ret" in brief


def test_choosing_functions(profile):
    def names(*options):
        return [function["sym"] for function in functions("-i", profile, *options)]
    assert names() == ["hot", "leaf", "space::twice(int)"]
    assert names("--percent-limit", 0.5) == names("-S", "hot,leaf") == ["hot", "leaf"]
    assert names("space::twice") == names("_ZN5space5twiceEi") == ["space::twice(int)"]
    assert names("--jobs", 3, "-d", "program") == names()
    assert "did you mean leaf?" in run("annotate", "-i", profile, "laef", status=1).err
    assert "that the filters pick" in run("annotate", "-i", profile, "-d", "x", status=1).err
    assert "record with -I" in run("annotate", "-i", profile, "-I", "3", status=1).err
    for wrong in ("a b", "-n --show-total-period", "--prefix-strip 1", "--insn-stat", "-M x"):
        assert "hint:" in run("annotate", "-i", profile, *wrong.split(), status=2).err


def test_a_group_is_side_by_side(program):
    made = started(program, Event("a"), Event("b"))
    first, second = list(program.hot)[:2]
    for event, address in [(0, first)] * 3 + [(0, second), (1, second)]:
        made.sample(BASE + address, event=event)
    assert run("annotate", data=made.file()).out.count("Disassembly of program") == 2
    together = run("annotate", "--group", data=made.file()).out
    assert [figures(together)[at] for at in (first, second)] == [["75.00", "0.00"],
                                                                 ["25.00", "100.00"]]
    made.features[17] = made.pack("I", 1) + made.string("{anon_group}") + made.pack("II", 0, 2)
    assert run("annotate", data=made.file()).out == together and "anon group { a, b }" in together
    assert [one["event"] for one in functions(data=made.file())] == ["a", "b"]


def test_sources_that_have_moved(tmp_path):
    moved = Program(tmp_path / "moved", "int main() {\n    return 42;\n}\n")
    made = started(moved)
    made.sample(BASE + moved.symbols["main"])
    (tmp_path / "new").mkdir()
    (tmp_path / "moved.cpp").rename(tmp_path / "new/moved.cpp")
    text = run("annotate", data=made.file()).out
    assert "return 42" not in text and "moved.cpp:" in text
    found = run("annotate", "--prefix", tmp_path / "new", "--prefix-strip", len(tmp_path.parts) - 1,
                data=made.file()).out
    assert re.search(r": 3 +}", found)


def test_a_sample_inside_an_instruction_is_kept_and_told(program):
    made = started(program)
    address = next(at for at, (code, _) in program.hot.items() if len(code) > 4)
    made.sample(BASE + address + 1)
    made.sample(0x10)
    done = run("annotate", "-n", data=made.file())
    assert figures(done.out)[address] == ["1"] and "may differ from this: 1." in done.out
    assert "no symbol, which are not shown: 1" in done.err


def test_the_vdso(tmp_path):
    line = next(line for line in open("/proc/self/maps") if "[vdso]" in line)
    start, end = (int(word, 16) for word in line.split()[0].split("-"))
    path = saved(tmp_path, ctypes.string_at(start, end - start), "vdso")
    symbols = subprocess.check_output(["nm", "-D", path], text=True)
    address = int(re.search(r"(\w+) T __\w+_clock_getres", symbols)[1], 16)
    made = Recording()
    made.features[4] = made.string(os.uname().release)
    made.mmap(10, BASE, end - start, "[vdso]")
    made.sample(BASE + address)
    [function] = functions(data=made.file())
    code = bytes.fromhex("".join(by_address(function, "bytes").values()))
    assert function["sym"].endswith("clock_getres") and path.read_bytes()[address:].startswith(code)
    assert by_address(function, "samples")[address] == 1


def accesses(program):
    """One load reads two variables and the heap. One of its samples has no latency."""
    made = started(program, Event("mem-loads", MEMORY, type=4))
    made.mmap(10, 0x7000_0000, 0x1000, "[heap]", protection=3)
    load = next(at for at, (_, text) in program.hot.items() if "<counter>" in text)
    counter, other = (BASE + program.symbols[name] for name in ("counter", "other"))
    for address, weight in [(counter, 100), (counter + 4, 200), (counter, 0), (other, 30),
                            (0x7000_0010, 70)]:
        made.sample(BASE + load, addr=address, weight=weight, data_src=2)
    return made.file(), load


def test_latency_and_data(program):
    data, load = accesses(program)
    [function] = functions(data=data)
    assert by_address(function, "latency") == {load: {"samples": 4, "total": 400, "mean": 100}}
    assert [(one["name"], one["samples"], one["latency"]["mean"])
            for one in by_address(function, "data")[load]] == [
        ("counter (program)", 3, 150), ("[heap]", 1, 70), ("other (program)", 1, 30)]
    assert ("// latency 100; counter (program) 60%, [heap] 20%, other (program) 20%\n"
            in run("annotate", data=data).out)


def test_page_faults_have_data_and_no_latency(program):
    made = started(program, Event("page-faults", MEMORY, type=1, config=2))
    made.sample(BASE + min(program.hot), addr=BASE + program.symbols["other"])
    assert "%rbp  // other (program) 100%\n" in run("annotate", data=made.file()).out


def compiled(path, source, *flags, prefix=""):
    path.with_suffix(".c").write_text(source)
    subprocess.check_call([f"{prefix}gcc", "-g", "-O1", "-nostdlib", "-fno-pic", "-fno-inline",
                           "-fno-section-anchors" if prefix else "-mcmodel=kernel", *flags,
                           path.with_suffix(".c"), "-o", path])
    return {name: int(address, 16) for address, _, name in map(str.split, subprocess.check_output(
        [f"{prefix}nm", "--defined-only", path], text=True).splitlines())}


ARM = "aarch64-linux-gnu-"
HANDLER = """\
volatile long total;
void outside(long);
static void helper(void) { total = 5; }
__attribute__((section(".text.cold"))) static void rare(void) { total = 6; }
void handler(long n) {
    for (; n > 0; n--)
        total += n;
    helper();
    rare();
    outside(total);
    total = 1;
}
"""
KERNEL = HANDLER + "void outside(long n) { *(long*)0xffffffff9c812340 = n; }\n"


def test_a_page_says_that_the_disassembler_is_missing(tmp_path):
    symbols = compiled(tmp_path / "arm", KERNEL, "-static", "-e", "handler", prefix=ARM)
    made = Recording()
    made.features[6] = made.string("aarch64")
    made.mmap(10, 0x400000, 0x1000, str(tmp_path / "arm"))
    made.sample(symbols["handler"])
    (tmp_path / ctypes.util.find_library("vixl")).write_text("no library")
    how = {"data": made.file(), "env": {"LD_LIBRARY_PATH": str(tmp_path)}}
    [function] = data_of(run("report", "--format", "html", **how).out)["code"]["functions"]
    assert function["name"] == "handler" and "cannot load libvixl" in str(function["missing"])
    assert "cannot load libvixl" in run("annotate", status=1, **how).err


def test_an_arm64_program_and_its_spe_trace(tmp_path):
    path = tmp_path / "arm"
    symbols = compiled(path, KERNEL, "-static", "-e", "handler", prefix=ARM)
    expected = objdump(path, "handler", ARM + "objdump")
    made = spe_data.SpeRecording()
    made.features[6] = made.string("aarch64")
    made.mmap(10, 0x400000, 0x1000, str(path))
    made.mmap(10, 0x7000_0000, 0x1000, "[heap]", protection=3)
    load = next(at for at, (_, text) in expected.items() if text.startswith("ldr"))
    made.trace(b"".join(spe_data.record(pc=load, virt=0x7000_0000, total=total)
                        for total in (10, 30)))
    [function] = functions("--itrace=M", data=made.file())
    assert min(expected) == symbols["handler"]
    assert by_address(function, "bytes") == {
        at: bytes.fromhex(word)[::-1].hex() for at, (word, _) in expected.items()}
    assert by_address(function, "mnemonic") == {
        at: text.split()[0] for at, (_, text) in expected.items()}
    assert names_in(function, "target") == [
        found[1] for _, text in expected.values()
        if text.startswith("b") and (found := re.search("<(.*)>", text))]
    assert "total" in names_in(function, "reference")
    assert by_address(function, "percent")[load] == 100
    assert by_address(function, "latency")[load]["mean"] == 20
    assert by_address(function, "data")[load][0]["name"] == "[heap]"


LINKED, MOVED, MODULE = 0xffffffff81000000, 0xffffffff9c600000, 0xffffffffc0a41000


class Kernel:
    """A vmlinux, and copies of what /proc would have had with KASLR."""

    def __init__(self, directory):
        self.path = directory / "vmlinux"
        self.symbols = compiled(self.path, KERNEL, "-static", "-e", "handler",
                                f"-Wl,-Ttext={LINKED:#x},--defsym=_text={LINKED:#x}")
        self.handler = objdump(self.path, "handler")
        subprocess.check_call(["objcopy", "-O", "binary", "-j", ".text", self.path,
                               directory / "text"])
        self.text = (directory / "text").read_bytes()

    def recording(self, start=MOVED):
        made = Recording()
        made.features[6] = made.string("x86_64")
        made.extras(irq_method="kernel", irqs={34: "disk", 35: "net"})
        made.mmap(-1, start, 0x100_0000, "[kernel.kallsyms]_text", start)
        for name, irq in [("handler", 34)] * 3 + [("handler", 35), ("outside", 35)]:
            made.sample(start - LINKED + self.symbols[name], mode=pd.KERNEL, irq=irq)
        return made

    def copy_proc(self, directory, start, text):
        directory.mkdir(exist_ok=True)
        (directory / "kallsyms").write_text("".join(
            f"{address - LINKED + start:x} T {name}\n"
            for name, address in sorted(self.symbols.items(), key=lambda one: one[1])))
        (directory / "kcore").write_bytes(
            b"\x7fELF\2\1\1" + struct.pack("<9xHHIQQQIHHH6x", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1)
            + struct.pack("<IIQQQQQQ", 1, 7, 120, start, 0, len(text), len(text), 1) + text)
        return directory / "kallsyms"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return Kernel(tmp_path_factory.mktemp("kernel"))


def test_a_handler_from_vmlinux(kernel):
    data = kernel.recording().file()
    handler, _ = functions("-k", kernel.path, "--prefix", "/", data=data)
    assert by_address(handler, "bytes") == {at: code for at, (code, _) in kernel.handler.items()}
    assert {"helper", "rare", "outside"} <= set(names_in(handler, "target"))
    assert "total += n;" in by_address(handler, "source").values()
    for irqs, expected in [("34", {"handler": 3}), ("disk", {"handler": 3}),
                           ("35:net", {"handler": 1, "outside": 1}),
                           ("all", {"handler": 4, "outside": 1})]:
        assert {one["sym"]: one["samples"]
                for one in functions("-k", kernel.path, "-I", irqs, data=data)} == expected


@pytest.mark.parametrize("start", [MOVED, MOVED + 0x200000])
def test_the_kernel_s_memory_has_the_code_as_it_was_patched(start, kernel, tmp_path):
    at = kernel.symbols["handler"] - LINKED
    size = len(kernel.handler[LINKED + at][0]) // 2
    patched = kernel.text[:at] + b"\x90" * size + kernel.text[at + size:]
    kallsyms = kernel.copy_proc(tmp_path, start, patched)
    [handler] = functions("--kallsyms", kallsyms, "handler", data=kernel.recording().file())
    assert handler["code_from"] == str(tmp_path / "kcore")
    assert by_address(handler, "mnemonic")[start + at] == "nop"
    assert {"helper", "outside"} <= set(names_in(handler, "target"))


def test_the_copies_of_perf_record_kcore(kernel, tmp_path):
    kallsyms = kernel.copy_proc(tmp_path / "kcore_dir", MOVED, kernel.text)
    saved(tmp_path, kernel.recording().file(), "data")
    [handler] = functions("-i", tmp_path, "--kallsyms", saved(tmp_path, kallsyms.read_bytes(), "k"),
                          "handler")
    assert handler["code_from"] == str(tmp_path / "kcore_dir/kcore")


def test_code_that_cannot_be_had(kernel, program, tmp_path):
    kallsyms = kernel.copy_proc(tmp_path, MOVED, b"")
    (tmp_path / "kcore").unlink()
    made = kernel.recording()
    done = run("annotate", "--kallsyms", kallsyms, data=made.file(), status=1)
    assert done.out == "" and done.err.count("not known to be the running one") == 1
    assert "no vmlinux of it was found" in done.err and "give --vmlinux" in done.err

    program.map_into(made, 10, BASE)
    made.sample(BASE + min(program.hot))
    done = run("annotate", "--kallsyms", kallsyms, data=made.file())
    assert "<hot>:" in done.out and done.err.count("no vmlinux") == 1
    assert [(one["sym"], "missing" in one)
            for one in functions("--kallsyms", kallsyms, data=made.file())] == [
        ("handler", True), ("outside", True), ("hot", False)]
    assert run("annotate", "--kallsyms", kallsyms, "--skip-missing", "--no-source",
               data=made.file()).err == ""


@pytest.mark.parametrize("prefix,architecture", [("", "x86_64"), (ARM, "aarch64")])
def test_a_module_s_relocations_name_its_targets(prefix, architecture, tmp_path):
    symbols = compiled(tmp_path / "device.ko", HANDLER, "-c", prefix=prefix)
    expected = objdump(tmp_path / "device.ko", "handler", prefix + "objdump")
    made = Recording()
    made.features[6] = made.string(architecture)
    made.mmap(-1, MODULE, 0x4000, "/device.ko")
    made.sample(MODULE + sorted(expected)[1], mode=pd.KERNEL)
    [function] = functions("--symfs", tmp_path, data=made.file())
    assert min(expected) == symbols["handler"]
    assert by_address(function, "samples") == {at: n == 1 for n, at in enumerate(expected)}
    assert [name for name in names_in(function, "target") if "handler+" not in name] == [
        "helper", "rare", "outside"]
    # On x86-64 the last store has an immediate after its relocation.
    assert set(names_in(function, "reference")) == {"total"}


def test_the_page_opens_a_hot_function(browser, program, profile):
    browser.open("report", "-i", profile)
    assert [text.split()[1] for text in browser.each("#code summary")] == ["hot", "leaf"]
    assert browser.each("#tables .to-code") == ["[.] hot", "[.] leaf"]
    browser.find("#tables .to-code").click()
    start = min(program.hot)
    assert browser.each("#code td.offset") == [f"{at - start:x}" for at in program.hot]
    assert browser.each("#code td.number") == [str(n % 4 or "") for n in range(len(program.hot))]
    hottest = max(enumerate(program.hot), key=lambda one: one[0] % 4 * one[0])[1]
    assert browser.each("#code .chosen .offset") == [f"{hottest - start:x}"]
    assert "<b>markup</b>" in browser.text("#code .source") and not browser.each("#code td b")
    assert "lines of source code" in browser.text("#code .remark")

    browser.find("nav a", "Flame graph").click()
    browser.find("#flame .frame[title=leaf]").click()
    browser.find("#flame button", "Show code").click()
    # It is a constant, though it looks like an address in the kernel.
    assert "other + 0xff00ff00ff00ff00" in browser.text("#code .source")
    assert not browser.complaints()

    browser.open("mem", "report", data=accesses(program)[0])
    browser.find("#tables .to-code").click()
    assert browser.each("#code .chosen td")[-2:] == [
        "100", "counter (program) 60%, [heap] 20%, other (program) 20%"]


def test_a_page_can_do_without_source(profile):
    assert "counter + i" in run("report", "--format", "html", "-i", profile).out
    page = run("report", "--format", "html", "--no-source", "-i", profile).out
    assert "counter + i" not in page and "program.cpp:8" in page


def test_a_page_has_only_the_hot_parts_of_a_long_function(program):
    made = started(program)
    for offset in [4000] * 9 + list(range(100, 3000, 20)):
        made.sample(BASE + program.symbols["huge"] + offset)
    [function] = data_of(run("report", "--format", "html", data=made.file()).out)["code"][
        "functions"]
    shown = {row["at"]: row["hits"][0][0] for row in function["rows"] if "hits" in row}
    left_out = [int(re.search(r"with (\d+)", row["gap"])[1])
                for row in function["rows"] if "gap" in row]
    assert shown[f"{4000:x}"] == 9 and sum(shown.values()) + sum(left_out) == 9 + 145
    assert sum("at" in row for row in function["rows"]) <= 600


def test_a_page_s_code_does_not_tell_where_the_kernel_was(kernel, tmp_path):
    def page(start, *options):
        # As it boots, the kernel puts its new place into the addresses in its code.
        text = kernel.text.replace(struct.pack("<I", 0x9c812340),
                                   struct.pack("<I", start + 0x212340 & 2**32 - 1))
        return run("report", "--format", "html", "--kallsyms",
                   kernel.copy_proc(tmp_path, start, text), *options,
                   data=kernel.recording(start).file()).out
    assert page(MOVED) == page(0xffffffff85e00000) and "call   outside" in page(MOVED)
    assert "9c812340" in page(MOVED, "--show-private")
