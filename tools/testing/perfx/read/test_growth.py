# SPDX-License-Identifier: GPL-2.0
"""Work and memory as recordings grow, and the short cuts that keep both down."""

import json
import re

import growth_data
import pytest
from build import PERFX
from perf_data import Recording
from reading import lines, run, saved, tally
from test_c2c import HEAP, HITM, LOAD, PHYSICAL, STORE, brief, c2c, found, recording, touch

counts_instructions = pytest.mark.unsanitized("Valgrind cannot run a sanitized program")


def instructions(*arguments):
    done = run("--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null", PERFX,
               *arguments, "--jobs", "1", program="valgrind")
    return max(int(count.replace(",", "")) for count in re.findall(r"I +refs: +(\S+)", done.err))


def generated(tmp_path, axis, size):
    """The directory, and the truth."""
    directory = tmp_path / str(size)
    return directory, growth_data.write(axis, size, directory)


@pytest.mark.parametrize("jobs", [1, 7])
def test_c2c_has_every_access_of_a_line_that_is_contended_only_briefly(jobs):
    """Each of the lines is hot in one part of the file, and a preview reads few of the parts."""
    made, parts = recording(), 4
    for part in range(parts):
        for line in range(parts):
            touch(made, 10, HEAP + 64 * line, LOAD, 500, phys=PHYSICAL + 64 * line)
        touch(made, 11, HEAP + 64 * part, HITM, 50 - part, phys=PHYSICAL + 64 * part)
        touch(made, 10, HEAP + 64 * part, STORE, part, phys=PHYSICAL + 64 * part)
    assert brief(made, "--jobs", jobs, keys="phys_line hits loads stores") == [
        (hex(PHYSICAL + 64 * line), 50 - line, 500 * parts + 50 - line, line)
        for line in range(parts)]


def test_c2c_reads_no_binary_for_a_line_that_it_does_not_show():
    made = recording()
    made.mmap(10, 0x10000, 0x1000, "/nowhere/program")
    made.mmap(10, 0x11000, 0x1000, "//anon", protection=3)
    touch(made, 10, HEAP, HITM, 8, phys=PHYSICAL)
    touch(made, 10, 0x11000, HITM, 2, phys=PHYSICAL + 64)
    assert "/nowhere/program" in c2c(made, "--percent-limit", "10").err
    assert "/nowhere/program" not in c2c(made, "--percent-limit", "40").err


def test_c2c_tells_apart_equal_samples_of_code_that_was_replaced():
    made = recording()
    for name, times in (("first", 3), ("second", 2)):
        made.mmap(10, 0x1000, 0x1000, f"/nowhere/{name}")
        touch(made, 10, HEAP, HITM, times, phys=PHYSICAL)
    rows = found(made)["lines"][0]["offsets"][0]["code"]
    assert [(row["dso"], row["hits"]) for row in rows] == [("first", 3), ("second", 2)]


@counts_instructions
def test_c2c_reads_the_samples_once(tmp_path):
    """The summary takes one pass, and a report that has no limit on its lines takes two."""
    made = recording()
    touch(made, 10, HEAP + 64, LOAD, 98, phys=PHYSICAL + 64)
    touch(made, 11, HEAP, HITM, phys=PHYSICAL)
    touch(made, 10, HEAP, STORE, phys=PHYSICAL)
    made.records += made.records[-100:] * 1000
    command = ("c2c", "report", "-i", saved(tmp_path, made.file()))
    once, twice = instructions(*command, "--stats"), instructions(*command, "--show-all")
    assert instructions(*command) < once + 0.7 * (twice - once)


@pytest.mark.parametrize("others", [0, 100])
def test_few_and_many_mappings_give_the_same_answers(others):
    """The samples come last in the file, and go back and forth in time."""
    made = Recording()
    for n in range(others):
        made.mmap(10, 0x100000 + n * 0x1000, 0x1000 * (1 + n % 5), "/nowhere/other", time=1)
    for time, start, size, name in ((10, 0x1000, 0x8000, "wide"), (20, 0x3000, 0x1000, "inner"),
                                    (30, 0x2000, 0x4000, "over")):
        made.mmap(10, start, size, f"/nowhere/{name}", time=time)
    expected = [(15, 0x3000, "wide"), (25, 0x3000, "inner"), (16, 0x3fff, "wide"),
                (26, 0x3fff, "inner"), (27, 0x4000, "wide"), (35, 0x4000, "over"),
                (36, 0x6000, "wide"), (37, 0x5fff, "over"), (38, 0x1fff, "wide"),
                (39, 0x9000, None), (11, 0x1000, "wide"), (5, 0x1000, None)]
    for time, address, _ in expected:
        made.sample(address, time=time)
    assert lines("ip,dso", data=made.file()) == [
        f"{address:x} ({f'/nowhere/{name}' if name else '[unknown]'})"
        for _, address, name in sorted(expected)]


@pytest.mark.unsanitized("the sanitizers take memory of their own")
def test_a_small_binary_takes_little_memory(tmp_path):
    peaks = []
    for size in (50, 550):
        directory, truth = generated(tmp_path, "binaries", size)
        done = run("-f", "%M", PERFX, "--buildid-dir", directory, "report", "-s", "sym", "--format",
                   "csv", "-n", "--jobs", "1", "-i", directory / "perf.data", program="time")
        assert set(re.findall(r"fn_\d+", done.out)) == set(truth["functions"])
        peaks.append(int(done.stderr.split()[-1]))
    # In KB. Each file alone is over 20.
    assert (peaks[1] - peaks[0]) / 500 < 16


@pytest.mark.parametrize("axis", ["processes", "threads", "mappings"])
def test_the_answers_along_an_axis(axis, tmp_path):
    directory, truth = generated(tmp_path, axis, 400)
    source, cache = ("-i", directory / "perf.data"), {"PERF_BUILDID_DIR": str(directory)}
    assert tally("sym", *source, env=cache) == truth["functions"]
    shown = json.loads(run("c2c", "report", "--format", "json", *source, env=cache).out)["lines"]
    assert sum(line["hits"] for line in shown) == truth["hits"]
    assert {line["mapping"] for line in shown} == {"/dev/shm/queue"}


@pytest.mark.slow
@counts_instructions
@pytest.mark.parametrize("axis,command", [
    ("processes", "report --format pprof"), ("processes", "c2c report"),
    ("threads", "report --baseline {}"), ("mappings", "mem report")])
def test_ten_times_the_size_is_at_most_twelve_times_the_work(axis, command, tmp_path):
    counts = []
    for size in (1000, 10000):
        directory, _ = generated(tmp_path, axis, size)
        path = directory / "perf.data"
        counts.append(instructions("--buildid-dir", directory, *command.format(path).split(),
                                   "-i", path))
    assert counts[1] <= 12 * counts[0]
