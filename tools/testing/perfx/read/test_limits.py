# SPDX-License-Identifier: GPL-2.0
"""Small cases of what `make stress` guards against. Most run under a cap on work and memory."""

import os
import re
import struct
import subprocess

import oversized_data
import pytest
import spe_data
from build import PART, PERFX
from lib.stress.whole_records import contents_of
from perf_data import Event, Recording
from reading import lines, run, saved, tally

# This is about three seconds' work. The faults that these tests guard against take minutes.
MOST_INSTRUCTIONS = 10_000_000_000


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capped(*arguments, **options):
    """Valgrind counts the work, in a run of its own, as time would depend on the machine's load."""
    if PART.sanitizers:
        return run(*arguments, **options)
    done = run(f"--as={1 << 30}", PERFX, *arguments, program="prlimit", **options)
    counted = run("--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null", PERFX,
                  *arguments, program="valgrind", **options)
    counts = [int(count.replace(",", "")) for count in re.findall(r"I +refs: +(\S+)", counted.err)]
    assert 0 < max(counts) < MOST_INSTRUCTIONS
    return done


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("size", [1, 3, 9, 200001, 1 << 40])
def test_records_after_a_hole(size, order):
    recording = Recording(order=order)
    for n in range(4):
        recording.sample(ip=n + 1, period=2**64 - 1)
    oversized_data.with_hole(recording.file(finished=False) + b"\xff" * 8, size,
                             b"".join(recording.records))
    done = capped("script", "-F", "ip", "-i", "input", "--jobs", "2")
    assert sorted(done.out.split()) == list("11223344")
    assert f"{size + 8} bytes skipped" in done.err


def test_an_archive_member_that_is_ignored_is_not_read():
    oversized_data.with_hole(oversized_data.packed_recording()
                             + oversized_data.member("ignored", 1 << 40), (1 << 40) + 1024)
    assert capped("evlist", "-i", "input").out == "mem-loads\n"


@pytest.mark.parametrize("section", [11, 128 + 1, 128 + 4])
def test_a_list_of_millions_of_empty_entries(section, tmp_path):
    recording = oversized_data.small()
    recording.features[section] = struct.pack("<I", 2**21 + 1) * (section == 11) + bytes(9 << 20)
    assert "past the limit" in capped("evlist", "-i", saved(tmp_path, recording.file())).err


def test_long_names_are_cut(tmp_path):
    recording = Recording(Event("e" * 20000))
    recording.mmap(10, 0x1000, 0x1000, "//anon")
    recording.sample(0x1000)
    (tmp_path / "tmp").mkdir()
    saved(tmp_path, b"1000 8 " + b"f" * 20000, "tmp/perf-10.map")
    assert lines("event,ip,sym", "--symfs", tmp_path, data=recording.file()) == [
        f"{'e' * 16384}: 1000 {'f' * 16384}"]


def test_a_list_of_names_that_never_ends():
    assert "File too large" in capped("report", "--comms", "file:///dev/zero", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize("command", ["mem", "c2c"])
def test_thousands_of_events(command, tmp_path):
    count = 20000
    recording = Recording(*(Event(f"{n:02000}", oversized_data.MEMORY) for n in range(count)))
    for n in range(count):
        oversized_data.access(recording, event=n, ip=n)
    done = capped(command, "report", "--jobs", "2", "-i", saved(tmp_path, recording.file()))
    assert f"{count - 1:02000}" in done.out


def test_a_profile_of_too_many_values(tmp_path):
    count = 10000
    recording = Recording(*(Event(f"event-{n}", oversized_data.MEMORY) for n in range(count)))
    for n in range(count):
        oversized_data.access(recording, event=n, ip=n)
    done = capped("report", "--format", "pprof", "--jobs", "2", "-i",
                  saved(tmp_path, recording.file()), status=1)
    assert f"{count} stacks, and its events make {3 * count} sample types" in done.err
    assert not done.out


def test_few_and_many_events_give_the_same_rows():
    def rows(count):
        recording = Recording(*(Event(f"event-{n}", oversized_data.MEMORY) for n in range(count)))
        for n in range(50):
            oversized_data.access(recording, ip=n % 3, addr=n % 7 * 64, period=n)
        return list(tally("sym,symbol_daddr", "--mem-mode", data=recording.file()).items())
    assert rows(1) == rows(300) and len(rows(1)) == 21


@pytest.mark.parametrize("extra,records", [(50, 2), (60, 1)])
def test_an_spe_record_has_a_limit_on_its_packets(extra, records):
    """The fuzzer found damage in which every third byte started a walk over hundreds."""
    *body, end = spe_data.packets()
    trace = b"".join(body) + b"\x9b\0\0" * extra + end + spe_data.record()
    data = spe_data.SpeRecording().trace(trace).file()
    assert lines("ip", "--itrace=i", data=data) == ["1000"] * records


def test_spe_padding_in_which_every_packet_could_end_a_record(tmp_path):
    damage = b"\xff" * 16 + (b"\x23\0" + b"\x01" * 14) * 60000 + b"\xff"
    trace = spe_data.SpeRecording().trace(damage + spe_data.record() * 3)
    done = capped("script", "--itrace=i", "-F", "ip", "-i", saved(tmp_path, trace.file()))
    assert done.out.split() == ["1000"] * 3


def test_wide_ranges_of_irqs():
    done = capped("stat", "-I", "0-1048575," * 2000 + "no-such-irq", "true", status=2)
    assert "no-such-irq" in done.err or "there is no IRQ 0-1048575" in done.err


def test_too_many_events():
    done = capped("stat", *["-e", "cs," * 40000] * 2, "true", status=2)
    assert "past the limit on events" in done.err


def test_too_large_a_group():
    done = capped("record", "-e", "{%s}" % ("cs:u," * 5000), "true", status=1)
    assert "cs:u,...} does not fit" in done.err and len(done.err) < 500


def test_a_recorder_that_is_killed_as_it_starts_leaves_nothing():
    done = subprocess.run(["strace", "-o", os.devnull, "-e", "inject=pwrite64:signal=KILL:when=1",
                           PERFX, "record", "-e", "cs:u", "true"])
    assert done.returncode == -9 and not os.listdir()


def test_the_independent_walk_counts_what_the_recorder_says(tmp_path):
    said = run("record", "-N", "-z", "-e", "minor-faults:u", "-c", "1", "true").err
    found = contents_of((tmp_path / "perf.data").read_bytes(), is_pipe=False)
    assert found.is_finished and f"({len(found.sample_times)} samples" in said
