# SPDX-License-Identifier: GPL-2.0
"""What `record` says that it cost, against the slowdown of a loop of known length."""

import functools

import guests
import pytest
from lib.bench import profiling_cost
from lib.bench.profiling_cost import BUDGETED, SETTINGS, UNWOUND

trials = functools.cache(lambda flavour: profiling_cost.trials(flavour, [*SETTINGS, UNWOUND]))
budgeted = functools.cache(profiling_cost.budgeted)

pytestmark = pytest.mark.slow


@pytest.mark.guest("arm64")
@pytest.mark.parametrize("options", SETTINGS)
def test_the_cost_against_the_truth(options):
    trial = trials("patched")[options]
    # A timer's interrupt has more work outside the kernel's clock readings than the PMU's has.
    least = 0.68 if "cycles" in options else 0.45
    assert least < trial.cost["measured_ns"] / trial.truth < 1
    assert 0.95 < trial.estimate < 1.05
    assert trial.cost["samples"] == trial.samples


@pytest.mark.guest("arm64-stock")
@pytest.mark.parametrize("options", SETTINGS)
def test_a_stock_kernel_gives_an_estimate_alone(options):
    trial = trials("stock")[options]
    assert trial.cost["method"] == "calibration" and trial.cost["measured_ns"] is None
    # With call chains the calibration comes out high, as performance.rst shows.
    least, most = (1, 1.2) if "-g" in options else (0.9, 1.1)
    assert least < trial.estimate < most


@pytest.mark.parametrize("flavour", [guests.booting("arm64", "patched"),
                                     guests.booting("arm64-stock", "stock")])
def test_the_cost_of_copied_stacks_is_within_the_aim_for_estimates(flavour):
    assert 0.7 < trials(flavour)[UNWOUND].estimate < 1.3


@pytest.mark.guest("arm64")
def test_accounting_adds_little_to_a_sample():
    prices = profiling_cost.price_of_accounting(trials("patched"))
    assert all(0 < price.added < 120 for price in prices.values()), prices
    # Those instructions are past 5% only for the cheapest sample, as performance.rst says.
    del prices[f"-e cpu-clock -F {profiling_cost.HIGHEST_RATE}"]
    assert len(prices) == 3 and all(price.share < 0.05 for price in prices.values()), prices


@pytest.mark.parametrize("flavour", [guests.booting("arm64", "patched"),
                                     guests.booting("arm64-stock", "stock")])
@pytest.mark.parametrize("options", BUDGETED)
def test_a_budget_is_kept_and_the_periods_stay_right(flavour, options):
    trial = budgeted(flavour)[f"-a --max-cost 2% {options}"]
    assert all(0.01 < added / trial.alone < 0.025 for added in trial.added[1:])
    # Cycles stand still in the PMU's own interrupt.
    assert 0.97 < trial.period / trial.cost["cpu_time_ns"] < 1.01
