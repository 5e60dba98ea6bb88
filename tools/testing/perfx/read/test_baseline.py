# SPDX-License-Identifier: GPL-2.0
"""`--baseline` compares only what both recordings could see, and tells changes from noise."""

import csv
import io
import json
import math

import perf_data as pd
import pytest
import spe_data
from jit_code import JitCode
from perf_data import KERNEL, USER, Event
from reading import Program, run, saved, squeezed

HYPERVISOR, GUEST_USER = 3, 5
# Bits of the flags in perf_event_attr.
FLAGS = {"inherit": 1, "exclude_user": 4, "exclude_kernel": 5, "exclude_hv": 6, "exclude_idle": 7,
         "freq": 10, "exclude_host": 19, "exclude_guest": 20, "exclude_callchain_kernel": 21,
         "exclude_callchain_user": 22}
TEXT, MODULE, HEAP = 0xffff_ffff_8100_0000, 0xffff_ffff_c000_0000, 0x5000_0000
CHAINED, MEMORY = pd.USUAL | pd.CALLCHAIN, pd.USUAL | pd.ADDR | pd.WEIGHT | pd.DATA_SRC
# Data sources: an L1 hit, a store, a HITM, and a load that says nothing of other cores.
LOAD, STORE, HITM, MUTE = 0x100142, 0x80144, 0x800842, 0x80142


class Run(pd.Recording):
    """Process 10, `app`, has four libraries without symbols and a heap."""

    def __init__(self, event=None, flags="", command=None, depth=0, more=(), kernel=TEXT):
        super().__init__(event or Event(), *more)
        self.flags, self.depth = flags.split(), depth
        if command:
            self.features[11] = self.pack("I", len(command.split())) + b"".join(
                map(self.string, command.split()))
        self.mmap(-1, kernel, 1 << 24 if kernel else 0, "[kernel.kallsyms]_text", kernel)
        self.start(10, "app")

    def start(self, pid, name, execs=True):
        self.comm(pid, name, execs=execs)
        for n, letter in enumerate("abcd", 1):
            self.mmap(pid, n << 12, 0x1000, f"/no/{letter}")
        self.mmap(pid, HEAP, 1 << 20, "[heap]", protection=3)
        return self

    def attr(self, event):
        attr = bytearray(super().attr(event))
        flags = int.from_bytes(attr[40:48], "little") | sum(1 << FLAGS[flag] for flag in self.flags)
        attr[40:48], attr[108:110] = self.words([flags]), self.pack("H", self.depth)
        return bytes(attr)

    def take(self, count, **fields):
        self.sample(**{"period": self.events[fields.get("event", 0)].period, **fields})
        self.records += self.records[-1:] * (count - 1)
        return self


@pytest.fixture(name="compare")
def compare_fixture(tmp_path):
    def compare(before, now, *arguments, command="report", form="json"):
        done = run(*command.split(), "--baseline", saved(tmp_path, before.file()), *arguments,
                   "--format", form, data=now.file())
        return json.loads(done.out) if form == "json" else done
    return compare


def table_of(result):
    return result["comparison"] if "comparison" in result else result["tables"][0]


def by(key, result, *fields):
    values = {row[key]: tuple(row[field] for field in fields) for row in table_of(result)["rows"]}
    return {name: value if len(value) > 1 else value[0] for name, value in values.items()}


def left_out(result):
    assert all(part["why"] in result["notes"] for part in result["left_out"])
    return [(part["what"], part["baseline_samples"], part["samples"])
            for part in result["left_out"]]


def is_unchanged(result):
    table = table_of(result)
    return table["rows"] and all(one["delta"] == 0 and one["significant"] is False
                                 for one in (table, *table["rows"]))


def test_noise_is_no_change_in_any_format(compare):
    before = Run().take(5, ip=0x1000).take(400, ip=0x2000).take(10_000, ip=0x3000)
    now = Run().take(1, ip=0x1000).take(200, ip=0x2000).take(10_225, ip=0x3000).take(49, ip=0x4000)
    result = compare(before, now, "-s", "dso")
    assert list(by("dso", result, "significant", "delta_error").items()) == [
        ("b", (True, round(2000 * math.sqrt(600)))), ("d", (True, round(2000 * math.sqrt(50)))),
        ("c", (False, round(2000 * math.sqrt(20_225)))), ("a", (False, round(2000 * math.sqrt(6))))]
    assert by("dso", result, "delta_percent")["a"] == -80
    assert (table_of(result)["delta"], table_of(result)["significant"]) == (70_000, False)

    text = squeezed(compare(before, now, "-s", "dso", form="text").out)
    assert text[-4:] == ["400000 200000 -200000 48990 -50.0% 400 200 b",
                         "0 49000 +49000 14142 new 0 49 d",
                         "10000000 10225000 +225000 284429 ~ 10000 10225 c",
                         "5000 1000 -4000 4899 ~ 5 1 a"]
    assert "# Period: 10405000 in the baseline, 10475000 now (no significant change)" in text
    heading, first, *_ = csv.reader(io.StringIO(compare(before, now, "-s", "dso", form="csv").out))
    assert heading == ("event baseline_period period delta delta_percent baseline_samples samples "
                       "dso delta_error significant").split()
    assert first[-3:] == ["b", "48990", "true"]


def test_a_total_that_changed_has_its_error(compare):
    text = compare(Run().take(300), Run().take(100), form="text").out
    assert "300000 in the baseline, 100000 now (-66.7% +- 13.3%)" in text


@pytest.mark.parametrize("flag,name,what,hidden", [
    ("exclude_kernel", "cycles:u", "kernel", {"mode": KERNEL, "ip": TEXT}),
    ("exclude_user", "cycles:k", "user_space", {"mode": USER}),
    ("exclude_hv", "cpu-cycles:uk", "hypervisor", {"mode": HYPERVISOR}),
    ("exclude_guest", "cycles:H", "guests", {"mode": GUEST_USER}),
    ("exclude_idle", "cycles/period=1000/I", "idle", {"mode": KERNEL, "pid": 0})])
def test_what_one_recording_excludes_is_left_out(flag, name, what, hidden, compare):
    common = {"mode": KERNEL if flag == "exclude_user" else USER, "ip": 0x2000}
    whole = Run(command="perf record -a").take(40, **common).take(960, **hidden)
    part = Run(Event(name), flag, "perf record -a").take(40, **common)
    for result, samples in ((compare(whole, part), (960, 0)), (compare(part, whole), (0, 960))):
        assert is_unchanged(result) and left_out(result) == [(what, *samples)]
        assert table_of(result)["baseline_samples"] == table_of(result)["samples"] == 40


def test_every_format_says_what_is_left_out(compare):
    whole = Run(Event(fields=MEMORY)).take(9, addr=HEAP, data_src=HITM, weight=9)
    whole.take(90, mode=KERNEL, ip=TEXT, addr=TEXT + 64, data_src=HITM, weight=9)
    part = Run(Event("cycles:u", MEMORY), "exclude_kernel")
    part.take(9, addr=HEAP, data_src=HITM, weight=9)
    sentence = "The kernel is left out, as this recording excludes it"
    for command in ("report", "mem report", "c2c report"):
        assert is_unchanged(compare(whole, part, command=command))
        for form in ("text", "csv", "html"):
            done = compare(whole, part, command=command, form=form)
            assert sentence in (done.err if form == "csv" else done.out)
    assert len(compare(part, whole, command="c2c report")["lines"]) == 2


def test_events_pair_by_their_modes(compare):
    def made(*names):
        events = [Event(name, exclude_kernel="u" in name.partition(":")[2]) for name in names]
        one = Run(events[0], more=events[1:])
        for index, event in enumerate(events):
            one.take(10 if event.exclude_kernel else 50, event=index)
        return one
    tables = compare(made("cycles:pp", "cycles:upp"), made("cycles:u", "cycles"))["tables"]
    assert [(table["event"], table["delta"]) for table in tables] == [
        ("cycles:u", 0), ("cycles", 0)]


def test_an_event_is_compared_only_if_both_recorded_it(compare):
    before = Run(more=[Event("instructions"), Event("branches")])
    before.take(50).take(50, event=1).take(50, event=2)
    result = compare(before, Run(more=[Event("branches")]).take(50))
    assert [(table["event"], table["delta"], table["significant"], table["rows"][0]["delta"])
            for table in result["tables"]] == [
        ("cycles", 0, False, 0), ("branches", -50_000, True, -50_000),
        ("instructions", None, False, None)]
    assert left_out(result) == [("event", None, None)]


@pytest.mark.parametrize("options,frames,what,callers", [
    ({"event": Event()}, [], "callers", None),
    ({"flags": "exclude_callchain_kernel"}, [2, 3], "kernel_frames", {"a", "b"}),
    ({"flags": "exclude_callchain_user"}, [0, 1], "user_frames", {"[mod]"}),
    ({"depth": 3}, [0, 1, 2], "callers", {"[mod]", "a"})])
def test_only_the_callers_that_both_have_are_compared(options, frames, what, callers, compare):
    stack = [(pd.CONTEXT_KERNEL, TEXT), (pd.CONTEXT_KERNEL, MODULE), (pd.CONTEXT_USER, 0x1000),
             (pd.CONTEXT_USER, 0x2000)]

    def made(which, **settings):
        one = Run(**{"event": Event(fields=CHAINED), **settings})
        one.mmap(-1, MODULE, 0x1000, "[mod]")
        return one.take(50, mode=KERNEL, ip=TEXT, chain=[word for i in which for word in stack[i]])
    whole, part = made(range(4)), made(frames, **options)
    for pair in ((whole, part), (part, whole)):
        result = compare(*pair, "-s", "dso")
        assert is_unchanged(result) and left_out(result) == [(what, None, None)]
        assert set(by("dso", result, "delta")) == {"[kernel.kallsyms]", *(callers or ())}


def test_a_callers_error_comes_from_its_children(compare):
    def made(count):
        recursive = [pd.CONTEXT_USER, 0x1000, 0x2000, 0x2004]
        return Run(Event(fields=CHAINED)).take(count, chain=recursive)
    assert by("dso", compare(made(300), made(100), "-s", "dso"), "delta_error", "significant") == {
        "a": (40_000, True), "b": (40_000, True)}


def test_a_kernel_that_one_could_not_name_is_one_row(compare, tmp_path):
    symbols = saved(tmp_path, f"{TEXT:x} T _text\n{TEXT + 64:x} T first\n{TEXT + 128:x} T second\n"
                    f"{TEXT + 192:x} T _etext\n".encode(), "kallsyms")
    named, hidden = Run(), Run(kernel=0)
    named.mmap(-1, MODULE, 0x1000, "[mod]")
    for one, shift in ((named, 0), (hidden, -(1 << 25))):
        for address in (TEXT + 64, TEXT + 128, MODULE):
            one.take(30, mode=KERNEL, ip=address + shift)
    for keys in ("dso", "dso,sym"):
        result = compare(named, hidden, "-s", keys, "--kallsyms", symbols)
        assert by("dso", result, "baseline_samples", "samples") == {"[kernel.kallsyms]": (90, 90)}
        assert left_out(result) == [("symbols", None, None)]


@pytest.fixture(scope="module", name="program")
def program_fixture(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("baseline") / "app",
                   'long counter; extern "C" int first() { return 1; }\n'
                   'extern "C" int second() { return 2; }\nint main() {}')


def test_a_binary_that_one_could_not_name_is_one_row(program, compare, tmp_path):
    def made(path):
        one, base = Run(Event(fields=MEMORY)), 0x1000_0000
        for offset, address, *_ in program.segments:
            one.mmap(10, base + (address & -4096), 0x2000, str(path), offset & -4096)
        for name in ("first", "second"):
            one.take(30, ip=base + program.symbols[name], addr=base + program.symbols["counter"],
                     data_src=HITM, weight=9)
        return one
    named, nameless = made(program.path), made(tmp_path / "app")
    assert set(by("sym", compare(named, named, "-s", "sym"), "delta")) == {"first", "second"}
    for pair in ((named, nameless), (nameless, named)):
        for command, key in (("report -s sym", "sym"), ("report -s srcline", "srcline"),
                             ("mem report -s symbol_daddr", "symbol_daddr"),
                             ("c2c report", "data")):
            result = compare(*pair, command=command)
            assert by(key, result, "delta") == {"app": 0}
            assert left_out(result) == [("symbols", None, None)]
        assert table_of(compare(*pair, "--symbols", "first"))["delta"] == 0


def test_names_that_both_have_stay_when_others_are_missing(compare, tmp_path):
    full, partial = (JitCode(tmp_path, ["shared", "one", "two"][:count], [pid])
                     for pid, count in ((10, 3), (20, 1)))
    before, now = Run(), Run().start(20, "app")
    for one, code in ((before, full), (now, partial)):
        one.mmap(code.pids[0], full.addresses["shared"], 0x1000, "//anon")
        for name in full.names:
            one.take(100 if one is before and name == "shared" else 30, pid=code.pids[0],
                     ip=full.addresses[name])
    assert by("sym", compare(before, now, "-s", "sym", *full.options), "delta", "significant") == {
        "shared": (-70_000, True), "[JIT]": (0, False)}


def test_offsets_are_not_matched_between_builds(compare):
    before, now = Run().take(50, ip=0x1010), Run().take(50, ip=0x1030)
    for one, digest in ((before, b"1" * 20), (now, b"2" * 20)):
        one.build_id("/no/a", digest)
    assert by("sym", compare(before, now, "-s", "sym"), "delta") == {"a": 0}


def test_code_that_one_has_no_mapping_for(compare):
    before, now = Run().take(50).take(50, ip=0x2000), Run().take(50).take(50, ip=0x9000)
    assert by("dso", compare(before, now, "-s", "dso"), "delta") == {"a": 0, "[unknown]": 0}


def test_a_key_or_a_weight_that_one_lacks_is_left_out(compare):
    before = Run(Event(fields=MEMORY)).take(50, cpu=3, addr=HEAP, weight=70)
    now = Run(Event(fields=MEMORY & ~pd.CPU & ~pd.WEIGHT)).take(50, addr=HEAP)
    result = compare(before, now, "-s", "cpu,dso", command="mem report")
    assert is_unchanged(result) and [part[0] for part in left_out(result)] == ["weights", "key"]


def test_different_rates_are_brought_to_one(compare):
    def made(period, hits):
        one = Run(Event(f"cpu/mem-loads,period={period}/", MEMORY, type=4, period=period))
        for line, count in enumerate(hits):
            one.take(count, ip=line + 1 << 12, addr=HEAP + 64 * line, data_src=HITM, weight=50)
        return one
    before, now = made(100, (1000, 4000)), made(1000, (100, 200))
    for command, key, unit in (("report -s dso", "dso", 1000), ("mem report -s dso", "dso", 50),
                               ("c2c report", "data", 1)):
        result = compare(before, now, command=command)
        assert list(by(key, result, "delta", "delta_error", "significant").values()) == [
            (-200 * unit, round(2 * unit * math.sqrt(40 + 200)), True),
            (0, round(2 * unit * math.sqrt(10 + 100)), False)]
        assert table_of(result)["delta_percent"] == -40
        assert "The mean period is 100 in the baseline and 1000 now" in result["notes"][0]


def test_at_a_frequency_each_weight_has_its_own_period(compare):
    before, now = (Run(Event(fields=MEMORY), "freq").take(200, period=100, weight=10)
                   for _ in range(2))
    before.take(200, ip=0x2000, period=900, weight=10)
    assert by("dso", compare(before, now, "-s", "dso", command="mem report"), "delta") == {
        "b": -18_000, "a": 0}


def test_a_few_heavy_samples_are_no_change(compare):
    before, now = (Run(Event(fields=MEMORY)).take(500, weight=4) for _ in range(2))
    before.take(3, weight=5000)
    assert by("dso", compare(before, now, "-s", "dso", command="mem report"), "delta",
              "delta_error", "significant") == {
        "a": (-15_000, round(2 * math.sqrt(3 * 5000**2 + 1000 * 4**2)), False)}


def test_periods_whose_squares_exceed_64_bits(compare):
    period = 2**45 + 2**31 + 12345
    result = compare(Run().take(9, period=period), Run().take(16, period=period), "-s", "dso")
    assert by("dso", result, "delta_error") == {"a": 10 * period}


def test_spe_is_compared_at_one_interval_and_with_one_filter(compare):
    class Trace(spe_data.SpeRecording):
        def __init__(self, interval, least_latency, filters, records):
            super().__init__(config=3 | filters << 32)
            self.events[0].period, self.least_latency = interval, least_latency
            self.trace(b"".join(spe_data.record(**fields) * count for count, fields in records))

        def attr(self, event):
            attr = super().attr(event)
            return attr[:64] + self.words([self.least_latency]) + attr[72:]
    before = Trace(1024, 0, 0, [(400, {"total": 40}), (900, {"total": 4}),
                                (300, {"total": 40, "op": spe_data.STORE})])
    now = Trace(4096, 30, 2, [(100, {"total": 40})])
    for command in ("report --itrace=M", "mem report --itrace=M"):
        result = compare(before, now, command=command)
        assert is_unchanged(result)
        assert left_out(result) == [("latency", 900, 0), ("operations", 300, 0)]


@pytest.mark.parametrize("event,is_exact", [
    (Event("page-faults", type=1, config=2, period=1), True),
    (Event("sched:sched_switch", type=2, config=9, period=1), True),
    (Event("page-faults", type=1, config=2, period=2), False),
    (Event("cpu-clock", type=1, period=1), False),
    (Event("mem-loads", MEMORY, type=4, period=1), False)])
def test_counting_every_occurrence_has_no_error(event, is_exact, compare):
    result = compare(Run(event).take(5), Run(event).take(1), "-s", "dso")
    assert by("dso", result, "delta_error", "significant") == {
        "a": (0, True) if is_exact else (round(2 * event.period * math.sqrt(6)), False)}


@pytest.mark.parametrize("command", [
    "perf record -ag -- app", "perfx record -F 99 --all-cpus app", "perfx record -o x",
    "perfx mem -t load record -p -a app", None])
def test_the_whole_machine_is_cut_down_to_the_workload(command, compare):
    machine = Run(command=command).take(50).take(700, pid=0, mode=KERNEL, ip=TEXT)
    machine.start(20, "other").take(200, pid=20).start(30, "app", execs=False).take(60, pid=30)
    workload = Run(command="perf record -o -a app -a -C 1").take(50)
    for result, samples in ((compare(machine, workload), (960, 0)),
                            (compare(workload, machine), (0, 960))):
        assert is_unchanged(result) and left_out(result) == [("threads", *samples)]


def test_perfs_index_says_that_it_had_some_whole_cpus(compare):
    some, machine = Run().take(50, cpu=2), Run(command="perf record -a")
    some.add(69, some.words([1, 100, 0, 2, 2**64 - 1]))
    result = compare(machine.take(50, cpu=2).take(70, cpu=3), some)
    assert is_unchanged(result) and left_out(result) == [("cpus", 70, 0)]


def test_only_the_cpus_that_both_had_are_compared(compare):
    before = Run(command="perf record -C0-1").take(80, cpu=0).take(50, cpu=1)
    result = compare(before, Run(command="perf record --cpu=1,2").take(50, cpu=1).take(9, cpu=2))
    assert is_unchanged(result) and left_out(result) == [("cpus", 80, 9)]
    anywhere = Run(Event(fields=pd.USUAL & ~pd.CPU), command="perf record app").take(900)
    result = compare(before, anywhere, "-s", "dso")
    assert by("dso", result, "delta", "significant") == {"a": (None, False)}
    assert left_out(result) == [("cpus", None, None)]


def test_the_id_of_one_run_does_not_make_the_other_vanish(compare):
    before, now = Run().take(50), Run().start(20, "app").take(50, pid=20)
    result = compare(before, now, "--pid", "10")
    assert table_of(result)["delta"] is None and left_out(result) == [("filters", None, None)]
    assert is_unchanged(compare(before, now, "--pid", "10,20"))


def test_children_that_one_did_not_follow_are_left_out(compare):
    family = Run(flags="inherit").take(50)
    family.fork(11, 10)
    result = compare(family.take(80, pid=11), Run().take(50))
    assert is_unchanged(result) and left_out(result) == [("new_threads", 80, 0)]


def test_only_the_handlers_that_both_sampled_are_compared(compare):
    before, now = Run().take(50, irq=3).take(80, irq=4), Run().take(50, irq=7)
    before.extras(irq_method="kernel", irqs={3: "disk", 4: "net"})
    assert table_of(compare(before, now))["delta"] is None
    now.extras(irq_method="kernel", irqs={7: "disk"})
    result = compare(before, now)
    assert is_unchanged(result) and left_out(result) == [("interrupts", 80, 0)]


@pytest.mark.parametrize("loss", ["lost", "throttled"])
def test_missing_samples_are_no_improvement(loss, compare):
    clock = Event("cpu-clock", type=1)
    whole = Run(clock).take(1000).take(1000, ip=0x2000)
    lossy = Run(clock).take(500).take(100, ip=0x2000)
    if loss == "lost":
        lossy.side_band(2, lossy.words([100, 500]))
    else:
        for kind, time in ((5, 2 * 10**9), (6, 2 * 10**9 + 500 * clock.period)):
            lossy.side_band(kind, lossy.words([time, 100, 7]))
    for pair in ((whole, lossy), (lossy, whole)):
        result = compare(*pair, "-s", "dso")
        assert by("dso", result, "significant", "delta_error") == {
            "a": (False, round(500_000 + 2000 * math.sqrt(1500))),
            "b": (True, round(500_000 + 2000 * math.sqrt(1100)))}
        assert "500 samples are missing" in result["notes"][0]


def test_an_unfinished_recording_is_no_improvement(tmp_path):
    killed = saved(tmp_path, Run().take(100).file(finished=False), "killed.data")
    result = json.loads(run("report", "--baseline", saved(tmp_path, Run().take(900).file()), "-i",
                            killed, "-s", "dso", "--format", "json").out)
    assert by("dso", result, "delta", "delta_error", "significant") == {
        "a": (-800_000, None, False)}


def test_c2c_does_not_take_what_was_not_sampled_for_a_cure(compare):
    loads, stores = Event("loads", MEMORY, type=4), Event("stores", MEMORY, type=4, period=30)
    before = Run(loads, more=[stores]).take(90, addr=HEAP, data_src=HITM)
    before.take(70, addr=HEAP, data_src=STORE, event=1)
    cured = Run(loads).take(90, addr=HEAP, data_src=LOAD)
    text = compare(before, cured, command="c2c report", form="text").out
    assert "# Stores: 70 in the baseline, 0 now (not compared)" in text
    assert "# HITM: 90 in the baseline, 0 now (-100.0% +- 21.2%)" in text
    result = compare(before, Run(loads).take(90, addr=HEAP, data_src=MUTE), command="c2c report")
    assert by("data", result, "delta", "significant") == {"[heap]+0x0": (None, False)}


def test_the_result_does_not_depend_on_the_threads(compare):
    before, now = Run(), Run()
    for n in range(40):
        for one in (before, now):
            one.take(300, ip=0x1000 + n % 7, period=3**n % 2**44 + len(one.records))
    assert compare(before, now, "--jobs", "1") == compare(before, now, "--jobs", "4")
