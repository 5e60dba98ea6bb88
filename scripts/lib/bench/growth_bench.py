# SPDX-License-Identifier: GPL-2.0
"""How the time and memory of the reading commands grow along each axis of a recording."""

import collections
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from lib import cache
from lib.bench.timing import Command, peak_mb, seconds, verdict
from lib.cache import REPO
from lib.steps import Failure, Step

SUPPORT = REPO / "tools/testing/perfx/support"
COMMANDS = {"report": "report --stdio -n -s pid,dso,sym", "script": "script",
            "pprof": "report --format pprof", "baseline": "report --stdio --baseline",
            "mem report": "mem report --stdio", "c2c report": "c2c report --stdio"}
IN_PERF = ("report", "script", "mem report", "c2c report")
# Each axis of growth_data.py, its larger size, and the commands that it bears on.
AXES = (("samples", 2_000_000, tuple(COMMANDS)),
        ("stacks", 100_000, ("report", "script", "pprof", "baseline")),
        ("processes", 50_000, ("report", "script", "pprof", "baseline", "mem report")),
        ("processes", 20_000, ("c2c report",)),
        ("threads", 50_000, tuple(COMMANDS)),
        ("mappings", 100_000, tuple(COMMANDS)),
        ("binaries", 3_000, tuple(COMMANDS)),
        ("cpus", 256, IN_PERF))
MOST_GROWTH = 12
ROUNDS = 3
PERF_SECONDS = 4


def _generated(axis: str, size: int) -> Path:
    def write(into: Path) -> None:
        with Step(f"generating {size} {axis}") as step:
            step.run([sys.executable, "-B", SUPPORT / "growth_data.py", axis, str(size), into])

    sources = ((SUPPORT / f"{name}_data.py").read_bytes()
               for name in ("growth", "oversized", "perf"))
    return cache.entry("recordings", cache.key(*sources, axis, str(size)), write)


def _command(tool: Path, name: str, directory: Path) -> Command:
    path = directory / "perf.data"
    return [tool, "--buildid-dir", directory, *COMMANDS[name].split(),
            *([path] if name == "baseline" else []), "-f", "-i", path]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7f) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _parts(message: bytes, wanted: int) -> Iterator[bytes]:
    """The values of one sized field of a protocol buffer."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        value, at = _varint(message, at)
        if tag & 7 == 2:
            if tag >> 3 == wanted:
                yield message[at:at + value]
            at += value


def _is_right(name: str, output: bytes, directory: Path) -> bool:
    truth = json.loads((directory / "truth.json").read_text())
    if name == "pprof":
        values = (next(_parts(sample, 2)) for sample in _parts(gzip.decompress(output), 2))
        return bool(sum(_varint(own, 0)[0] for own in values) == truth["loads"] + truth["stores"])
    text = output.decode()
    if name == "c2c report":
        totals = dict(re.findall(r"^  (\w[\w ]*?) +: +(\d+)$", text, re.M))
        # The table of lines has an index, a share, the hits, the remote ones, loads and stores.
        lines = re.findall(r"^ +\d+ +[\d.]+% +(\d+) +0 +(\d+) ", text, re.M)
        found = [int(totals["Load Operations"]), int(totals["Store Operations"]),
                 *(sum(map(int, column)) for column in zip(*lines))]
        return found == [truth["loads"], truth["stores"], truth["hits"], truth["hits"]]
    functions: collections.Counter[str] = collections.Counter()
    if name == "script":
        # A sample's own function comes first, and a blank line follows its callers.
        functions.update(re.findall(r"mem-loads:.*?(fn_\d+)", text, re.S))
    else:
        # The samples are the last number before the keys.
        row = r"^ +(?:[\d.]+% +)+(\d+) " if name != "baseline" else r"^ +\d.* ~ +(\d+) +\1 "
        for count, function in re.findall(row + r".*? (fn_\d+)", text, re.M):
            functions[function] += int(count)
    # A function that is only a caller has a row with no samples.
    return bool(+functions == truth["functions"])


def _peak_of_perf(command: Command) -> tuple[float, bool]:
    """Its peak in MB, and whether it ended in time. If it did not, its true peak is higher."""
    done = subprocess.run(["time", "-f", "%M", "timeout", "--foreground", "-s", "KILL",
                           str(PERF_SECONDS), *command],
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if done.returncode not in (0, 124, 128 + 9):
        raise Failure(f"`{' '.join(map(str, command))}` failed", "run it to see why")
    return int(done.stderr.split()[-1]) / 1000, done.returncode == 0


def _measure(perfx: Path, perf: Path, axis: str, size: int, name: str) -> None:
    directories = _generated(axis, round(size / 10)), _generated(axis, size)
    commands = [_command(perfx, name, directory) for directory in directories]
    for command, directory in zip(commands, directories):
        if not _is_right(name, subprocess.check_output(command), directory):
            raise Failure(f"`{' '.join(map(str, command))}` gives a wrong answer",
                          f"compare it with {directory / 'truth.json'}")
    rounds = [[seconds(command) for command in commands] for _ in range(ROUNDS)]
    small, large = (min(times) for times in zip(*rounds))
    peak, theirs, memory = peak_mb(commands[1]), "-", ""
    if name in IN_PERF:
        other, has_ended = _peak_of_perf(_command(perf, name, directories[1]))
        theirs = f"{'' if has_ended else '>'}{other:.0f}"
        memory = verdict(peak <= other) if has_ended or peak <= other else "unknown"
    print(f"  {f'{size} {axis}':18}{name:11}{small:7.3f}{large:7.3f}{large / small:7.1f}"
          f"{peak:7.0f}{theirs:>7}   {verdict(large <= MOST_GROWTH * small):8}{memory}".rstrip(),
          flush=True)


def show(perfx: Path, perf: Path) -> None:
    print(f"\nGrowth: the least seconds of {ROUNDS} runs at a tenth of the size and at all of it, "
          f"and the peak MB.\nThe targets are {MOST_GROWTH} times as long, and perf's peak. perf "
          f"is stopped after {PERF_SECONDS} seconds.\n")
    print(f"  {'':29}{'tenth':>7}{'all':>7}{'ratio':>7}{'MB':>7}{'perf':>7}   {'time':8}memory")
    for axis, size, names in AXES:
        for name in names:
            _measure(perfx, perf, axis, size, name)
