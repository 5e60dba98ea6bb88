# SPDX-License-Identifier: GPL-2.0
"""JIT code has the name that its jitdump gave it at the time of each sample."""

import json

import pytest
from jitdump_data import CODE, PATH, Dump, store
from perf_data import Event, Recording
from reading import lines, report, run, saved, tally

SECOND = 10**9
MONOTONIC = 1


def announced(order="<", clock=MONOTONIC, time=SECOND):
    recording = Recording(Event(clock=clock), order=order)
    recording.mmap(10, 0x1000, 0x1000, PATH, time=time)
    recording.mmap(10, CODE, 0x10000, "//anon", time=time)
    return recording


def sample_at(recording, *points, pid=10):
    """Each point is a time in seconds, and an offset in the code."""
    for seconds, offset in points:
        recording.sample(CODE + offset, pid, time=round(seconds * SECOND))


@pytest.fixture
def files(tmp_path):
    def write(recording, dump=None):
        if dump:
            (tmp_path / "run").mkdir(exist_ok=True)
            (tmp_path / PATH[1:]).write_bytes(dump.data)
        return "-i", saved(tmp_path, recording.file()), "--symfs", tmp_path
    return write


def names(*options):
    return [line.split()[1] for line in lines("ip,sym", *options)]


def replaced(times=(2 * SECOND, 4 * SECOND), **options):
    dump = Dump(**options)
    dump.load(times[0], CODE, "old")
    dump.load(times[1], CODE, "new")
    return dump


@pytest.mark.parametrize("order", "<>")
def test_replaced_and_moved_code(order, files):
    dump, recording = Dump(order), announced(order)
    first = dump.load(2 * SECOND, CODE, "first")
    dump.move(4 * SECOND, first, CODE, CODE + 0x1000)
    dump.load(5 * SECOND, CODE + 0x80, "second", with_code=False)
    dump.add(4, 0, bytes(24))
    dump.load(7 * SECOND, CODE + 0x1000, "third")
    # The kernel reports the memory again when its protection changes.
    recording.mmap(10, CODE, 0x20000, "//anon", time=3 * SECOND)
    sample_at(recording, (2, 0x90), (4.999999999, 0x90), (5, 0x90), (6, 0x1004), (7, 0x1004))
    options = files(recording, dump)
    assert [line.split()[1] for line in lines("ip,sym,symoff", *options)] == [
        "first+0x90", "first+0x90", "second+0x10", "first+0x4", "third+0x4"]
    assert tally("dso,sym", "--strict", *options) == {
        ("[JIT] tid 10", "first"): 3, ("[JIT] tid 10", "second"): 1, ("[JIT] tid 10", "third"): 1}
    assert run("report", *options).err == ""


def test_code_may_run_just_before_it_is_logged(files):
    recording = announced()
    sample_at(recording, (1.5, 0), (1.95, 0), (3.95, 0))
    assert names(*files(recording, replaced())) == ["[unknown]", "old", "old"]


@pytest.mark.parametrize("v8", [False, True])
def test_source_lines(v8, files):
    dump, recording = Dump(v8=v8), announced()
    bias = 64 * v8
    dump.lines(CODE, (bias, 3, b"/a.js"), (bias + 0x10, 7, b"\xff"), (bias + 0x20, 2, b"/b.js"))
    dump.lines(CODE + 0x200, (bias, 1, b"/c.js"), (1 << 40, 9, b""))
    dump.load(2 * SECOND, CODE + 0x200, "garbled")
    dump.move(3 * SECOND, dump.load(2 * SECOND, CODE, "f"), CODE, CODE + 0x1000)
    sample_at(recording, (2, 0xf), (2, 0x10), (2, 0xff), (2, 0x200), (4, 0x1010))
    assert tally("srcline", *files(recording, dump)) == {
        "a.js:3": 1, "a.js:7": 2, "b.js:2": 1, "garbled+0": 1}


def test_a_script_name_that_node_wrote_from_freed_memory(files):
    dump, recording = Dump(v8=True), announced()
    script = "/home/my project/long name.js"
    spoiled = b"\x10\xde\x87\x1d\0\0\0\0" + b"\x8c" * 8 + script[16:].encode()
    dump.lines(CODE, (64, 3, spoiled), (64 + 0x10, 7, spoiled))
    dump.load(2 * SECOND, CODE, f"JS:*get f {script}:1:13")
    sample_at(recording, (2, 0xf), (2, 0x10))
    assert tally("srcline", "--full-source-path", *files(recording, dump)) == {
        f"{script}:3": 1, f"{script}:7": 1}


def test_a_buffer_that_a_fork_wrote_again_is_no_damage(files):
    dump, recording = Dump(), announced()
    dump.load(2 * SECOND, CODE, "first")
    flushed = len(dump.data) - 100
    dump.load(2 * SECOND, CODE + 0x100, "second")
    dump.data += dump.data[flushed:]
    dump.load(2 * SECOND, CODE + 0x200, "third")
    sample_at(recording, (3, 0), (3, 0x100), (3, 0x200))
    assert names("--strict", *files(recording, dump)) == ["first", "second", "third"]


def test_a_child_keeps_the_code_of_its_fork_until_it_calls_exec(files):
    dump, recording = replaced(), announced()
    dump.load(6 * SECOND, CODE, "own", pid=11)
    recording.fork(11, 10, time=3 * SECOND)
    sample_at(recording, (5, 0), (7, 0), pid=11)
    sample_at(recording, (7.5, 0))
    recording.comm(11, "other", time=8 * SECOND, execs=True)
    recording.mmap(11, CODE, 0x1000, "//anon", time=8 * SECOND)
    sample_at(recording, (9, 0), pid=11)
    assert names(*files(recording, dump)) == ["old", "own", "new", "[unknown]"]


def test_a_later_library_hides_freed_code(files):
    recording = announced()
    recording.mmap(10, CODE, 0x1000, "/lib/later.so", time=6 * SECOND)
    sample_at(recording, (5, 0), (7, 0))
    assert lines("ip,sym,dso", *files(recording, replaced())) == [
        f"{CODE:x} new ({PATH})", f"{CODE:x} [unknown] (/lib/later.so)"]


def test_the_map_names_what_the_dump_lacks(files, tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-10.map").write_text(f"{CODE:x} 1000 listed\n")
    recording = announced()
    sample_at(recording, (3, 0), (3, 0x800))
    assert names(*files(recording, replaced())) == ["old", "listed"]


@pytest.mark.parametrize("counter", [False, True])
def test_the_recorders_readings_follow_a_drifting_clock(counter, files):
    """The other clock runs at twice the rate between the recording's seconds 3 and 5."""
    recording = announced(clock=None)
    other = [100 * SECOND, 102 * SECOND, 106 * SECOND]
    store(recording, replaced((101 * SECOND, 104 * SECOND), counter=counter),
          [(time * SECOND, value * (not counter), value * counter)
           for time, value in zip((1, 3, 5), other)])
    sample_at(recording, (3.999999, 0), (4.000001, 0))
    assert names(*files(recording)) == ["old", "new"]
    assert run("report", *files(recording)).err == ""


def test_perfs_scale_of_the_counter(files):
    recording = announced(clock=None)
    # time = 1 s + counter * 1 >> 2
    recording.add(79, recording.words([2, 1, SECOND]))
    sample_at(recording, (3.999999, 0), (4.000001, 0))
    options = files(recording, replaced((4 * SECOND, 12 * SECOND), counter=True))
    assert names(*options) == ["old", "new"] and run("report", *options).err == ""


def test_with_no_common_clock_the_dump_begins_at_its_marker(files):
    recording = announced(clock=None)
    sample_at(recording, (1.1, 0), (3.9, 0), (4.1, 0))
    options = files(recording, replaced((501 * SECOND, 503 * SECOND), created=500 * SECOND))
    assert names(*options) == ["old", "old", "new"]
    assert "perf record -k mono" in run("report", *options).err

    # Without replaced code, no name is in doubt.
    dump = Dump()
    dump.load(900 * SECOND, CODE, "only")
    options = files(recording, dump)
    assert names(*options) == ["only"] * 3 and run("report", *options).err == ""


@pytest.mark.parametrize("harm", ["cut off", "overwritten"])
def test_damage_is_counted_and_the_rest_is_read(harm, files):
    dump, recording = Dump(), announced()
    dump.load(2 * SECOND, CODE, "before")
    start = len(dump.data)
    dump.load(2 * SECOND, CODE + 0x100, "harmed")
    lost = len(dump.data) - start
    if harm == "cut off":
        dump.data, lost = dump.data[:-5], lost - 5
    else:
        dump.data = dump.data[:start] + b"\xff" * 8 + dump.data[start + 8:]
        dump.load(2 * SECOND, CODE + 0x200, "after")
    sample_at(recording, (3, 0), (3, 0x100), (3, 0x200))
    options = files(recording, dump)
    assert names(*options) == ["before", "[unknown]", "[unknown]" if harm == "cut off" else "after"]
    assert report(*options)["losses"] == {"bad_jitdump_bytes": lost}
    error = run("report", "--strict", *options, status=1).err
    assert f"{lost} bytes of the jitdump {PATH}" in error


def test_a_missing_dump_is_told_only_if_its_code_was_sampled(files):
    recording = announced()
    recording.sample(0x5000)
    assert run("report", *files(recording)).err == ""
    sample_at(recording, (3, 0))
    [problem] = report(*files(recording))["symbol_problems"]
    assert problem["message"] == f"the jitdump {PATH} does not exist"


@pytest.mark.parametrize("created,expected", [(7, "new"), (8, "old")])
def test_the_file_adds_to_the_stored_dump_only_if_it_is_the_same(created, expected, files):
    early, recording = Dump(created=7), announced()
    early.load(2 * SECOND, CODE, "old")
    store(recording, early)
    sample_at(recording, (5, 0))
    assert names(*files(recording, replaced(created=created))) == [expected]


def test_an_archive_has_the_dump(files, tmp_path):
    recording = announced()
    sample_at(recording, (3, 0), (5, 0))
    assert run("archive", *files(recording, replaced()), "-o", tmp_path / "a.tar.zst").err == ""
    (tmp_path / PATH[1:]).unlink()
    assert names("-i", tmp_path / "a.tar.zst") == ["old", "new"]


def test_annotate_has_the_code_and_lines_of_a_dump(files, tmp_path):
    dump, recording = Dump(), announced()
    recording.features[6] = recording.string("x86_64")
    (tmp_path / "a.js").write_text("first\nsecond\n")
    dump.lines(CODE, (0, 1, b"/a.js"), (2, 2, b"/a.js"))
    dump.load(SECOND, CODE, "compiled", 4)
    sample_at(recording, (2, 1), (2, 3), (2, 3))
    options = files(recording, dump)
    [function] = json.loads(run("annotate", "--format", "json", *options).out)["functions"]
    assert [(int(one["address"], 16), one["mnemonic"], one["samples"])
            for one in function["instructions"]] == [
        (CODE + offset, "nop", samples) for offset, samples in enumerate([0, 1, 0, 2])]
    words = run("annotate", *options).out.split()
    assert [word for word in words if word in ("first", "second", "nop")] == [
        "first", "nop", "nop", "second", "nop", "nop"]
