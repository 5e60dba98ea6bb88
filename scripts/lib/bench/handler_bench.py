# SPDX-License-Identifier: GPL-2.0
"""What watching handlers costs a workload on this machine, beside bcc's hardirqs and softirqs.

The truth is how much more CPU time the workload takes for each datagram. Each round runs it alone
and then under each tool, so that a machine whose speed drifts favours none.
"""

import contextlib
import json
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, Sequence

from lib import debian
from lib.bench.timing import SHARED, verdict
from lib.cache import BUILD
from lib.steps import Failure

ROUNDS = 41
DATAGRAMS = 20_000
READS = 3000
STAT = "stat -j --cost -e cpu-clock -I softirq:NET_RX"
TOP = "irqtop --format json -d 100"
# Each tool's options, and the most that it may slow the workload by.
TOOLS = {"stat -I": (STAT, 1.15), "irqtop": (TOP, 1.25),
         "stat -I, by tracepoints": (f"{STAT} --backend tracepoint", None),
         "irqtop, by tracepoints": (f"{TOP} --backend tracepoint", None)}
BCC = "hardirqs and softirqs"


def run(command: Sequence[str | Path]) -> tuple[float, list[dict[str, Any]]]:
    """The workload's own figure, and the objects that the tool printed."""
    lines = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                           check=True).stdout.splitlines()
    return (next(float(line) for line in lines if line.isdigit()),
            [json.loads(line) for line in lines if line.startswith("{")])


def stated_cost(said: Sequence[dict[str, Any]]) -> float:
    return float(sum(one["cost"]["estimated_total_ns"] if "sources" in one
                     else one.get("estimated-ns", 0) for one in said))


def is_attached(pid: int) -> bool:
    """Each of bcc's tools has a link for the entry and one for the exit."""
    with contextlib.suppress(FileNotFoundError):
        return sum("link_type" in info.read_text()
                   for info in Path(f"/proc/{pid}/fdinfo").iterdir()) >= 2
    return False


@contextlib.contextmanager
def under_bcc() -> Iterator[None]:
    tools = [subprocess.Popen([debian.program("libbpf-tools", f"usr/sbin/{name}")],
                              stdout=subprocess.DEVNULL) for name in ("hardirqs", "softirqs")]
    try:
        while not all(tool.poll() is not None or is_attached(tool.pid) for tool in tools):
            time.sleep(0.1)
        yield
    finally:
        for tool in tools:
            tool.send_signal(signal.SIGINT)
        if any([tool.wait() for tool in tools]):
            raise Failure("bcc's tools do not run here", "they need root, and a kernel with BTF")


def slowdown(perfx: Path, load: Path) -> None:
    workload = ["taskset", "-c", "0", str(load), "udp", str(DATAGRAMS)]
    ratios: dict[str, list[float]] = {name: [] for name in (*TOOLS, BCC)}
    stated: dict[str, list[float]] = {name: [] for name in TOOLS}
    for _ in range(ROUNDS):
        for name, (options, _limit) in TOOLS.items():
            alone = run(workload)[0]
            slowed, said = run([perfx, *options.split(), *workload])
            ratios[name].append(slowed / alone)
            stated[name].append(stated_cost(said) / DATAGRAMS / alone)
        alone = run(workload)[0]
        with under_bcc():
            ratios[BCC].append(run(workload)[0] / alone)

    print(f"\nCPU time for a loopback datagram, as a ratio to none watching; median of {ROUNDS}\n")
    print(f"  {'':26}{'true':>6}{'stated':>8}{'of the truth':>14}")
    for name, series in ratios.items():
        truth = statistics.median(series)
        line = f"  {name:26}{truth:6.2f}"
        if name in TOOLS:
            own, limit = statistics.median(stated[name]), TOOLS[name][1]
            line += f"{1 + own:8.2f}{own / (truth - 1):14.0%}"
            if limit:
                line += (f"   at most {limit}: {verdict(truth <= limit)}; within a quarter: "
                         f"{verdict(abs(own / (truth - 1) - 1) <= 0.25)}")
        print(line)


def disk_means(perfx: Path, load: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=BUILD) as file:
        file.write(bytes(1 << 20))
        file.flush()
        workload = [str(load), "disk", str(READS), file.name]

        def busiest(*options: str) -> dict[str, Any]:
            [frame] = run([perfx, *TOP.split(), *options, *workload])[1]
            row: dict[str, Any] = max((row for row in frame["sources"] if row["kind"] == "irq"),
                                      key=lambda row: int(row["calls"]))
            return row

        irq = str(busiest()["irq"])
        means: dict[str, list[float]] = {"irqtop": [], "irqtop -I": [], "stat -I": []}
        for _ in range(ROUNDS):
            means["irqtop"].append(busiest()["mean_ns"])
            means["irqtop -I"].append(busiest("-I", irq)["mean_ns"])
            means["stat -I"].append(run([perfx, "stat", "-j", "-e", "cpu-clock", "--irq", irq,
                                         *workload])[1][-1]["per-call"])
    print(f"\nThe mean of the disk's handler, IRQ {irq}, under direct reads; median of {ROUNDS}\n")
    medians = {name: statistics.median(series) for name, series in means.items()}
    for name, mean in medians.items():
        print(f"  {name:26}{mean:6.0f} ns")
    print(f"  Within 15%: {verdict(max(medians.values()) <= 1.15 * min(medians.values()))}")


def show(perfx: Path, _: Path) -> None:
    source = SHARED / "workloads/irq-load.c"
    if not source.exists():
        print(f"\nSkipped: the handlers' benchmark needs {source}")
        return
    load = BUILD / "irq-load"
    subprocess.run(["gcc", "-O2", source, "-o", load], check=True)
    slowdown(perfx, load)
    disk_means(perfx, load)
