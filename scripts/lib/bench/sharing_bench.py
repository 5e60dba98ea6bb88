# SPDX-License-Identifier: GPL-2.0
"""How often `c2c` is right on this machine's clock samples. It needs two idle CPUs."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lib.bench.timing import SHARED, verdict
from lib.steps import Failure

RUNS = 20
# For the programs of our own, so that the whole takes minutes.
FEWER_RUNS = 3
LEAST_PARALLEL_NS = 10**7
NOBODY = 65534
MEMORY = SHARED / "workloads/memory.c"
SHAPES = Path(__file__).with_name("sharing_shapes.cpp")
BUILDS = {"memory-gcc": ["gcc", "-O2", str(MEMORY)], "memory-clang": ["clang", "-O2", str(MEMORY)],
          "shapes-gcc": ["g++", "-std=c++20", "-O2", str(SHAPES)],
          "shapes-clang": ["clang++", "-std=c++20", "-O2", str(SHAPES)],
          "shapes-O0": ["g++", "-std=c++20", "-O0", str(SHAPES)]}


@dataclass(frozen=True)
class Case:
    shape: str
    # The first line's verdict, or nothing if no line may be listed.
    sharing: str = ""
    # Among that line's fields.
    fields: tuple[str, ...] = ()
    processes: int = 1
    runs_at_once: bool = True

    def was_not_tried_by(self, report: Any) -> bool:
        """A scheduler can keep both threads on one CPU, and there is then nothing to find."""
        return (self.runs_at_once and not report["lines"]
                and report["totals"]["parallel_ns"] < LEAST_PARALLEL_NS)

    def is_met_by(self, lines: list[dict[str, Any]]) -> bool:
        if not self.sharing or not lines:
            return not self.sharing and not lines
        return (lines[0]["sharing"] == self.sharing and len(lines[0]["pids"]) == self.processes
                and set(self.fields) <= set(lines[0]["fields"]))


PAIR = ("pair.a", "pair.b")
OF_MEMORY = (Case("false", "false", PAIR), Case("atomic", "false", PAIR),
             Case("true", "true", PAIR[:1]), Case("padded"), Case("readers"),
             Case("in-turn", runs_at_once=False))
OF_PROCESSES = (Case("processes", "false", processes=2), Case("padded-processes"))
OF_SHAPES = (Case("store-beside-load", "false", ("data.first", "data.second")),
             Case("store-and-load", "true", ("data.second",)), Case("std-atomic", "false"),
             Case("heap-slots", "false"), Case("mutex", "true"),
             Case("beside-mutex", "false", ("guarded.setting",)), Case("seldom", "false"),
             Case("padded-slots"), Case("phases-10ms"), Case("phases-100ms"),
             Case("baton-1ms", runs_at_once=False), Case("read-table"))


def _report(directory: Path, program: str, shape: str, user: int | None) -> Any:
    for arguments in ["record", f"./{program}", shape], ["report", "--format", "json"]:
        done = subprocess.run(["./perfx", "c2c", *arguments], cwd=directory, capture_output=True,
                              text=True, user=user, group=user,
                              env={**os.environ, "HOME": str(directory / f"home{user}")})
        if done.returncode:
            raise Failure(f"`perfx c2c {' '.join(arguments)}` failed", done.stderr.strip())
    (directory / "perf.data").unlink()
    return json.loads(done.stdout)


def _try(directory: Path, program: str, case: Case, runs: int, user: int | None = None) -> None:
    results: list[list[dict[str, Any]]] = []
    repeated = 0
    while len(results) < runs:
        report = _report(directory, program, case.shape, user)
        if not case.was_not_tried_by(report):
            results.append(report["lines"])
        elif (repeated := repeated + 1) > 2 * RUNS:
            raise Failure(f"the threads of `{program} {case.shape}` seldom run at once",
                          "this benchmark needs two idle CPUs")
    wrong = [lines for lines in results if not case.is_met_by(lines)]
    shares = [lines[0]["time_share"] for lines in results if lines]
    share = f"{statistics.median(shares):.1f}%" if shares else "-"
    name = case.shape + ", unprivileged" * (user is not None)
    print(f"  {program:14}{name:32}{case.sharing or 'none':10}{share:>8}"
          f"{runs - len(wrong):5} of {runs:<4}{verdict(not wrong)}", flush=True)
    if repeated:
        print(f"    not counted: {repeated} in which the threads did not run at once")
    for lines in wrong[:1]:
        print("    got", [(line["sharing"], line["mapping"], line["fields"]) for line in lines[:3]])


def _build(perfx: Path, directory: Path) -> list[str]:
    """Another user can run and write there too."""
    shutil.copy(perfx, directory / "perfx")
    programs = [name for name, command in BUILDS.items() if Path(command[-1]).exists()]
    for name in programs:
        subprocess.check_call([*BUILDS[name], "-g", "-pthread", "-o", directory / name])
    if os.getuid() == 0:
        os.chown(directory, NOBODY, NOBODY)
    return programs


def show(perfx: Path, _: Path) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        print("\nFalse sharing takes two CPUs.")
        return
    print("\nRuns in which `c2c` gives the known answer, and the first line's share of CPU time\n")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for program in _build(perfx, directory):
            is_shared = program.startswith("memory")
            for case in OF_MEMORY if is_shared else OF_SHAPES:
                _try(directory, program, case, RUNS if is_shared else FEWER_RUNS)
        for user in (None, NOBODY) if os.getuid() == 0 else (None,):
            for case in OF_PROCESSES:
                _try(directory, "shapes-gcc", case, RUNS, user)
