# SPDX-License-Identifier: GPL-2.0
"""Recordings with a sample at every instruction of a program, and each one's true stack."""

import array
import collections
import subprocess
from pathlib import Path

import perf_data
from reading import run, saved

HERE = Path(__file__).parent
REGISTERS = {"x86_64": 0xff01ff, "aarch64": 2**33 - 1}
PC = {"x86_64": 8, "aarch64": 32}
# The last is the kernel's own chain.
Step = collections.namedtuple("Step", "registers callers stack walked", defaults=[()])


def compiled(name, target, *command):
    subprocess.check_call([*command, "-O2", HERE / f"{name}.c", "-o", target])
    return target


def steps_of(program):
    words, at, lists = array.array("Q", Path(f"{program}.steps").read_bytes()), 0, []
    while at < len(words):
        lists.append(words[at + 1:at + 1 + words[at]])
        at += 1 + words[at]
    return [Step(*lists[i:i + 3]) for i in range(0, len(lists), 3)]


def recording_of(program, machine, steps, path_of=str, precise=0):
    """As `perf record --call-graph dwarf` writes it."""
    recording = perf_data.Recording(perf_data.Event(
        fields=perf_data.USUAL | perf_data.CALLCHAIN | perf_data.REGS_USER | perf_data.STACK_USER,
        registers=REGISTERS[machine], precise=precise))
    recording.features[6] = recording.string(machine)
    for line in Path(f"{program}.maps").read_text().splitlines():
        span, rights, offset, _, _, *path = line.split()
        start, end = (int(number, 16) for number in span.split("-"))
        if "x" in rights and path != ["[vsyscall]"]:
            recording.mmap(10, start, end - start, offset=int(offset, 16),
                           path=f"{program}.vdso" if path == ["[vdso]"] else path_of(path[0]))
    for step in steps:
        recording.sample(step.registers[PC[machine]], registers=step.registers,
                         stack=step.stack.tobytes(), chain=step.walked)
    return saved(program.parent, recording.file(), f"{program.name}.data")


def chains_in(path, *options, **others):
    """For each sample, its frames as an address and a name."""
    text = run("script", "-i", path, "-F", "ip,sym", "--no-inline", *options, **others).out
    return [[(int(line.split()[0], 16), line.split(maxsplit=1)[1])
             for line in sample.strip().splitlines()] for sample in text.split("\n\n")
            if sample.strip()]


def wrong_chains(chains, steps, machine):
    """A right one has the step's callers, and goes on from main to the program's entry."""
    def is_right(chain, step):
        truth = [step.registers[PC[machine]], *reversed(step.callers)]
        return [address for address, _ in chain] == truth + outermost

    assert len(chains) == len(steps) > 500
    outermost = [address for address, _ in chains[0][1 + len(steps[0].callers):]]
    assert len(outermost) == 3 and all(outermost), chains[0]
    return [(chain, [hex(caller) for caller in reversed(step.callers)])
            for chain, step in zip(chains, steps) if not is_right(chain, step)]
