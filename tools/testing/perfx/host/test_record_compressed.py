# SPDX-License-Identifier: GPL-2.0
"""`record -z` writes frames that every perf reads, and that perfx reads one by one."""

import collections
import itertools
import shutil
import struct
import subprocess
import zlib

import pytest
from build import PERFX
from reading import lines, report, run, saved
from recorder import needs_root, touches, upstream

pytestmark = needs_root

COUNT = 60000
SAMPLE_SIZE = 72
OPTIONS = "-z -e minor-faults:u -c 1 -d -W --sample-cpu --data-page-size -m 16M".split()
STEPS = [5000, "name", "early", *[5000] * 10, "name", "late", 5000]


def records_in(data, at, end):
    while at < end:
        kind, _, size = struct.unpack_from("IHH", data, at)
        yield kind, at, data[at:at + size]
        at += size


def frames_of(data):
    """The start, the end and the compressed records of each frame that has a summary."""
    start, size = struct.unpack_from("QQ", data, 40)
    records = []
    for _, at, one in records_in(data, start, start + size):
        records.append(one)
        if one.endswith(b"PERFXSUM"):
            yield start, at + len(one), records
            start, records = at + len(one), []


def unpacked(packed):
    return subprocess.check_output(["zstd", "-dc"], input=packed)


@pytest.fixture(scope="module")
def made(work, tmp_path_factory):
    """No file may grow to the size of the unpacked records, and the program is gone afterwards."""
    directory = tmp_path_factory.mktemp("compressed")
    program = shutil.copy(work, directory)
    done = run(f"--fsize={COUNT * SAMPLE_SIZE - 1}", PERFX, "--buildid-dir", directory / "cache",
               "record", *OPTIONS, program, *STEPS, program="prlimit", cwd=directory,
               env={"TMPDIR": "/nonexistent"})
    (directory / "work").unlink()
    return directory / "perf.data", done.err


def test_the_binaries_are_kept_with_no_room_for_a_copy(made):
    path, said = made
    assert "cannot" not in said
    assert touches(path, "--strict", "--buildid-dir", path.parent / "cache") == COUNT


@pytest.mark.parametrize("which", ["6.12", "the distribution's"])
def test_perf_reads_across_the_ends_of_frames(which, made, perf):
    path, _ = made
    theirs = upstream(perf if which == "6.12" else "/usr/bin/perf", path.parent, "script", "-F",
                      "comm,addr").split()
    assert len(theirs) > 2 * COUNT
    assert theirs == run("script", "-F", "comm,addr", "-i", path).out.split()


def test_each_summary_is_true(made):
    data = made[0].read_bytes()
    frames, names = list(frames_of(data)), []
    assert len(frames) >= 4
    for start, end, packed in frames:
        plain = unpacked(b"".join(one[8:] for one in packed))
        size, crc = struct.unpack_from("II", data, end - 16)
        body = data[end - 16 - size:end - 16]
        assert zlib.crc32(body) == crc and len(plain) <= 1 << 20
        assert struct.unpack_from("II", body) == (end - start, len(plain))
        at = 12 + 8 * struct.unpack_from("I", body, 8)[0]
        for length, crc in struct.iter_unpack("II", body[12:at]):
            assert zlib.crc32(data[start:start + length]) == crc
            start += length
        assert start == end - size - 24

        records = list(records_in(plain, 0, len(plain)))
        # The address and the thread come before the time.
        times = [struct.unpack_from("Q", one, 24)[0] for kind, _, one in records if kind == 9]
        assert struct.unpack_from("IIQQ", body, at) == (1, len(times), min(times), max(times))
        at, end_of_counts = at + 44, at + 44 + 8 * struct.unpack_from("I", body, at + 40)[0]
        assert dict(struct.iter_unpack("II", body[at:end_of_counts])) == collections.Counter(
            kind for kind, *_ in records if kind == 68)
        others = [(offset, one) for kind, offset, one in records if kind not in (9, 68)]
        assert struct.unpack_from("I", body, end_of_counts) == (len(others),)
        assert (unpacked(body[end_of_counts + 4:]) if others else b"") == b"".join(
            [struct.pack("I", offset) for offset, _ in others] + [one for _, one in others])
        names += [one for _, one in others if b"early\0" in one]
    assert len(names) == 1


def test_a_zeroed_block_costs_at_most_its_frame(made, tmp_path):
    data = made[0].read_bytes()
    whole = lines("comm,time,addr", "--ns", "-i", made[0])
    start, end, _ = next(itertools.islice(frames_of(data), 1, None))
    for at in (start + 40, end - 256):
        path = saved(tmp_path, data[:at] + bytes(512) + data[at + 512:])
        found = lines("comm,time,addr", "--ns", "-i", path)
        assert set(found) < set(whole) and found[-15000:] == whole[-15000:]
        # Where the block covers the end of one frame, the next is lost and the first nearly whole.
        assert len(whole) - len(found) <= ((1 << 20) + 64000) // SAMPLE_SIZE
        assert set(report("-i", path)["losses"]) == {"damaged_bytes"}
