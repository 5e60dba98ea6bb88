# SPDX-License-Identifier: GPL-2.0
"""Reading Arm SPE: against the packets that were written, upstream perf and the generator."""

import collections
import json
import os
import pty
import random
import re
import subprocess

import pytest
from build import PERFX
from perf_data import ADDR, DATA_SRC, PHYS_ADDR, WEIGHT, Event
from reading import SHARED, lines, needs_shared, report, run, saved, squeezed, tally
from spe_data import (AMPERE, BRANCH, HIP12, L1, L1_MISS, LLC, LLC_MISS, LOAD, N1, OTHER, REMOTE,
                      STORE, TLB, TLB_MISS, UNKNOWN, SpeRecording, in_any_shape, packets,
                      random_fields, record)

START = 2 * 10**9
EVERY_FIELD = "comm,pid,tid,cpu,time,period,event,ip,addr,phys_addr,weight,data_src"


def with_threads(**options):
    recording = SpeRecording(**options)
    for pid, tid in (10, 10), (10, 11), (20, 20):
        recording.comm(pid, f"thread-{tid}", tid)
    return recording


def script(fields, recording, itrace="M"):
    return lines(fields, "--ns", f"--itrace={itrace}", data=recording.file())


def losses(recording):
    return report("--itrace=i", "-s", "cpu", data=recording.file())["losses"]


@pytest.fixture(scope="module")
def mixed():
    """Two CPUs' records, in buffers that are each cut into several chunks."""
    rng, recording = random.Random(1), with_threads()
    all_fields = [random_fields(rng, START + i) for i in range(24000)]
    for part in all_fields[:1000], all_fields[1000:]:
        for cpu in 0, 1:
            recording.trace(b"".join(in_any_shape(rng, each) for each in part[cpu::2]), cpu)
    return recording, all_fields


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_records_of_any_shape_come_back_in_order(mixed, form):
    recording, all_fields = mixed
    data = getattr(recording, form)()
    assert lines("tid,cpu,ip,addr,phys_addr,weight", "--itrace=M", "--strict", data=data) == [
        f"{f['tid']} [{i % 2:03}] {f['virt']:x} {f['total']} {f['pc']:x} {f['phys'] or 0:x}"
        for i, f in enumerate(all_fields) if f["op"] in (LOAD, STORE)]


def test_each_event_has_its_records(mixed):
    recording, all_fields = mixed
    bits = {"l1d-miss": L1_MISS, "l1d-access": L1, "llc-miss": LLC_MISS, "llc-access": LLC,
            "tlb-miss": TLB_MISS, "tlb-access": TLB, "remote-access": REMOTE}
    expected = {name: sum(bool(f["events"] & bit) for f in all_fields)
                for name, bit in bits.items()}
    ops = collections.Counter(f["op"] for f in all_fields)
    expected |= {"branch": ops[BRANCH], "memory": ops[LOAD] + ops[STORE], "instructions": 24000}
    for keys in "cpu", "symbol_daddr":
        for letters, names in (("", expected), ("=t,b", ["tlb-miss", "tlb-access", "branch"])):
            tables = report(f"--itrace{letters}", "-s", keys, data=recording.file())["tables"]
            assert {table["event"]: sum(row["samples"] for row in table["rows"])
                    for table in tables} == {name: expected[name] for name in names}
    assert report("--no-itrace", data=recording.file()) == {
        "tables": [], "losses": {}, "symbol_problems": []}


def test_records_of_different_events_share_a_row():
    data = with_threads().trace(record(events=L1) + record(events=L1 | TLB) + record(events=TLB)
                                + record(events=TLB, virt=0x3000)).file()
    assert {table["event"]: [row["samples"] for row in table["rows"]] for table in report(
        "--itrace=ftM", "-s", "symbol_daddr", data=data)["tables"]} == {
        "l1d-access": [2], "tlb-access": [2, 1], "memory": [3, 1]}


def test_the_output_does_not_depend_on_the_jobs(mixed):
    for command in "mem report -p", "script", "mem report --summary":
        outputs = {run(*command.split(), "--jobs", jobs, data=mixed[0].file()).out
                   for jobs in (1, 2, 5)}
        assert len(outputs) == 1


def test_a_period_takes_every_nth_record_of_each_cpu(mixed):
    recording, all_fields = mixed
    assert script("period,ip", recording, "i1000i") == [
        f"1000 {f['pc']:x}" for i, f in enumerate(all_fields) if i // 2 % 1000 == 999]
    both = report("--itrace=i1000iM", "-s", "cpu", data=recording.file())["tables"]
    assert [table["samples"] for table in both] == [len(script("ip", recording)), 24]


@pytest.mark.parametrize("midr", [N1, UNKNOWN])
def test_perf_prints_the_same(midr, perf, tmp_path):
    rng, recording = random.Random(2), with_threads(midr=midr, clock=(3, 41, 12345))
    recording.events[0].fields |= ADDR | WEIGHT | DATA_SRC | PHYS_ADDR
    for cpu in 0, 1:
        recording.trace(b"".join(
            in_any_shape(rng, random_fields(rng, START + 9 * i + 4 * cpu, (LOAD, STORE)))
            for i in range(3000)), cpu)
    path = saved(tmp_path, recording.file())
    for options in f"--itrace=fmtaM --ns -F {EVERY_FIELD}", "-D":
        ours, theirs = (squeezed(run("script", "-i", path, *options.split(), program=tool).out)
                        for tool in (PERFX, perf))
        if options == "-D":
            ours, theirs = ([line for line in text if re.match(r"\. \w{8}:", line)]
                            for text in (ours, theirs))
        assert ours == theirs and len(ours) > 20000


def dumped(data):
    text = run("script", "-D", data=SpeRecording().trace(data).file()).out
    return [words for words in re.findall(r"^\.  \w{8}: .{48} (.*)", text, re.M) if words != "PAD"]


@needs_shared
def test_the_raw_packets_decode_to_their_notes():
    notes = [path for path in SHARED.glob("recordings/spe-packets/*.notes.txt")
             if "Expected packet text" in path.read_text()]
    assert len(notes) == 10
    for path in notes:
        expected = path.read_text().split("(padding omitted):\n")[1].splitlines()
        assert dumped(path.with_name(path.name.replace("notes.txt", "spe")).read_bytes()) == [
            line.split("->")[-1].strip() for line in expected], path


@needs_shared
def test_the_raw_records_decode_to_their_notes():
    recording = SpeRecording().trace(
        (SHARED / "recordings/spe-packets/two_records.spe").read_bytes())
    assert script("tid,misc,time,ip,addr,weight", recording, "i") == [
        f"{0x5f80} K 44.731163950: ffff0e3703096b28 12 ffffba66eda1c2d0",
        f"{0xe} K 44.731164045: ffffba66edefb0e4 17 ffffba66edefb0e0"]
    assert tally("issue_lat,xlat_lat,raw_source", "--itrace=i", data=recording.file()) == {
        (4, 1, 0): 1, (16, 0, None): 1}


def test_rare_packets():
    data = (b"\x21\xb1" + bytes(8) + b"\x23\x00" + b"\xff" * 4 + b"\x20\x9f\x05\x00" + b"\x49\x9d"
            + b"\x48\x2a" + b"\x4a\x0b" + b"\x62\x00\x10\x20\x00" + b"\x64\x07\0\0\0\xb4"
            + bytes(8))
    assert dumped(data + b"\xff") == [
        "ADDR 0x0 (9)", "LAT 5 (7)", "ST SVE-SME-REG EVLEN 64 PRED SG",
        "SVE-OTHER EVLEN 128 FP", "B COND IND CR-BL", "EV HITM IMPDEF:12", "CONTEXT 0x7 el1",
        "PBT 0x0 el0 ns=0", "Bad packet!"]


def test_unknown_indexes_and_alignment_are_passed_over():
    first, *rest = packets(pc=0x1234)
    data = b"".join([first, b"\x22\x00", b"\xff" * 5, b"\x21\xb0", bytes(8), b"\x9e\x63\0", *rest])
    recording = with_threads().trace(data)
    assert script("ip,weight", recording) == ["9 1234"] and losses(recording) == {}


def test_tagged_and_kernel_addresses():
    recording = with_threads().trace(
        record(virt=0x5a00_ffff_1234_5678)
        + record(pc=0xffff_8000_0800_1000, level=1, virt=0xf3ff_0000_1234_5678, time=START + 1))
    assert script("misc,ip,addr", recording) == [
        "U ffff12345678 1000", "K ffff000012345678 ffff800008001000"]


def test_physical_addresses_need_pa_enable():
    data = record(phys=0x7000) + record()
    assert tally("phys_page", "--itrace=M", data=SpeRecording().trace(data).file()) == {
        "0x7000": 1, None: 1}
    assert "no physical addresses" in run("mem", "report", "-p", status=1,
                                          data=SpeRecording(config=1).trace(data).file()).err


SOURCES = {
    N1: {0: ("L1 hit", "None"), 8: ("L2 hit", "None"), 9: ("L2 hit", "Peer"),
         11: ("L3 hit", "Hit"), 14: ("RAM hit", "None"), 7: ("L3 miss", "N/A")},
    AMPERE: {0: ("L2 hit", "Peer"), 3: ("L3 hit", "Hit"), 7: ("RAM hit", "None"),
             8: ("L1 hit", "None"), 9: ("L2 hit", "None")},
    HIP12: {0: ("L2 hit", "Peer"), 1: ("L2 hit", "HitM or Peer"), 3: ("L3 hit", "HitM"),
            8: ("RAM hit", "None"), 9: ("Remote RAM hit", "N/A"), 13: ("I/O hit", "None"),
            18: ("L1 hit", "None")},
    UNKNOWN: {0: ("L3 miss", "N/A"), 9: ("L3 miss", "N/A")}}


@pytest.mark.parametrize("order", "<>")
def test_each_cpu_has_its_cores_sources(order):
    recording = with_threads(midrs=dict(enumerate(SOURCES)), order=order)
    for cpu, table in enumerate(SOURCES.values()):
        recording.trace(b"".join(record(source=number, events=L1 | L1_MISS | LLC | LLC_MISS)
                                 for number in table), cpu)
    assert set(tally("cpu,raw_source,mem,snoop", "--itrace=M", data=recording.file())) == {
        (cpu, number, *meaning) for cpu, table in enumerate(SOURCES.values())
        for number, meaning in table.items()}


def test_an_unknown_cores_source_is_shown_as_its_number():
    data = SpeRecording(UNKNOWN).trace(record(source=77)).file()
    text = run("mem", "report", "--itrace=M", data=data).out
    assert re.search(r"Data Source\n.*\n#\n.* 77\n", text) and "sources are unknown" in text
    assert "load, L1 hit, source 77" in run("mem", "report", "--summary", data=data).out
    known = SpeRecording().trace(record(source=9)).file()
    assert "Data Source" not in run("mem", "report", data=known).out
    assert "9 (peer core)" in run("mem", "report", "-s", "raw_source", data=known).out


def at_times(*times):
    return b"".join(record(tid=None, time=START + time) for time in times)


def test_threads_come_from_a_cpus_switches():
    recording = with_threads().trace(at_times(5, 15, 25, 35)).trace(at_times(6), cpu=1)
    recording.switch(START + 10, (10, 10), (10, 11))
    recording.switch(START + 11, (10, 11), (10, 10), out=False)
    recording.switch(START + 30, (10, 11), (20, 20))
    assert script("pid,tid,cpu", recording) == [
        "10/10 [000]", "-1/-1 [001]", "10/11 [000]", "10/11 [000]", "20/20 [000]"]


def test_threads_come_from_their_own_switches():
    recording = with_threads().trace(at_times(15, 35))
    recording.switch(START + 10, (10, 11), out=False)
    recording.switch(START + 20, (10, 11))
    recording.switch(START + 30, (20, 20), out=False)
    assert script("comm,pid", recording) == ["thread-11 10", "thread-20 20"]


def with_contexts(*tids):
    """A record every 10 ns, from 5 on."""
    return b"".join(record(tid=tid, time=START + 5 + 10 * i) for i, tid in enumerate(tids))


def test_a_container_has_other_ids_than_the_context_packets():
    # The last thread is outside, and the one before it has an outer id that is also used inside.
    recording = with_threads().trace(with_contexts(7010, 7011, 7011, 10, 900))
    recording.mmap(10, 0x1000, 0x1000, "/inside")
    recording.switch(START + 10, (10, 10), (10, 11))
    recording.switch(START + 30, (10, 11), (20, 20))
    recording.switch(START + 40, (20, 20), (0, 0))
    assert script("pid,tid,ip,dso", recording) == [
        "10/10 1000 (/inside)", "10/11 1000 (/inside)", "10/11 1000 (/inside)",
        "20/20 1000 ([unknown])", "0/0 1000 ([unknown])"]


def test_a_threads_buffer_in_a_container():
    recording = with_threads().trace(with_contexts(7011), cpu=-1, tid=11)
    assert script("comm,pid,tid", recording) == ["thread-11 10/11"]


@pytest.mark.parametrize("tids", [(11, 20, 11), (10, 10, 7000)], ids=["lost switches", "unnamed"])
def test_outside_a_container_the_context_packets_win(tids):
    recording = with_threads().trace(with_contexts(*tids))
    recording.switch(START, (10, 10), out=False)
    assert script("tid", recording) == [str(tid) for tid in tids]


def test_a_threads_buffer_without_timestamps():
    recording = with_threads()
    recording.mmap(10, 0x1000, 0x1000, "/first")
    recording.trace(record(tid=None, time=None), cpu=-1, tid=11)
    recording.mmap(10, 0x1000, 0x1000, "/second")
    recording.trace(record(tid=None, time=None), cpu=-1, tid=11)
    assert script("pid,tid,ip,dso", recording) == ["10/11 1000 (/first)", "10/11 1000 (/second)"]


def test_a_short_counter_wraps():
    origin, mask = (1 << 32) - 5, (1 << 32) - 1
    recording = with_threads(clock=(1, 3, 100), short=(origin, mask)).trace(record(time=7))
    time = 100 + (origin + 12) * 3 // 2
    assert script("time", recording) == [f"{time // 10**9}.{time % 10**9:09}:"]


def test_time_ranges_go_by_the_records(mixed):
    assert len(lines("ip", "--itrace=i", "--time", "25%/2", data=mixed[0].file())) in range(
        5999, 6002)


def numbered(count):
    rng = random.Random(3)
    return [packets(**random_fields(rng, START + i) | {"pc": i, "extended": False})
            for i in range(count)]


@pytest.mark.parametrize("bad", [b"\xff", b"\x0e", b"\x20\x49"])
def test_a_bad_packet_costs_one_record(bad):
    records = numbered(600)
    spoilt = range(5, 600, 7)
    for i in spoilt:
        records[i][i % len(records[i])] = bad + records[i][i % len(records[i])][1:]
    recording = with_threads().trace(b"".join(map(b"".join, records)))
    assert script("ip", recording, "i") == [f"{i:x}" for i in range(600) if i not in spoilt]
    assert losses(recording) == {"spe_bad_packets": len(spoilt), "spe_skipped_bytes": sum(
        len(packet) for i in spoilt for packet in records[i])}
    run("script", "--strict", data=recording.file(), status=1)


def test_a_zeroed_block_invents_no_record():
    rng = random.Random(4)
    records = [b"".join(each) for each in numbered(100)]
    data, ends = b"".join(records), [sum(map(len, records[:i + 1])) for i in range(100)]
    whole = script("ip,addr,weight", with_threads().trace(data), "i")
    for start in rng.sample(range(len(data) - 600), 20):
        found = script("ip,addr,weight", with_threads().trace(
            data[:start] + bytes(512) + data[start + 512:]), "i")
        assert set(found) <= set(whole)
        assert set(found) >= {line for line, own, end in zip(whole, records, ends)
                              if end <= start or end - len(own) >= start + 512}


def test_a_recording_cut_inside_a_trace_gives_its_whole_records():
    records = [b"".join(each) for each in numbered(5000)]
    recording = with_threads().trace(b"".join(records))
    data = recording.file(finished=False)
    end = data.index(records[4000]) + 20
    done = run("script", "--itrace=i", "-F", "ip", data=data[:end])
    assert squeezed(done.out) == [f"{i:x}" for i in range(4000)]
    assert "cut short inside the trace" in done.err


def test_what_the_kernel_says_of_its_buffers_is_counted():
    recording = with_threads().trace(record(op=OTHER))
    for flags in 0, 1, 1 | 4, 8, 8, 8:
        recording.aux(flags)
    assert losses(recording) == {"truncated_traces": 2, "partial_traces": 1, "collided_traces": 3}


@pytest.mark.parametrize("letters,message", [("z", "choose among"), ("i10us", "number of SPE"),
                                             ("g", "not provided")])
def test_bad_itrace_letters(letters, message):
    assert message in run("report", f"--itrace={letters}", status=2).err


def summary(*arguments, **options):
    [table] = json.loads(run("mem", "report", "--summary", "--format", "json", *arguments,
                             **options).out)["tables"]
    return table, {(row["group"], row["name"]): row for row in table["rows"]}


def test_the_summary():
    recording = with_threads()
    recording.nodes({0: "0", 1: "1"}, {0: [0], 1: [1]})
    recording.mmap(10, 0x2000, 0x1000, "[heap]", protection=3)
    recording.trace(b"".join(record(source=14, total=n, phys=1 << 30) for n in range(1, 201))
                    + record(op=STORE, total=900, events=TLB | TLB_MISS, phys=0x5000)
                    + record(op=BRANCH, total=999))
    table, rows = summary(data=recording.file())
    assert (table["loads"], table["stores"], table["period"]) == (200, 1, 21000)
    loads, store = (200, 100, 180, 198), (1, 900, 900, 900)
    assert {key: (row["samples"], row["p50"], row["p90"], row["p99"])
            for key, row in rows.items()} == {
        ("level", "load, RAM hit"): loads, ("level", "store"): store, ("tlb", "miss"): store,
        ("node", "remote"): loads, ("node", "local"): store,
        ("code", "0x1000"): (201, 101, 181, 199), ("data", "[heap]"): (201, 101, 181, 199)}


def test_the_summary_leaves_out_page_faults_beside_the_trace():
    recording = with_threads().trace(record())
    recording.events += (Event("page-faults", recording.events[0].fields | ADDR, type=1, config=2),)
    recording.sample(event=1, addr=0x2000)
    assert len(report("--itrace=M", data=recording.file())["tables"]) == 2
    assert summary(data=recording.file())[0]["samples"] == 1


def test_atomics_on_neighbouring_words_are_false_sharing():
    recording = with_threads()
    for cpu, tid in enumerate((10, 11)):
        recording.trace(record(tid=tid, virt=0x2000 + 8 * cpu, source=9).replace(
            LOAD, b"\x49\x06") * 200, cpu)
    result = json.loads(run("c2c", "report", "--format", "json", data=recording.file()).out)
    assert [line["sharing"] for line in result["lines"]] == ["false"]


@pytest.mark.parametrize("fields", ["phys_line", "phys_line,weight1"])
def test_addresses_are_in_order_of_their_numbers(fields):
    data = with_threads().trace(record(phys=0x100000) + record(phys=0x80000)).file()
    [table] = report("--itrace=M", "-F", fields, data=data)["tables"]
    assert [row["phys_line"] for row in table["rows"]] == ["0x80000", "0x100000"]


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen([PERFX, *map(str, arguments), "--no-pager"], stdout=theirs,
                          stdin=subprocess.DEVNULL, env={**os.environ, "NO_COLOR": "1"}):
        os.close(theirs)
        return subprocess.run(["cat"], stdin=ours, capture_output=True, text=True).stdout


def test_a_terminal_gets_the_summary_and_the_top_rows(tmp_path):
    rng, recording = random.Random(5), with_threads()
    recording.trace(b"".join(record(**random_fields(rng, START + i)) for i in range(300)))
    path = saved(tmp_path, recording.file())

    def tables(text):
        return [[row.split()[:3] for row in squeezed(table)[1:] if row[0] != "#"]
                for table in text.split("# Samples:")[1:]]

    piped, shown = run("mem", "report", "-i", path).out, on_a_terminal("mem", "report", "-i", path)
    brief = run("mem", "report", "--summary", "-i", path).out
    assert len(tables(piped)) == 8 and min(map(len, tables(piped))) > 10
    assert tables(shown) == [rows[:10] for rows in tables(piped)]
    assert "Blocked" in piped and "Blocked" not in shown
    assert brief in shown and len(brief.rstrip().splitlines()) <= 24
    assert on_a_terminal("mem", "report", "--stdio", "-i", path) == piped


@needs_shared
@pytest.mark.parametrize("options", [
    "", "--switch-events", "--metadata-version 2", "--cpus 3 --seed 7", "--midr 0x410fd4f0",
    "--elf /lib/x86_64-linux-gnu/libm.so.6"])
def test_the_generators_totals(options, perf, tmp_path):
    if "--elf" in options and not os.path.exists(options.split()[1]):
        pytest.skip("needs an x86-64 machine")
    path = tmp_path / "perf.data"
    run("spe", path, "--samples", 24000, *options.split(), program=SHARED / "tools/make-recording")
    truth = json.loads((tmp_path / "perf.data.truth.json").read_text())
    ops = truth["ops"]

    def by(key):
        return {str(name): n for name, n in tally(key, "--itrace=M", "-i", path).items()}

    events = {table["event"]: table["samples"] for table in report("-i", path)["tables"]}
    assert (events["branch"], events["instructions"]) == (ops["branch"], sum(ops.values()))
    assert by("tid") == truth["memory_ops_by_tid"]
    assert by("phys_node") == truth["memory_ops_by_phys_node"]
    assert by("dso_daddr") == {name.split("/")[-1]: count
                               for name, count in truth["memory_ops_by_region"].items()}
    table, rows = summary("-i", path)
    assert (table["loads"], table["stores"]) == (ops["load"], ops["store"])
    assert rows["level", "store"]["period"] == truth["latency_sum"]["store"]
    assert table["period"] == sum(truth["latency_sum"].values())
    names = {"L1": "L1 hit", "L2": "L2 hit", "L3": "L3 hit", "RAM": "RAM hit",
             "peer": "L2 hit, peer", "remote": "remote, peer"}
    assert {level: rows["level", f"load, {name}"]["samples"]
            for level, name in names.items()} == truth["loads_by_level"]

    if "version" in options or "midr" in options:
        return
    for command in (f"script --itrace=fmtaM --ns -F {EVERY_FIELD},sym,dso",
                    "mem report --stdio --itrace=fmtaM"):
        ours, theirs = ([line for line in squeezed(run(*command.split(), "-i", path,
                                                       program=tool).out) if line[0] != "#"]
                        for tool in (PERFX, perf))
        assert ours == theirs if "script" in command else sorted(ours) == sorted(theirs)
