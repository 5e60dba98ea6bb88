# SPDX-License-Identifier: GPL-2.0
"""--hierarchy, --group, `diff`, the keys that are no plain field, and perf's settings."""

import re
import struct
import subprocess

import perf_data as pd
import pytest
from perf_data import Event, Recording, tracepoint_format
from reading import lines, report, run, saved, squeezed, tally
from shop_data import shop, shop_recording


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def path(program):
    return saved(program.path.parent, shop_recording(program, events=2).file())


def rows(*arguments, **options):
    return [line for line in squeezed(run(*arguments, **options).out) if line[0] != "#"]


def test_a_hierarchy_is_perfs(path, perf):
    options = ("report", "--stdio", "--hierarchy", "-g", "none", "-s", "comm,sym", "-n", "-i", path)
    assert rows(*options)[:6] == [
        "60.00% 60 shop", "40.00% 40 [.] look_up", "20.00% 20 [.] price",
        "40.00% 40 painter", "30.00% 30 [.] look_up", "10.00% 10 [.] render"]
    assert rows(*options)[:6] == rows(*options, program=perf)[:6]
    assert rows(*options, "--percent-limit", "35")[:3] == [
        "60.00% 60 shop", "40.00% 40 [.] look_up", "40.00% 40 painter"]


def test_a_group_is_perfs(path, perf):
    options = ("report", "--stdio", "--group", "-g", "none", "--no-children", "-s", "sym",
               "-i", path)
    assert rows(*options) == ["70.00% 50.00% [.] look_up", "20.00% 25.00% [.] price",
                              "10.00% 25.00% [.] render"]
    assert rows(*options) == [" ".join(row.split()[:4]) for row in rows(*options, program=perf)]
    [table] = report("--group", "--no-children", "-s", "sym", "-i", path)["tables"]
    assert [(row["samples:cycles"], row["samples:instructions"]) for row in table["rows"]] == [
        (70, 2), (20, 1), (10, 1)]


def test_the_parent_is_the_innermost_match(path):
    options = ("--no-children", "-i", path)
    assert tally("parent", "-p", "^(price|main)", *options) == {"price": 60, "main": 40}
    assert tally("parent", "-p", "render", *options) == {"render": 40, "[other]": 60}
    assert tally("sym", "-p", "render", "-x", *options) == {"look_up": 30, "render": 10}
    assert "regular expression" in run("report", "-p", "(", status=2).err


def test_a_symbols_size_is_nms(path, program):
    listing = subprocess.check_output(["nm", "-S", program.path], text=True)
    sizes = {name: int(size, 16) for size, name in re.findall(r" (\w+) T (\w+)", listing)}
    assert set(tally("sym,symbol_size", "--no-children", "-i", path)) == {
        (name, sizes[name]) for name in ("look_up", "price", "render")}


def test_a_tracepoints_fields_are_keys():
    made = Recording(Event("disk:done", pd.USUAL | pd.RAW, type=2, config=7))
    made.tracepoints(("disk", tracepoint_format(
        7, "done", [("char owner[8]", 8, 8), ("int pid", 16, 4), ("int state", 20, 4)],
        '"owner=%s %d state=%s", REC->owner, REC->pid, REC->state ? "busy" : "idle"')))
    for owner, pid, state in ((b"a b", 5, 1), (b"a b", 6, 1), ("cé".encode(), 5, 0)):
        made.sample(raw=struct.pack("<H6x8sii4x", 7, owner, pid, state))
    data = made.file()
    assert tally("owner,state", data=data) == {("a b", "busy"): 2, ("cé", "idle"): 1}
    assert tally("common_type", data=data) == {7: 3}
    assert tally("done.pid", data=data) == {5: 2, 6: 1}
    assert run("report", "-s", "trace_fields", "--format", "csv", data=data).out.startswith(
        "event,overhead,owner,done.pid,state,")
    assert "did you mean owner" in run("report", "-s", "ownr", data=data, status=2).err


def test_deltatime_is_the_same_on_any_threads(tmp_path, perf):
    made, time = Recording(), 10**9
    for i in range(30000):
        made.sample(time=(time := time + 1000 * (i % 7)))
    path = saved(tmp_path, made.file())
    expected = [f"0.{i % 7:06}:" for i in range(30000)]
    for jobs in (1, 5):
        assert lines("time", "--deltatime", "--jobs", jobs, "-i", path) == expected
    options = ("script", "--deltatime", "-F", "tid,time", "-i", path)
    assert run(*options).out == run(*options, program=perf).out


def test_deltatime_does_not_count_from_a_record_with_no_time():
    made = Recording()
    made.comm(10, "first", time=0)
    made.sample(time=5 * 10**9)
    made.sample(time=6 * 10**9)
    out = run("script", "--deltatime", "--show-task-events", "-F", "time", data=made.file()).out
    assert [line.split()[0] for line in out.splitlines()] == ["0.000000:", "0.000000:", "1.000000:"]


def test_diff_is_report_with_a_baseline(program, tmp_path):
    saved(tmp_path, shop_recording(program, times=9).file(), "perf.data.old")
    saved(tmp_path, shop_recording(program).file())
    expected = run("report", "--baseline", "perf.data.old", cwd=tmp_path).out
    assert "-88.9%" in expected
    for names in ((), ("perf.data",), ("perf.data.old", "perf.data")):
        assert run("diff", *names, cwd=tmp_path).out == expected


def test_perfs_settings_are_defaults(path, tmp_path):
    (tmp_path / "config").write_bytes(
        b'\xef\xbb\xbf# mine\r\n[Report]\r\n\tchildren = false ; no callers\r\n'
        b'  sort_order = "sym"\r\n percent-limit=15\r\n[call-graph] print-type = none\r\n'
        b'[hist]\r\npercentage = sometimes\r\n[colors]\r\ntop = red, default\r\n')
    own = {"env": {"PERF_CONFIG": str(tmp_path / "config")}}
    assert rows("report", "-i", path, **own)[:3] == [
        "70.00% [.] look_up", "20.00% [.] price", "50.00% [.] look_up"]
    assert rows("report", "-s", "comm", "-i", path, **own)[0] == "60.00% shop"
    assert rows("report", "-s", "+comm", "-i", path, **own)[0] == "40.00% [.] look_up shop"
    assert "hist.percentage in" in run("report", "-i", path, **own).err
    assert report("-i", path, **own) == report("-i", path)
    assert run("report", "-t", ",", "-i", path, **own).out == run("report", "-t,", "-i", path).out


@pytest.mark.parametrize("text", ["[report]\nsort_order = comm,sym_from", "[buildid]\ndir = ~/x"])
def test_a_setting_that_cannot_be_used_is_ignored(path, tmp_path, text):
    (tmp_path / "config").write_text(text)
    done = run("report", "-i", path, env={"PERF_CONFIG": str(tmp_path / "config")})
    assert "config is ignored" in done.err and done.out == run("report", "-i", path).out
