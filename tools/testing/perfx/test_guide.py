# SPDX-License-Identifier: GPL-2.0
"""The commands in the manual's worked pages run, and print what the pages show.

A page names its guest in a comment. Each line that it shows beneath a "$" must be among those that
the command prints, but for its figures and its spacing. A line of "..." stands for what is cut.
"""

import re

import guests
import pytest
from lib.cache import REPO

PAGES = sorted((REPO / "Documentation/tools/perfx/guide").glob("*.rst"))


def steps(page):
    """Each command, and the lines beneath it."""
    return re.findall(r"^  \$ (.*)\n((?:  (?!\$).*\n|\n(?=  (?!\$)))*)", page.read_text(), re.M)


def run_page(page):
    [guest] = re.findall(r"^\.\. guest: (\S+)$", page.read_text(), re.M)
    script = "".join(f"{{ {command}; }} 2>&1; printf '\\n@@ %s\\n' $?\n"
                     for command, _ in steps(page))
    return re.findall(r"(.*?)\n@@ (\d+)\n", guests.run(guest, script).stdout, re.S)


def shape(line):
    return " ".join(re.sub(r"\S*\d\S*", "#", re.sub(r"\.{3,}", "...", line)).split())


@pytest.fixture(scope="module")
def results(pool):
    return {page: pool.submit(run_page, page) for page in PAGES}


def test_each_question_has_a_page():
    assert len(PAGES) == 5 and all(len(steps(page)) >= 3 for page in PAGES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(results, page):
    for (command, shown), (printed, status) in zip(steps(page), results[page].result(),
                                                   strict=True):
        assert status == "0", f"{command}:\n{printed}"
        missing = set(map(shape, shown.splitlines())) - set(map(shape, printed.splitlines()))
        assert missing <= {"", "..."}, f"{command}:\n{printed}"
