# SPDX-License-Identifier: GPL-2.0
"""The guide's page on false sharing, and the part of `make demo` that follows it.

Real threads contend only on idle CPUs. So the page's commands run for real, but what they print is
checked on recordings of the same programs that are written here, and its figures are not checked.
"""

import os
import re
import shutil
import subprocess

from build import PERFX
from guide import GUIDE, steps
from lib.cache import REPO
from reading import Program, saved
from timed_data import ATOMIC, Timed

DEMO = REPO / "scripts/demo-host"
STEPS = steps(GUIDE / "false-sharing.rst")


def outline(text):
    """The lines without their figures and spacing, or those that are only rules."""
    lines = (" ".join(re.sub(r"0x[\da-f]+|\d+", "N", line).split()) for line in text.splitlines())
    return {line for line in lines if line.strip("#. ")}


def recording_of(path, apart, ticks):
    program, made = Program.at(path), Timed()
    program.map_into(made.made, 10, 1 << 40, with_id=True)
    made.made.nodes({0: "0-1"})
    for tid, function, offset in (10, "count_words", 0), (11, "count_numbers", apart):
        made.run(tid, range(ticks), (1 << 40) + program.symbols["progress"] + offset, ATOMIC,
                 ip=(1 << 40) + program.symbols[function])
    return made.file()


def test_the_page(tmp_path):
    shutil.copy(GUIDE / "textscan.c", tmp_path)
    (tmp_path / "perfx").symlink_to(PERFX)
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert len(STEPS) == 4
    for command, shown in STEPS:
        assert f'"{command}"' in DEMO.read_text()
        # Two passes are enough here.
        done = subprocess.run(command.replace("./textscan", "./textscan 2"), shell=True, env=env,
                              cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        assert outline(shown) - outline(done.stdout) == set(), done.stdout
        if "PADDED" in command:
            saved(tmp_path, recording_of(tmp_path / "textscan", 128, 100))
        elif "record" in command:
            (tmp_path / "before").mkdir()
            before = shutil.copy(tmp_path / "textscan", tmp_path / "before")
            saved(tmp_path, recording_of(before, 8, 200), "before.data")


def test_the_demo_goes_on_with_one_cpu():
    cpu = min(os.sched_getaffinity(0))
    assert "it takes two CPUs" in subprocess.check_output(
        ["taskset", "-c", str(cpu), DEMO, PERFX], text=True)


def test_the_demo_says_why_it_cannot_record_and_goes_on(tmp_path):
    for name, text in ("nproc", "echo 2"), ("perfx", "echo no permission >&2; exit 1"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    text = subprocess.check_output([DEMO, tmp_path / "perfx"], text=True,
                                   env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert "no permission\n\n# Skipping the false sharing on this machine" in text
