# SPDX-License-Identifier: GPL-2.0
"""clang-tidy, on a folder at a time.

Nearly all of its time for one file goes into the standard library's headers, so it gets a folder's
files end to end. They are not included from one file, as some checks look only at the main one.
"""

import bisect
import itertools
import re
import subprocess

import pytest
import reuse
from compilation import TOOL, units
from lib import cache
from lib.cache import REPO
from lib.steps import output

UNITS = units()


def with_includes(path, seen):
    if path not in seen and path.exists():
        seen[path] = path.read_text()
        for header in re.findall(r'^#include "(.*)"', seen[path], re.M):
            with_includes(TOOL / header, seen)
        for header in re.findall(r"^#include <(linux/.*)>", seen[path], re.M):
            with_includes(REPO / "include/uapi" / header, seen)
    return seen


def tidy(names, options, flags, joined):
    texts = [(TOOL / name).read_text() for name in names]
    joined.write_text("".join(texts))
    done = subprocess.run(["clang-tidy", *options, f"--config-file={TOOL}/.clang-tidy", joined,
                           "--", *flags], capture_output=True, text=True)
    starts = [0, *itertools.accumulate(text.count("\n") for text in texts)]

    def true_location(match):
        index = bisect.bisect_left(starts, int(match[1])) - 1
        return f"tools/perfx/{names[index]}:{int(match[1]) - starts[index]}"

    if done.returncode:
        pytest.fail(re.sub(rf"{re.escape(str(joined))}:(\d+)", true_location,
                           done.stdout + done.stderr), pytrace=False)


def test_every_source_is_in_a_unit():
    assert sorted(name for _, names in UNITS.values() for name in names) == sorted(
        str(path.relative_to(TOOL)) for path in TOOL.rglob("*.cpp"))


@pytest.mark.parametrize("unit", UNITS)
def test_clang_tidy(unit, tmp_path):
    flags, names = UNITS[unit]
    options = ["--quiet", "--extra-arg=-Wno-unknown-warning-option"]
    # The analyzer would spend its time inside the test frameworks' macros.
    options += ["--checks=-clang-analyzer-*"] * unit.endswith(" tests")
    read = {}
    for name in names:
        with_includes(TOOL / name, read)
    # The key holds all that the verdict depends on, wherever the checkout is.
    key = cache.key(output(["clang-tidy", "--version"]), (TOOL / ".clang-tidy").read_text(),
                    *options, *(flag.replace(str(REPO), "") for flag in flags), *read.values())
    reuse.remembered("clang-tidy", key, lambda: tidy(names, options, flags, tmp_path / "all.cpp"))


def test_the_bpf_programs(tmp_path):
    system = output(["gcc", "-print-multiarch"]).strip()
    # To a BPF program the kernel's addresses are integers.
    tidy(["live/irq/irq_hooks.bpf.c"],
         ["--quiet", "--header-filter=bpf_calls", "--checks=-performance-no-int-to-ptr"],
         ["-target", "bpf", f"-I{TOOL}/live/irq", f"-I{REPO}/include/uapi",
          f"-idirafter/usr/include/{system}"], tmp_path / "all.c")
