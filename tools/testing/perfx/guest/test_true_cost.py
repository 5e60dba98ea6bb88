# SPDX-License-Identifier: GPL-2.0
"""What `record` says that it cost, against the slowdown of a loop of known length."""

import functools

import guests
import pytest
from lib.bench import profiling_cost
from lib.bench.profiling_cost import BUDGETED, SETTINGS

trials = functools.cache(lambda flavour: profiling_cost.trials(flavour, SETTINGS))
budgeted = functools.cache(profiling_cost.budgeted)


def assert_estimate_is_near_the_truth(trial):
    """Anything from none to all of the recorder's own time falls inside the timed loop."""
    assert trial.cost["estimated_total_ns"] < 1.15 * trial.truth and trial.estimate > 0.85


@pytest.mark.guest("arm64")
@pytest.mark.parametrize("options", SETTINGS)
def test_the_cost_against_the_truth(options):
    trial = trials("patched")[options]
    least = 0.6 if "cycles" in options else 0.2
    in_kernel = trial.truth - trial.cost["tool_ns"]
    assert least * in_kernel <= trial.cost["measured_ns"] <= trial.truth
    assert_estimate_is_near_the_truth(trial)
    assert trial.cost["samples"] == trial.samples


@pytest.mark.guest("arm64-stock")
@pytest.mark.parametrize("options", SETTINGS)
def test_a_stock_kernel_gives_an_estimate_alone(options):
    trial = trials("stock")[options]
    assert trial.cost["method"] == "calibration" and trial.cost["measured_ns"] is None
    assert_estimate_is_near_the_truth(trial)


@pytest.mark.guest("arm64")
def test_accounting_adds_little_to_a_sample():
    prices = profiling_cost.price_of_accounting(trials("patched"))
    # The aim is 5%, which the cheapest kind of sample straddles from run to run.
    assert len(prices) == 4 and all(0 < price < 0.06 for price in prices.values()), prices


@pytest.mark.parametrize("flavour", [guests.booting("arm64", "patched"),
                                     guests.booting("arm64-stock", "stock")])
@pytest.mark.parametrize("options", BUDGETED)
def test_a_budget_is_kept_and_the_periods_stay_right(flavour, options):
    trial = budgeted(flavour)[f"-a --max-cost 2% {options}"]
    assert all(0.01 < added / trial.alone < 0.025 for added in trial.added[1:])
    # Cycles stand still in the PMU's own interrupt.
    assert 0.97 < trial.period / trial.cost["cpu_time_ns"] < 1.01
