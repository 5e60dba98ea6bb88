# SPDX-License-Identifier: GPL-2.0
"""How soon the browser shows its first screen, and answers a key that needs no further pass."""

import os
import pty
import re
import select
import statistics
import subprocess
import time
from pathlib import Path

from lib.bench.timing import ROUNDS, SAMPLES, SHARED, Command, generated, verdict
from lib.steps import Failure

# Each changes the screen: down, the end, the start and a page down; a search and the menu.
MOVES, OTHERS = (b"\x1bOB", b"\x1bOF", b"\x1bOH", b"\x1b[6~"), (b"/", b"e", b"\r", b"m")
QUIET_SECONDS, PATIENCE_SECONDS = 0.2, 30


def _drawn(terminal: int, pattern: bytes) -> float:
    """When the terminal got the last bytes of a screen that has @pattern."""
    text, last = b"", 0.0
    while select.select([terminal], [], [], QUIET_SECONDS if re.search(pattern, text, re.S)
                        else PATIENCE_SECONDS)[0]:
        text += os.read(terminal, 1 << 16)
        last = time.perf_counter()
    if not re.search(pattern, text, re.S):
        raise Failure("the browser did not answer", "run it on a terminal")
    return last


def _delays(command: Command) -> tuple[float, float]:
    """The seconds to the first screen, and those of the slowest key."""
    terminal, other_end = pty.openpty()
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=other_end, stdout=other_end, stderr=other_end, env={
            **os.environ, "TERM": "xterm", "COLUMNS": "200", "LINES": "50"}) as browser:
        try:
            first, slowest = _drawn(terminal, rb"1 of \d") - start, 0.0
            # `c2c` has only a row or two.
            for key in OTHERS if "c2c" in command else MOVES + OTHERS:
                start = time.perf_counter()
                os.write(terminal, key)
                slowest = max(slowest, _drawn(terminal, b".") - start)
        finally:
            browser.kill()
            os.close(terminal)
            os.close(other_end)
    return first, slowest


def show(perfx: Path, _perf: Path) -> None:
    if not SHARED.is_dir():
        print(f"\nThe browser is measured with the generator in {SHARED}.")
        return
    print(f"\nThe browser on {SAMPLES} generated samples, in milliseconds\n")
    print(f"  {'':20}{'first screen':>13}{'slowest key':>13}   targets")
    for words in ("report", "mem report", "c2c report"):
        for kind in ("pebs", "spe"):
            command: Command = [perfx, *words.split(), "-f", "-i", generated(kind, SAMPLES)]
            first, key = (statistics.median(times) * 1000
                          for times in zip(*(_delays(command) for _ in range(ROUNDS))))
            print(f"  {words + ', ' + kind.upper():20}{first:13.0f}{key:13.1f}   "
                  f"500: {verdict(first <= 500)}; 50: {verdict(key <= 50)}", flush=True)
