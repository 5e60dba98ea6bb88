# SPDX-License-Identifier: GPL-2.0
"""Data addresses from sampled registers: how right they are, how many, and what they cost."""

import importlib
import json
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from lib.bench import stack_programs
from lib.bench.timing import SHARED, verdict
from lib.cache import REPO
from lib.steps import Failure

SUPPORT = REPO / "tools/testing/perfx/support"
MEMORY = SHARED / "workloads/memory.c"
BURSTS, STEPS, ROUNDS = 150, 1000, 15
QUERIES = """
create table t(a integer primary key, b text, c real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000)
    insert into t select i, printf('k%d', i * 2654435761 % 100000), i * 1.5 from n;
create index by_b on t(b);
select count(*), sum(x.c) from t x join t y on x.b = y.b where x.a % 3 = 0;
select b, avg(c) from t group by b order by 2 desc limit 3;
"""
PROGRAMS = {"redis-server": ["sh", "-c", stack_programs.REDIS],
            "sqlite3": ["sqlite3", ":memory:", ".read queries.sql"],
            "python3": ["/usr/bin/python3", "script.py", "150"]}


def quietly(command: list[Any], directory: Path) -> None:
    subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)


def report(perfx: Path, directory: Path, *options: str) -> Any:
    return json.loads(subprocess.check_output(
        [perfx, "mem", "report", "--format", "json", *options], cwd=directory,
        stderr=subprocess.DEVNULL))


def share_of_loop(perfx: Path, directory: Path, loop: str, keys: str, *wanted: str) -> float:
    """Of all of the loop's samples, the percentage whose values for the keys start as wanted."""
    found = report(perfx, directory, "-s", keys, "--symbol-filter", loop)
    right = sum(row["period"] for table in found["tables"] for row in table["rows"]
                if all((row[key] or "").startswith(start)
                       for key, start in zip(keys.split(","), wanted)))
    everything = json.loads(subprocess.check_output(
        [perfx, "report", "--format", "json", "-s", "sym"], cwd=directory))["tables"][0]["rows"]
    return float(100 * right / sum(row["period"] for row in everything
                                   if (row["sym"] or "").startswith(loop)))


def known_answers(perfx: Path, directory: Path) -> None:
    print("\nmemory.c, percent\n")
    for compiler in "gcc", "clang":
        quietly([compiler, "-O2", "-g", "-pthread", MEMORY, "-o", "memory"], directory)
        record = [perfx, "mem", "record", "-e", "cpu-clock", "--allocations", "./memory"]
        quietly([*record, "gather"], directory)
        gather = share_of_loop(perfx, directory, "gather", "variable", "table ")
        quietly([*record, "chase"], directory)
        chase = share_of_loop(perfx, directory, "chase", "alloc_site,typeoff", "make_list",
                              "struct node +0 (next)")
        quietly([*record, "compute"], directory)
        compute = report(perfx, directory, "--summary")["access_time"]["share"]
        print(f"  {compiler:6} gather on table {gather:5.1f} (at least 95: {verdict(gather >= 95)})"
              f"\n  {'':6} chase on node.next from make_list {chase:5.1f} "
              f"(at least 90: {verdict(chase >= 90)})"
              f"\n  {'':6} compute at accesses {compute:5.2f} (under 5: {verdict(compute < 5)})")


def witnessed(perfx: Path, directory: Path) -> None:
    sys.path.insert(0, str(SUPPORT))
    witness = importlib.import_module("access_witness")
    isa = witness.X86() if platform.machine() == "x86_64" else witness.Arm64()
    subprocess.check_call(["gcc", "-O2", SUPPORT / "burst_stepper.c", "-o", directory / "stepper"])
    print(f"\nAgainst single-stepping, in up to {BURSTS} bursts of {STEPS} instructions\n")
    print(f"  {'':14}{'accesses':>9}{'exact':>8}{'right':>10}{'inferred':>10}{'right':>8}")
    for name, command in PROGRAMS.items():
        # The stepper kills the server, and its client then ends.
        (directory / "redis.socket").unlink(missing_ok=True)
        quietly(["./stepper", name, str(BURSTS), str(STEPS), "5000", *command], directory)
        counts, wrong = witness.judge(perfx, directory / name, isa)
        exact = counts["exact", True] + len(wrong)
        inferred = [counts["next", right] + counts["inferred", right] for right in (False, True)]
        right = 100 * counts["exact", True] / exact
        print(f"  {name:14}{counts['accesses']:9}{exact:8}{right:9.3f}%{sum(inferred):10}"
              f"{100 * inferred[1] / max(sum(inferred), 1):7.0f}%"
              f"  at least 99.9: {verdict(right >= 99.9)}")


def unresolved(perfx: Path, directory: Path) -> None:
    print("\nPercent of the time in user code, from `mem record`\n")
    print(f"  {'':14}{'no access':>10}{'exact':>8}{'inferred':>10}{'unresolved':>12}")
    for name, command in PROGRAMS.items():
        (directory / "redis.socket").unlink(missing_ok=True)
        quietly([perfx, "mem", "record", "-e", "cpu-clock:u", "--no-inherit", *command], directory)
        time = report(perfx, directory, "--summary")["access_time"]
        shares = [100 * sum(part["period"] for part in time["findings"]
                            if part["certainty"].startswith(kind)) / time["period"]
                  for kind in ("no access", "exact", "inferred", "unresolved")]
        print(f"  {name:14}{shares[0]:10.1f}{shares[1]:8.1f}{shares[2]:10.1f}{shares[3]:12.1f}")


def slowdown(perfx: Path, directory: Path) -> None:
    """The program's own elapsed time, so without the recorder's start and end."""
    def elapsed(recorder: list[Any], command: list[str]) -> float:
        quietly([*recorder, "bash", "-c", 'TIMEFORMAT=%R; { time "$@"; } 2>elapsed', "-", *command],
                directory)
        return float((directory / "elapsed").read_text())

    print(f"\nSlowdown at the default rate in percent: the quartiles of {ROUNDS} pairs of runs\n")
    for name, command in (("compute", ["./memory", "compute"]), ("sqlite3", PROGRAMS["sqlite3"]),
                          ("python3", PROGRAMS["python3"])):
        low, median, high = statistics.quantiles(
            100 * (elapsed([perfx, "mem", "record", "-e", "cpu-clock"], command)
                   / elapsed([], command) - 1) for _ in range(ROUNDS))
        print(f"  {name:14}{low:7.1f}{median:7.1f}{high:7.1f}  at most 5: "
              f"{verdict(median <= 5)}{', within the noise' * (low <= 5 < high)}")


def show(perfx: Path, _perf: Path) -> None:
    if not MEMORY.exists() or not shutil.which("sqlite3"):
        raise Failure("the benchmark of accesses needs ../shared and sqlite3",
                      "run it with `make bench B=accesses`")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "script.py").write_text(stack_programs.PYTHON)
        (directory / "queries.sql").write_text(QUERIES)
        for part in known_answers, witnessed, unresolved, slowdown:
            part(perfx, directory)
