# SPDX-License-Identifier: GPL-2.0
"""`c2c report` with no data sources: on timed accesses and watchpoints whose sharing is known.

overlap_test.cpp has the rates of misses and false alarms.
"""

import csv
import json

import pytest
import test_c2c
from perf_data import KERNEL
from reading import Program, run, saved, squeezed, tally
from test_c2c import brief, c2c, found
from test_html import data_of
from timed_data import (ATOMIC, HEAP, INFERRED, NEARBY, NOTHING, OVERWRITTEN, READ, TICK,
                        UNREADABLE, UPDATE, WATCH_RW, WATCH_W, WRITE, Timed, watched)

ALL = range(200)
EVEN, ODD = ALL[::2], ALL[1::2]
KERNEL_LINE = 0xffff_8880_0000_1000
# Each access is a thread, its ticks, an offset, a kind and a width.
VERDICTS = {
    "own counters": ("false", [(10, ALL, 0, UPDATE, 8), (11, ALL, 8, UPDATE, 8)]),
    "atomics on one word": ("true", [(10, ALL, 0, ATOMIC, 8), (11, ALL, 0, ATOMIC, 8)]),
    "a reader beside a writer": ("false", [(10, ALL, 0, WRITE, 8), (11, ALL, 8, READ, 8)]),
    "a reader of a writer": ("true", [(10, ALL, 0, WRITE, 8), (11, ALL, 0, READ, 8)]),
    "a wide load over a store": ("true", [(10, ALL, 8, WRITE, 8), (11, ALL, 0, READ, 16)]),
    "a store into half a word": ("true", [(10, ALL, 4, WRITE, 4), (11, ALL, 0, READ, 8)]),
    "two halves of a word": ("false", [(10, ALL, 4, WRITE, 4), (11, ALL, 0, READ, 4)]),
    "a constant beside a lock": ("both", [(tid, ticks, offset, kind, 8) for tid in (10, 11)
                                          for ticks, offset, kind in ((EVEN, 0, ATOMIC),
                                                                      (ODD, 8, READ))]),
    "one stray store": ("false", [(10, range(40), 0, WRITE, 8), (10, [20], 8, NEARBY, 8),
                                  (11, range(40), 8, READ, 8)]),
    "a writer who never waits": ("false", [(10, ALL[::9], 0, NEARBY, 8), (11, ALL, 8, READ, 8)]),
}


def pair(ticks=ALL, offset=0, made=None, **more):
    return ((made or Timed(**more)).run(10, ticks, HEAP + offset, UPDATE)
            .run(11, ticks, HEAP + offset + 8, UPDATE))


@pytest.mark.parametrize("case", VERDICTS)
def test_the_verdict(case):
    made = Timed()
    for tid, ticks, offset, kind, width in VERDICTS[case][1]:
        made.run(tid, ticks, HEAP + offset, kind, width)
    assert brief(made, keys="sharing") == [(VERDICTS[case][0],)]


def in_turns(length):
    made = Timed()
    for tid in (10, 11):
        own = [tick for tick in range(1600) if tick // length % 2 == tid % 2]
        made.run(tid, own, HEAP + tid % 2 * 8, UPDATE).run(tid, set(range(1600)) - set(own))
    return made


CALM = {
    "padded": lambda: Timed().run(10, ALL, HEAP, UPDATE).run(11, ALL, HEAP + 64, UPDATE),
    "set up, then read": lambda: (Timed().run(12, range(50), HEAP, WRITE)
                                  .run(10, ALL[50:], HEAP, READ).run(11, ALL[50:], HEAP, READ)),
    "handed over once": lambda: in_turns(800),
    "handed over every 10 ms": lambda: in_turns(40),
    "one CPU": lambda: (Timed().run(10, ALL, HEAP, UPDATE).run(11, ALL, HEAP + 8, UPDATE, cpu=0)),
    "a thread that migrates": lambda: (Timed().run(10, EVEN, HEAP, UPDATE)
                                       .run(10, ODD, HEAP + 8, UPDATE, cpu=1)),
    "a stale physical address": lambda: (Timed().run(10, ALL, HEAP, UPDATE, phys=0x7000)
                                         .run(21, ALL, HEAP, UPDATE, phys=0x7000)),
    "a stray write": lambda: (Timed().run(10, ALL, HEAP, READ).run(11, ALL, HEAP, READ)
                              .run(12, [100], HEAP, WRITE)),
    "a stray reader": lambda: Timed().run(10, ALL, HEAP, UPDATE).run(11, [100], HEAP, READ),
    "a few inferred writes": lambda: (Timed().run(10, ALL, HEAP, READ)
                                      .run(11, ALL[10::40], HEAP, WRITE, finding=INFERRED)),
    "a step in while the other waits": lambda: (
        Timed().run(10, [tick for tick in ALL if tick % 20 != 9], HEAP, UPDATE)
        .run(11, ALL[9::20], HEAP, UPDATE)),
}


@pytest.mark.parametrize("case", CALM)
def test_no_contention(case):
    done = c2c(CALM[case](), "--strict")
    assert "# No contention: " in done.out and "Pareto" not in done.out and not done.err


def test_only_the_time_of_true_overlap_counts():
    made = pair(range(400, 600)).run(10, [*range(400), *range(600, 1000)], HEAP, UPDATE)
    pair(range(1000, 1100), 128, made).run(12, range(600))
    whole = found(made)
    [(first, share, of_all), (second, _, _)] = brief(made, keys="time share time_share")
    assert first == pytest.approx(400 * TICK, abs=2 * TICK) and second == 200 * TICK
    assert (share, of_all) == (pytest.approx(66.7, abs=0.2), pytest.approx(20, abs=0.1))
    assert (whole["display"], whole["time_unit"]) == ("time", "ns")
    assert whole["totals"]["cpu_time"] == 2000 * TICK
    assert whole["totals"]["access_time"] == 1400 * TICK
    assert whole["totals"]["contended_time"] == first + second
    assert whole["lines"][0]["hit_latency"] is None and whole["lines"][0]["lcl_hitm"] is None
    assert "Not shown: 1 line, with 50.0 ms." in c2c(made, "--percent-limit", 50).out
    assert brief(made, "--tid", 10) == []


def test_every_format_speaks_of_time():
    text = c2c(pair()).out
    assert "It is no latency." in text and "HITM" not in text and "Cycles" not in text
    assert "0 100.00% 100.0 100.00% 400 400 1 2 false [heap]+0x0" in squeezed(text)
    assert "Time (Mcycles)" in c2c(pair(of_cycles=True)).out
    assert "-d is ignored" in c2c(pair(), "-d", "lcl").err
    rows = csv.DictReader(c2c(pair(), "--format", "csv", "-c", "tid").out.splitlines())
    assert [(row["tid"], row["width"], int(row["time"])) for row in rows] == [
        ("10", "8", 200 * TICK), ("11", "8", 200 * TICK)]
    for command in ["c2c", "report"], ["report"]:
        page = json.dumps(data_of(run(*command, "--format", "html", data=pair().file()).out))
        assert '"marks": [[8, 200, 200, 0, 200, 8, 0]]' in page and "HITM" not in page


def test_time_with_no_address_is_owned_up_to():
    made = Timed().run(10, ALL, HEAP, UPDATE).run(11, ALL, 0, READ, finding=OVERWRITTEN)
    assert "50% of the time has no known address" in c2c(made).out
    assert "no two threads running at once" in c2c(Timed().run(10, ALL, HEAP, UPDATE)).out
    assert "has no samples" in c2c(Timed()).err


def test_unknown_addresses_are_no_proof_of_calm():
    def notes(**more):
        made = Timed().run(10, ALL, HEAP, UPDATE)
        made.run(11, ALL, 0, NOTHING, data_src=NOTHING | UNREADABLE << 60, **more)
        whole = found(made)
        assert (whole["totals"]["other_records"], whole["totals"]["unknown_records"]) == (0, 200)
        return " ".join(whole["notes"])

    assert "Cannot tell" in notes() and "the code could not be read" in notes()
    assert "No contention" not in notes() and "No contention" in notes(mode=KERNEL)


def test_other_reports_of_timed_accesses():
    made = pair().run(12, range(7), 0, READ, finding=OVERWRITTEN).run(10, [3], HEAP, NEARBY)
    for key in "symbol_daddr", "dcacheline", "variable", "dso_daddr":
        assert tally(key, data=made.file())[None] == 7
        text = run("mem", "report", "-s", key, data=made.file()).out
        assert "[unresolved]" in text and f"Total weight : {407 * TICK} ns" in text
    assert "It stands for no time." in run("report", data=made.file()).out


def test_the_library_that_tracks_allocations_is_no_jit():
    made = Timed()
    made.made.mmap(10, 0x7000, 0x1000, "/memfd:perfx-allocations (deleted)")
    done = run("report", data=made.run(10, ALL, HEAP, READ, ip=0x7010).file())
    assert "memfd:perfx-allocations" in done.out and not done.err


@pytest.mark.parametrize("others,lines", [
    ([72], [("0x40", 400)]), ([0], [("0x0", 400)]), ([0, 72], [("0x0", 300), ("0x40", 300)])])
def test_an_access_that_straddles_lines_belongs_to_those_that_are_contended(others, lines):
    made = Timed().run(10, ALL, HEAP + 60, UPDATE)
    for tid, offset in enumerate(others, 11):
        made.run(tid, ALL, HEAP + offset, READ)
    assert sorted(brief(made, keys="mapping_offset time")) == [
        (offset, pytest.approx(ticks * TICK, rel=0.02)) for offset, ticks in lines]


@pytest.mark.parametrize("first,second,line", [
    (0, 0, None), (0x7040, 0x7048, "0x7040"), (0x7040, 0, "0x7040"), (0x7040, 0x9048, None)])
def test_a_shared_segment_is_one_line_whichever_physical_addresses_are_known(first, second, line):
    made = (Timed().run(10, ALL[:150], (10 << 32) + 64, ATOMIC, phys=first)
            .run(10, ALL[150:], (10 << 32) + 64, ATOMIC)
            .run(21, ALL, (20 << 32) + 72, ATOMIC, phys=second))
    assert brief(made, keys="phys_line sharing pids hits") == [(line, "false", [10, 20], 400)]


def test_two_names_for_one_page_are_joined_by_its_physical_address():
    made = Timed()
    made.made.mmap(20, 0x9000, 0x1000, "/dev/other", protection=3, shared=True, inode=(0, 25, 8, 1))
    made.run(10, ALL, 10 << 32, ATOMIC, phys=0x7000).run(21, EVEN, 0x9008, ATOMIC, phys=0x7008)
    assert brief(made.run(21, ODD, 0x9008, ATOMIC), keys="phys_line hits") == [("0x7000", 400)]


def test_the_kernels_data_is_shared_between_cpus():
    made = Timed()
    for cpu in 0, 1:
        for tid, ticks in (10 + cpu, EVEN), (20 + cpu, ODD):
            made.run(tid, ticks, KERNEL_LINE + 8 * cpu, ATOMIC, mode=KERNEL)
    assert "false sharing: CPUs wait" in c2c(made).out


def test_the_result_does_not_depend_on_the_number_of_threads():
    made = Timed()
    for tick in range(4000):
        for tid in 10, 11:
            made.run(tid, [tick], HEAP + tick % 7 * 64 + tid % 2 * 8, UPDATE)
    one, many = (c2c(made, "--format", "json", "--jobs", jobs).out for jobs in (1, 5))
    assert one == many and len(json.loads(one)["lines"]) == 7


@pytest.fixture(scope="module", name="program")
def compiled(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("timed") / "app", """
        struct Pair { long a, b; int c, d; union { int word; char bytes[8]; } u; }
            pair __attribute__((aligned(64)));
        extern "C" __attribute__((noinline)) void put(long value) {
            asm volatile("nop; .globl after; after:" : : "r"(value));
            asm volatile("nop");
        }
        int main() { put(pair.a); }""", "-no-pie")


def test_a_wide_access_names_all_its_fields(program):
    made, at = Timed(), program.symbols["pair"]
    program.map_into(made.made, 10, 0)
    made.run(10, ALL, at, READ, 16).run(11, ALL, at + 16, WRITE, 4)
    assert brief(made, keys="sharing fields") == [("false", ["pair.a", "pair.b", "pair.c"])]
    assert "pair.a, pair.b\n" in c2c(made).out
    # The other bytes of an int in a union are not further fields.
    made.run(12, ALL, at + 24, WRITE, 4)
    assert found(made)["lines"][0]["fields"][3:] == ["pair.u.word"]


def test_a_baseline_gives_the_gain_in_time(tmp_path):
    before = saved(tmp_path, pair(range(800)).file())
    after = Timed(2 * TICK).run(10, range(50), HEAP, UPDATE).run(11, range(50), HEAP + 64, UPDATE)
    done = c2c(after.run(12, range(100)), "--baseline", before)
    # Two standard errors of 1600 samples are 5%. With 200 twice as long, they make 6.1%.
    assert "# At contended lines, in ms: 400 in the baseline, 0 now (-100.0% +- 5.0%)" in done.out
    assert "# All CPU time, in ms: 400 in the baseline, 100 now (-75.0% +- 6.1%)" in done.out
    assert "400 0 -400 20 -100.0% false - [heap]+0x0" in squeezed(done.out) and not done.err
    table = found(after, "--baseline", before)["comparison"]
    assert (table["rows"][0]["baseline_time"], table["cpu_time_delta"]) == (4 * 10**8, -3 * 10**8)
    assert "No two threads ran at once in this recording" in c2c(
        Timed().run(10, ALL, HEAP, UPDATE), "--baseline", before).out
    blind = Timed().run(10, ALL, 0, READ, finding=OVERWRITTEN)
    assert "100% of the time in this recording has no known" in c2c(blind, "--baseline", before).out
    for other in test_c2c.recording(), pair(of_cycles=True):
        assert "cannot compare" in c2c(other, "--baseline", before, status=1).err


@pytest.mark.parametrize("points,verdict", [
    ([(WATCH_W, 0, 8), (WATCH_W, 8, 8)], "false"), ([(WATCH_W, 0, 8), (WATCH_RW, 8, 8)], "false"),
    ([(WATCH_W, 0, 8)], "true"), ([(WATCH_W, 0, 8), (WATCH_RW, 0, 8)], "true"),
    # These eight bytes are two fields, and nothing is known of those beyond the struct.
    ([(WATCH_W, 16, 8)], "unknown"), ([(WATCH_W, 56, 8)], "unknown"), ([(WATCH_W, 56, 1)], "true")])
def test_watchpoints(program, points, verdict):
    made = watched([(kind, program.symbols["pair"] + at, size) for kind, at, size in points],
                   [(10, 0), (11, len(points) - 1)] * 50, ip=program.symbols["after"],
                   prepare=lambda made: program.map_into(made, 10, 0))
    [line] = found(made)["lines"]
    assert (line["sharing"], line["hits"], line["loads"]) == (verdict, 100, 0)
    assert line["stores"] == (100 if points[-1][0] == WATCH_W else 50)
    # On x86 the trap comes after the instruction, which is in the line before.
    assert line["offsets"][0]["code"][0]["srcline"].endswith("app.cpp:5")


def test_watchpoints_claim_no_more_than_they_show(tmp_path):
    writes, mixed = [(WATCH_W, HEAP, 8), (WATCH_W, HEAP + 8, 8)], [(10, 0), (11, 1)] * 50
    in_turn = watched(writes, sorted(mixed))
    assert "# No contention" in c2c(in_turn).out
    done = c2c(watched([(WATCH_RW, *point[1:]) for point in writes], mixed))
    assert "Pareto" not in done.out and "No contention" not in done.out
    assert "rw does not tell reads from writes" in done.err
    before = saved(tmp_path, watched(writes, mixed).file())
    assert "under contention: 100 in the baseline, 0 now (-100.0%)" in c2c(
        in_turn, "--baseline", before).out
