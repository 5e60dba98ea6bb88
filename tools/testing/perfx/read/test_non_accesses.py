# SPDX-License-Identifier: GPL-2.0
"""The memory views on IBS and on Intel's auxiliary leader, which also sample what is no access."""

import functools
import json

import ibs_data as ibs
import pytest
from perf_data import Event, Recording
from reading import report, run, saved
from test_html import data_of

NOTE = "Samples that are no memory accesses, and were left out: {}."
HEAP = 0x100000


@functools.cache
def zen(others=6000, misses=20):
    """4,000 accesses, of which 20 loads from DRAM take 300 cycles each, among 10,000 samples."""
    made = Recording(ibs.IBS_OP)
    made.extras(snapshot=[])
    for _ in range(misses):
        ibs.access(made, ibs.DRAM, HEAP, 300)
    for n in range(4000 - misses):
        ibs.access(made, ibs.L1, HEAP + 64, store=n < 1000)
    for _ in range(others):
        ibs.other_operation(made, ip=0x7000)
    return made.file()


def sapphire_rapids(auxiliary=7):
    """The leader's samples have no data source, but PEBS gives them an address and a latency."""
    made = Recording(Event("cpu/mem-loads-aux/", ibs.FIELDS, type=4, config=0x8203),
                     Event("cpu/mem-loads,ldlat=30/", ibs.FIELDS, type=4, config=0x1cd),
                     Event("cpu/mem-stores/", ibs.FIELDS, type=4, config=0x2cd))
    for _ in range(3):
        ibs.access(made, ibs.DRAM, HEAP, 200, event=1)
    for n in range(4):
        ibs.access(made, ibs.L1, HEAP, store=True, event=2, ip=0x1000 + (n == 0))
    for _ in range(auxiliary):
        made.sample(0x7000, addr=HEAP + 4096, phys=0x9000, weight=13, data_src=ibs.NOT_AVAILABLE)
    return made.file()


def mem(data, *options):
    done = run("mem", "report", "--strict", "--format", "json", *options, data=data)
    assert done.err == ""
    return json.loads(done.out)


def levels(summary):
    return {row["name"]: (row["samples"], row["period"], row["overhead"])
            for row in summary["tables"][0]["rows"] if row["group"] == "level"}


def test_the_summary_invents_no_latency():
    text = run("mem", "report", "--summary", data=zen())
    assert "Accesses: 4000 (3000 loads, 1000 stores), 6000 cycles of latency" in text.out
    assert NOTE.format(6000) in text.out and text.err == ""
    summary = mem(zen(), "--summary")
    assert levels(summary) == {"load, RAM hit": (20, 6000, 100), "load, L1 hit": (2980, 0, 0),
                               "store, L1 hit": (1000, 0, 0)}
    assert (summary["non_access_samples"], summary["losses"]) == (6000, {})


@pytest.mark.parametrize("options", [[], ["-p"], ["-s", "mem"], ["-s", "phys_page"], ["--summary"],
                                     ["--shared"]], ids=str)
@pytest.mark.parametrize("make,count", [(zen, 6000), (sapphire_rapids, 7)])
def test_a_view_is_the_same_without_them(make, count, options):
    whole, pure = mem(make(count), *options), mem(make(0), *options)
    assert whole["tables"] == pure["tables"] and whole["non_access_samples"] == count
    assert NOTE.format(count) in whole["notes"] and "non_access_samples" not in pure


def test_a_latency_of_0_weighs_nothing():
    [table] = mem(zen(), "-s", "mem")["tables"]
    assert [(row["mem"], row["samples"], row["period"]) for row in table["rows"]] == [
        ("RAM hit", 20, 6000), ("L1 hit", 3980, 0)]


def test_an_event_with_no_latencies_still_has_shares():
    loads, stores = mem(sapphire_rapids(), "-s", "sym")["tables"]
    assert loads["period"] == 600 and [row["overhead"] for row in stores["rows"]] == [75, 25]
    assert levels(mem(sapphire_rapids(), "--summary")) == {"load, RAM hit": (3, 600, 100),
                                                           "store, L1 hit": (4, 0, 0)}


@pytest.mark.parametrize("make,count", [(zen, 6000), (sapphire_rapids, 7)])
def test_the_dump_and_the_pages_leave_them_out(make, count):
    whole, pure = (run("mem", "report", "-D", "-p", "--strict", data=make(n)) for n in (count, 0))
    assert whole.out == pure.out and NOTE.format(count) in whole.err

    def sections(command, n):
        page = data_of(run(*command, "--format", "html", data=make(n)).out)
        return {section["id"]: section for section in page["sections"]}

    for command, ids in (["mem", "report"], "tables flame latency heat"), (
            ["c2c", "report"], "flame latency heat"), (["report"], "latency heat"):
        whole, pure = sections(command, count), sections(command, 0)
        assert [whole[name] for name in ids.split()] == [pure[name] for name in ids.split()]


def test_a_plain_report_keeps_them():
    assert report(data=zen())["tables"][0]["samples"] == 10000


def test_a_baseline_compares_only_accesses(tmp_path):
    before = saved(tmp_path, zen(others=100, misses=10))
    [table] = mem(zen(), "--baseline", before, "-s", "mem")["tables"]
    assert [(row["mem"], row["baseline_period"], row["period"]) for row in table["rows"]] == [
        ("RAM hit", 3000, 6000), ("L1 hit", 0, 0)]


def test_the_neighbouring_core_complex_is_on_the_same_node():
    made = Recording(ibs.IBS_OP)
    for level, count in (ibs.OWN_CCX, 1), (ibs.NEAR_CCX, 2), (ibs.FAR_CCX, 4):
        for _ in range(count):
            ibs.access(made, level, HEAP, 100, modified=True)
    totals = json.loads(run("c2c", "report", "--format", "json", data=made.file()).out)["totals"]
    assert (totals["lcl_hitm"], totals["rmt_hitm"]) == (3, 4)
    assert (totals["load_llc"], totals["load_remote_cache"]) == (3, 4)
    rows = mem(made.file(), "--summary")["tables"][0]["rows"]
    assert {row["name"]: row["samples"] for row in rows if row["group"] == "node"} == {
        "local or cached": 3, "remote": 4}
    for rows, key in (rows, "name"), (mem(made.file(), "-s", "mem")["tables"][0]["rows"], "mem"):
        assert [row["samples"] for row in rows if "Remote" in row[key]] == [4]
