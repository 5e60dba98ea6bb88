# SPDX-License-Identifier: GPL-2.0
"""The manual's worked pages."""

import re

from lib.cache import REPO

GUIDE = REPO / "Documentation/tools/perfx/guide"


def steps(page):
    """Each command, and the lines beneath it."""
    return re.findall(r"^  \$ (.*)\n((?:  (?!\$).*\n|\n(?=  (?!\$)))*)", page.read_text(), re.M)
