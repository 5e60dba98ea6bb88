# SPDX-License-Identifier: GPL-2.0
"""The build of the tool that is under test, which a sanitizer's part replaces."""

import os

from lib.test_parts import PARTS

# scripts/test sets this.
PART = PARTS[os.environ.get("PERFX_TEST_PART", "quick")]
PERFX = PART.build / "perfx"
UNIT_TESTS = PART.build / "unit_tests"
