# SPDX-License-Identifier: GPL-2.0
"""What the recorder costs and loses, beside upstream perf with the same options."""

import dataclasses
import json
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from lib.steps import Failure

ROUNDS = 5
COMPUTE = "head -c 20M /dev/urandom | gzip >/dev/null"
FAULTS = "for i in $(seq 8); do dd if=/dev/zero of=/dev/null bs=200M count=1 status=none; done"
CALLS = "dd if=/dev/zero of=/dev/null bs=1 count=500000 status=none"
SETTINGS = (("-e cpu-clock --call-graph fp", COMPUTE),
            ("-e cpu-clock --call-graph fp -F 20000 -z", COMPUTE),
            ("-e minor-faults -c 1 -d --phys-data", FAULTS),
            ("-e raw_syscalls:sys_enter", CALLS),
            ("-e raw_syscalls:sys_enter -B --no-bpf-event", CALLS))


@dataclasses.dataclass(frozen=True)
class Outcome:
    cpu_seconds: float
    samples: int
    lost: int
    # Those of them that the recorder says found a buffer full. Only perfx tells.
    for_room: int


def _record(tool: Path, perfx: Path, options: str, work: str, directory: Path) -> Outcome:
    """The work is not the recorder's child, so its time is not in the recorder's."""
    # One for each CPU, so that the recorder has to compete.
    script = "read _; " + f"({work}) & " * len(os.sched_getaffinity(0)) + "wait"
    path = directory / "perf.data"
    path.unlink(missing_ok=True)
    messages = directory / "messages"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE) as workload, \
            messages.open("w") as stderr:
        # perf mounts tracefs for all to see if it is not mounted.
        recorder = subprocess.Popen(
            ["unshare", "-m", tool, "--buildid-dir", directory / f"cache-{tool.name}", "record",
             *options.split(), "-m", "128", "-p", str(workload.pid), "-o", path, "sh", "-c",
             "echo; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)
        assert recorder.stdin and recorder.stdout
        started = recorder.stdout.readline()
        workload.communicate(b"\n")
    recorder.stdin.close()
    _, status, usage = os.wait4(recorder.pid, 0)
    recorder.returncode = status
    if not started or not path.exists():
        raise Failure(f"`{tool.name} record {options}` failed", "run it to see why")

    result = json.loads(subprocess.check_output(
        [perfx, "report", "--format", "json", "--no-children", "-g", "none", "-s", "comm", "-i",
         path], stderr=subprocess.DEVNULL))
    full = re.search(r"(\d+) records were lost because a buffer was full", messages.read_text())
    return Outcome(usage.ru_utime + usage.ru_stime,
                   sum(row["samples"] for table in result["tables"] for row in table["rows"]),
                   # perf records one loss in both ways.
                   max(result["losses"].get(kind, 0) for kind in ("lost_records", "lost_samples")),
                   int(full[1]) if full else 0)


def cost(perfx: Path, perf: Path) -> None:
    if os.geteuid():
        print("\nThe recorder is measured only as root.")
        return
    print(f"\n`record -m 128 -p` with every CPU busy; CPU seconds and thousands of samples, median "
          f"of {ROUNDS}; lost samples, sum\n")
    print(f"  {'':46}{'CPU':>14}{'ratio':>7}{'samples':>14}{'lost':>18}{'buffer':>9}   target")
    print(f"  {'':46}{'perfx':>7}{'perf':>7}{'':7}{'perfx':>7}{'perf':>7}{'perfx':>9}{'perf':>9}"
          f"{'full':>9}")
    with tempfile.TemporaryDirectory() as directory:
        for options, work in SETTINGS:
            rounds = [[_record(tool, perfx, options, work, Path(directory))
                       for tool in (perfx, perf)] for _ in range(ROUNDS)]
            tools = list(zip(*rounds))
            cpu = [statistics.median(run.cpu_seconds for run in runs) for runs in tools]
            samples = [statistics.median(run.samples for run in runs) / 1000 for runs in tools]
            lost = [sum(run.lost for run in runs) for runs in tools]
            for_room = sum(run.for_room for run in tools[0])
            print(f"  {options:46}{cpu[0]:7.3f}{cpu[1]:7.3f}{cpu[0] / cpu[1]:7.2f}"
                  f"{samples[0]:7.0f}{samples[1]:7.0f}{lost[0]:9}{lost[1]:9}{for_room:9}   "
                  f"{'met' if cpu[0] <= cpu[1] and for_room == 0 else 'MISSED'}")
    print("\n  Target: no more CPU time than perf, and no sample lost to a full buffer.\n"
          "  The kernel dropped the rest of perfx's lost samples while there was room.")
