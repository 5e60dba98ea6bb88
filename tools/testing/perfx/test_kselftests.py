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
TESTS_OF = {path.stem: [f"{fixture}.{name}" for fixture, name in re.findall(
    r"^TEST_F(?:_TIMEOUT)?\((\w+), (\w+)", path.read_text(), re.M)] for path in PROGRAMS}
TESTS = [name for names in TESTS_OF.values() for name in names]
GUESTS = {"patched": ["arm64", "arm64-2cpu", "x86_64-2cpu-model"],
          "debug": ["arm64-debug", "arm64-debug-2cpu", "x86_64-debug-2cpu-model"],
          "stock": ["arm64-stock", "x86_64-stock-model"]}
# Where Linux without the series gives 0. That they fail there shows that they can.
UNRESOLVED_BY_STOCK = {
    "user.the_zero_page", "user.prot_none_keeps_its_frame", "physgen.a_module", "physgen.vmalloc",
    "physgen.a_huge_vmap", "physgen.a_pfn_mapping", "physgen.in_a_kernel_thread",
    "physgen.in_an_nmi"}
UNRESOLVED_BY_STOCK_ARM64 = {"physgen.the_kernel_image", "physgen.a_tagged_address"}
MISCOUNTED_BY_STOCK = {
    "iommu.repeated_reads", "iommu.wrap_around", "iommu.a_carry_between_the_halves",
    "iommu.banks_of_eight", "iommu.more_than_64_counters", "iommu.a_group_that_cannot_fit",
    "iommu.the_number_of_counters"}


def run_all(guest, programs=tuple(TESTS_OF)):
    """Each test's outcome and output."""
    text = guests.run(guest, "".join(f"{name} 2>&1\n" for name in programs)).stdout
    results = {}
    for output, verdict, name, skip in re.findall(
            r"(.*?)^(ok|not ok) \d+ (\S+)( # SKIP)?", text, re.M | re.S):
        results[name] = ("fail" if verdict != "ok" else "skip" if skip else "pass", output)
    assert sorted(results) == sorted(test for name in programs for test in TESTS_OF[name]), text
    return results


@pytest.fixture(scope="module")
def results(request, pool):
    """Only for the guests that the chosen tests need, as each flavour is a kernel to build."""
    chosen = [item.callspec.params for item in request.session.items
              if item.module is request.module and "results" in item.fixturenames]
    needed = {guest for params in chosen
              for guest in GUESTS.get(params.get("flavour"), [params.get("guest")])}
    return {guest: pool.submit(run_all, guest) for guest in sorted(needed)}


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("flavour", ["patched", "debug"])
def test_passes(results, flavour, name):
    outcomes = {guest: results[guest].result()[name] for guest in GUESTS[flavour]}
    for guest, (outcome, output) in outcomes.items():
        assert outcome != "fail", f"in {guest}:{output}"
    if flavour == "debug" and all(outcome == "skip" and "or KASAN" in output
                                  for outcome, output in outcomes.values()):
        pytest.skip("KASAN makes instruction counts vary")
    assert any(outcome == "pass" for outcome, _ in outcomes.values()), outcomes


@pytest.mark.parametrize("guest", ["x86_64-2cpu-model", "x86_64-debug-2cpu-model"])
def test_x86_skips_only_for_what_it_lacks(results, guest):
    for name, (outcome, output) in results[guest].result().items():
        if "contiguous" not in name:
            assert outcome != "skip" or re.search("no PMU|no exact counter|no NMI has|IPIs|no tags",
                                                  output), name


@pytest.mark.parametrize("guest", GUESTS["stock"])
def test_tests_skip_without_their_feature(results, guest):
    assert {outcome for name, (outcome, _) in results[guest].result().items()
            if name not in TESTS_OF["phys_addr"] + TESTS_OF["amd_iommu"]} == {"skip"}


@pytest.mark.parametrize("guest", GUESTS["stock"])
def test_what_the_series_mends_fails_without_it(results, guest):
    failed = {name for name, (outcome, _) in results[guest].result().items() if outcome == "fail"}
    more = UNRESOLVED_BY_STOCK_ARM64 if guest.startswith("arm64") else MISCOUNTED_BY_STOCK
    assert failed == UNRESOLVED_BY_STOCK | more


@pytest.mark.parametrize("guest", ["arm64-rt", "arm64-rt-2cpu", "arm64-threadirqs"])
def test_sources_where_handlers_are_forced_into_threads(guest):
    outcomes = run_all(guest, ["irq_sources"])
    for name, (outcome, output) in outcomes.items():
        assert outcome != "fail", f"{name}:{output}"
    assert outcomes["gen.a_forced_thread_has_the_handler_s_work"][0] == "pass"


def test_sampling_in_handlers_is_refused_without_nmis():
    outcomes = run_all("arm64-nonmi", ["irq_sample"])
    for name, (outcome, output) in outcomes.items():
        assert outcome == ("skip" if name.startswith("pmu.") else "pass"), output
