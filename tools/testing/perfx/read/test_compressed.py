# SPDX-License-Identifier: GPL-2.0
"""Compressed recordings are read where they lie: perf's endless frame, and perfx's short ones."""

import copy
import itertools
import os
import random
import re
import struct

import frame_data
import perf_data as pd
import pytest
import spe_data
from build import PERFX
from perf_data import Event, Recording
from reading import lines, report, run, saved, tally

STACKS = pd.USUAL | pd.STACK_USER


def without_room(*arguments, **options):
    """No file can grow by a byte, not even one in memory."""
    return run("--fsize=0", PERFX, *arguments, program="prlimit", env={"TMPDIR": "/nonexistent"},
               **options)


def twin(recording):
    other = copy.copy(recording)
    other.records, other.features = list(recording.records), dict(recording.features)
    return other


def busy(order="<"):
    """Five megabytes from four CPUs, whose buffers are written in turns and so overlap in time."""
    recording = Recording(Event("mem-loads", STACKS | pd.ADDR | pd.WEIGHT | pd.DATA_SRC, type=4),
                          order=order)
    rng, hitm = random.Random(1), 0x68100142 & ~(31 << 19) & ~(0x3fff << 5) | 16 << 19 | 0x42 << 5
    for turn, cpu in itertools.product(range(5), range(4)):
        start = 10**9 + turn * 10**6 + cpu
        recording.comm(10 + cpu, f"turn{turn}", time=start)
        recording.mmap(10 + cpu, 0x1000, 0x1000, f"/nowhere/{turn}", time=start)
        for n in range(1, 201):
            recording.sample(0x1000 + rng.randrange(9), 10 + cpu, time=start + 4 * n, cpu=cpu,
                             addr=0x8000 + 8 * rng.randrange(32), weight=rng.randrange(30, 99),
                             data_src=hitm, stack=rng.randbytes(8) * 150)
        recording.side_band(14, b"", 10 + cpu, 10 + cpu, start + 1000)
        recording.side_band(2, recording.words([100, 3]), time=start + 1004)
    return recording


def half_in_frames(recording):
    """As a killed recorder leaves it: the last frame is open."""
    rest = twin(recording)
    recording.records, rest.records = recording.records[:2000], recording.records[2000:]
    frame_data.in_frames(recording, 700).records += rest.compress(piece=50000).records
    return recording


FORMS = {
    "perf's": lambda recording: recording.compress(piece=500000, cut=999).file(),
    "perf's second kind": lambda recording: recording.compress(pd.COMPRESSED2, 50001).file(),
    "perf's pipe": lambda recording: recording.compress(piece=50001).pipe(),
    "frames": lambda recording: frame_data.in_frames(recording, 700).file(),
    "frames in a pipe": lambda recording: frame_data.in_frames(recording, 700).pipe(),
    "frames with no index": lambda recording: frame_data.in_frames(recording, 700, False).file(),
    "an open frame": lambda recording: half_in_frames(recording).file()}
COMMANDS = ["report -s comm,dso,sym --time 10%-90%", "c2c report --show-all", "mem report -D",
            "script --show-task-events --show-mmap-events --show-switch-events -F +addr"]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """The recording, and what each command says of it."""
    recording = busy()
    path = saved(tmp_path_factory.mktemp("plain"), recording.file())
    return recording, [run(*command.split(), "-i", path) for command in COMMANDS]


@pytest.mark.parametrize("form", FORMS)
def test_it_reads_like_its_plain_twin_with_no_room_for_a_copy(form, plain, tmp_path):
    recording, answers = plain
    path = saved(tmp_path, FORMS[form](twin(recording)))
    for command, expected, jobs in zip(COMMANDS, answers, (7, 2, 1, 64)):
        done = without_room(*command.split(), "--jobs", jobs, "-i", path)
        assert (done.out, done.err) == (expected.out, expected.err)
    for done, word in zip(answers, ("turn2", "0x8040", "8040", "turn4")):
        assert word in done.out
    counts = dict(re.findall(r"(\w+) events: +(\d+)", run("report", "--stats", "-i", path).out))
    assert [counts[kind] for kind in ("SAMPLE", "COMM", "SWITCH", "LOST")] == ["4000"] + ["20"] * 3


def test_frames_of_the_other_byte_order(plain, tmp_path):
    path = saved(tmp_path, FORMS["frames"](busy(">")))
    assert run(*COMMANDS[3].split(), "-i", path).out == plain[1][3].out


def numbered(count, fields=pd.USUAL):
    recording = Recording(Event(fields=fields))
    for n in range(count):
        if n % 1000 == 900:
            recording.comm(10, f"from{n}")
        recording.sample(n)
    return recording


def numbers(path):
    return [int(ip, 16) for ip in lines("ip", "-i", path)]


@pytest.mark.parametrize("packed", [lambda recording: frame_data.in_frames(recording, 300),
                                    lambda recording: half_in_frames(recording)])
def test_a_dump_has_the_offsets_of_the_unpacked_records(packed, tmp_path):
    recording = numbered(2500)
    offsets = [0, *itertools.accumulate(map(len, recording.records))][:-1]
    path = saved(tmp_path, packed(recording).file())
    dumped = re.findall(r"^0x(\w+)@the decompressed .*event: [39]$",
                        without_room("report", "-D", "-i", path).out, re.M)
    assert [int(offset, 16) for offset in dumped] == offsets


def test_running_totals_carry_over_from_frame_to_frame(tmp_path):
    recording = Recording(Event(fields=STACKS | pd.READ, read_format=12))
    for n in range(1, 601):
        recording.sample(totals=[(0, n * n)], stack=bytes(1000))
    path = saved(tmp_path, frame_data.in_frames(recording, 250, has_index=False).file())
    assert lines("period", "-i", path) == [str(2 * n - 1) for n in range(1, 601)]


@pytest.mark.parametrize("form", ["perf's", "frames with no index"])
def test_call_chains_that_come_many_chunks_later(form, tmp_path):
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN))
    for cookie in range(5000):
        recording.sample(chain=[pd.CONTEXT_KERNEL, 0xf1, pd.CONTEXT_DEFERRED, cookie])
    for cookie in reversed(range(5000)):
        recording.side_band(22, recording.words([cookie, 1, 1 + cookie % 77]))
    path = saved(tmp_path, FORMS[form](recording))
    assert without_room("script", "-F", "ip", "-i", path).out.split() == [
        word for cookie in range(5000) for word in ("f1", f"{1 + cookie % 77:x}")]


def test_traces_between_compressed_records_and_one_that_is_cut(tmp_path):
    recording, zstd, expected = spe_data.SpeRecording(), pd.Zstd(), []
    packed = []
    for turn, count in enumerate([3, 5000, 40, 2000]):
        recording.comm(10, f"turn{turn}", time=2 * 10**9 + 10000 * turn)
        packed.append(recording.record(pd.COMPRESSED, zstd.compress(b"".join(recording.records))))
        recording.records = []
        recording.trace(b"".join(spe_data.record(virt=n + 1, time=2 * 10**9 + 10000 * turn + n + 1)
                                 for n in range(count)))
        packed.append(recording.records.pop())
        expected += [f"turn{turn} {n + 1:x}" for n in range(count)]
    recording.records = packed

    def read(data):
        done = without_room("script", "--itrace=M", "-F", "comm,addr", "-i", saved(tmp_path, data))
        return [" ".join(line.split()) for line in done.out.splitlines()], done.err

    assert read(recording.pipe()) == (expected, "")
    found, said = read(recording.pipe()[:-len(packed[-1]) // 2])
    assert len(found) > len(expected) - 1010 and found == expected[:len(found)]
    assert "cut short inside the trace" in said


def test_several_compressed_threads_with_no_room(tmp_path):
    main = Recording(Event(fields=STACKS))
    main.features[24] = main.words([1])
    saved(tmp_path, main.file(), "data")
    saved(tmp_path, b"", "data.5")
    for number in range(5):
        part = Recording(Event(fields=STACKS))
        for n in range(number, 2000, 5):
            part.sample(n, cpu=number, time=1000 + n, stack=bytes(1000))
        saved(tmp_path, b"".join(part.compress(piece=70000).records), f"data.{number}")
    for jobs in (1, 2, 7):
        assert without_room("script", "-F", "ip", "--jobs", jobs, "-i", tmp_path).out.split() == [
            f"{n:x}" for n in range(2000)]
        assert tally("cpu", "--strict", "--jobs", jobs, "-i", tmp_path) == dict.fromkeys(
            range(5), 400)


def large(times, stack):
    """A sample of 60 kB at each time, with its time as its address, as perf would compress it."""
    recording, zstd, packed = Recording(Event(fields=STACKS)), pd.Zstd(), []
    for time in times:
        recording.sample(time, time=time, stack=stack())
        packed.append(recording.record(pd.COMPRESSED, zstd.compress(recording.records.pop())))
    recording.records = packed
    return recording.file()


def peak_mb_of_script(path, count):
    done = run("-f", "%M", PERFX, "script", "-F", "ip", "--jobs", 2, "-i", path, program="time")
    assert done.out.split() == [f"{n:x}" for n in range(1, count + 1)]
    return int(done.err.split()[-1]) / 1000


@pytest.mark.unsanitized("a sanitizer adds to the memory")
@pytest.mark.parametrize("times", [
    [*range(2, 2001), 1],
    [1 + 1000 * turn + 10 * n + cpu for turn in range(2) for cpu in range(10) for n in range(100)]],
    ids=["the last comes first", "rounds of 60 MB"])
def test_memory_does_not_follow_the_disorder(times, tmp_path):
    rng = random.Random(1)
    path = saved(tmp_path, large(times, lambda: rng.randbytes(400) * 150))
    assert peak_mb_of_script(path, 2000) < 60


@pytest.mark.slow
@pytest.mark.unsanitized("a sanitizer adds to the memory")
def test_a_reversed_recording_that_does_not_shrink_is_unpacked_several_times(tmp_path):
    rng = random.Random(1)
    path = saved(tmp_path, large(range(8000, 0, -1), lambda: rng.randbytes(60000)))
    assert peak_mb_of_script(path, 8000) < 220


def framed(**changes):
    """Three frames of a thousand samples, and the offset of each of the middle one's records."""
    recording = numbered(3000)
    first, middle, last = (
        frame_data.frame(recording, recording.records[1001 * n:1001 * (n + 1)], piece=5600,
                         **(changes if n == 1 else {})) for n in range(3))
    recording.records = first + middle + last
    return recording.file(), list(itertools.accumulate(
        map(len, middle), initial=recording.data_offset + sum(map(len, first))))


@pytest.mark.parametrize("record,skip,new", [
    (4, 0, bytes(40)), (4, 100, bytes(40)), (4, 100, b"\x55"), (0, 0, bytes(512))],
    ids=["a header", "inside a record", "one byte", "the start"])
def test_damage_costs_the_rest_of_one_frame_but_not_its_names(record, skip, new, tmp_path):
    data, offsets = framed()
    at = offsets[record] + skip
    path = saved(tmp_path, data[:at] + new + data[at + len(new):])
    assert numbers(path) == [*range(1000 + 100 * record), *range(2000, 3000)]
    assert tally("comm", "-i", path)["from1900"] == 900
    assert report("-i", path)["losses"] == {"damaged_bytes": offsets[-1] - offsets[record]}


def test_a_damaged_summary_costs_no_sample(tmp_path):
    data, offsets = framed()
    at = offsets[-1] - 30
    path = saved(tmp_path, data[:at] + b"\x55" * 8 + data[at + 8:])
    assert numbers(path) == list(range(3000)) and tally("comm", "-i", path)["from1900"] == 1000


def test_a_file_that_is_cut_inside_a_frame_keeps_its_start(tmp_path):
    data, offsets = framed()
    assert numbers(saved(tmp_path, data[:offsets[4] + 20])) == list(range(1400))


def test_the_index_spares_the_first_pass_the_frame(tmp_path):
    """Only a reader that believes the copy can come by this name."""
    other = Recording()
    other.comm(10, "copied99", time=10**9 + 1902 * 1000)
    assert "copied99" in tally("comm", "-i", saved(tmp_path, framed(copies=other.records[0])[0]))


@pytest.mark.parametrize("lie", [
    {"flags": 5}, {"offsets": [2**32 - 8]}, {"offsets": [0, 64]}, {"copies": bytes(56)},
    {"copies": struct.pack("<IHH", 3, 0, 8)}, {"copies": struct.pack("<IHH", 3, 0, 999)},
    {"copies": struct.pack("<IHHQ32x", 71, 0, 48, 1 << 40)}, {"copies": bytes(1 << 20)},
    {"counts": {9: 5}}, {"counts": {14: 2**32 - 1}}, {"size": 2**32 - 1}])
def test_a_summary_that_makes_no_sense_is_ignored(lie, tmp_path):
    path = saved(tmp_path, framed(**lie)[0])
    assert tally("comm", "--strict", "-i", path) == {
        ":10": 900, "from900": 1000, "from1900": 1000, "from2900": 100}


@pytest.mark.parametrize("size", [56000, 60000])
def test_a_summary_with_a_false_size_is_an_error(size, tmp_path):
    data, offsets = framed(size=size)
    said = run("report", "-i", saved(tmp_path, data), status=1).err
    assert f"offset {offsets[0]:#x}" in said and "not what its summary says" in said


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize("of_samples", [False, True])
def test_a_bomb_in_frames_is_refused(of_samples, has_index, tmp_path):
    recording = Recording(Event(fields=STACKS))
    recording.sample(stack=bytes(40000))
    recording.comm(10, "x" * 4000)
    records = recording.records[:1] * 100 if of_samples else recording.records[1:] * 30
    frames = 20 if of_samples else 300
    recording.records = frame_data.frame(recording, records, has_index, piece=1 << 22) * frames
    assert "past the limit" in run("report", "-i", saved(tmp_path, recording.file()), status=1).err


def test_a_frame_that_is_cut_into_countless_chunks_is_refused(tmp_path):
    recording = Recording()
    records = [recording.record(frame_data.FINISHED_ROUND) * 3 + bytes(8)] * 100_000
    recording.records = frame_data.frame(recording, records, has_index=False, piece=1 << 16)
    assert "past the limit" in run("report", "-i", saved(tmp_path, recording.file()), status=1).err


def advice_on(path):
    said = run("-f", "-e", "trace=fadvise64", PERFX, "report", "-i", path, program="strace").err
    return [(kind, int(offset)) for offset, kind in re.findall(
        r"fadvise64\(\d+, (\d+), \d+, POSIX_FADV_(\w+)", said)]


@pytest.mark.unsanitized("LeakSanitizer does not work under strace")
def test_only_a_file_larger_than_memory_is_dropped_from_the_cache(tmp_path):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    recording = numbered(5000)
    records = b"".join(recording.records)
    path = saved(tmp_path, recording.pipe())
    for size, is_larger in ((memory - (1 << 30), False), (2 * memory, True)):
        # Holes are not read, so the records lie across a round offset near the end.
        with open(path, "r+b") as file:
            file.seek((size >> 28 << 28) - len(records) // 2)
            file.write(records)
        advice = advice_on(path)
        assert {kind for kind, _ in advice} == (
            {"SEQUENTIAL", "WILLNEED", "DONTNEED"} if is_larger else set())
        assert all(offset >= memory // 2 for kind, offset in advice if kind == "DONTNEED")
