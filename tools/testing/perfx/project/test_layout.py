# SPDX-License-Identifier: GPL-2.0
"""The tool's folders keep to their rules."""

import collections
import re
import subprocess

import pytest
from compilation import TOOL, units

SOURCES = [path for path in TOOL.rglob("*") if path.suffix in (".h", ".cpp")]
# The preloaded library is no module: it is C, and includes nothing of the tool.
FOLDERS = sorted({str(path.parent.relative_to(TOOL)) for path in SOURCES}
                 - {"fuzz", "recorder/allocations/preload"})
# By a folder's first component: what it must not be able to include.
ABOVE_BASE = {folder.split("/")[0] for folder in FOLDERS} - {"base"}
FORBIDDEN = {"base": ABOVE_BASE,
             "table": ABOVE_BASE - {"table"},
             "screen": ABOVE_BASE - {"table", "screen"},
             "model": ABOVE_BASE - {"model"},
             "live": {"analysis", "recorder", "output"},
             "analysis": {"live", "recorder", "output"},
             "recorder": {"output"}}


def compiles(flags, folder):
    """Whether a file with these flags finds a header of that folder."""
    header = min((TOOL / folder).glob("*.h")).relative_to(TOOL)
    return subprocess.check_output(["c++", *flags, "-x", "c++", "-E", "-P", "-"], text=True, input=(
        f'#if __has_include("{header}")\nfound\n#endif\n')).strip() == "found"


@pytest.mark.parametrize("folder", sorted(set(FOLDERS) - {"cmd"}))
def test_an_include_against_the_rules_does_not_compile(folder):
    flags, _ = units()[folder]
    forbidden = FORBIDDEN.get(folder.split("/")[0], set()) | {"cmd"}
    assert compiles(flags, folder)
    assert not [other for other in FOLDERS
                if {other, other.split("/")[0]} & forbidden and compiles(flags, other)]


def test_no_include_reaches_around_the_build():
    assert not [path for path in SOURCES if re.search(r'#include ["<].*\.\./', path.read_text())]


def test_no_two_headers_define_one_name():
    """The linker would silently keep one copy of their inline functions."""
    names = collections.Counter(
        ("perfx::isa" in path.read_text(), name) for path in SOURCES if path.suffix == ".h"
        for name in re.findall(r"(?m)^(?:struct|class) (\w+)(?: final)?(?: : [^;\n]*)? \{",
                               path.read_text()))
    assert not [name for (_, name), count in names.items() if count > 1]


def test_only_the_session_walks_chunks():
    walkers = {str(path.parent.relative_to(TOOL)) for path in SOURCES
               if re.search(r"\bChunk\b|[.>]chunks\b", path.read_text())}
    # perfdata cuts them.
    assert walkers - {"fuzz"} == {"perfdata", "analysis/session"}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_is_small_enough_to_survey(folder):
    assert len([path for path in SOURCES if path.parent == TOOL / folder]) <= 60
