# SPDX-License-Identifier: GPL-2.0
"""The kselftests, on both architectures and all three kernels.

No one guest can run them all: exact counts need one CPU, and hotplug two. So a test may skip in
some, but has to pass in at least one and fail in none.
"""

import re

import guests
import pytest
from lib.cache import REPO
from lib.userland import SELFTESTS

PROGRAMS = sorted((REPO / SELFTESTS).glob("*.c"))
TESTS = [f"{fixture}.{name}" for path in PROGRAMS for fixture, name
         in re.findall(r"^TEST_F(?:_TIMEOUT)?\((\w+), (\w+)", path.read_text(), re.M)]
GUESTS = {"patched": ["arm64", "arm64-2cpu", "x86_64-2cpu"],
          "debug": ["arm64-debug", "arm64-debug-2cpu", "x86_64-debug-2cpu"],
          "stock": ["arm64-stock", "x86_64-stock"]}


def run_all(guest):
    """Each test's outcome and output."""
    text = guests.run(guest, "".join(f"{path.stem} 2>&1\n" for path in PROGRAMS)).stdout
    results = {}
    for output, verdict, name, skip in re.findall(
            r"(.*?)^(ok|not ok) \d+ (\S+)( # SKIP)?", text, re.M | re.S):
        results[name] = ("fail" if verdict != "ok" else "skip" if skip else "pass", output)
    assert sorted(results) == sorted(TESTS), text
    return results


@pytest.fixture(scope="module")
def results(pool):
    return {guest: pool.submit(run_all, guest) for names in GUESTS.values() for guest in names}


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("flavour", ["patched", "debug"])
def test_passes(results, flavour, name):
    outcomes = {guest: results[guest].result()[name] for guest in GUESTS[flavour]}
    for guest, (outcome, output) in outcomes.items():
        assert outcome != "fail", f"in {guest}:{output}"
    assert any(outcome == "pass" for outcome, _ in outcomes.values()), outcomes


@pytest.mark.parametrize("guest", ["x86_64-2cpu", "x86_64-debug-2cpu"])
def test_x86_skips_only_for_what_qemu_lacks(results, guest):
    for name, (outcome, output) in results[guest].result().items():
        assert outcome != "skip" or re.search("no PMU|no exact counter|no NMI|IPIs", output), name


@pytest.mark.parametrize("guest", GUESTS["stock"])
def test_all_skip_without_the_feature(results, guest):
    assert {outcome for outcome, _ in results[guest].result().values()} == {"skip"}
