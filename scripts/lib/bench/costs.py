# SPDX-License-Identifier: GPL-2.0
"""What counting inside a handler costs, in instructions per interrupt.

In the arm64 guest with one CPU an instruction takes one nanosecond, so the time that irqgen
prints is a count of instructions too. The least of several runs leaves out the timer tick.
"""

from dataclasses import dataclass

from lib.arch import ARCHES
from lib.guest import machine
from lib.steps import Failure

INTERRUPTS = 100
RUNS = 7
WAYS = {
    "one event": "-I irqgen -e instructions",
    "two events": "-I irqgen -e instructions,cycles",
    "one event, all IRQs": "-I all --per-irq -e instructions",
    "one event, another IRQ": "-I rtc-pl031 -e instructions",
}


@dataclass(frozen=True)
class Costs:
    unmeasured: int
    # By way of counting: what an empty handler shows, and what the interrupt is slowed by.
    counted: dict[str, int]
    added: dict[str, int]


def measure(flavour: str) -> Costs:
    def repeated(command: str) -> str:
        return f"for i in $(seq {RUNS}); do {command} 2>&1; done; echo ==\n"

    workload = f"irqgen {INTERRUPTS} 0"
    script = "set -e\n" + repeated(workload) + "".join(
        repeated(f"perfx stat -x, {options} {workload}") for options in WAYS.values())
    done = machine.capture(machine.Guest(ARCHES["arm64"], flavour), script)
    if done.returncode:
        raise Failure(f"the benchmark failed in the guest:\n{done.stdout}{done.stderr}")
    alone, *sections = [section.splitlines() for section in done.stdout.split("==")]

    def elapsed(lines: list[str]) -> int:
        return min(int(line) for line in lines if line.isdigit())

    def counted(lines: list[str]) -> int:
        return min((int(line.split(",")[0]) for line in lines
                    if ",instructions," in line and ",irqgen," in line), default=0)

    return Costs(
        unmeasured=elapsed(alone) // INTERRUPTS,
        counted={way: round(counted(lines) / INTERRUPTS) for way, lines in zip(WAYS, sections)},
        added={way: round((elapsed(lines) - elapsed(alone)) / INTERRUPTS)
               for way, lines in zip(WAYS, sections)})
