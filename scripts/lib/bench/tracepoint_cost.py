# SPDX-License-Identifier: GPL-2.0
"""What `record` and `stat` say that a tracepoint costs, beside the true slowdown on this machine.

The truth is how much more CPU time the workload takes, as wait4() tells it.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from lib.cache import BUILD

EVENT = "raw_syscalls:sys_enter"
RUNS = 5
LOOP = """
#include <stdlib.h>
#include <unistd.h>
__attribute__((noinline)) void descend(int frames) {
    if (frames > 0) descend(frames - 1);
    for (int i = 0; frames == 0 && i < 300000; i++) getppid();
}
int main(int count, char** words) { descend(atoi(words[count - 1])); }
"""
TIMER = """import os, sys
usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2]
print((usage.ru_utime + usage.ru_stime) * 1e9)"""


def timed(tool: list[str], workload: list[str], directory: str) -> tuple[float, str]:
    done = subprocess.run([*tool, sys.executable, "-S", "-c", TIMER, *workload], cwd=directory,
                          capture_output=True, text=True, check=True)
    return float(done.stdout), done.stderr


def trial(command: str, workload: list[str], directory: str) -> tuple[float, float]:
    """The true slowdown as a part of the workload's time, and the estimate as a part of that."""
    perfx = str(BUILD / "perfx")
    alone, _ = timed([], workload, directory)
    slowed, said = timed([perfx, *command.split(), "-e", EVENT], workload, directory)
    if command.startswith("stat"):
        estimate = sum(json.loads(line).get("estimated-ns", 0) for line in said.splitlines())
    else:
        estimate = json.loads(subprocess.run(
            [perfx, "report", "--cost", "--format", "json"], cwd=directory, capture_output=True,
            check=True).stdout)["cost"]["estimated_total_ns"]
    return slowed / alone - 1, estimate / (slowed - alone)


def show() -> None:
    print(f"\nThe cost of {EVENT} on this machine: the true slowdown, and the estimate\n")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "loop.c").write_text(LOOP)
        subprocess.run(["gcc", "-O0", "loop.c", "-o", "loop"], cwd=directory, check=True)
        workloads = {"dd bs=1": "dd if=/dev/zero of=/dev/null bs=1 count=150000 status=none",
                     "a loop, 2 frames deep": "./loop 0", "a loop, 42 frames deep": "./loop 40"}
        for name, workload in workloads.items():
            for command in "stat -j --cost", "record", "record --call-graph fp":
                trials = [trial(command, workload.split(), directory) for _ in range(RUNS)]
                truth, estimate = map(statistics.median, zip(*trials))
                print(f"  {name:26}{command:24}{truth:7.0%}{estimate:7.0%}")
