# SPDX-License-Identifier: GPL-2.0
"""Kills the recorder and fills its disk, and reads whatever it leaves."""

import collections
import contextlib
import dataclasses
import itertools
import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator, Optional

from lib.cache import BUILD
from lib.steps import Command, Failure, environment, missing
from lib.stress.whole_records import Contents, contents_of

PERFX = BUILD / "perfx"
KILLS = 100
SEED = 1
PATIENCE_SECONDS = 120
OLD = b"the recording from before"
# It faults for that many milliseconds, with pauses, and says when it starts and ends.
WORKLOAD = """
import mmap, os, sys, time
os.write(2, b"starts\\n")
end = time.monotonic() + int(sys.argv[1]) / 1000
while time.monotonic() < end:
    mmap.mmap(-1, 1 << 19, mmap.MAP_PRIVATE).write(bytes(1 << 19))
    time.sleep(0.002)
os.write(2, b"ends\\n")
os._exit(0)
"""
FAULTS = "-e minor-faults -c 1"
MODES = ("-e cpu-clock -F 10000", f"{FAULTS} -g -N", f"{FAULTS} -z -N",
         f"{FAULTS} -e cpu-clock -d --switch-events -N", f"{FAULTS} -g -o -", f"{FAULTS} -z -o -")
PHASES = ("starting", "running", "finishing")


@dataclasses.dataclass
class Tally:
    runs: int = 0
    files: int = 0
    mid_write: int = 0
    records: int = 0
    samples: int = 0

    def add(self, found: Optional[Contents]) -> None:
        self.runs += 1
        if found and found.has_events:
            self.files += 1
            self.mid_write += found.is_mid_write
            self.records += found.records
            self.samples += len(found.sample_times)

    def __str__(self) -> str:
        if not self.samples:
            raise Failure(f"{self.runs} runs of the recorder left no sample to look for")
        return (f"{self.files} left a recording ({self.mid_write} in mid-write), and perfx read "
                f"all {self.records:,} whole records, {self.samples:,} of them samples")


class Trial:
    """One run of the recorder, in a directory that is kept if a check fails."""

    def __init__(self, mode: str, title: str) -> None:
        self.mode, self.title = mode, title
        self.is_pipe = mode.endswith("-o -")
        self.home = Path(tempfile.mkdtemp(prefix="perfx-stress-"))
        self.disk = self.home / "disk"
        self.disk.mkdir()
        self.environment = environment({"PERF_BUILDID_DIR": str(self.home / "build-ids")})

    def __enter__(self) -> "Trial":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if not isinstance(error, Failure):
            shutil.rmtree(self.home)

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            raise Failure(f"`perfx record {self.mode}`, {self.title}: {fault}",
                          f"its files are in {self.disk}")

    def command(self, milliseconds: int) -> list[str]:
        return [str(PERFX), "record", *self.mode.split(), "--", sys.executable, "-IS", "-c",
                WORKLOAD, str(milliseconds)]

    @contextlib.contextmanager
    def started(self, command: Command, into_file: bool) -> Iterator["subprocess.Popen[bytes]"]:
        """Neither it nor its workload outlives the block."""
        with open(self.disk / "perf.data" if into_file else os.devnull, "wb") as out:
            try:
                process = subprocess.Popen(command, cwd=self.disk, env=self.environment,
                                           stdin=subprocess.DEVNULL, stdout=out, bufsize=0,
                                           stderr=subprocess.PIPE, start_new_session=True)
            except FileNotFoundError:
                raise missing(command) from None
        with process:
            try:
                yield process
            except subprocess.TimeoutExpired:
                self.require(False, f"it still ran after {PATIENCE_SECONDS} seconds")
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _read(self, path: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([PERFX, *arguments, "-i", path], capture_output=True, text=True,
                              env=self.environment, timeout=PATIENCE_SECONDS)

    def _check_file(self, path: Path) -> Contents:
        try:
            expected = contents_of(path.read_bytes(), self.is_pipe)
        except ValueError as fault:
            self.require(False, f"{path.name}: {fault}")
        stats = self._read(path, "report", "--stats", "--format", "json")
        if not expected.has_events:
            self.require(stats.returncode == 1 and "hint:" in stats.stderr,
                         f"a stream without events is not refused: {stats.stderr}")
            return expected
        self.require(stats.returncode == 0, f"{path.name} does not open: {stats.stderr}")
        result = json.loads(stats.stdout)
        records = sum(row["records"] for row in result["tables"][0]["rows"])
        self.require(records == expected.records,
                     f"{path.name} has {expected.records} whole records, and {records} are read")
        self.require(self.is_pipe or expected.is_finished or
                     "unfinished_recordings" in result["losses"], "it passes for finished")
        script = self._read(path, "script", "-G", "--ns", "-F", "time")
        times = [int(word.strip(":").replace(".", "")) for word in script.stdout.split()]
        self.require(sorted(times) == expected.sample_times, "script has other samples")
        report = self._read(path, "report")
        self.require(report.returncode == 0, f"report fails: {report.stderr}")
        return expected

    def check(self) -> Optional[Contents]:
        """Every new file must open, whatever its name. Returns what is in one."""
        found = [self._check_file(path) for path in self.disk.iterdir()
                 if path.read_bytes() != OLD]
        self.require(len(found) <= 1, "it left several files")
        return found[0] if found else None

    def put_an_old_recording(self) -> None:
        if not self.is_pipe:
            (self.disk / "perf.data").write_bytes(OLD)

    def check_after_kill(self) -> Optional[Contents]:
        self.require(self.is_pipe or any(path.read_bytes() == OLD
                                         for path in self.disk.glob("perf.data*")),
                     "the recording from before is gone")
        return self.check()


def _phases(trial: Trial, process: "subprocess.Popen[bytes]") -> Iterator[str]:
    """Yields as each begins."""
    assert process.stderr
    yield PHASES[0]
    for phase, sign in zip(PHASES[1:], (b"starts\n", b"ends\n")):
        said = b""
        while not said.endswith(sign):
            line = process.stderr.readline()
            trial.require(line, f"it ended early: {said.decode()}")
            said += line
        yield phase


def _durations(mode: str) -> dict[str, float]:
    with Trial(mode, "left alone") as trial:
        with trial.started(trial.command(500), trial.is_pipe) as process:
            times = [time.monotonic() for _ in _phases(trial, process)]
            trial.require(process.wait(PATIENCE_SECONDS) == 0, "it failed")
            times.append(time.monotonic())
        found = trial.check()
        trial.require(found and found.sample_times, "it took no sample")
    return {phase: end - start for phase, start, end in zip(PHASES, times, times[1:])}


def kill_at_random(count: int = KILLS) -> str:
    rng, tally = random.Random(SEED), Tally()
    durations = {mode: _durations(mode) for mode in MODES}
    by_phase = collections.Counter[str]()
    for number in range(count):
        mode = MODES[number % len(MODES)]
        phase = rng.choice((*PHASES, "running"))
        delay = rng.uniform(0, durations[mode][phase])
        # One that has exited by then does not count, and the next is killed sooner.
        while tally.runs == number:
            with Trial(mode, f"killed after {delay:.4f} s of {phase}") as trial:
                trial.put_an_old_recording()
                with trial.started(trial.command(500), trial.is_pipe) as process:
                    next(each for each in _phases(trial, process) if each == phase)
                    time.sleep(delay)
                    process.kill()
                    process.wait()
                if process.returncode == -signal.SIGKILL:
                    tally.add(trial.check_after_kill())
                else:
                    trial.require(process.returncode == 0, "it failed before the kill")
            delay /= 2
        by_phase[phase] += 1
    phases = ", ".join(f"{by_phase[phase]} {phase}" for phase in PHASES)
    return f"{tally.runs} kills at random moments in {len(MODES)} modes ({phases}): {tally}"


def kill_at_each_step() -> str:
    """Chance seldom finds the microseconds between two writes."""
    tally = Tally()
    for mode, calls in itertools.product(MODES[1:3], ("pwrite64", "/^rename", "linkat")):
        for number in itertools.count(1):
            with Trial(mode, f"killed at call {number} of {calls}") as trial:
                trial.put_an_old_recording()
                strace = ["strace", "-o", os.devnull, "-e", f"trace={calls}", "-e",
                          f"inject={calls}:signal=KILL:when={number}"]
                with trial.started(strace + trial.command(200), False) as process:
                    status = process.wait(PATIENCE_SECONDS)
                if status == 0:
                    break
                trial.require(status == -signal.SIGKILL, f"strace exited with {status}")
                tally.add(trial.check_after_kill())
    return f"{tally.runs} kills, one at each write, link and rename of a file: {tally}"


def _own_mounts() -> Optional[list[str]]:
    """What runs a command where it may mount a file system, and nobody else sees it."""
    command = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    with tempfile.TemporaryDirectory() as directory:
        done = subprocess.run([*command, "mount", "-t", "tmpfs", "none", directory],
                              capture_output=True)
    return None if done.returncode else command


def _fill(mode: str, room: int, mounts: Optional[list[str]],
          milliseconds: Optional[int] = None) -> Optional[Contents]:
    """Without @milliseconds, only the full disk ends the workload."""
    with Trial(mode, f"with {room} bytes of {'tmpfs' if mounts else 'RLIMIT_FSIZE'}") as trial:
        record = trial.command(milliseconds or 2000 * PATIENCE_SECONDS)
        # The limit would apply to the copies of binaries too.
        record.insert(2, "-N")
        command = ["prlimit", f"--fsize={room}", *record]
        if mounts:
            (trial.home / "small").mkdir()
            command = [*mounts, "sh", "-c",
                       f"mount -t tmpfs -o size={room} none ../small && cd ../small || exit\n"
                       f"{shlex.join(record)} {'>perf.data' * trial.is_pipe}\n"
                       "status=$?; cp -r . ../disk; exit $status"]
        with trial.started(command, trial.is_pipe) as process:
            said = process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
        found = trial.check()
        if milliseconds and process.returncode == 0:
            trial.require(found and found.is_finished, "it succeeded, and did not finish the file")
            return found
        trial.require(process.returncode == 1 and "cannot write" in said and "hint:" in said,
                      f"it exited with {process.returncode}, and said: {said}")
        trial.require(found or "starts\n" not in said, "the workload ran, and there is no file")
        if found and not milliseconds:
            unused = room - (trial.disk / "perf.data").stat().st_size
            # Less than the longest record that this mode has.
            trial.require(0 <= unused < (65536 if "-z" in mode.split() else 1200),
                          f"it left {unused} bytes unused")
            trial.require(not found.is_mid_write, "it left a part of a write behind")
    return found


def fill_disks() -> str:
    rng, lines = random.Random(SEED), []
    page = os.sysconf("SC_PAGE_SIZE")
    mounts = _own_mounts()
    for how in [mounts, None] if mounts else [None]:
        tally = Tally()
        for mode in MODES:
            # The clock's samples, and compressed ones, take long to fill a large disk.
            largest = 22 if mode.startswith(FAULTS) and "-z" not in mode.split() else 17
            for bits in (10, 12, 13.5, 15, largest - 1):
                room = int(2 ** rng.uniform(bits, bits + 1))
                tally.add(_fill(mode, -(-room // page) * page if how else room, how))
        lines.append(f"{tally.runs} full disks of 1 KiB to 4 MiB, by "
                     f"{'a tmpfs' if how else 'RLIMIT_FSIZE'}: {tally}")
    if not mounts:
        lines.append("no tmpfs was filled, as none may be mounted here")
    return "\n".join([*lines, _fill_at_the_end()])


def _fill_at_the_end() -> str:
    """The sections that come last take a few hundred bytes. Few samples keep the size steady."""
    mode, tally = "-e minor-faults -c 200", Tally()
    with Trial(mode, "left alone") as trial:
        with trial.started(trial.command(1), False) as process:
            trial.require(process.wait(PATIENCE_SECONDS) == 0, "it failed")
        size = (trial.disk / "perf.data").stat().st_size
    for short_by in range(0, 1200, 100):
        tally.add(_fill(mode, size - short_by, None, milliseconds=1))
    return f"{tally.runs} limits in a recording's last 1,200 bytes: {tally}"


def run() -> str:
    return "\n".join([kill_at_random(), kill_at_each_step(), fill_disks()])
