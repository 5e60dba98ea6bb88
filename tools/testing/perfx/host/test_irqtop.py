# SPDX-License-Identifier: GPL-2.0
"""irqtop on this machine's own kernel."""

import collections
import json
import shutil
import sys
import tempfile

import pytest
from build import PERFX
from lib.bench import irq_bench
from reading import run
from recorder import needs_root
from screen import terminal


@needs_root
def test_calls_agree_with_proc_under_disk_and_loopback_load(perfx):
    agreement = irq_bench.agreement(perfx)
    assert agreement["NET_RX"].inner >= 1000
    for name, found in agreement.items():
        # Other interrupts do not wait for us, so /proc is read from inside the run and outside.
        assert 0.99 * found.inner - 2 <= found.calls <= 1.01 * found.outer + 2, name


@needs_root
def test_a_loss_is_reported_and_the_calls_stay_right():
    script = f"kill -STOP $PPID; {sys.executable} -c '{irq_bench.LOOPBACK}'; kill -CONT $PPID"
    frame = json.loads(run("irqtop", "--backend", "tracepoint", "--mmap-pages", "1", "--format",
                           "json", "-d", "100", "sh", "-c", script).out)
    [row] = [row for row in frame["sources"] if row["name"] == "NET_RX"]
    assert frame["lost_records"] > 1000 and "records were lost" in " ".join(frame["notes"])
    assert row["calls"] >= irq_bench.DATAGRAMS > row["calls"] - row["unmeasured_calls"]


@needs_root
def test_each_interval_is_a_line_whose_figures_add_up():
    frames = [json.loads(line) for line in run("irqtop", "--format", "json", "-n", "3", "-d",
                                               "0.2").out.splitlines()]
    assert len(frames) == 3 and all(frame["cost"]["tool_ns"] > 0 for frame in frames)
    kinds = collections.Counter()
    for row in (row for frame in frames for row in frame["sources"]):
        kinds[row["kind"]] += 1
        assert sum(cpu["calls"] for cpu in row["cpus"]) == row["calls"]
        if row["max_ns"] and not row["unmeasured_calls"]:
            assert sum(bucket["calls"] for bucket in row["histogram"]) == row["calls"]
            assert row["p99_ns"] <= row["max_ns"] <= row["time_ns"] <= row["max_ns"] * row["calls"]
    assert kinds["softirq"] and set(kinds) <= {"irq", "softirq", "thread", "vector"}


@needs_root
def test_anybody_gets_the_calls():
    with tempfile.TemporaryDirectory() as directory:
        shutil.chown(directory, "nobody")
        done = run("--reuid=nobody", "--clear-groups", shutil.copy(PERFX, directory),
                   "irqtop", "--format", "json", "-n", "1", "-d", "0.3", program="setpriv")
    frame = json.loads(done.out)
    if frame["method"] != "procfs":
        pytest.skip("this machine lets anybody count")
    assert frame["sources"][0]["calls"] > 0 and frame["sources"][0]["time_ns"] is None
    assert frame["notes"][0].startswith("Only calls can be shown: no permission")


@needs_root
def test_the_live_screen(tmp_path):
    with terminal(tmp_path, PERFX, "irqtop", "-d", "0.3") as screen:
        lines = screen.showing(" softirq ")
        assert lines[2].startswith("Own cost") and lines[3].split()[:2] == ["NAME", "KIND"]
        screen.press("/", "softirq", "Enter", "Enter")
        screen.showing("Calls by their time")
        screen.press("C-c")
        screen.showing(lambda lines: not any("Calls by" in line for line in lines))


@pytest.mark.parametrize("arguments,cause", [
    ("-e page-faults", "only to tasks"), ("-I softirq:nope", "there is no softirq"),
    ("-C 9999", "offline or does not exist"), ("-s nope", "no column")])
def test_bad_options(arguments, cause):
    assert cause in run("irqtop", "-n", "1", *arguments.split(), status=2).err
