# SPDX-License-Identifier: GPL-2.0
"""irqtop on this machine: does it agree with /proc, and what does it take?"""

import collections
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from lib.cache import BUILD

DATAGRAMS = 20000
LOOPBACK = ("import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.bind((\"127.0.0.1\", 0)); "
            f"[(s.sendto(bytes(1), s.getsockname()), s.recv(1)) for _ in range({DATAGRAMS})]")
COUNTS = "cat /proc/interrupts /proc/softirqs"
IDLE_SECONDS = 10


@dataclass(frozen=True)
class Agreement:
    calls: int
    # By /proc, between two moments inside the run and two outside it.
    inner: int
    outer: int


def _counts(text: str) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    cpus = 0
    for words in map(str.split, text.splitlines()):
        if words[0].startswith("CPU"):
            cpus = len(words)
        else:
            counts[words[0].rstrip(":")] = sum(map(int, words[1:1 + cpus]))
    return counts


def agreement(perfx: Path) -> dict[str, Agreement]:
    """By an IRQ's number or another source's name, for those that irqtop shows."""
    scratch = BUILD / "direct"
    load = (f"{COUNTS}; echo ==; dd if=/dev/zero of={scratch} bs=4k count=10000 oflag=direct "
            f"status=none & {sys.executable} -c '{LOOPBACK}'; wait; {COUNTS}")
    before = _counts(subprocess.getoutput(COUNTS))
    done = subprocess.run([perfx, "irqtop", "--format", "json", "-d", "0.2", "sh", "-c", load],
                          capture_output=True, text=True, check=True)
    outer = _counts(subprocess.getoutput(COUNTS)) - before
    scratch.unlink(missing_ok=True)
    start, end = map(_counts, done.stderr.split("==\n"))
    calls: collections.Counter[str] = collections.Counter()
    for frame in map(json.loads, done.stdout.splitlines()):
        # Each handler of a shared line has all its calls.
        calls.update({str(row["irq"] or row["name"]): row["calls"] for row in frame["sources"]
                      if row["kind"] != "thread"})
    # arm64's IPIs have numbers, and /proc has only their names.
    return {name: Agreement(count, (end - start)[name], outer[name])
            for name, count in calls.items() if name in before}


def show(perfx: Path, _: Path) -> None:
    print("\nirqtop on this machine, under disk and loopback load\n")
    print(f"  {'':10}{'irqtop':>8}{'/proc, inside the run':>24}{'and outside':>14}")
    for name, found in sorted(agreement(perfx).items(), key=lambda item: -item[1].calls):
        print(f"  {name:10}{found.calls:8}{found.inner:24}{found.outer:14}")
    frames = [json.loads(line) for line in subprocess.check_output(
        [perfx, "irqtop", "--format", "json", "-n", str(IDLE_SECONDS)], text=True).splitlines()]
    for what, key in (("itself", "tool_ns"), ("in the kernel, estimated", "estimated_total_ns")):
        share = sum(frame["cost"][key] for frame in frames) / IDLE_SECONDS / 1e9
        print(f"  Idle, {what}: {share:.3%} of a CPU")
