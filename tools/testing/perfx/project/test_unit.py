# SPDX-License-Identifier: GPL-2.0
"""The C++ unit tests, one by one."""

import os
import re
import subprocess

import pytest
from build import UNIT_TESTS
from lib.cache import REPO

NAMES = [f"{suite}.{name}" for path in sorted(REPO.glob("tools/perfx/**/*_test.cpp"))
         for suite, name in re.findall(r"^(?:TEST|TEST_F|RC_GTEST_PROP)\((\w+), (\w+)",
                                       path.read_text(), re.M)]
MARKS = {"Demangle.LeavesHostileNamesAlone": pytest.mark.unsanitized(
    "TSan holds the watchdog's signal back while libiberty loops", part="tsan")}


def test_the_sources_and_the_program_have_the_same_tests():
    listing = subprocess.check_output([UNIT_TESTS, "--gtest_list_tests"], text=True)
    built = [suite + name for suite, names in re.findall(r"^(\w+\.)\n((?:  .*\n)+)", listing, re.M)
             for name in names.split()]
    assert sorted(built) == sorted(NAMES)


@pytest.mark.parametrize("name", [pytest.param(name, marks=MARKS.get(name, ())) for name in NAMES])
def test_unit(name):
    done = subprocess.run([UNIT_TESTS, f"--gtest_filter={name}"], capture_output=True, text=True,
                          timeout=600, env={**os.environ, "RC_PARAMS": "seed=1 max_success=2000"})
    assert "[  PASSED  ] 1 test." in done.stdout and done.returncode == 0, done.stdout + done.stderr
