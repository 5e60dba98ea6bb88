# SPDX-License-Identifier: GPL-2.0
"""What profiling cost, as this machine sees it."""

import json
import re
import struct

import pytest
from perf_data import Event, Recording
from reading import report, run, saved
from recorder import FAULTS, needs_root, record, samples_said

LOOP = ("sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done")
LINE = r"\[ perfx record: profiling cost (about )?[\d.]+% of CPU time \(.*estimated.*\) \]"


def cost_of(directory):
    return report("--cost", "-i", directory / "perf.data")


def test_record_ends_with_the_cost(tmp_path):
    done = record(tmp_path, "-e", "cpu-clock", *LOOP)
    assert re.fullmatch(LINE, done.err.splitlines()[-1])
    document = cost_of(tmp_path)
    cost = document["cost"]
    assert cost["samples"] >= samples_said(done) > 0
    assert 0 < cost["estimated_total_ns"] < cost["cpu_time_ns"] and cost["tool_ns"] > 0

    for table in document["tables"]:
        parts = [(row["measured_ns"] or 0) + (row["estimated_ns"] or 0) for row in table["rows"]]
        assert sum(parts) == cost["estimated_total_ns"], table["event"]
    assert [table["event"] for table in document["tables"]] == ["kind", "cpu", "time"]
    text = run("report", "--cost", cwd=tmp_path).out
    assert done.err.split("profiling cost ")[1].rstrip(" ]\n") in text


@pytest.mark.parametrize("options,is_told,is_stored", [
    (["-q"], False, True), (["-q", "--cost"], True, True), (["--no-cost"], False, False)])
def test_who_is_told(tmp_path, options, is_told, is_stored):
    assert bool(re.search(LINE, record(tmp_path, *FAULTS, *options, "true").err)) == is_told
    assert (cost_of(tmp_path)["cost"]["tool_ns"] is not None) == is_stored


def test_a_pipe_has_the_cost_where_perf_skips_it(tmp_path, perf):
    done = record(tmp_path, *FAULTS, "-o", "-", "true")
    assert re.search(LINE, done.err)
    theirs = run("script", "-F", "ip", data=done.stdout, program=perf).out
    assert len(theirs.split()) == samples_said(done)
    assert report("--cost", data=done.stdout)["cost"]["samples"] >= samples_said(done)


@needs_root
def test_a_budget_thins_a_clock_and_perf_agrees_on_the_periods(tmp_path, perf):
    record(tmp_path, "-C", "0", "-e", "cpu-clock", "-c", "20000", "--max-cost", "1%",
           "taskset", "1", *LOOP)
    periods = [int(word) for word in run("script", "-F", "period", program=perf,
                                         cwd=tmp_path).out.split()]
    assert min(periods) > 20000
    assert sum(periods) == report("-i", tmp_path / "perf.data")["tables"][0]["period"]
    assert cost_of(tmp_path)["cost"]["budget_ppm"] == 10000


@pytest.mark.parametrize("arguments,cause", [
    ("--max-cost 2% true", "inherited"), ("--max-cost 2% -p 1", "whole CPUs"),
    ("-a --max-cost 0 true", "cannot be"), ("-a --max-cost 101% true", "cannot be"),
    ("-a --max-cost two true", "cannot be"), ("-a --max-cost 2 --no-cost true", "declines"),
    ("-a --max-cost 2 -e page-faults -c 10 true", "period is fixed")])
def test_budgets_that_cannot_work(tmp_path, arguments, cause):
    assert cause in record(tmp_path, *arguments.split(), status=2).err
    assert not (tmp_path / "perf.data").exists()


def test_throttled_time_is_shown_and_the_totals_flagged(tmp_path):
    throttle, unthrottle = 5, 6
    recording = Recording(Event())
    for kind, time, stream in ((throttle, 1e6, 7), (throttle, 2e6, 8), (unthrottle, 4e6, 7),
                               (unthrottle, 4e6, 8), (unthrottle, 5e6, 9),
                               # Its task slept, and a tick is at most 10 ms.
                               (throttle, 6e6, 7), (unthrottle, 9e9, 7)):
        recording.side_band(kind, struct.pack("<3Q", int(time), 1, stream))
    done = run("report", "--cost", "--format", "json", "-i", saved(tmp_path, recording.file()))
    cost = json.loads(done.out)["cost"]
    assert (cost["throttles"], cost["throttled_ns"]) == (3, 3e6 + 2e6 + 10e6)
    assert cost["estimated_total_ns"] is None and "throttling has biased" in done.err


def test_stat_in_each_format():
    def stat(*options):
        return run("stat", "--cost", "-e", "task-clock", *options, "true").err.splitlines()

    assert any(re.match(r" Counting cost .*% of CPU time", line) for line in stat())
    assert [json.loads(line).get("cost") for line in stat("-j")] == [None, "multiplexing", "perfx"]
    assert [line.split(",")[1] for line in stat("-x,") if line.startswith("# cost,")] == [
        "multiplexing", "perfx"]


@needs_root
def test_the_hits_of_a_counted_tracepoint_have_a_cost():
    done = run("stat", "-j", "--cost", "-e", "raw_syscalls:sys_enter", "dd", "if=/dev/zero",
               "of=/dev/null", "bs=1", "count=5000", "status=none")
    count, *costs = map(json.loads, done.err.splitlines())
    [hits] = [row for row in costs if row["cost"] == "hits"]
    assert hits["count"] == float(count["counter-value"]) > 10000 and hits["estimated-ns"] > 0


@needs_root
def test_what_cannot_be_estimated_is_named(tmp_path):
    options = "-e", "sched:sched_switch", "--filter", "prev_pid == 1", "true"
    for error in record(tmp_path, *options).err, run("stat", "--cost", *options).err:
        assert re.search("cost at least .*not estimated: the hits that a filter rejects", error)
    assert "a filter rejects" in cost_of(tmp_path)["cost"]["not_estimated"]


def test_the_share_is_of_the_cpu_time_of_the_workload_and_its_children(tmp_path):
    record(tmp_path, "-e", "{task-clock,cs}", "-c", "100000", "sh", "-c",
           "for i in $(seq 50); do /bin/true; done")
    cost = cost_of(tmp_path)["cost"]
    sampled = report("-i", tmp_path / "perf.data")["tables"][0]["period"]
    assert sampled <= cost["cpu_time_ns"] - cost["tool_ns"] <= 2 * cost["elapsed_ns"]
