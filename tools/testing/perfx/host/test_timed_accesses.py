# SPDX-License-Identifier: GPL-2.0
"""Data addresses from sampled registers, on this machine. The program says where its data is."""

import collections
import json
import os
import platform
import subprocess
import time

import access_witness
import pytest
from build import PERFX
from reading import run, squeezed
from recorder import needs_root, started, upstream
from stepping import compiled

CLOCK = ("-e", "cpu-clock:u")


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return compiled("access_shapes", tmp_path_factory.mktemp("shapes") / "shapes", "gcc", "-g",
                    "-pthread")


def recorded(directory, shapes, shape, *options, until=lambda: True):
    """The shape runs until the file has some hundred refined samples. Gives its data's range."""
    def size():
        return (directory / "perf.data").stat().st_size

    with started(PERFX, "mem", "record", "--no-cost", *CLOCK, *options, shapes, shape,
                 cwd=directory) as recorder:
        _, address, length = recorder.stdout.readline().split()
        while not (directory / "perf.data").exists():
            time.sleep(0.01)
        first, deadline = size(), time.monotonic() + 60
        while size() < first + 50_000 or not until():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        _, errors = recorder.communicate()
        assert recorder.returncode == 0, errors
    return range(int(address, 16), int(address, 16) + int(length))


def mem_report(directory, *options):
    return json.loads(run("mem", "report", "--format", "json", *options, cwd=directory).out)


def rows_of(directory, keys, *options):
    return mem_report(directory, "-s", keys, *options)["tables"][0]["rows"]


def test_a_chase_is_inferred_and_weighs_its_time(shapes, perf, tmp_path):
    nodes = recorded(tmp_path, shapes, "chase", "-c", 250_000, "-g")
    rows = rows_of(tmp_path, "symbol_daddr,certainty,access", "-S", "chase")
    inferred = [row for row in rows if row["certainty"] == "inferred, next round"]
    assert sum(row["samples"] for row in inferred) > 50
    assert {row["access"] for row in inferred} == {"load 8"}
    assert {int(row["symbol_daddr"], 16) for row in inferred} <= set(nodes[::64])
    assert all(row["period"] == 250_000 * row["samples"] for row in rows)

    fields = ("script", "-i", "perf.data", "-G", "-F", "ip,addr,weight,data_src")
    assert squeezed(upstream(perf, tmp_path, *fields)) == squeezed(run(*fields, cwd=tmp_path).out)
    attrs = upstream(perf, tmp_path, "evlist", "-v", "-i", "perf.data")
    assert "DATA_SRC" in attrs and "REGS" not in attrs and "STACK" not in attrs
    stacks = run("report", "--format", "folded", "-S", "chase", cwd=tmp_path).out.splitlines()
    assert stacks and all(";main;chase " in stack for stack in stacks)


def test_the_summary_gives_the_share_of_all_time(shapes, tmp_path):
    recorded(tmp_path, shapes, "chase")
    everything = json.loads(run("report", "--format", "json", cwd=tmp_path).out)["tables"][0]
    summary = mem_report(tmp_path, "--summary")
    spent = summary["access_time"]
    assert spent["period"] == sum(row["period"] for row in everything["rows"])
    assert spent["period_at_accesses"] == sum(row["period"] for row in rows_of(tmp_path, "sym"))
    assert {row["group"] for row in summary["tables"][0]["rows"]} == {"access", "code", "data"}
    text = run("mem", "report", "--summary", cwd=tmp_path).out
    assert f"Time at accesses: {100 * spent['period_at_accesses'] / spent['period']:.2f}%" in text
    assert "is no latency" in text and "cycles" not in text


@pytest.mark.parametrize("shape, width", [("thread-local", 8), ("jit", 4)])
def test_an_atomic_is_exact(shapes, tmp_path, shape, width):
    data = recorded(tmp_path, shapes, shape)
    dump = run("mem", "report", "-D", "-x", ",", cwd=tmp_path).out.splitlines()[1:]
    fields = [[int(word, 0) for word in line.split(",")[3:6]] for line in dump]
    # The bit says that it was locked, and the highest 12 have the finding and the width.
    atomics = collections.Counter((address, source >> 52) for address, _, source in fields
                                  if source >> 25 & 1 and source >> 60 == 1)
    assert atomics[data.start, 0x100 + width] > max(50, 0.9 * atomics.total())


@needs_root
def test_the_physical_address_is_pagemaps(shapes, tmp_path):
    physical = recorded(tmp_path, shapes, "shared", "--phys-addr", "--transaction")
    [row] = [row for row in rows_of(tmp_path, "access,phys_daddr", "-S", "count_in_shared_page")
             if row["access"] == "atomic 8"]
    assert int(row["phys_daddr"], 16) == physical.start


def nearby_stores(directory):
    text = run("script", "-F", "event,addr", cwd=directory, status=None).out
    return {int(line.split()[1], 16) for line in text.splitlines() if "nearby-stores" in line}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_writer_that_never_waits_shows_in_the_stores_nearby(shapes, perf, tmp_path):
    written = recorded(tmp_path, shapes, "writer", until=lambda: nearby_stores(tmp_path))
    assert nearby_stores(tmp_path) == {written.start}
    assert "nearby-stores" in upstream(perf, tmp_path, "report", "--stdio", "-i", "perf.data")
    assert [table["event"] for table in mem_report(tmp_path)["tables"]] == ["cpu-clock:u"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the guest steps through arm64")
@pytest.mark.parametrize("build", ["gcc -fuse-ld=lld", "clang -O0 -fno-asynchronous-unwind-tables"])
def test_addresses_against_single_stepping(tmp_path, build):
    stepper = compiled("burst_stepper", tmp_path / "stepper", "gcc")
    program = tmp_path / "shapes"
    subprocess.check_call([build.split()[0], "-O2", *build.split()[1:], "-pthread", "-o", program,
                           access_witness.SHAPES])
    subprocess.check_call([stepper, program, "1", "12000", "0", program, "stepped"])
    counts, wrong = access_witness.judge(PERFX, program, access_witness.X86())
    assert len(wrong) <= counts["exact", True] / 1000, wrong
    assert counts["exact", True] > 0.85 * counts["accesses"] > 2000
    assert counts["next", True] >= 90 and counts["next", False] < 10
