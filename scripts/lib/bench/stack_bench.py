# SPDX-License-Identifier: GPL-2.0
"""Whether stacks are whole, and what recording and reading them costs beside perf's DWARF mode."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Sequence

from lib.arch import ARCHES
from lib.bench import stack_programs
from lib.bench.stack_answers import (THREAD_ENTRIES, check_inlined_calls, differences,
                                     reaches_its_entry, stacks_of)
from lib.bench.stack_programs import WORDS, Workload
from lib.bench.timing import ROUNDS, Command, peak_mb, seconds, verdict
from lib.cache import REPO
from lib.guest import machine, userland
from lib.series import linux
from lib.steps import Failure

DWARF = ("--call-graph", "dwarf")
USER_CLOCK = ("-e", "cpu-clock:u")
# It prints the seconds that its arguments took, which leaves the recorder's start and end out.
TIMER = [sys.executable, "-c", "import subprocess, sys, time; start = time.perf_counter();"
         "subprocess.call(sys.argv[1:]); print('took', time.perf_counter() - start)"]


def _record(tool: Path, options: Sequence[str], workload: Workload, name: str = "perf") -> Path:
    path = Path(f"{name}.data").resolve()
    path.unlink(missing_ok=True)
    subprocess.run([tool, "record", "-N", "-o", path, *options, *workload.options, "--",
                    *workload.command], check=True, capture_output=True)
    return path


def _whole_stacks(perfx: Path, perf: Path, workloads: list[Workload]) -> None:
    print("\nStacks of `record -g` that reach their thread's entry; target: 99%")
    print("Then perf's own recording, as perfx and perf 7.3 unwind it\n")
    for workload in workloads:
        stacks = stacks_of(perfx, _record(perfx, ["-g"], workload), "--no-inline").values()
        share = sum(map(reaches_its_entry, stacks)) / len(stacks)
        path = _record(perf, [*USER_CLOCK, *DWARF], workload)
        found = differences(*(stacks_of(tool, path, "--no-inline") for tool in (perfx, perf)))
        print(f"  {workload.name:14}{share:8.2%} of {len(stacks):<6}{verdict(share >= 0.99):7}"
              + "; ".join(f"{count} {how}" for how, count in found.items()))


def _in_the_guest(directory: Path) -> None:
    arch = ARCHES["arm64"]
    subprocess.check_call([f"{arch.cross_compile}gcc", "-O2", "-fomit-frame-pointer", "-pthread",
                           REPO / "tools/testing/perfx/support/known_stacks.c", "-o", "known"])
    done = machine.capture(machine.Guest(arch, share=directory),
                           "cd /tmp; perfx record -q -g $OLDPWD/known 100 plain signal thread 100;"
                           "perfx script -F ip,sym,dso")
    lasts = [stack.strip().splitlines()[-1].split()[1:] for stack in done.stdout.split("\n\n")
             if stack.strip()]
    # The guest's C library has no name for the function that starts a thread.
    share = sum(name in {"_start", *THREAD_ENTRIES} or (name == "[unknown]" and "/l" in binary)
                for name, binary, *_ in lasts) / len(lasts)
    print(f"  {'C, arm64 guest':14}{share:8.2%} of {len(lasts):<6}{verdict(share >= 0.99)}")


def _cost(perfx: Path, perf: Path) -> None:
    work = [*TIMER, "./words-GCC", "100"]
    ways: dict[str, Command] = {
        "not recorded": work,
        "perfx record -g": [perfx, "record", "-N", "-o", "ours.data", "-g", *work],
        "perfx record --call-graph fp": [perfx, "record", "-N", "-o", "fp.data", "--call-graph",
                                         "fp", *work],
        "perf record --call-graph dwarf": [perf, "record", "-N", "-o", "theirs.data", *DWARF,
                                           *work]}
    times: dict[str, list[float]] = {way: [] for way in ways}
    for _ in range(5 * ROUNDS):
        for way, command in ways.items():
            text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            times[way].append(float(text.split("took")[1]))
    alone, ours, _, theirs = medians = [statistics.median(each) for each in times.values()]
    print(f"\nThe seconds that words takes, median of {5 * ROUNDS}\n")
    for way, median in zip(ways, medians):
        print(f"  {way:34}{median:7.3f}{median / alone - 1:+8.1%}")
    ratio = Path("theirs.data").stat().st_size / Path("ours.data").stat().st_size
    print(f"  Target: no slower than under perf: {verdict(ours <= theirs)}")
    print(f"  Our file is {ratio:.0f} times smaller. Target: 15: {verdict(ratio >= 15)}")


def _race(title: str, ours: Command, theirs: Command, target: float, rounds: int = ROUNDS) -> None:
    peak = peak_mb(ours)
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    own, other = (statistics.median(times) for times in zip(*pairs))
    print(f"  {title:34}{own:8.3f}{other:8.2f}{other / own:8.1f}   {target:>2}: "
          f"{verdict(other / own >= target):8}{peak:5.0f}   150: {verdict(peak < 150)}")


def _count(perfx: Path, path: Path) -> int:
    stats = subprocess.check_output([perfx, "report", "--stats", "-i", path], text=True)
    return int(re.findall(r"SAMPLE events: +(\d+)", stats)[0])


def _reading(perfx: Path, perf: Path, title: str, path: Path, binary: Path, dwarf: Path,
             rounds: int) -> None:
    addresses = check_inlined_calls(stacks_of(perfx, path, "--no-demangle"), binary, dwarf)
    print(f"\n{title}: {_count(perfx, path)} samples, {path.stat().st_size / 1e6:.0f} MB. The "
          f"inlined calls at {addresses} addresses are LLVM's\n")
    print(f"  {f'seconds, median of {rounds}':34}{'perfx':>8}{'peer':>8}{'ratio':>8}   target"
          f"{'peak MB':>13}")
    for options, target in ("report --stdio", 10), ("script", 8):
        rest = [*options.split(), "-f", "-i", str(path)]
        _race(f"{options}, perf 7.3", [perfx, *rest], [perf, *rest], target, rounds)
    if shutil.which("samply"):
        _race("unwinding alone, samply import",
              [perfx, "script", "-F", "ip", "--no-inline", "-i", path],
              ["samply", "import", "--save-only", "-o", "samply.json", path], 1)


def _speed(perfx: Path, perf: Path) -> None:
    def recording(name: str, rounds: int) -> Path:
        script = f"./words-GCC {rounds}; /usr/bin/python3 script.py {rounds}"
        return _record(perf, [*USER_CLOCK, *DWARF], Workload("", ["sh", "-c", script]), name)

    words, usual = Path("words-GCC").resolve(), recording("usual", 500)
    _reading(perfx, perf, "words and Python", usual, words, words, ROUNDS)
    paths = usual, recording("large", 5000)
    commands: list[Command] = [[perfx, "report", "--stdio", "-i", path] for path in paths]
    pairs = [[seconds(command) for command in commands] for _ in range(ROUNDS)]
    small, large = (statistics.median(times) for times in zip(*pairs))
    growth = _count(perfx, paths[1]) / _count(perfx, paths[0])
    print(f"  {growth:.1f} times the samples take {large / small:.1f} times as long, in "
          f"{peak_mb(commands[1]):.0f} MB. Target: 11 for 10: "
          f"{verdict(large / small <= 1.1 * growth)}")
    paths[1].unlink()

    java = stack_programs.java_with_dwarf()
    library = java.parent.parent / "lib/server/libjvm.so"
    compiling = Workload("", [str(java), "-Xcomp", "-XX:-TieredCompilation", "--list-modules"])
    _reading(perfx, perf, "A JVM, compiling", _record(perf, [*USER_CLOCK, *DWARF], compiling),
             library, library.with_suffix(".debuginfo"), 3)


def show(perfx: Path, _: Path) -> None:
    if not WORDS.exists():
        raise Failure(f"the benchmark of stacks needs {WORDS}", "choose another with B=")
    perf = userland.upstream_perf(linux.source("mainline"))
    start = Path.cwd()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        try:
            _whole_stacks(perfx, perf, stack_programs.build(Path(directory)))
            _in_the_guest(Path(directory))
            _cost(perfx, perf)
            _speed(perfx, perf)
        finally:
            os.chdir(start)
