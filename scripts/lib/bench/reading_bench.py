# SPDX-License-Identifier: GPL-2.0
"""How fast the reading commands are beside upstream perf, and how much they recover."""

import dataclasses
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from lib.bench import damage
from lib.bench.timing import (ROUNDS, SAMPLES, SHARED, Command, digest, generated, peak_mb, seconds,
                              verdict, with_output)
from lib.cache import REPO
from lib.steps import Failure, Step

DAMAGE_TRIALS = 100


def _record_call_graphs(perf: Path, directory: Path) -> Path:
    """A compiler, an interpreter and a walk over the file system, with their kernel stacks."""
    work = (f"cd {REPO}/tools/perfx; "
            "g++ -std=c++20 -O2 -I. -S -o /dev/null analysis/query/baseline.cpp;"
            "python3 -c 'import json; [json.loads(json.dumps([n, {}])) for n in range(400000)]';"
            "ls -lR /usr/share /usr/include | sort | xz -1 >/dev/null")
    with Step("recording call graphs") as step:
        step.run([perf, "--buildid-dir", directory / "cache", "record", "-g", "-F", "10000", "-e",
                  "cpu-clock", "-o", directory / "perf.data", "sh", "-c", work])
    return directory / "perf.data"


def _digest(command: Command, exactly: bool = False) -> object:
    """A report's ties can be in any order."""
    return with_output(command,
                       lambda lines: digest(lines, exactly or "script" in command, exactly))[0]


@dataclasses.dataclass
class Race:
    options: str
    target: int
    # Where perfx differs from perf on purpose, what must give the same answer in its place.
    checked: str = ""

    def run(self, perfx: Path, perf: Path, path: Path) -> None:
        def command(tool: Path, options: str) -> list[str | Path]:
            return [tool, "--buildid-dir", path.parent / "cache", *options.split(),
                    "-f", "-i", path]

        checked = self.checked or self.options
        if _digest(command(perfx, checked)) != _digest(command(perf, checked)):
            raise Failure(f"perfx and perf disagree on `{checked} -i {path}`", "compare the two")
        ours, theirs = command(perfx, self.options), command(perf, self.options)
        if _digest([*ours, "--jobs", "1"], True) != _digest([*ours, "--jobs", "2"], True):
            raise Failure(f"`{self.options}` depends on --jobs", "compare the two")
        rounds = [(seconds(ours), seconds(theirs)) for _ in range(ROUNDS)]
        own, other = (statistics.median(times) for times in zip(*rounds))
        print(f"  {self.options:42}{own:8.3f}{other:8.2f}{other / own:8.1f}   "
              f"{self.target}: {verdict(other / own >= self.target)}")


def _heading(title: str) -> None:
    print(f"\n{title}; seconds, median of {ROUNDS}\n")
    print(f"  {'':42}{'perfx':>8}{'perf':>8}{'ratio':>8}   target")


def _scale(perfx: Path, perf: Path) -> None:
    commands: list[Command] = [
        [perfx, "report", "--stdio", "-s", "sym", "-i", generated("pebs", samples)]
        for samples in (SAMPLES, 10 * SAMPLES)]
    peaks = [peak_mb(command) for command in commands]
    rounds = [[seconds(command) for command in commands] for _ in range(2 * ROUNDS + 1)]
    small, large = (statistics.median(times) for times in zip(*rounds))
    print(f"\n`report -s sym` on ten times the samples\n\n  {large:.2f} s against {small:.3f} s, "
          f"{large / small:.1f} times as long. Target: at most 11: {verdict(large <= 11 * small)}")
    print(f"  Peak RSS {peaks[0]:.0f} and {peaks[1]:.0f} MB (perf, on the smaller: "
          f"{peak_mb([perf, *commands[0][1:]]):.0f}). "
          f"Target: under 100: {verdict(max(peaks) < 100)}")


def speed(perfx: Path, perf: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = _record_call_graphs(perf, Path(directory))
        stats = subprocess.check_output([perfx, "report", "--stats", "-i", path], text=True)
        _heading(f"{re.findall(r'SAMPLE events: +([0-9]+)', stats)[0]} call chains recorded here")
        # Inlined calls would make perf start addr2line. The benchmark of stacks has them.
        Race("report --stdio --no-inline", 5,
             "report --stdio --no-inline -g none -U -s dso,sym -n --percent-limit 1"
             ).run(perfx, perf, path)
        Race("script --no-inline", 5, "script -G -F comm,tid,time,ip,dso").run(perfx, perf, path)
    if not SHARED.is_dir():
        print(f"\nThe rest needs the generator in {SHARED}.")
        return
    path = generated("pebs", SAMPLES)
    _heading(f"{SAMPLES} generated PEBS samples")
    for race in (Race("report --stdio -s sym", 10),
                 Race("report --stdio --mem-mode -s mem,sym,dso", 10), Race("script", 5)):
        race.run(perfx, perf, path)
    _scale(perfx, perf)


def recovery(perfx: Path, perf: Path) -> None:
    if not SHARED.is_dir():
        print(f"\nRecovery is measured on the recordings in {SHARED}.")
        return
    paths = damage.recordings(SHARED)
    ours = damage.recovery(perfx, paths, DAMAGE_TRIALS)
    print(f"\nOne zeroed block of {damage.BLOCK} bytes, {DAMAGE_TRIALS} times in each of "
          f"{len(paths)} real recordings\n")
    print(f"  perfx recovers {ours.recovered} of {ours.untouched} untouched samples, and prints "
          f"{ours.altered} altered ones. Target: 99%: "
          f"{verdict(ours.recovered >= 0.99 * ours.untouched)}")
    theirs = damage.recovery(perf, paths, DAMAGE_TRIALS // 20)
    print(f"  perf recovers {theirs.recovered / theirs.untouched:.1%}, in fewer trials.")
