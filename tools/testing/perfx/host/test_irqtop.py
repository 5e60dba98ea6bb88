# SPDX-License-Identifier: GPL-2.0
"""irqtop on this machine's own kernel."""

import collections
import json
import os
import shutil
import sys
import tempfile
import time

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


def frame_of(*arguments, **more):
    return json.loads(run("irqtop", "--format", "json", "-d", "100", *arguments, **more).out)


@needs_root
def test_bpf_is_the_default_and_loses_nothing_while_the_tool_is_stopped():
    frame = frame_of("sh", "-c", f"kill -STOP $PPID; {sys.executable} -c '{irq_bench.LOOPBACK}'; "
                     "kill -CONT $PPID")
    [row] = [row for row in frame["sources"] if row["name"] == "NET_RX"]
    assert frame["method"] in ("bpf", "kernel") and frame["lost_records"] == 0
    assert row["calls"] >= irq_bench.DATAGRAMS and row["unmeasured_calls"] == 0
    assert row["fixed_ns"] > 0 and row["raw_time_ns"] == pytest.approx(
        row["time_ns"] + row["stolen_ns"] + row["fixed_ns"] * row["calls"], rel=1e-3)


# Keeps emptying the ledger of the perfx that has started it, while a child sends datagrams.
LEDGER_EMPTIER = """
import ctypes, glob, os, re, subprocess, sys
libbpf = ctypes.CDLL("libbpf.so.1")
infos = "".join(open(path).read() for path in glob.glob(f"/proc/{os.getppid()}/fdinfo/*"))
per_cpu_array = re.search(r"(?s)map_type:.6\\n.*?map_id:.(\\d+)", infos)
ledger = libbpf.bpf_map_get_fd_by_id(int(per_cpu_array[1]))
sender = subprocess.Popen([sys.executable, "-c", sys.argv[1]])
while sender.poll() is None:
    assert libbpf.bpf_map_update_elem(ledger, bytes(4), bytes(16 * 8192), 0) == 0
"""


@needs_root
def test_a_ledger_that_falls_behind_takes_no_time_from_the_row():
    frame = frame_of("--backend", "bpf", sys.executable, "-c", LEDGER_EMPTIER, irq_bench.LOOPBACK)
    [row] = [row for row in frame["sources"] if row["name"] == "NET_RX"]
    assert row["calls"] >= irq_bench.DATAGRAMS
    assert row["fixed_ns"] * row["calls"] < row["raw_time_ns"]


@needs_root
def test_where_bpf_is_refused_tracepoints_serve_and_say_why():
    def refused(*arguments, status=0):
        return run("-o", "/dev/null", "-e", "trace=bpf", "-e", "inject=bpf:error=EPERM",
                   "-E", "LSAN_OPTIONS=detect_leaks=0", PERFX, *arguments, program="strace",
                   status=status)

    frame = json.loads(refused("irqtop", "--format", "json", "-n", "1", "-d", "0.05").out)
    if frame["method"] == "kernel":
        pytest.skip("this kernel has the patches")
    assert frame["method"] == "tracepoint" and "CAP_BPF" in " ".join(frame["notes"])
    assert "Operation not permitted" in refused("stat", "-I", "all", "--backend", "bpf", "true",
                                                status=1).err


@needs_root
@pytest.mark.parametrize("method", ["bpf", "tracepoint"])
def test_the_log_and_the_view_by_task_name_the_sender(method, tmp_path):
    sender = tmp_path / "a\x1b[2Jsender"
    sender.symlink_to(sys.executable)
    start = time.time()
    frame = frame_of("--backend", method, "-I", "softirq:NET_RX", "--by-task", "--slower-than",
                     "1ns", sender, "-S", "-c",
                     irq_bench.LOOPBACK.replace(str(irq_bench.DATAGRAMS), "300"))
    name = r"a\x1b[2Jsender"
    calls = [call for call in frame["slow_calls"] if call["comm"] == name]
    [task] = [task for task in frame["tasks"] if task["comm"] == name]
    # Another's packet can arrive while the sender runs, and its own can be left to ksoftirqd.
    assert task["calls"] >= len(calls) >= 250 and task["tid"] == calls[0]["tid"]
    assert all(start < call["time"] < time.time() and call["name"] == "NET_RX" for call in calls)
    assert task["max_ns"] <= max(call["duration_ns"] for call in calls)


@needs_root
def test_the_calibration_is_charged_to_no_task():
    frame = frame_of("--backend", "bpf", "--by-task", "-I", "softirq:HI,softirq:TIMER", "true")
    # The stand-in passes for TIMER, dozens of times, and the real one comes with the tick at most.
    assert sum(task["calls"] for task in frame["tasks"]) <= (
        2 + 1000 * frame["interval"]) * frame["cpu_count"]


@needs_root
def test_record_uses_bpf_with_its_default_event(tmp_path):
    done = run("record", "--backend", "bpf", "-I", "softirq:NET_RX", "-o", tmp_path / "out", "true")
    assert "by the bpf method" in done.err


@needs_root
def test_the_tool_keeps_off_the_watched_cpu_and_its_command_does_not():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("there is only one CPU")
    show = "import os; print(*(sorted(os.sched_getaffinity(pid)) for pid in (os.getppid(), 0)))"
    done = run("stat", "-r", "2", "-I", "all", "-e", "cpu-clock", "-C", str(cpus[0]),
               sys.executable, "-S", "-c", show)
    assert done.out.splitlines() == [f"{cpus[1:]} {cpus}"] * 2


@needs_root
def test_every_row_of_proc_is_shown_even_if_its_count_starts_again(tmp_path):
    def table(name, *counts):
        (tmp_path / name).write_text(
            "  CPU0\n 50: {} MSI 1-edge  net0\nHYP: {}  Hypervisor callback\n".format(*counts))

    table("now", 3_000_000_000, 1000)
    table("later", 9, 51000)
    script = (f"cd {tmp_path}; mount --bind now /proc/interrupts && "
              "exec $0 irqtop -d 100 --format json cp later now")
    frame = json.loads(run("-Urm", "sh", "-c", script, PERFX, program="unshare").out)
    calls = {row["name"]: row["calls"] for row in frame["sources"]}
    assert (calls["net0"], calls["HYP"]) == (9, 50000)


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
        screen.showing("The slowest calls since the start")
        screen.press("C-c")
        screen.showing(lambda lines: not any("The slowest" in line for line in lines))


@pytest.mark.parametrize("arguments,cause", [
    ("-e page-faults", "only to tasks"), ("-I softirq:nope", "there is no softirq"),
    ("-C 9999", "offline or does not exist"), ("-s nope", "no column"),
    ("--slower-than 100", "with its unit"), ("--slower-than 0us", "above 0"),
    ("--by-task --format openmetrics", "each task would be a new series")])
def test_bad_options(arguments, cause):
    assert cause in run("irqtop", "-n", "1", *arguments.split(), status=2).err
