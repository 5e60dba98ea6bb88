# SPDX-License-Identifier: GPL-2.0
"""Running long commands: progress while they work, their log if they fail."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import TracebackType
from typing import Callable, Mapping, NoReturn, Optional, Sequence, Union

Command = Sequence[Union[str, Path]]

JOBS = len(os.sched_getaffinity(0))
QUIET_SECONDS = 4
LOG_TAIL_LINES = 60


class Failure(Exception):
    """What failed and why, and what to do about it."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(f"{message}\n  hint: {hint}" if hint else message)


def run_main(main: Callable[[], int], failure_status: int = 1) -> NoReturn:
    try:
        sys.exit(main())
    except Failure as failure:
        print(f"{Path(sys.argv[0]).name}: {failure}", file=sys.stderr)
        sys.exit(failure_status)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)


def environment(extra: Optional[Mapping[str, str]] = None) -> dict[str, str]:
    """Ours, less what a calling make or git hook would leak into a nested one.

    The user's debuginfod servers are left out too, so that no step waits for the network.
    """
    leaks = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE",
             "DEBUGINFOD_URLS")
    return {**{k: v for k, v in os.environ.items() if k not in leaks}, **(extra or {})}


def missing(command: Command) -> Failure:
    return Failure(f"{command[0]} is not installed", "run `make deps`")


def output(command: Command, cwd: Optional[Path] = None, stdin: str = "",
           env: Optional[Mapping[str, str]] = None) -> str:
    """The output of a quick command."""
    try:
        done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True,
                              errors="surrogateescape", env=environment(env))
    except FileNotFoundError:
        raise missing(command) from None
    if done.returncode:
        raise Failure(f"`{shlex.join(map(str, command))}` failed:\n"
                      + (done.stdout + done.stderr).rstrip())
    return done.stdout


class Step:
    """A titled run of commands. A step that ends quickly prints nothing."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.started = time.monotonic()
        self.shown_at = 0.0
        self.log = tempfile.NamedTemporaryFile(prefix="perfx-", suffix=".log", delete=False)

    def __enter__(self) -> "Step":
        return self

    def __exit__(self, kind: Optional[type[BaseException]], error: Optional[BaseException],
                 traceback: Optional[TracebackType]) -> None:
        self.log.close()
        if self.shown_at:
            self._print("failed" if error else "done", "\n")
        if not isinstance(error, Failure):
            os.unlink(self.log.name)

    def text(self) -> str:
        return Path(self.log.name).read_text(errors="replace")

    def run(self, command: Command, cwd: Optional[Path] = None,
            env: Optional[Mapping[str, str]] = None) -> None:
        try:
            process = subprocess.Popen(command, cwd=cwd, env=environment(env),
                                       stdin=subprocess.DEVNULL, stdout=self.log, stderr=self.log)
        except FileNotFoundError:
            raise missing(command) from None
        with process:
            while process.poll() is None:
                try:
                    process.wait(1)
                except subprocess.TimeoutExpired:
                    self._progress()
        if process.returncode:
            tail = "\n".join(self.text().splitlines()[-LOG_TAIL_LINES:])
            raise Failure(f"{self.title} failed:\n$ {shlex.join(map(str, command))}\n{tail}",
                          f"the whole log is {self.log.name}")

    def _progress(self) -> None:
        now = time.monotonic()
        on_terminal = sys.stderr.isatty()
        if now - self.started < QUIET_SECONDS:
            return
        if on_terminal or not self.shown_at or now - self.shown_at >= 60:
            self.shown_at = now
            last = self.text().rstrip().rpartition("\n")[2]
            self._print(" ".join(last.split())[:36] or "working", "" if on_terminal else "\n")

    def _print(self, state: str, end: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self.started), 60)
        erase = "\r\033[K" if sys.stderr.isatty() else ""
        print(f"{erase}[{minutes}:{seconds:02}] {self.title}: {state}", end=end, file=sys.stderr,
              flush=True)
