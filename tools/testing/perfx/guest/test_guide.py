# SPDX-License-Identifier: GPL-2.0
"""The commands in the manual's worked pages run, and print what the pages show.

A page names its guest in a comment. Each line that it shows beneath a "$" must be among those that
the command prints, but for its spacing. A line of "..." stands for what is cut. A figure may be off
by a tenth, or by one in its last decimal, and an address not at all. Those that differ from boot to
boot, such as process ids, are listed in the page's "varies" comment.
"""

import re

import guests
import pytest
from guide import GUIDE, steps

# False sharing takes a real machine's caches, so host/test_false_sharing.py checks that page. The
# page on fleets takes DuckDB, and is checked by read/test_many_recordings.py.
PAGES = sorted(set(GUIDE.glob("*.rst")) - {GUIDE / "false-sharing.rst", GUIDE / "fleets.rst"})
SCALES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "u": 1e3, "m": 1e6}


def guest_of(page):
    [guest] = re.findall(r"^\.\. guest: (\S+)$", page.read_text(), re.M)
    return guest


def run_page(page):
    script = "".join(f"{{ {command}; }} 2>&1; printf '\\n@@ %s\\n' $?\n"
                     for command, _ in steps(page))
    return re.findall(r"(.*?)\n@@ (\d+)\n", guests.run(guest_of(page), script).stdout, re.S)


def words(line):
    """Each word is text, or a figure's value with its text. Times are in nanoseconds."""
    found = []
    for text, figure, prefix in re.findall(r"(\.{3,}|[^\s\d]+)|(0x[\da-f]+|\d+(?:\.\d+)?)"
                                           r"((?:[kMG]\b|[mu](?=s\b))?)", line):
        if text:
            found.append("..." if text.startswith("...") else {"ns": "s"}.get(text, text))
        elif figure.startswith("0x"):
            found.append((None, figure))
        else:
            found.append((float(figure) * SCALES[prefix], figure))
    return found


def agrees(shown, printed, varying):
    def same(ours, theirs):
        if isinstance(ours, str) or isinstance(theirs, str):
            return ours == theirs
        if ours[1] in varying or ours == theirs:
            return True
        if None in (ours[0], theirs[0]):
            return False
        rounding = 1.5 * 10 ** -len(ours[1].partition(".")[2]) if "." in ours[1] else 0
        return abs(theirs[0] - ours[0]) <= max(ours[0] / 10, rounding)

    ours, theirs = words(shown), words(printed)
    return len(ours) == len(theirs) and all(map(same, ours, theirs))


@pytest.mark.parametrize("printed,is_alike", [
    ("85.08% 0x10 980ns 70", True), (" 80.00%   0x10  1.01us  9", True),
    ("0.01% 0x10 980ns 70", False), ("85.08% 0x11 980ns 70", False),
    ("85.08% 0x10 980us 70", False), ("85.08% 0x10 980ns", False)])
def test_a_wrong_figure_is_noticed(printed, is_alike):
    assert agrees("85.08% 0x10 980ns 70", printed, {"70"}) == is_alike


def test_each_question_has_a_page():
    assert len(PAGES) == 5 and all(len(steps(page)) >= 3 for page in PAGES)


@pytest.mark.parametrize("page", [guests.booting(guest_of(page), page, id=page.stem)
                                  for page in PAGES])
def test_page(page):
    varying = " ".join(re.findall(r"^\.\. varies: (.*)$", page.read_text(), re.M)).split()
    faults = []
    for (command, shown), (printed, status) in zip(steps(page), run_page(page), strict=True):
        assert status == "0", f"{command}:\n{printed}"
        if missing := [line for line in shown.splitlines() if line.strip() not in ("", "...")
                       and not any(agrees(line, own, varying) for own in printed.splitlines())]:
            faults += [f"$ {command} did not print", *missing, "but", printed]
    assert not faults, "\n".join(faults)
