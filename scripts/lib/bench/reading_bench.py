# SPDX-License-Identifier: GPL-2.0
"""How fast the reading commands are beside upstream perf, and which stages use only one thread."""

import dataclasses
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Iterable

from lib.bench.reading_inputs import call_chains, with_mixed_lengths
from lib.bench.timing import (ROUNDS, SAMPLES, SHARED, Command, digest, generated, peak_mb, seconds,
                              verdict, with_output)
from lib.guest import userland
from lib.series import linux
from lib.steps import Failure

# perf takes longer than this for some commands, and is then timed only once.
SLOW_SECONDS = 2
C2C_TOTALS = (b"Load Operations", b"Store Operations", b"Load Local HITM", b"Load HIT Local Peer")
UNNAMED_ROW = re.compile(rb"\[.\] (0x|0000|\[unfinished)")
MANY_CORES = 64


@dataclasses.dataclass(frozen=True)
class Race:
    name: str
    kind: str
    options: str
    least_ratio: int
    most_mb: int
    # Where perfx differs from perf on purpose, what must give the same answer in its place.
    checked: str = ""

    def command(self, tool: Path, path: Path, options: str = "") -> Command:
        return [tool, "--buildid-dir", path.parent / "cache", *(options or self.options).split(),
                "-f", "-i", path]

    def answer(self, lines: Iterable[bytes]) -> object:
        """A report's ties can be in any order."""
        if self.options.startswith("c2c"):
            pairs = (map(bytes.strip, line.split(b":", 1)) for line in lines if b":" in line)
            return {name: count for name, count in pairs if name in C2C_TOTALS and count != b"0"}

        def comparable_lines() -> Iterable[bytes]:
            # perf's `mem report` has a table of those too.
            is_shown = True
            for line in lines:
                if line.startswith(b"# Samples:"):
                    is_shown = not re.search(b"'branch", line)
                # The two tools end a broken stack differently, so only named functions can agree.
                if is_shown and not (self.checked and UNNAMED_ROW.search(line)):
                    yield line

        return digest(comparable_lines(), in_order=self.options.startswith("script"))


RACES = (
    Race("report -s sym, PEBS", "pebs", "report --stdio -s sym", 25, 50),
    Race("report -s sym, SPE", "spe", "report --itrace=M --stdio -s sym", 25, 50),
    Race("script, PEBS", "pebs", "script", 18, 50),
    Race("script, SPE", "spe",
         "script --itrace=M -F comm,tid,cpu,time,ip,sym,addr,phys_addr,weight", 15, 50),
    Race("mem report, PEBS", "pebs", "mem report --stdio", 70, 150),
    Race("mem report, SPE", "spe", "mem report --stdio", 120, 150),
    Race("c2c report, PEBS", "pebs", "c2c report --stdio", 200, 50),
    Race("c2c report, SPE", "spe", "c2c report --stdio -d peer", 200, 50))
# Inlined calls would make perf start addr2line. The benchmark of stacks has them.
CHAIN_RACES = (
    Race("report, call chains", "", "report --stdio --no-inline", 15, 100,
         "report --stdio --no-inline -g none -s dso,sym -n --percent-limit 1"),
    Race("script, call chains", "", "script --no-inline", 5, 50,
         "script -G -F comm,tid,time,ip,dso"))


def _median(command: Command) -> float:
    first = seconds(command)
    if first > SLOW_SECONDS:
        return first
    return statistics.median(seconds(command) for _ in range(ROUNDS if first > 1 else 3 * ROUNDS))


def _checksum(command: Command) -> bytes:
    return subprocess.check_output(["bash", "-o", "pipefail", "-c", '"$@" | cksum', "-", *command],
                                   stderr=subprocess.DEVNULL)


def _race(race: Race, path: Path, perfx: Path, perf: Path, newest: Path) -> None:
    ours, theirs = race.command(perfx, path), race.command(perf, path)
    answer, _ = with_output(race.command(perfx, path, race.checked), race.answer)
    expected, usage = with_output(race.command(perf, path, race.checked), race.answer)
    if answer != expected:
        raise Failure(f"perfx and perf disagree on `{race.checked or race.options} -i {path}`",
                      "compare the two")
    if len({_checksum([*ours, "--jobs", str(jobs)]) for jobs in (1, 2, MANY_CORES)}) > 1:
        raise Failure(f"`{race.options}` depends on --jobs", "compare the outputs")
    own, other, newer = (_median(each) for each in (ours, theirs, race.command(newest, path)))
    read = _median(["dd", f"if={path}", "bs=128K"])
    peak, their_peak = peak_mb(ours), peak_mb(theirs) if race.checked else usage.ru_maxrss / 1000
    print(f"  {race.name:21}{own:7.3f}{read:7.3f}{other:7.2f}{other / own:7.1f}{newer:7.2f}"
          f"{newer / own:7.1f}{peak:5.0f}{their_peak:6.0f}   "
          f"{race.least_ratio} times: {verdict(other / own >= race.least_ratio)}; "
          f"{race.most_mb} MB: {verdict(peak <= race.most_mb)}", flush=True)


def speed(perfx: Path, perf: Path) -> None:
    newest = userland.upstream_perf(linux.source("mainline"))
    with tempfile.TemporaryDirectory() as directory:
        path = call_chains(perf, Path(directory))
        stats = subprocess.check_output([perfx, "report", "--stats", "-i", path], text=True)
        print(f"\nSeconds and peak MB for {SAMPLES} generated samples, and "
              f"{re.findall(r'SAMPLE events: +([0-9]+)', stats)[0]} call chains recorded here\n")
        print(f"  {'':21}{'perfx':>7}{'read':>7}{'perf':>7}{'ratio':>7}{'newest':>7}{'ratio':>7}"
              f"{'MB':>5}{'perf':>6}   targets")
        for race in RACES if SHARED.is_dir() else ():
            _race(race, generated(race.kind, SAMPLES), perfx, perf, newest)
        for race in CHAIN_RACES:
            _race(race, path, perfx, perf, newest)
    if not SHARED.is_dir():
        print(f"\nThe rest needs the generator in {SHARED}.")


def _stages(command: Command) -> dict[str, list[float]]:
    """Each stage's elapsed, CPU and serial milliseconds, from the run with the least serial."""
    def run() -> dict[str, list[float]]:
        done = subprocess.run(command, check=True, stdout=subprocess.DEVNULL, text=True,
                              stderr=subprocess.PIPE, env={**os.environ, "PERFX_STAGES": "1"})
        return {line.split()[1]: [float(number) for number in re.findall(r"([0-9.]+) ms", line)]
                for line in done.stderr.splitlines() if line.startswith("stage ")}

    return min((run() for _ in range(3)), key=lambda found: sum(row[2] for row in found.values()))


def _mixed_lengths(perfx: Path) -> None:
    even = generated("spe", SAMPLES)
    mixed = with_mixed_lengths(even)
    print(f"\nThe same SPE records with mixed lengths\n\n  {'':21}{'64 B':>7}{'mixed':>7}"
          f"{'ratio':>7}   target")
    for race in (race for race in RACES if race.kind == "spe"):
        commands = [race.command(perfx, path) for path in (even, mixed)]
        if _checksum(commands[0]) != _checksum(commands[1]):
            raise Failure(f"`{race.options}` differs on records of mixed length", "compare the two")
        rounds = [[seconds(command) for command in commands] for _ in range(3 * ROUNDS)]
        usual, uneven = (statistics.median(times) for times in zip(*rounds))
        print(f"  {race.name:21}{usual:7.3f}{uneven:7.3f}{uneven / usual:7.2f}   "
              f"within a fifth: {verdict(uneven <= 1.2 * usual)}", flush=True)


def stages(perfx: Path, _perf: Path) -> None:
    if not SHARED.is_dir():
        print(f"\nThe stages are measured with the generator in {SHARED}.")
        return
    print(f"\n{10 * SAMPLES} generated samples: seconds, their ratio to a tenth of the samples, "
          f"peak MB, the serial\nshare of the CPU time, and from that a projection to {MANY_CORES} "
          "cores. Beneath are each stage's\nelapsed and serial milliseconds.\n")
    print(f"  {'':21}{'perfx':>7}{'growth':>7}{'MB':>6}{'serial':>8}{'projected':>10}   targets")
    for race in RACES:
        small, large = (race.command(perfx, generated(race.kind, count))
                        for count in (SAMPLES, 10 * SAMPLES))
        peak, times = peak_mb(large), _stages(large)
        _, cpu, serial = (sum(column) / 1000 for column in zip(*times.values()))
        own = statistics.median(seconds(large) for _ in range(3))
        growth = own / _median(small)
        print(f"  {race.name:21}{own:7.2f}{growth:7.1f}{peak:6.0f}{serial / cpu:8.1%}"
              f"{serial + (cpu - serial) / MANY_CORES:10.2f}   12 times: {verdict(growth <= 12)}; "
              f"500 MB: {verdict(peak < 500)}; 5%: {verdict(serial < 0.05 * cpu)}\n      "
              + ", ".join(f"{name} {row[0]:.0f} ({row[2]:.0f})" for name, row in times.items()),
              flush=True)
    _mixed_lengths(perfx)
