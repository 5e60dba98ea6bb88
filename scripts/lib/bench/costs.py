# SPDX-License-Identifier: GPL-2.0
"""What counting inside a handler costs, in instructions per interrupt.

In the arm64 guest with one CPU an instruction takes one nanosecond, so the time that irqgen
prints is a count of instructions too. The least of several runs leaves out the timer tick.
"""

from dataclasses import dataclass

from lib.arch import ARCHES
from lib.guest import machine
from lib.steps import Failure

# A run can have 1,000 instructions more or less than the next, whatever its length.
INTERRUPTS = 1000
RUNS = 7
WAYS = {
    "one event": "-I irqgen -e instructions",
    "two events": "-I irqgen -e instructions,cycles",
    "one event, all IRQs": "-I all --per-irq -e instructions",
    "one event, another IRQ": "-I rtc-pl031 -e instructions",
}
# A 64-bit event gets no pmu::peek(), and so takes the patches' path that all of x86 does.
NO_PEEK = {"one event, no peek()": "-I irqgen -e armv8_pmuv3/inst_retired,long,name=instructions/"}


@dataclass(frozen=True)
class Costs:
    unmeasured: int
    # By way of counting: what an empty handler shows, what was taken out of that for the
    # measuring, and what the interrupt is slowed by.
    counted: dict[str, int]
    fixed: dict[str, int]
    added: dict[str, int]


def measure(flavour: str, method: str = "auto") -> Costs:
    def repeated(command: str) -> str:
        return f"for i in $(seq {RUNS}); do {command} 2>&1; done; echo ==\n"

    ways = WAYS | NO_PEEK if flavour == "patched" else WAYS
    workload = f"irqgen {INTERRUPTS} 0"
    script = "set -e\n" + repeated(workload) + "".join(
        repeated(f"perfx stat -x, --backend {method} {options} {workload}")
        for options in ways.values())
    done = machine.capture(machine.Guest(ARCHES["arm64"], flavour), script)
    if done.returncode:
        raise Failure(f"the benchmark failed in the guest:\n{done.stdout}{done.stderr}")
    alone, *sections = [section.splitlines() for section in done.stdout.split("==")]

    def elapsed(lines: list[str]) -> int:
        return min(int(line) for line in lines if line.isdigit())

    def per_call(field: int) -> dict[str, int]:
        return {way: round(min((float(line.split(",")[field]) for line in lines
                                if ",instructions," in line and ",irqgen," in line), default=0))
                for way, lines in zip(ways, sections)}

    return Costs(
        unmeasured=elapsed(alone) // INTERRUPTS, counted=per_call(11), fixed=per_call(15),
        added={way: round((elapsed(lines) - elapsed(alone)) / INTERRUPTS)
               for way, lines in zip(ways, sections)})
