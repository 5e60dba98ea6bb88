# SPDX-License-Identifier: GPL-2.0
"""The sort keys and fields about allocations, on recordings with known spans."""

import pytest
from allocation_data import (HEAP, MAPPING, OF_ONE_STACK, UNCERTAIN, UNTRACKED, AllocationRecording,
                             with_every_span)
from perf_data import ADDR, COMPRESSED, USUAL, Event, Recording
from reading import lines, report, run, saved, tally

KEYS = "alloc_site,alloc_size,alloc_offset"
T = 10**12


def with_stacks(base=0x400000):
    """The stack N is named maker+0xN0. Its first frame is libc's."""
    recording = AllocationRecording()
    recording.comm(10, "allocator")
    recording.mmap(10, base, 0x1000, "/missing/maker")
    recording.mmap(10, 0x700000, 0x1000, "/missing/libc.so.6")
    recording.mmap(10, 0x10000, 0x90000, "//anon", protection=3)
    for number in 1, 2, 3:
        recording.stack(number, [0x700100, base + 16 * number, base + 0x800], whole=number != 3)
    return recording


def answers(recording, *samples):
    for pid, address, time in samples:
        recording.sample(pid=pid, addr=address, time=T + time)
    return lines("alloc_size,alloc_offset,alloc_site", data=recording.file())


def test_an_address_has_the_object_of_its_time_and_process():
    recording = with_stacks()
    recording.span(HEAP, 0x10000, 0x10040, T + 10, T + 20, stack=1)
    recording.span(HEAP, 0x10010, 0x10020, T + 21, T + 30, stack=2)
    recording.span(HEAP, 0x10000, 0x10040, T + 10, T + 40, stack=3, pid=11)
    recording.complete()
    assert answers(recording, (10, 0x10018, 9), (10, 0x10018, 10), (10, 0x10040, 11),
                   (10, 0x1003f, 20), (10, 0x10018, 21), (10, 0x10008, 22), (11, 0x10018, 23)) == [
        "N/A N/A [no allocation]", "64 24 maker+0x10", "N/A N/A [no allocation]",
        "64 63 maker+0x10", "16 8 maker+0x20", "N/A N/A [no allocation]", "64 24 maker+0x30"]


def test_the_finest_span_counts():
    recording = with_stacks()
    recording.span(MAPPING, 0x20000, 0x90000, T, T + 99, stack=1, whole=(0x10000, 0x80000))
    recording.span(HEAP, 0x2ffc0, 0x30040, T, T + 99, stack=2)
    for time, kind in enumerate((OF_ONE_STACK, UNCERTAIN, UNTRACKED), 3):
        recording.span(kind, 0x30000, 0x30001, T + time, T + time, stack=3)
    recording.complete(T + 7)
    assert answers(recording, (10, 0x20000, 1), *((10, 0x30000, time) for time in range(2, 8))) == [
        "524288 65536 maker+0x10", "128 64 maker+0x20", "N/A N/A maker+0x30",
        "N/A N/A [uncertain]", "N/A N/A [not tracked]", "128 64 maker+0x20",
        "N/A N/A [not tracked]"]


def of_one_object(base, samples):
    recording = with_stacks(base)
    recording.span(HEAP, 0x10000, 0x10040, 0, 10**15, stack=3)
    recording.complete()
    for address in [0x10008] * samples + [0x10040]:
        recording.sample(addr=address)
    return recording


def test_the_whole_stack_and_the_variable():
    data = of_one_object(0x400000, 2).file()
    frames = ["libc.so.6+0x100", "maker+0x30", "maker+0x800", "[unfinished]"]
    rows = report("-s", "alloc_stack", data=data)["tables"][0]["rows"]
    assert [row["alloc_stack"] for row in rows] == [frames, ["[no allocation]"]]
    assert lines("alloc_stack", data=data)[0] == " <- ".join(frames)
    variables = tally("variable", data=data)
    assert variables["allocated by maker+0x30"] == 2 and len(variables) == 2
    assert "maker+0x30" in run("mem", "report", "--stdio", data=data).out


def test_rows_match_in_another_run(tmp_path):
    before = saved(tmp_path, of_one_object(0x500000, 5).file(), "before")
    now = saved(tmp_path, of_one_object(0x400000, 2).file())
    rows = report("-i", now, "--baseline", before, "-s", KEYS)["tables"][0]["rows"]
    assert {(row["alloc_site"], row["alloc_size"]) for row in rows} == {
        ("maker+0x30", 64), ("[no allocation]", None)}
    assert len(rows) == 2


@pytest.mark.parametrize("form", ["file", "pipe", "compressed", "swapped"])
def test_every_form_of_recording(form):
    recording = with_every_span(">" if form == "swapped" else "<")
    if form == "compressed":
        recording.compress(COMPRESSED)
    assert tally(KEYS, data=recording.pipe() if form == "pipe" else recording.file()) == {
        ("maker+0x10", 64, 8): 2, ("maker+0x10", None, None): 1, ("[uncertain]", None, None): 1,
        ("[not tracked]", None, None): 1}


def test_damage_is_counted():
    recording = with_stacks()
    recording.span(HEAP, 0x10040, 0x10000, T, T + 9, stack=1)
    recording.span(HEAP, 0x20000, 0x20040, T, T + 9, stack=77)
    recording.complete()
    recording.sample(addr=0x20000, time=T)
    done = run("report", "-s", "alloc_site", "--stdio", data=recording.file())
    assert "a span ends before it starts" in done.err and "[unknown]" in done.out


def test_a_recording_without_allocations_says_so():
    recording = Recording(Event(fields=USUAL | ADDR))
    recording.sample(addr=0x1000)
    done = run("report", "-s", "alloc_site", "--stdio", data=recording.file())
    assert "--allocations" in done.err and "[not tracked]" in done.out
    assert "--allocations" in run("script", "-F", "alloc_site", data=recording.file(), status=1).err
