# SPDX-License-Identifier: GPL-2.0
"""What a damaged recording still gives, and what is said about the rest."""

import collections
import itertools
import random
import struct
import subprocess

import perf_data as pd
import pytest
from lib.bench import damage
from perf_data import Event, Recording
from reading import SHARED, lines, needs_shared, report, run, saved


def numbered(count, *events):
    recording = Recording(*events)
    recording.comm(10, "worker")
    for n in range(count):
        recording.sample(0x1000 + n, chain=[pd.CONTEXT_USER] + [0x2000] * (n % 7))
    return recording


def numbers(data, *arguments):
    return [int(ip, 16) - 0x1000 for ip in lines("ip", "-G", *arguments, data=data)]


def starts(recording):
    """Of each sample, and the end of the last."""
    return [recording.data_offset + at for at in itertools.accumulate(map(len, recording.records))]


def patched(data, at, new):
    return data[:at] + new + data[at + len(new):]


@pytest.mark.parametrize("content,words", [
    (b"", "is empty"), (b"PERF", "cut short inside its header"),
    (b"PERFILE2" + bytes(20), "cut short inside its header"),
    (b"hello, world\n" * 20, "is not a perf.data file"), (b"\x1f\x8b" + bytes(200), "zcat"),
    (b"\x7fELF" + bytes(200), "it is a program"), (b"PERFILE2" + bytes(200), "damaged header"),
    (b"PERFILE2" + struct.pack("<Q", 16), "does not say which events")])
@pytest.mark.parametrize("command", ["report", "script", "evlist"])
def test_what_is_no_recording_is_named(command, content, words, tmp_path):
    done = run(command, "-i", saved(tmp_path, content, "some.data"), status=1)
    assert words in done.err and "some.data" in done.err and "hint: " in done.err and not done.out


def test_a_directory_a_missing_file_and_an_endless_one(tmp_path):
    assert "is a directory" in run("report", "-i", tmp_path, status=1).err
    assert "No such file" in run("report", status=1, cwd=tmp_path).err
    assert "is not a perf.data file" in run("report", "-i", "/dev/zero", status=1).err


def test_a_recording_that_is_still_being_written():
    recording = numbered(20, Event("my-name", precise=2, exclude_kernel=True))
    data = recording.file(finished=False) + recording.records[1][:20]
    assert numbers(data) == list(range(20))
    found = report(data=data)
    assert found["losses"] == {"unfinished_recordings": 1, "damaged_bytes": 20}
    assert found["tables"][0]["event"] == "cycles:uhpp"
    done = run("report", "--header", "-I", "--strict", data=data, status=1)
    assert "partial" in done.err and "worker" in done.out
    assert not any(word in done.out for word in ("# hostname", "# CPU 0", "# node0", "# arch"))


def test_a_finished_recording_with_no_records():
    done = run("report", "--strict", "--header", data=Recording().file())
    assert "has no samples" in done.err and "test-host" in done.out


def test_cut_at_any_byte():
    recording = numbered(6)
    data, ends = recording.file(), starts(recording)[1:]
    for size in range(recording.data_offset, len(data), 5):
        done = run("script", "-F", "ip", data=data[:size])
        assert len(done.out.splitlines()) == sum(end <= size for end in ends)
        assert "cut" in done.err


def test_without_its_format_a_payload_is_raw():
    recording = pd.with_every_field()
    data = recording.file(finished=False)
    assert lines("event,trace", data=data)[1] == (
        "tracepoint:77: raw=4d0000000a000000010000001000040061626300")


@pytest.mark.parametrize("fields", [pd.USUAL, pd.USUAL | pd.CALLCHAIN])
@pytest.mark.parametrize("zeros", [True, False])
def test_a_damaged_block_costs_only_what_it_touches(fields, zeros):
    rng = random.Random(1)
    recording = numbered(200, Event(fields=fields), Event("other", fields))
    data, bounds = recording.file(), starts(recording)
    for _ in range(60):
        at = rng.randrange(bounds[0], bounds[-1] - 512)
        broken = patched(data, at, bytes(512) if zeros else rng.randbytes(512))
        untouched = [n for n in range(200) if bounds[n + 1] <= at or bounds[n] >= at + 512]
        done = run("script", "-G", "-F", "ip", data=broken)
        found = [int(ip, 16) - 0x1000 for ip in done.out.split()]
        assert not set(untouched) - set(found), at
        # Zeros show where they start. Other bytes in a record's last fields cannot.
        assert len(found) - len(untouched) <= 1
        assert not zeros or set(found) <= set(range(200))
        assert "is damaged at offset" in done.err


def test_a_constant_field_does_not_pass_for_records():
    # From its second byte on, such a period reads as a type, and the next header as its size.
    for kind in [*range(1, 23), *range(64, 87)]:
        recording = Recording(Event(fields=pd.USUAL & ~pd.CPU))
        for n in range(400):
            recording.sample(0x1000 + n, period=kind << 8)
        at = recording.data_offset + 48 * 10
        assert numbers(patched(recording.file(), at, bytes(48 * 11 + 16))) == [
            *range(10), *range(22, 400)], kind


def test_the_warning_names_the_bytes():
    recording = numbered(100)
    bounds = starts(recording)
    data = patched(recording.file(), bounds[10], bytes(bounds[30] - bounds[10]))
    size = bounds[30] - bounds[10]
    assert numbers(data) == [*range(10), *range(30, 100)]
    assert f"at offset {bounds[10]:#x}: {size} bytes skipped" in run("script", data=data).err
    assert report(data=data)["losses"] == {"damaged_bytes": size}


@pytest.mark.parametrize("size", [0, 4, 8, 48, 56 * 3, 57, 4000, 65535])
def test_a_false_size_hides_no_other_record(size):
    recording = numbered(2000)
    data = patched(recording.file(), starts(recording)[5] + 6, struct.pack("<H", size))
    assert numbers(data) == [n for n in range(2000) if n != 5]
    assert report(data=data)["losses"]


def test_damage_where_the_parallel_index_is_joined():
    recording = numbered(1)
    sample = recording.records[1]
    recording.records[1:] = [patched(sample, 16, struct.pack("<Q", 0x1000 + n))
                             for n in range(240000)]
    data, bounds = recording.file(), starts(recording)
    seam = recording.data_offset + (4 << 20)
    for at, size in ((seam - 200, 512), (seam - 512, 512), (seam, 512), (seam - 1000, 5 << 20)):
        broken = patched(data, at, bytes(size))
        untouched = {n for n in range(240000) if bounds[n + 1] <= at or bounds[n] >= at + size}
        found = numbers(broken, "--jobs", 3)
        assert untouched <= set(found) and len(found) <= len(untouched) + 1


@needs_shared
def test_zeroed_blocks_in_real_recordings(perfx):
    # `make bench` runs the full hundred trials on each.
    result = damage.recovery(perfx, damage.recordings(SHARED), trials=4)
    assert result.untouched > 100000 and result.recovered >= 0.99 * result.untouched


@pytest.mark.parametrize("kind", [pd.COMPRESSED, pd.COMPRESSED2])
def test_compressed_data_is_good_up_to_the_damage(kind):
    recording = numbered(1000)
    ends = [end - recording.data_offset for end in starts(recording)[1:]]
    recording.compress(kind, piece=1000)
    # Each piece is followed by a record of its own.
    at = starts(recording)[2 * 20 - 1]
    intact = sum(end <= 20 * 1000 for end in ends)
    for data in (patched(recording.file(), at, bytes(40)), recording.file()[:at + 30]):
        assert numbers(data) == list(range(intact))
        assert f"offset {at:#x}" in run("script", data=data).err


@pytest.mark.parametrize("kind", [pd.COMPRESSED, pd.COMPRESSED2])
def test_the_start_of_a_damaged_compressed_record_is_used(kind):
    recording = numbered(12000).compress(kind, piece=10**6, cut=60000)
    end = recording.data_offset + len(recording.records[0])
    for data in (recording.file()[:end - 100], patched(recording.file(), end - 100, bytes(512))):
        found = numbers(data)
        assert len(found) > 5000 and found == list(range(len(found)))


def test_a_sample_of_no_event_does_not_stretch_the_time():
    recording = numbered(101, Event(), Event("other"))
    recording.records[50] = recording.record(pd.SAMPLE, b"\x77" * 48)
    assert numbers(recording.file(), "--time", "10%") == list(range(10))
    assert report(data=recording.file())["losses"] == {"samples_of_unknown_events": 1}


def test_a_format_that_crashes_libtraceevents_parser():
    """The fuzzer found it."""
    done = run("script", "-F", "trace",
               data=pd.with_every_field().file().replace(b"char[] name", b"char[\xf9 name"))
    assert done.out.count("raw=4d00") == 3 and "tracepoint point is damaged" in done.err


def test_a_kernel_string_that_starts_with_a_nul():
    """The fuzzer found that libtraceevent reads before its start."""
    recording = pd.with_every_field()
    recording.tracepoints(("test", pd.tracepoint_format(77, "point", [("char * s", 8, 8)],
                                                        '"%s", REC->s')),
                          strings=b'0x4001000000001 : \0"ab"\n0x4001000000002 : "cd"\n')
    assert lines("trace", data=recording.file()) == [f"400100000000{n}" for n in (1, 2, 3)]


def test_a_compressed_length_that_runs_past_its_record():
    recording = numbered(100).compress(pd.COMPRESSED2, piece=2000)
    data = patched(recording.file(), recording.data_offset + 8, struct.pack("<Q", 1 << 40))
    done = run("script", "-F", "ip", data=data)
    assert f"offset {recording.data_offset:#x}, as its length of {1 << 40} runs past" in done.err
    assert done.out.split()[:30] == [f"{0x1000 + n:x}" for n in range(30)]


@pytest.mark.unsanitized("TSan leaves signals blocked after a jump out of a handler", part="tsan")
@pytest.mark.parametrize("print_format,payload,expected", [
    ('"%d", 100 / REC->n', 0, "raw="), ('"%d", 100 / REC->n', 4, "25"),
    ('"%s", __print_hex(REC->bytes, REC->n)', 2**31 - 1, "raw="),
    ('"%*d", REC->n, 1', 2**31 - 1, f"n={2**31 - 1}"), ('"%2000000000d", REC->n', 1, "raw=")])
def test_a_format_and_payload_that_libtraceevent_would_not_survive(print_format, payload, expected):
    recording = Recording(Event("a:b", pd.USUAL | pd.RAW, type=2, config=77))
    recording.tracepoints(("a", pd.tracepoint_format(
        77, "b", [("int n", 8, 4), ("u8 bytes[8]", 12, 8)], print_format)))
    for _ in range(2):
        recording.sample(raw=struct.pack("<H6xi8x", 77, payload))
    first, second = lines("trace", data=recording.file())
    assert first == second and expected in first


@pytest.mark.parametrize("of_samples", [False, True])
def test_a_decompression_bomb_is_refused(of_samples):
    recording, zstd = Recording(), pd.Zstd()
    # Names are kept in memory, so they may not grow even as much as samples may.
    filler = numbered(1).records[of_samples] * (100000 if of_samples else 1000)
    for _ in range(10 if of_samples else 1000):
        recording.add(pd.COMPRESSED, zstd.compress(filler))
    assert "past the limit" in run("report", data=recording.file(), status=1).err


def test_a_build_id_entry_of_size_0():
    recording = numbered(5)
    recording.build_id("/bin/x", b"\1" * 20)
    recording.features[2] = patched(recording.features[2], 6, bytes(2))
    done = run("script", "-F", "event", data=recording.file())
    assert done.out.split() == ["cycles:"] * 5 and "BUILD_ID section is damaged" in done.err


def test_the_second_copy_stands_in_for_damaged_attrs():
    recording = numbered(5, Event("one"), Event("two"))
    data = patched(recording.file(), 104, bytes(recording.data_offset - 104))
    assert numbers(data) == list(range(5))
    assert report(data=data)["losses"] == {"damaged_sections": 1}


@pytest.mark.unsanitized("a sanitizer maps terabytes")
@pytest.mark.parametrize("form", ["file", "pipe"])
def test_no_size_field_causes_a_crash_or_a_huge_allocation(form, perfx, tmp_path):
    data = getattr(pd.with_every_field(), form)()
    statuses = collections.Counter()
    for at, huge in zip(range(8, len(data), 4), itertools.cycle([b"\xff" * 8, b"\xf8\xff\xff\x7f",
                                                                 b"\0\0\0\x40"])):
        path = saved(tmp_path, patched(data, at, huge))
        done = subprocess.run(["prlimit", f"--as={400 << 20}", "--cpu=5", perfx, "script",
                               "--header", "-I", "--jobs", "1", "-i", path], capture_output=True)
        assert done.returncode in (0, 1) and b"memory" not in done.stderr, (at, done.stderr)
        statuses[done.returncode] += 1
    assert statuses[0] > 10 * statuses[1]
