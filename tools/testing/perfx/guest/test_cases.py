# SPDX-License-Identifier: GPL-2.0
"""End-to-end cases: a command in a guest, and what it prints. They are in cases/*.txt.

    [what it shows] GUEST...
    $ a line of the shell script, which can use the functions in cases/prelude.sh
    a line that must be printed, after the ones above it
    ! a line that must not be printed
    ? the exit status, if it is not 0

Runs of spaces count as one, "<n>" is any number and "..." is any text.
"""

import functools
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import guests
import pytest

DIRECTORY = Path(__file__).parent / "cases"


@dataclass(frozen=True)
class Case:
    title: str
    guest: str
    lines: tuple

    def marked(self, mark):
        return [line[2:] for line in self.lines if line.startswith(mark + " ")]

    def expected(self):
        return [line for line in self.lines if line and line[:2] not in ("$ ", "! ", "? ")]


CASES = [Case(title, guest, tuple(body.splitlines()))
         for path in sorted(DIRECTORY.glob("*.txt"))
         for title, names, body in re.findall(r"^\[([^\n]*?)\] ([^\n]*)\n(.*?)(?:\n\n|\Z)",
                                              path.read_text(), re.M | re.S)
         for guest in names.split()]


def run_cases(guest, cases):
    """One boot serves all of a guest's cases. Returns each one's output and status."""
    prelude = (DIRECTORY / "prelude.sh").read_text()
    script = "".join(
        f"cd $(mktemp -d); sh -c {shlex.quote(prelude + chr(10).join(case.marked('$')))} 2>&1\n"
        "printf '\\n@@ %s\\n' $?\n" for case in cases)
    parts = re.findall(r"(.*?)\n@@ (\d+)\n", guests.run(guest, script).stdout, re.S)
    return dict(zip(cases, parts, strict=True))


@pytest.fixture(scope="module")
def results(request):
    chosen = [item.callspec.params["case"] for item in request.session.items
              if item.originalname == "test_case"]
    return functools.cache(
        lambda guest: run_cases(guest, [case for case in chosen if case.guest == guest]))


def matches(pattern, line):
    regex = re.escape(" ".join(pattern.split()))
    regex = regex.replace(r"\.\.\.", ".*").replace("<n>", r"\d+(\.\d+)?")
    return re.fullmatch(regex, " ".join(line.split()))


@pytest.mark.parametrize("case", [
    guests.booting(case.guest, case, id=f"{case.title} ({case.guest})") for case in CASES])
def test_case(results, case):
    output, status = results(case.guest)[case]
    rest = iter(output.splitlines())
    for pattern in case.expected():
        assert any(matches(pattern, line) for line in rest), f"no line `{pattern}` in:\n{output}"
    for pattern in case.marked("!"):
        assert not any(matches(pattern, line) for line in output.splitlines()), output
    assert [status] == (case.marked("?") or ["0"]), output
