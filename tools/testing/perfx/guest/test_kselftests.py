# SPDX-License-Identifier: GPL-2.0
"""The kselftests, on both architectures and every kind of kernel.

No one guest can run them all: exact counts need one CPU, and hotplug two. So a test may skip in
some, but has to pass in at least one and fail in none. Their guests lack the tool, so that a change
to it does not run them again.
"""

import functools
import re

import guests
import pytest
import reuse
from lib import cache
from lib.cache import REPO
from lib.guest import machine
from lib.guest.userland import SELFTESTS

PROGRAMS = sorted((REPO / SELFTESTS).glob("*.c"))
TESTS_OF = {path.stem: [f"{fixture}.{name}" for fixture, name in re.findall(
    r"^TEST_F(?:_TIMEOUT)?\((\w+), (\w+)", path.read_text(), re.M)] for path in PROGRAMS}
# An oops turns lockdep off, so that program has guests of its own.
HARMLESS = tuple(name for name in TESTS_OF if name != "irq_oops")
TESTS = [name for program in HARMLESS for name in TESTS_OF[program]]
GUESTS = {"arm64": "arm64 arm64-2cpu",
          "patched": "arm64 arm64-2cpu x86_64-2cpu-model",
          "debug": "arm64-debug arm64-debug-2cpu x86_64-debug-2cpu-model",
          "mainline": "arm64-mainline arm64-mainline-2cpu x86_64-mainline-2cpu-model"}
STOCK_GUESTS = guests.each("arm64-stock", "x86_64-stock-model")
ONLY_ON_X86 = {*TESTS_OF["amd_iommu"]}
# Where Linux without the series gives 0. That they fail there shows that they can.
UNRESOLVED_BY_STOCK = {
    "user.the_zero_page", "user.prot_none_keeps_its_frame", "physgen.a_module", "physgen.vmalloc",
    "physgen.a_huge_vmap", "physgen.a_pfn_mapping", "physgen.in_a_kernel_thread",
    "physgen.in_an_nmi"}
UNRESOLVED_BY_STOCK_ARM64 = {"physgen.the_kernel_image", "physgen.a_tagged_address"}
MISCOUNTED_BY_STOCK = {
    "iommu.repeated_reads", "iommu.wrap_around", "iommu.a_carry_between_the_halves",
    "iommu.banks_of_eight", "iommu.more_than_64_counters", "iommu.a_group_that_cannot_fit",
    "iommu.the_number_of_counters", "iommu.a_reset_is_no_wrap",
    "iommu.a_filter_that_is_dropped_after_a_reset", "iommu.nothing_else_gates_or_wakes_a_counter",
    "iommu.a_counter_that_is_slow_to_leave_power_gating"}


def parse(text):
    return {name: ("fail" if verdict != "ok" else "skip" if skip else "pass", output)
            for output, verdict, name, skip in re.findall(
                r"(.*?)^(ok|not ok) \d+ (\S+)( # SKIP)?", text, re.M | re.S)}


def failures(results):
    return {name for name, (outcome, _) in results.items() if outcome == "fail"}


def expected_failures(guest):
    if "stock" not in guest:
        return set()
    return UNRESOLVED_BY_STOCK | (UNRESOLVED_BY_STOCK_ARM64 if guest.startswith("arm64")
                                  else MISCOUNTED_BY_STOCK)


@functools.cache
def run_all(guest, programs=HARMLESS):
    """Each test's outcome and output."""
    script = "".join(f"{name} 2>&1\n" for name in programs)
    names = sorted(test for name in programs for test in TESTS_OF[name])
    text = reuse.remembered(
        f"the kselftests in {guest}",
        cache.key(machine.digest(guests.named(guest, with_tool=False)), script),
        lambda: guests.run(guest, script, with_tool=False).stdout,
        lambda text: (sorted(parse(text)), failures(parse(text))) == (names,
                                                                      expected_failures(guest)))
    assert sorted(parse(text)) == names, text
    return parse(text)


@pytest.mark.parametrize("flavour,name", [
    guests.booting(GUESTS[flavour], flavour, name) for flavour in GUESTS for name in TESTS
    if flavour != "arm64" or name not in ONLY_ON_X86])
def test_passes(pool, flavour, name):
    names = GUESTS[flavour].split()
    outcomes = {guest: results[name] for guest, results in zip(names, pool.map(run_all, names))}
    for guest, (outcome, output) in outcomes.items():
        assert outcome != "fail", f"in {guest}:{output}"
    if flavour == "debug" and all(outcome == "skip" and "or KASAN" in output
                                  for outcome, output in outcomes.values()):
        pytest.skip("KASAN makes instruction counts vary")
    assert any(outcome == "pass" for outcome, _ in outcomes.values()), outcomes


@pytest.mark.parametrize("guest", guests.each("x86_64-2cpu-model", "x86_64-debug-2cpu-model"))
def test_x86_skips_only_for_what_it_lacks(guest):
    for name, (outcome, output) in run_all(guest).items():
        if "contiguous" not in name:
            assert outcome != "skip" or re.search("no PMU|no exact counter|no NMI has|IPIs|no tags",
                                                  output), name


@pytest.mark.parametrize("guest", STOCK_GUESTS)
def test_tests_skip_without_their_feature(guest):
    assert {outcome for name, (outcome, _) in run_all(guest).items()
            if name not in TESTS_OF["phys_addr"] + TESTS_OF["amd_iommu"]} == {"skip"}


@pytest.mark.parametrize("guest", STOCK_GUESTS)
def test_what_the_series_mends_fails_without_it(guest):
    assert failures(run_all(guest)) == expected_failures(guest)


@pytest.mark.parametrize("guest", guests.each("arm64-rt", "arm64-rt-2cpu", "arm64-threadirqs"))
def test_sources_where_handlers_are_forced_into_threads(guest):
    outcomes = run_all(guest, ("irq_sources",))
    for name, (outcome, output) in outcomes.items():
        assert outcome != "fail", f"{name}:{output}"
    assert outcomes["gen.a_forced_thread_has_the_handler_s_work"][0] == "pass"


@pytest.mark.guest("arm64-nonmi")
def test_sampling_in_handlers_is_refused_without_nmis():
    outcomes = run_all("arm64-nonmi", ("irq_sample",))
    for name, (outcome, output) in outcomes.items():
        assert outcome == ("skip" if name.startswith("pmu.") else "pass"), output


@pytest.mark.parametrize("guest", guests.each(
    "arm64-oops", "x86_64-oops", "x86_64-debug-oops", "arm64-rt-oops", "x86_64-mainline-oops"))
def test_a_handler_that_oopses(guest):
    for name, (outcome, output) in run_all(guest, ("irq_oops",)).items():
        assert outcome == "pass", f"{name}:{output}"


@pytest.mark.guest("arm64-noirq")
def test_counting_on_a_pmu_with_no_interrupt():
    assert "arm-pmu" not in guests.run("arm64-noirq", "cat /proc/interrupts",
                                       with_tool=False).stdout
    outcomes = run_all("arm64-noirq", ("irq_count",))
    assert not failures(outcomes), outcomes
    assert outcomes["gen.a_counter_that_wraps_inside_a_call"][0] == "pass"
