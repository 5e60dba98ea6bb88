# SPDX-License-Identifier: GPL-2.0
"""The C++ unit tests, one by one."""

import os
import re
import subprocess

import pytest
from lib.cache import BUILD, REPO

NAMES = [f"{suite}.{name}" for path in sorted(REPO.glob("tools/perfx/*/*_test.cpp"))
         for suite, name in re.findall(r"^(?:TEST|TEST_F|RC_GTEST_PROP)\((\w+), (\w+)",
                                       path.read_text(), re.M)]


@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    done = subprocess.run([BUILD / "unit_tests", f"--gtest_filter={name}"], capture_output=True,
                          text=True, env={**os.environ, "RC_PARAMS": "seed=1 max_success=2000"})
    assert "[  PASSED  ] 1 test." in done.stdout and done.returncode == 0, done.stdout + done.stderr
