# SPDX-License-Identifier: GPL-2.0
"""What `mem record --allocations` adds to programs that allocate much, beside heaptrack."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from lib.bench.timing import SHARED, Command, verdict
from lib.steps import Failure

ROUNDS = 5
TARGET = 0.30
PYTHON = "d = {}\nfor i in range(4000000): d[i % 5000] = bytes(600 + i % 300)\nprint(len(d))"
SQL = """create table t(a, b); create index i on t(b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 150000)
insert into t select i, printf('%d-%s', i * 7919 % 100003, hex(i)) from n;
select count(distinct upper(b) || a) from t;"""


def _programs(directory: Path) -> dict[str, Command]:
    def compiled(source: Path) -> Path:
        subprocess.check_call(["g++", "-O2", "-g", "-pthread", source, "-o",
                               directory / source.stem])
        return directory / source.stem

    loops = compiled(Path(__file__).with_name("allocation_loops.cpp"))
    programs: dict[str, Command] = {name: [loops, name] for name in ("pairs", "churn", "strings")}
    if (words := SHARED / "workloads/words.cpp").exists():
        programs["words"] = [compiled(words), "60"]
    programs["python3"] = ["/usr/bin/python3", "-c", PYTHON]
    if shutil.which("sqlite3"):
        programs["sqlite3"] = ["sqlite3", ":memory:", SQL]
    return programs


def _measure(tool: Command, program: Command, directory: Path) -> tuple[float, float, bytes]:
    """The program's own elapsed time, the CPU time of the tool alone, and the program's output."""
    times, output = directory / "times", directory / "output"
    timed: Command = ["bash", "-c", 'TIMEFORMAT="%R %U %S"; { time "${@:3}" &>"$2"; } 2>"$1"', "-",
                      times, output]
    # heaptrack follows no child, so it must start the program itself.
    command: Command = ([*timed, *tool, *program] if tool == ["heaptrack"]
                        else [*tool, *timed, *program])
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=directory) as child:
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise Failure(f"`{' '.join(map(str, command))}` failed", "run it to see why")
    elapsed, user, system = map(float, times.read_text().split()[-3:])
    return elapsed, usage.ru_utime + usage.ru_stime - user - system, output.read_bytes()


def _shares(perfx: Path, directory: Path) -> dict[str, float]:
    """Of the samples in allocations, those with a site and those of each other kind."""
    table = json.loads(subprocess.check_output(
        [perfx, "report", "--format", "json", "-s", "alloc_function"], cwd=directory,
        stderr=subprocess.DEVNULL))["tables"][0]
    counts = {"site": 0, "[uncertain]": 0, "[not tracked]": 0}
    for row in table["rows"]:
        if (name := row["alloc_function"]) != "[no allocation]":
            counts[name if name in counts else "site"] += row["samples"]
    return {kind: count / max(sum(counts.values()), 1) for kind, count in counts.items()}


def show(perfx: Path, _: Path) -> None:
    sampling: Command = [perfx, "mem", "record", "--no-cost"]
    print(f"\nElapsed seconds of programs that allocate much, median of {ROUNDS}. `added` is over "
          "sampling alone.\n`recorder` is its CPU time. `named` is the share of the samples in "
          "objects that have one site.\n")
    print(f"  {'':10}{'alone':>7}{'sampled':>9}{'tracked':>9}{'added':>7}{'recorder':>10}"
          f"{'named':>8}{'heaptrack':>11}")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for label, program in _programs(directory).items():
            tools: list[Command] = [[], sampling, [*sampling, "--allocations"]]
            rounds = [[_measure(tool, program, directory) for tool in tools] for _ in range(ROUNDS)]
            if len({output for runs in rounds for *_, output in runs}) != 1:
                raise Failure(f"{label} printed something else under perfx", "run it to see why")
            named = _shares(perfx, directory)["site"]
            if named == 0:
                raise Failure(f"no sample of {label} got its allocation", "run it to see why")
            alone, sampled, tracked = (statistics.median(runs[i][0] for runs in rounds)
                                       for i in range(3))
            recorder = statistics.median(runs[2][1] for runs in rounds)
            theirs = (f"{_measure(['heaptrack'], program, directory)[0] / alone:.1f} x"
                      if shutil.which("heaptrack") else "")
            added = tracked / sampled - 1
            print(f"  {label:10}{alone:7.2f}{sampled:9.2f}{tracked:9.2f}{added:7.0%}"
                  f"{recorder:10.2f}{named:8.1%}{theirs:>11}  {verdict(added <= TARGET)}",
                  flush=True)
    print(f"\n  Target: at most {TARGET:.0%} added.")
