# SPDX-License-Identifier: GPL-2.0
"""Runs every command on oversized input, under caps on its memory and its time."""

import contextlib
import dataclasses
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Optional, Sequence

from lib.cache import BUILD, REPO
from lib.steps import Failure, environment, output

PERFX = BUILD / "perfx"
ADDRESS_SPACE = 2 << 30
# The cap is on CPU time, which a busy machine does not stretch. The other one catches a wait.
CPU_SECONDS = 20
WALL_SECONDS = 120
LARGEST_FILE = 4 << 30
# Linux passes no longer argument than 128 KiB.
ARGUMENT = 130_000

# The first reads any recording that is not refused. The rest may find nothing to show in it.
READERS = ("report", "report --header -I -s pid,cpu,dso,sym -g folded --format json",
           "report --cost", "script", "evlist -v", "buildid-list -H", "mem report",
           "mem report --shared", "mem report --numa", "c2c report",
           "mem report --format html", "report --format pprof", "archive -o packed")
# The functions of oversized_data.py, and what the refusal says if there must be one.
RECORDINGS: dict[str, Optional[str]] = {
    "zeros": "not a perf.data file", "hole": None, "terabyte_hole": None, "hole_in_a_trace": None,
    "hole_in_a_section": None, "noise": None, "false_headers": None, "gaps": None,
    "declared_sizes": None, "declared_counts": None, "nodes": None, "bomb": "past the limit",
    "threads": None, "forks": None, "maps": None, "overlapping_maps": None, "events": None,
    "event_updates": None, "deep_chains": None, "long_names": None, "symbols": None, "lines": None,
    "trace_buffers": None, "trace_without_ends": None, "trace_of_alignment": None,
    "tracepoints": None, "archive_of_many": "more than", "archive_with_hole": None,
    "archive_bomb": "the limit"}

RECORD = "record -e cpu-clock:u --no-cost -B"
# Each is run with every option that takes a value, and then these words.
WITH_OPTIONS = {
    "archive -i input": "", "buildid-list -i input": "", "c2c report -i input": "",
    "evlist -i input": "", "mem report -i input": "", "report -i input": "", "script -i input": "",
    RECORD: "-- true", f"mem {RECORD}": "-- true", f"c2c {RECORD}": "-- true",
    "stat -e cs": "-- true", "irqtop -b": "-- true", "iommutop -b": "-- true"}
# So many runs of the command take that long by right.
ASKS_FOR_TIME = ("--repeat",)


def _filled(piece: str) -> str:
    return (piece * (ARGUMENT // len(piece))).rstrip(",")


# No process has an id as high as those in the list.
VALUES = ("2147483647", "18446744073709551615", "9" * 400, "1e308", _filled("x"), _filled("(*"),
          _filled("0-1048575,"), ",".join(map(str, range(5_000_000, 5_000_000 + ARGUMENT // 8))))
CROWD = """
import mmap, sys, threading
threading.stack_size(1 << 16)
for _ in range(2000):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
maps = [mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_EXEC) for _ in range(50000)]
print(flush=True)
sys.stdin.read()
"""


@dataclasses.dataclass
class Result:
    title: str
    status: int
    seconds: float
    megabytes: float


class Runs:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.subject = ""
        self.results: list[Result] = []
        self.faults: list[str] = []
        self.commands: set[str] = set()

    def _wait(self, arguments: Sequence[str], extra: dict[str, str]) -> tuple[Result, str]:
        title = " ".join(word if len(word) < 40 else f"{word[:24]}..." for word in arguments[:12])
        with tempfile.TemporaryFile() as errors, subprocess.Popen(
                ["prlimit", f"--as={ADDRESS_SPACE}", f"--cpu={CPU_SECONDS}", "--core=0",
                 f"--fsize={LARGEST_FILE}", PERFX, *arguments], cwd=self.directory,
                env=environment({"PERF_BUILDID_DIR": str(self.directory / "build-ids"), **extra}),
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors,
                start_new_session=True) as process:
            exit_notice = os.pidfd_open(process.pid)
            try:
                select.select([exit_notice], [], [], WALL_SECONDS)
            finally:
                os.close(exit_notice)
                os.killpg(process.pid, signal.SIGKILL)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            errors.seek(max(0, errors.tell() - 20 * ARGUMENT))
            return (Result(f"`{title}` on {self.subject}", process.returncode,
                           usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024),
                    errors.read().decode(errors="replace"))

    def run(self, *arguments: str, must_work: bool = False, refusal: Optional[str] = None,
            **extra: str) -> None:
        result, said = self._wait(arguments, extra)
        self.results.append(result)
        self.commands.add(arguments[0])
        error = "".join(re.findall(r"^perfx: (?!warning)(.*)", said, re.M)[-1:])
        if result.status == -signal.SIGKILL:
            fault = f"it was stopped at the cap, after {result.seconds:.0f} s of CPU"
        elif result.status not in (0, 1, 2):
            fault = f"it crashed, with the status {result.status}"
        elif result.status and (not error or re.match(r"out of memory|\w+::|_\w+", error)):
            fault = "it failed with no clear error"
        elif re.search("has no option|needs a value", error):
            fault = "the case is misspelt"
        elif must_work and result.status:
            fault = "it was refused"
        elif refusal and not re.search(refusal, error):
            fault = f'it was not refused with "{refusal}"'
        else:
            return
        self.faults.append(f"{result.title}: {fault}. {error[:200]}")

    @contextlib.contextmanager
    def given(self, name: str) -> Iterator[None]:
        home, self.subject = self.directory, name
        with tempfile.TemporaryDirectory(dir=home) as directory:
            self.directory = Path(directory)
            output([sys.executable, "-B", REPO / "tools/testing/perfx/support/oversized_data.py",
                    name], self.directory)
            yield
        self.directory = home


def _read(runs: Runs, name: str) -> None:
    with runs.given(name):
        for reader in READERS:
            # Packing a terabyte takes long by right.
            if name == "terabyte_hole" and reader.startswith("archive"):
                continue
            symfs = [] if reader.startswith(("evlist", "buildid")) else ["--symfs", "symfs"]
            is_first = reader == READERS[0]
            runs.run(*reader.split(), "-i", "input", "--jobs", "2", *symfs,
                     must_work=is_first and not RECORDINGS[name],
                     refusal=RECORDINGS[name] if is_first else None)


def _options_of(command: str) -> list[str]:
    text = output([PERFX, *command.partition(" -")[0].split(), "--help"])
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+) [A-Za-z\[]", text, re.M)


def _options(runs: Runs) -> None:
    with runs.given("small"):
        for command, ending in WITH_OPTIONS.items():
            options = _options_of(command)
            if not options:
                raise Failure(f"the help of {command} shows no option with a value")
            # A command that fails anyway would prove nothing. The live screens need privileges.
            runs.run(*command.split(), *ending.split(), must_work="top" not in command)
            if command.endswith(f" {RECORD}"):
                options = [name for name in options if name not in _options_of(RECORD)]
            for option in options:
                for value in VALUES[option in ASKS_FOR_TIME:]:
                    runs.run(*command.split(), f"{option}={value}", *ending.split())


def _lists(runs: Runs) -> None:
    with runs.given("small"):
        for events in (_filled("cs,"), f"{{{_filled('cs,')}}}", _filled("{"),
                       f"software/{_filled('config=1,')}/", f"cs:{_filled('u')}",
                       _filled("*:*,"), _filled("x") + ":y"):
            for command in ("stat", "record --no-cost -B"):
                runs.run(*command.split(), "-e", events, "true")
        runs.run("stat", *["-e", "cs"] * 50000, "true")
        runs.run(*RECORD.split(), "true", *[_filled("x")] * 10, must_work=True)
        for command in ("report -s", "report -F", "mem report -s"):
            runs.run(*command.split(), _filled("sym,"), "-i", "input")
        runs.run("script", "-F", _filled("ip,"), "-i", "input", must_work=True)
        runs.run("report", "--time", _filled("1%/1,"), "-i", "input")
        runs.run("report", "-w", _filled("65535,"), "-i", "input")
        runs.run("report", "-i", "input", "--jobs", "256", must_work=True)
        for option in ("--input=", "--baseline=", "--kallsyms=", "--vmlinux=", "--comms=file://"):
            runs.run("report", "-i", "input", f"{option}/dev/zero")
        for value in VALUES:
            for command in ("list", "help", "mem", "c2c", "doctor", "complete report"):
                runs.run(*command.split(), value)
            runs.run(value)
        runs.run("list", *map(str, range(2000)))


def _machines(runs: Runs) -> None:
    with runs.given("sysfs"):
        runs.run("list", must_work=True, SYSFS_PATH="input")
        for command in ("stat -e box/e0/ true", "stat -e e4999 true", "stat -a -e cs true",
                        f"{RECORD} true", "mem record true", "irqtop -b true", "iommutop -b true",
                        "doctor", "complete stat -e e"):
            runs.run(*command.split(), SYSFS_PATH="input")
    runs.subject = "a process with 2,000 threads and 50,000 mappings"
    with subprocess.Popen([sys.executable, "-c", CROWD], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as crowd:
        if not crowd.stdout or not crowd.stdout.readline():
            raise Failure(f"cannot start {runs.subject}")
        for command in ("stat -e cs", RECORD, f"mem {RECORD}", f"c2c {RECORD}"):
            runs.run(*command.split(), "--pid", str(crowd.pid), "true")


def run(only: Sequence[str] = ()) -> str:
    """@only names recordings, or options, lists or machines."""
    with tempfile.TemporaryDirectory(prefix="perfx-stress-") as directory:
        runs = Runs(Path(directory))
        others = {"options": _options, "lists": _lists, "machines": _machines}
        for name in only or [*RECORDINGS, *others]:
            if name in others:
                others[name](runs)
            else:
                _read(runs, name)
    commands = re.findall(r"^  (\S+)  ", output([PERFX, "help"]), re.M)
    runs.faults += [f"no case runs `perfx {name}`" for name in commands
                    if name not in runs.commands and not only]
    if runs.faults:
        raise Failure(f"{len(runs.faults)} of {len(runs.results)} runs on oversized input went "
                      "wrong:\n" + "\n".join(runs.faults),
                      "tools/testing/perfx/support/oversized_data.py NAME writes an input again")
    refused = sum(result.status != 0 for result in runs.results)
    slowest = max(runs.results, key=lambda result: result.seconds)
    largest = max(runs.results, key=lambda result: result.megabytes)
    return (f"{len(runs.results):,} runs, each within {ADDRESS_SPACE >> 30} GiB of address space "
            f"and {CPU_SECONDS} s of CPU: {len(runs.results) - refused:,} succeeded, and "
            f"{refused:,} were refused with an error\n"
            f"slowest: {slowest.seconds:.1f} s, {slowest.title}\n"
            f"largest: {largest.megabytes:,.0f} MiB resident, {largest.title}")
