# SPDX-License-Identifier: GPL-2.0
"""`--format pprof`, as the real pprof reads it."""

import collections
import gzip
import json
import random
import re
import subprocess

import perf_data as pd
import pytest
import spe_data
from jit_code import JitCode
from perf_data import Event, Recording
from reading import SHARED, Program, needs_shared, report, run, saved
from test_c2c import HITM, LOAD
from test_report import on_terminal

SECOND = 10**9
CHAINS = pd.USUAL | pd.CALLCHAIN
MEMORY = pd.USUAL | pd.ADDR | pd.WEIGHT | pd.DATA_SRC | pd.PHYS_ADDR


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return JitCode(tmp_path_factory.mktemp("code"), "main parse lookup hash".split(), (10, 20))


@pytest.fixture(scope="module")
def data(code):
    """Sample n has the period 2^n, so a sum says which samples it is of."""
    recording = Recording(Event(fields=CHAINS))
    for pid, tid, name in ((10, 10, "alpha"), (10, 11, "helper"), (20, 20, "beta")):
        recording.comm(pid, name, tid)
    code.map_into(recording)
    for n, (tid, cpu, stack) in enumerate([
            (10, 0, "main parse"), (11, 1, "main parse hash"), (20, 1, "main lookup hash"),
            (20, 2, "main lookup lookup"), (10, 0, "main parse")]):
        recording.sample(pid=tid // 10 * 10, tid=tid, cpu=cpu, period=2**n, time=(10 + n) * SECOND,
                         **code.stack(*stack.split()))
    return recording.file()


def test_stacks_and_their_values(pprof, code, data):
    profile = pprof.of("report", *code.options, data=data)
    assert gzip.decompress(profile.done.stdout) and profile.done.err == ""
    assert profile.types() == ["samples/count", "period/count[dflt]"]
    assert profile.stacks() == {"main;parse": 17, "main;parse;hash": 2, "main;lookup;hash": 4,
                                "main;lookup;lookup": 8}
    assert profile.top("-sample_index=samples") == {
        "main": (0, 5), "parse": (2, 3), "lookup": (1, 2), "hash": (2, 2)}
    assert re.search(r"PeriodType: cycles count\n.*\nDuration: 4s\n", profile.show("-raw"))


def test_labels(pprof, code, data):
    profile = pprof.of("report", *code.options, data=data)
    assert profile.labels() == {
        "comm": {"alpha": 17, "helper": 2, "beta": 12}, "pid": {"10": 19, "20": 12},
        "tid": {"10": 17, "11": 2, "20": 12}, "cpu": {"0": 17, "1": 6, "2": 8}}
    assert [profile.total(f"-tagfocus={label}") for label in ("cpu=0", "pid=20", "comm=help")] == [
        17, 12, 2]


@pytest.mark.parametrize("options,stacks", [
    ("-c helper", {"main;parse;hash": 2}), ("--pid 10 -C 0", {"main;parse": 17}),
    ("--time 12.5,13.5", {"main;lookup;lookup": 8}), ("-S parse", {"main;parse": 17}),
    ("--tid 20 --max-stack 2", {"lookup;hash": 4, "lookup;lookup": 8}),
    ("-g none", {"parse": 17, "hash": 6, "lookup": 8}), ("--dsos other.so", {})])
def test_filters(options, stacks, pprof, code, data):
    profile = pprof.of("report", *code.options, *options.split(), data=data)
    assert profile.stacks() == stacks
    assert ("that the filters pick" in profile.done.err) == (not stacks)


def test_a_precise_sample_counts_where_it_fell_and_not_where_its_chain_starts(pprof, code):
    recording = Recording(Event(fields=CHAINS, precise=2))
    code.map_into(recording)
    for period, name in ((1, "hash"), (2, "parse")):
        recording.sample(period=period,
                         **{**code.stack("main", "parse"), "ip": code.addresses[name]})
    assert pprof.of("report", *code.options, data=recording.file()).stacks() == {
        "main;parse;hash": 1, "main;parse": 2}


def test_each_event_has_its_own_values(pprof):
    recording = Recording(Event("cpu-clock", type=1), Event("twice"), Event("twice"), Event("idle"))
    for event, period in ((1, 3), (0, 500), (2, 7), (1, 4)):
        recording.sample(event=event, period=period)
    profile = pprof.of("report", data=recording.file())
    assert profile.types() == [
        "cpu-clock_samples/count", "cpu-clock_period/nanoseconds[dflt]",
        *(f"{name}_{kind}/count" for name in ("twice", "twice#2", "idle")
          for kind in ("samples", "period"))]
    assert [profile.total(f"-sample_index={i}") for i in range(8)] == [1, 500, 2, 7, 1, 7, 0, 0]


def test_weights_levels_and_further_labels(pprof):
    recording = Recording(Event("mem-loads", MEMORY, type=4))
    for weight, source, phys in ((4, LOAD, 0x5008), (6, LOAD, 0x6008), (300, HITM, 0x5010)):
        recording.sample(period=1000, weight=weight, data_src=source, phys=phys, addr=0x9000)
    assert pprof.of("report", data=recording.file()).total() == 3000
    profile = pprof.of("mem", "report", "-s", "phys_page", data=recording.file())
    assert profile.types() == ["samples/count", "period/count", "weight/cycles[dflt]"]
    assert profile.total("-sample_index=period") == 3000
    labels = profile.labels()
    assert (labels["mem"], labels["snoop"], labels["phys_page"]) == (
        {"L1 hit": 10, "L3 hit": 300}, {"None": 10, "HitM": 300}, {"0x5000": 304, "0x6000": 6})
    assert "tlb" not in labels and "irq" not in labels


def test_irqs_are_labels(pprof):
    recording = Recording()
    recording.extras(irq_method="kernel", irqs={0: "timer", 34: "disk"})
    for period, irq in ((1, 0), (2, 34), (4, 34)):
        recording.sample(period=period, irq=irq)
    profile = pprof.of("report", data=recording.file())
    assert profile.labels()["irq"] == {"0:timer": 1, "34:disk": 6}
    assert "inside interrupt handlers" in profile.show("-comments")


def test_an_spe_record_is_in_each_of_its_events(pprof):
    miss = spe_data.L1 | spe_data.L1_MISS
    recording = spe_data.SpeRecording().trace(
        spe_data.record(total=5) + spe_data.record(total=200, events=miss)
        + spe_data.record(op=spe_data.STORE, total=30, events=0)
        + spe_data.record(op=spe_data.BRANCH, total=1, events=0))
    profile = pprof.of("report", data=recording.file())
    assert [profile.total(f"-sample_index={name}") for name in (
        "instructions_samples", "memory_samples", "l1d-access_weight", "l1d-miss_weight")] == [
            4, 3, 205, 200]
    assert "memory_weight/cycles[dflt]" in pprof.of("mem", "report", data=recording.file()).types()


def test_mappings_functions_and_lines(pprof, tmp_path):
    program = Program(tmp_path / "program", "namespace app {\n[[gnu::noipa]] int leaf(int x) {\n"
                      "return x * 3; } }\nint main(int count, char**) {\n"
                      "int value = app::leaf(count);\nreturn value + 1; }\n", "-pie", "-fPIE")
    listing = subprocess.check_output(["objdump", "--disassemble=main", program.path], text=True)
    after_call = int(re.search(r"(?:call|bl)\b.*leaf.*\n *(\w+):", listing)[1], 16)
    base, library = 0x5555_0000_0000, 0x7000_0000
    leaf = base + program.symbols["_ZN3app4leafEi"]
    recording = Recording(Event(fields=CHAINS))
    recording.mmap(10, library, 0x3000, "/no/libx.so.1", 0x2000, build_id=b"\xab" * 20)
    program.map_into(recording, 10, base, with_id=True)
    recording.sample(leaf, chain=[pd.CONTEXT_USER, leaf, base + after_call])
    for address in (library + 8, library + 16, 0x10):
        recording.sample(address, period=2)
    profile = pprof.of("report", data=recording.file())
    assert profile.top() == {"app::leaf(int)": (1, 1), "main": (0, 1), "[libx.so.1]": (4, 4),
                             "<unknown>": (2, 2)}
    first, second = profile.show("-raw").split("Mappings\n")[1].splitlines()
    assert f" {program.path} {program.build_id.hex()} [FN][FL][LN]" in first
    assert f": 0x70000000/0x70003000/0x2000 /no/libx.so.1 {'ab' * 20}" in second
    assert re.search(rf"{leaf:#x} M=1 app::leaf\(int\) .* s=0\(_ZN3app4leafEi\)",
                     profile.show("-raw"))
    assert re.search(r"^ +\. +1 +5:int value = app::leaf", profile.show("-list=main"), re.M)


def test_a_large_profile_keeps_its_lines_and_not_its_addresses(pprof, tmp_path):
    program = Program(tmp_path / "program", 'int main() {\nasm(".skip 60000");\n'
                      'asm(".skip 60000");\n}\n', "-no-pie")
    recording, main = Recording(Event(fields=pd.IP | pd.TID)), program.symbols["main"]
    program.map_into(recording, 10, 0)
    for offset in (*range(1000, 59_000), *range(70_000, 113_000)):
        recording.add(pd.SAMPLE, recording.pack("Qii", main + offset, 10, 10), pd.USER)
    profile = pprof.of("report", data=recording.file())
    assert profile.top("-lines", "-sample_index=samples") == {
        f"main {tmp_path}/program.cpp:{line}": (count, count)
        for line, count in ((2, 58_000), (3, 43_000))}
    assert len(profile.top("-addresses")) == 2
    assert "one address stands for" in profile.show("-comments")


def test_losses_are_comments_and_warnings(pprof):
    recording = Recording()
    recording.sample()
    recording.side_band(13, recording.words([7]))
    profile = pprof.of("report", "--strict", data=recording.file(), status=1)
    sentence = "warning: samples that the kernel reported as lost: 7"
    assert sentence in profile.done.err and sentence in profile.show("-comments")


def test_the_bytes_do_not_depend_on_the_threads(pprof, code, tmp_path):
    rng, expected = random.Random(1), collections.Counter()
    recording = Recording(Event(fields=CHAINS))
    code.map_into(recording)
    for _ in range(20_000):
        names, period = rng.choices(code.names, k=rng.randint(1, 4)), rng.randrange(1, 100)
        expected[";".join(names)] += period
        recording.sample(pid=rng.choice(code.pids), cpu=rng.randrange(4), period=period,
                         **code.stack(*names))
    path = saved(tmp_path, recording.file())
    one, many = (pprof.of("report", "-i", path, *code.options, "--jobs", jobs) for jobs in (1, 7))
    assert one.done.stdout == many.done.stdout
    assert one.stacks() == expected


@pytest.mark.parametrize("command,hint", [
    ("report --baseline x", "-diff_base"), ("report --cost", "html, json or csv"),
    ("report --stats", "--stats has no"), ("report --header", "by themselves"),
    ("report -F sym", "-s adds labels"), ("report --percent-limit 1", "-nodefraction"),
    ("mem report --summary", "--summary has no"), ("mem report --shared", "--shared has no"),
    ("c2c report", "csv, json or html"), ("evlist", "text, csv or json")])
def test_what_is_refused(command, hint, data):
    done = run(*command.split(), "--format", "pprof", data=data, status=2)
    assert hint in done.err and done.out == ""


@pytest.mark.parametrize("command", ["report --format pprof", "mem report --format html",
                                     "c2c report --format html"])
def test_a_terminal_is_refused(command, perfx):
    assert "stdout is a terminal" in on_terminal([perfx, *command.split()], status=2)


@needs_shared
def test_the_generators_totals(pprof, tmp_path):
    path = tmp_path / "perf.data"
    subprocess.check_call([SHARED / "tools/make-recording", "spe", path, "--samples=5000"])
    truth = json.loads((tmp_path / "perf.data.truth.json").read_text())["ops"]
    profile = pprof.of("report", "-i", path)
    assert profile.total() == sum(truth.values())
    assert profile.total("-sample_index=memory_samples") == truth["load"] + truth["store"]


@needs_shared
@pytest.mark.parametrize("name", ["callgraph-3.8", "weight_struct", "i686-3.4"])
def test_real_recordings(name, pprof):
    path = SHARED / f"recordings/quipper/perf.data.{name}"
    profile = pprof.of("report", "-i", path)
    periods = [profile.total(f"-sample_index={i}") for i, kind in enumerate(profile.types())
               if "period/" in kind]
    assert list(filter(None, periods)) == [
        table["period"] for table in report("-i", path)["tables"]]
