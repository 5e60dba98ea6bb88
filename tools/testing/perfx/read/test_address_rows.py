# SPDX-License-Identifier: GPL-2.0
"""Reports by data address are exact, whether their rows stay in memory or are spilled."""

import collections
import csv
import io
import json
import random
import subprocess

import perf_data as pd
import pytest
from build import PERFX
from perf_data import Event, Recording
from reading import Program, run, saved
from spe_data import L1, L1_MISS, LOAD, REMOTE, TLB, TLB_MISS, SpeRecording, record

BITS = {"l1d-miss": L1_MISS, "l1d-access": L1, "tlb-miss": TLB_MISS, "tlb-access": TLB,
        "remote-access": REMOTE, "memory": 0}
# With no memory, every block goes to a file, and every pile is dealt out again.
SPILLED, KEPT = {"PERFX_ROWS_MB": "0"}, {"PERFX_ROWS_MB": ""}
SETTINGS = [(SPILLED, 1), (SPILLED, 7), ({"PERFX_ROWS_MB": "1"}, 2), (KEPT, 64)]
FIELDS = pd.USUAL | pd.ADDR | pd.WEIGHT | pd.DATA_SRC | pd.PHYS_ADDR


def in_order(sums):
    """From (samples, period) by keys, to rows: by falling period, and then by their keys."""
    return sorted(((*keys, *own) for keys, own in sums.items()), key=lambda row: (-row[-1], row))


def add(sums, keys, period):
    samples, total = sums.get(keys, (0, 0))
    sums[keys] = samples + 1, total + period


def tables(keys, path, *options, env, jobs=2):
    text = run("report", "--format", "csv", "-s", keys, "--jobs", jobs, "-i", path, *options,
               env=env).out
    found = collections.defaultdict(list)
    for row in csv.DictReader(io.StringIO(text)):
        found[row["event"]].append(
            tuple(int(row[name], 0) for name in [*keys.split(","), "samples", "period"]))
    return found


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """Most addresses come once, some come with several sets of events, and one is very hot."""
    rng, recording = random.Random(1), SpeRecording()
    expected = {name: {} for name in BITS}
    for cpu in 0, 1:
        records = []
        for i in range(22000):
            virt = rng.choice((0x5000, 0x7000 + 8 * rng.randrange(900), *[rng.getrandbits(46)] * 8))
            events = rng.choice((L1 | TLB, L1 | TLB, L1 | L1_MISS, TLB | TLB_MISS | L1))
            events |= REMOTE * (rng.random() < 0.002)
            total = rng.choice((4, 4, 5, 300))
            records.append(record(op=LOAD, time=2 * 10**9 + i, virt=virt, events=events,
                                  total=total))
            for name, bit in BITS.items():
                if events & bit == bit:
                    add(expected[name], (cpu, virt), total)
        recording.trace(b"".join(records), cpu)
    path = saved(tmp_path_factory.mktemp("rows"), recording.file())
    return path, {name: in_order(sums) for name, sums in expected.items()}


@pytest.mark.parametrize("env, jobs", SETTINGS)
def test_each_event_of_a_trace_has_its_own_sums(trace, env, jobs):
    path, expected = trace
    assert tables("cpu,symbol_daddr", path, "--mem-mode", "--itrace=ftaM", env=env,
                  jobs=jobs) == expected


def test_a_limit_drops_rows_of_each_event_by_its_own_total(trace):
    path, expected = trace
    found = tables("cpu,symbol_daddr", path, "--mem-mode", "--itrace=ftaM", "--percent-limit",
                   "0.02", env=SPILLED)
    for name, rows in expected.items():
        whole = sum(row[-1] for row in rows)
        assert found[name] == [row for row in rows if 100 * row[-1] / whole >= 0.02]
    assert 2 < len(found["memory"]) < len(expected["memory"])


def test_the_text_has_the_same_rows(trace):
    """Most lines are made as copies of the line above, with the short columns written over."""
    path, expected = trace
    text = run("report", "--mem-mode", "--itrace=M", "-q", "-F", "period,cpu,symbol_daddr,samples",
               "-s", "period,cpu,symbol_daddr", "-i", path).out
    assert text.rstrip("\n").split("\n") == [
        f"  {period:12}  {cpu:03}  [.] {virt:#018x}  {samples:12}"
        for cpu, virt, samples, period in expected["memory"]]


@pytest.mark.parametrize("form", [["--stdio"], ["--format", "json"], ["--format", "html"]])
def test_spilling_changes_no_byte(trace, form):
    first, second = (run("mem", "report", *form, "--itrace=M", "--jobs", jobs, "-i", trace[0],
                         env=env).stdout for env, jobs in ((KEPT, 1), (SPILLED, 7)))
    assert first == second


@pytest.fixture(scope="module")
def samples():
    """Two events, with kernel addresses, and periods on both sides of 32 bits."""
    rng = random.Random(2)
    recording = Recording(Event("loads", FIELDS, type=4), Event("stores", FIELDS, type=4, config=1))
    taken = []
    for _ in range(9000):
        taken.append({"event": rng.randrange(2), "cpu": rng.randrange(3),
                      "addr": rng.choice((1 << 12, 0xffff << 48)) + rng.randrange(2000),
                      "phys": (1 << 44) + 4096 * rng.randrange(3) + rng.randrange(2) * 64,
                      "period": rng.choice((1, 1, 7, 2**32 - 2, 2**32 - 1, 2**32, 2**48))})
        recording.sample(**taken[-1])
    return recording.file(), taken


@pytest.mark.parametrize("keys", ["phys_page", "phys_page,cpu,symbol_daddr",
                                  "phys_daddr,phys_line,phys_page,symbol_daddr,cpu"])
def test_several_addresses_and_wide_periods(samples, keys, tmp_path):
    data, taken = samples
    expected = {"loads": {}, "stores": {}}
    for each in taken:
        values = {"cpu": each["cpu"], "symbol_daddr": each["addr"], "phys_daddr": each["phys"],
                  "phys_line": each["phys"] & -64, "phys_page": each["phys"] & -4096}
        add(expected[("loads", "stores")[each["event"]]],
            tuple(values[key] for key in keys.split(",")), each["period"])
    for env, jobs in (SPILLED, 3), (KEPT, 1):
        assert tables(keys, saved(tmp_path, data), env=env, jobs=jobs) == {
            name: in_order(sums) for name, sums in expected.items()}


def test_named_and_bare_addresses_share_one_order(tmp_path):
    program = Program(tmp_path / "program", "long array[400] = {1}; int main() {}")
    recording, base = Recording(Event("loads", FIELDS, type=4)), 0x555500000000
    program.map_into(recording, 10, base)
    start = base + program.symbols["array"]
    names = {0x1000 + i: hex(0x1000 + i) for i in range(700)}
    names |= {start + 8 * i: f"array+{8 * i:#x}" for i in range(400)}
    names |= {(1 << 47) - i: hex((1 << 47) - i) for i in range(700, 0, -1)}
    for address in random.Random(3).sample(list(names), len(names)):
        recording.sample(addr=address)
    text = run("report", "--format", "json", "-s", "symbol_daddr", data=recording.file(),
               env=SPILLED).out
    assert [row["symbol_daddr"] for row in json.loads(text)["tables"][0]["rows"]] == list(
        names.values())


def test_with_no_room_for_the_rows(trace):
    """A limit on the size of files stands in for a full disk. Rows that fit need no file."""
    def limited(env):
        return subprocess.run(
            ["/bin/sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh", PERFX, "mem", "report",
             "--itrace=M", "-i", trace[0]], env=env, capture_output=True, text=True, timeout=120)

    assert limited(KEPT).returncode == 0
    done = limited(SPILLED)
    assert (done.returncode, done.stdout) == (1, "")
    assert "temporary file: File too large" in done.stderr
    assert "TMPDIR" in done.stderr and "PERFX_ROWS_MB" in done.stderr


def test_a_budget_that_is_no_number(trace):
    done = run("mem", "report", "-i", trace[0], env={"PERFX_ROWS_MB": "1G"}, status=2)
    assert 'PERFX_ROWS_MB cannot be "1G"' in done.err
