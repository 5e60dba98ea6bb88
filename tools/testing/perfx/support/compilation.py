# SPDX-License-Identifier: GPL-2.0
"""How the build compiles the tool's sources, from its compile_commands.json."""

import collections
import json
import re
import shlex
from pathlib import Path

from lib.cache import BUILD, REPO

TOOL = REPO / "tools/perfx"


def units():
    """By a name such as "live/irq" or "live/irq tests": the compiler's flags, and the sources.

    A folder's batches are one unit. A file that is compiled by itself is another.
    """
    flags, sources = {}, collections.defaultdict(list)
    for entry in json.loads((BUILD / "objects/compile_commands.json").read_text()):
        path = Path(entry["file"])
        if path.parent.name == "batches":
            names = re.findall(r'"(.*)"', path.read_text())
            unit = str(Path(names[0]).parent) + " tests" * names[0].endswith("_test.cpp")
        elif path.is_relative_to(TOOL):
            unit = str(path.relative_to(TOOL))
            names = [unit]
        else:
            continue
        words = shlex.split(entry["command"])
        flags[unit] = words[1:words.index("-o")]
        sources[unit] += names
    return {unit: (flags[unit], sorted(sources[unit])) for unit in sorted(sources)}
