# SPDX-License-Identifier: GPL-2.0
"""Every recording that a release wrote opens, whole, in every later one.

The files in versions/ were made by the commands below, most in the arm64 guest. Never replace one.
"""

import json
from pathlib import Path

from reading import lines, report, run, tally

STORED = Path(__file__).parent / "versions"


def json_of(*arguments):
    return json.loads(run(*arguments, "--format", "json").out)


def test_version_1_in_handlers():
    """record -z -I irqgen --phys-addr -c 1000000 sh -c 'sharer read 200; irqgen 10 2000000'"""
    path = STORED / "1-handlers.data"
    [table] = report("--strict", "-s", "irq", "-i", path)["tables"]
    assert [(row["handler"], row["samples"]) for row in table["rows"]] == [("irqgen", 40)]
    [table] = json_of("mem", "report", "--shared", "-i", path)["tables"]
    assert table["pages"] == 64 and [row["evidence"] for row in table["rows"]] == ["mapped"] * 128


def test_version_1_of_spe():
    """c2c record falseshare 2 50"""
    path = STORED / "1-spe.data"
    assert len(lines("tid,addr", "--strict", "--itrace=M", "-i", path)) == 50 + 49 + 50 + 50
    assert json_of("c2c", "report", "-i", path)["lines"][0]["sharing"] == "false"


def test_version_1_with_other_sources_and_its_cost():
    """record -z -I softirq:TASKLET,thread:irqgen -e cycles -c 1000000
    irqgen --softirq 1000000 --thread 2000000 10 0"""
    path = STORED / "1-sources.data"
    [table] = report("--strict", "-s", "irq", "-i", path)["tables"]
    assert [(row["handler"], row["samples"]) for row in table["rows"]] == [
        ("irqgen", 40), ("TASKLET", 20)]
    cost = report("--cost", "-i", path)["cost"]
    assert (cost["method"], cost["samples"], cost["measured_ns"]) == ("kernel", 60, 100704)


def test_version_2_keeps_names():
    """record -z -e minor-faults:u -c 1 of a 33 MB code_places.c with no build id, whose steps are
    run anonymous list compiled run run"""
    found = tally("sym", "--strict", "-S", "touch,compiled", "-i", STORED / "2-names.data")
    assert found == {"compiled": 100, "touch": 51}


def test_version_2_keeps_a_jitdump():
    """record -z -e minor-faults:u -c 1 of jit_writer.c, on x86-64"""
    expected = {f"f{n}": 50 * n for n in range(1, 11)}
    assert expected == tally("sym", "--strict", "-S", ",".join(expected),
                             "-i", STORED / "2-jitdump.data")


def test_version_2_in_a_pipe():
    """record -e minor-faults -c 1 -o - of the same, with anonymous list compiled run"""
    path = STORED / "2-pipe.data"
    assert tally("sym", "--strict", "-S", "compiled", "-i", path) == {"compiled": 50}
    assert report("--cost", "-i", path)["cost"]["samples"] == 215


def test_version_3_in_frames_with_summaries():
    """record -z19 -e minor-faults:u -c 1 of the tests' workload, with 17000 name second 17000"""
    found = tally("comm,dso", "--strict", "-i", STORED / "3-frames.data")
    # The program's start-up has a few faults of its own.
    assert 17000 <= found["work", "work"] < 17010 and 17000 <= found["second", "work"] < 17010
