# SPDX-License-Identifier: GPL-2.0
"""What `record` says that it cost, beside the truth: the slowdown of a fixed loop.

In the arm64 guest with one CPU, an instruction takes one nanosecond. The loop is a real-time task
and the buffer holds all of its samples, so the recorder does not run until the loop ends. The
slowdown is then the kernel's work alone, and is the same from run to run.
"""

import json
from dataclasses import dataclass
from typing import Any, Sequence

from lib.arch import ARCHES
from lib.guest import machine
from lib.steps import Failure

LOOP = "fixedloop --realtime 150"
# The highest rate is no multiple of the tick's. At a multiple, a timer's samples share the tick's
# interrupt either always or never, and their price depends on which.
HIGHEST_RATE = 39901
FRAME_POINTERS = " --call-graph fp"
SETTINGS = [f"-e {event} -F {rate}{chains}" for event in ("cycles", "cpu-clock")
            for rate in (5000, 15000, HIGHEST_RATE) for chains in ("", FRAME_POINTERS)]
# The buffer must hold all the stacks of the loop.
UNWOUND = "-e cycles -F 1000 -m 32M -g"
# Each would cost a fifth of the time.
BUDGETED = ["-e cpu-clock -F 100000", "-e cycles -F 100000", "-e cycles -c 9000"]
PARTS = 5


@dataclass(frozen=True)
class Trial:
    # Nanoseconds, for each part of the loop: without the recorder, and what that added.
    alone: int
    added: list[int]
    cost: dict[str, Any]
    # What the report adds up.
    samples: int
    period: int

    @property
    def truth(self) -> int:
        return sum(self.added)

    @property
    def estimate(self) -> float:
        """The kernel's work as `record` tells it, as a part of the truth."""
        return float(self.cost["estimated_total_ns"]) / self.truth

    @property
    def per_sample(self) -> float:
        return self.truth / self.samples


@dataclass(frozen=True)
class Price:
    # Both are instructions for each sample.
    added: float
    plain: float

    @property
    def share(self) -> float:
        return self.added / self.plain


def trials(flavour: str, settings: Sequence[str], loop: str = LOOP) -> dict[str, Trial]:
    script = f"set -e; {loop}\n" + "".join(
        f"echo @@; perfx record -q -B -m 1024 {options} {loop}; echo ==\n"
        "perfx report --cost --format json; echo ==; perfx report -s comm -g none --format json\n"
        for options in settings)
    done = machine.capture(machine.Guest(ARCHES["arm64"], flavour), script)
    if done.returncode:
        raise Failure(f"recording failed in the guest:\n{done.stdout}{done.stderr}")
    first, *sections = done.stdout.split("@@")
    alone = min(map(int, first.split()))

    def trial(section: str) -> Trial:
        times, cost, report = section.split("==")
        [table] = json.loads(report)["tables"]
        return Trial(alone, [int(time) - alone for time in times.split()], json.loads(cost)["cost"],
                     table["samples"], table["period"])

    return {options: trial(section) for options, section in zip(settings, sections, strict=True)}


def price_of_accounting(patched: dict[str, Trial]) -> dict[str, Price]:
    """What a sample costs with and without accounting, at the highest rate."""
    settings = [options for options in SETTINGS if str(HIGHEST_RATE) in options]
    # The hooks stay on for a while after their last user, so this takes another boot.
    plain = trials("patched", [f"{options} --no-cost" for options in settings])
    return {options: Price(patched[options].per_sample - without.per_sample, without.per_sample)
            for options, without in zip(settings, plain.values())}


def budgeted(flavour: str) -> dict[str, Trial]:
    """The recorder has to run here, as it steers the rate."""
    return trials(flavour, [f"-a --max-cost 2% {options}" for options in BUDGETED],
                  f"fixedloop 50 {PARTS}")


def show() -> None:
    patched, stock = (trials(flavour, [*SETTINGS, UNWOUND]) for flavour in ("patched", "stock"))
    prices = price_of_accounting(patched)
    print("\nThe cost of recording, against the slowdown of a loop (arm64 guest, one CPU)\n")
    print(f"  {'':38}{'truth':>7}{'a sample':>10}{'measured':>10}{'estimate':>10}{'stock':>7}"
          f"{'accounting':>12}")
    for options, trial in patched.items():
        print(f"  {options:38}{trial.truth / trial.alone:7.2%}{trial.per_sample:10.0f}"
              f"{trial.cost['measured_ns'] / trial.truth:10.0%}{trial.estimate:10.0%}"
              f"{stock[options].estimate:7.0%}"
              + (f"{prices[options].added:6.0f}{prices[options].share:6.1%}"
                 if options in prices else ""))
    print("\n  The true slowdown of each fifth of the loop, and the periods over the CPU's time\n")
    for flavour in ("patched", "stock"):
        for options, trial in budgeted(flavour).items():
            print(f"  {flavour:8}{options:42}"
                  + "".join(f"{added / trial.alone:7.2%}" for added in trial.added)
                  + f"{trial.period / trial.cost['cpu_time_ns']:8.3f}")
