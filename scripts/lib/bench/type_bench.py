# SPDX-License-Identifier: GPL-2.0
"""How many samples get a type, beside upstream perf, and whether the two agree."""

import collections
import re
import subprocess
import tempfile
import time
from pathlib import Path

from lib.bench import stack_programs, type_witness
from lib.bench.stack_programs import Workload
from lib.bench.timing import SHARED, verdict
from lib.cache import REPO
from lib.guest import userland
from lib.series import linux
from lib.steps import Failure, Step, output

SHAPES = REPO / "tools/testing/perfx/support/typed_shapes.c"
COMPILERS = {"GCC": "gcc", "Clang": "clang"}
UNKNOWN = "(unknown)"
SHOWN_DIFFERENCES = 4
# By instruction: its samples, and what the sort key typeoff says of it.
Answers = dict[str, tuple[int, str]]


def check_against_valgrind(perfx: Path, directory: Path) -> None:
    print("Accesses of typed_shapes.c whose address tells the true struct and offset\n")
    print(f"  {'':16}{'accesses':>9}{'right':>8}{'wrong':>8}")
    for name, compiler in COMPILERS.items():
        for level in "-O0", "-O1", "-O2", "-O3":
            # Debian 12's Valgrind cannot read Clang's DWARF 5.
            output([compiler, level, "-gdwarf-4", "-static", SHAPES, "-o", directory / "shapes"])
            found = type_witness.judge(directory / "shapes", lambda recording: output(
                [perfx, "script", "-F", "typeoff", "-i", recording]))
            print(f"  {name + ' ' + level:16}{found.accesses:9}{found.right:8}{len(found.wrong):8}")
            if found.wrong:
                raise Failure(f"a type is wrong: {found.wrong[0]}", "see tools/perfx/symbols/types")


def workloads(directory: Path) -> list[Workload]:
    memory = []
    with Step("building memory.c") as step:
        for name, compiler in COMPILERS.items():
            step.run([compiler, "-O2", "-g", "-pthread", SHARED / "workloads/memory.c", "-o",
                      f"memory-{name}"], cwd=directory)
            memory.append(Workload(f"memory.c, {name}", ["sh", "-c", "; ".join(
                f"./memory-{name} {pattern}" for pattern in ("gather", "chase", "padded"))]))
    # Debian's redis-server has no package of DWARF outside the debug archive.
    return memory + [one for one in stack_programs.build(directory) if one.name != "redis-server"]


def answers(tool: Path, recording: Path) -> tuple[Answers, float]:
    start = time.perf_counter()
    text = subprocess.run([tool, "report", "-i", recording, "--stdio", "-q", "-t", "\x01", "-w",
                           "20,20,900", "-F", "sample,addr,typeoff"], check=True, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout
    elapsed, found = time.perf_counter() - start, {}
    for line in text.splitlines():
        if len(cells := [cell.strip() for cell in line.split("\x01")]) == 3:
            found[cells[1]] = int(cells[0]), cells[2]
    return found, elapsed


def relation(ours: str, theirs: str) -> str:
    """How two answers for one instruction relate, as far as their texts show."""
    parts = [re.fullmatch(r"(.*) \+(\w+) \((.*)\)", text) for text in (ours, theirs)]
    if not parts[0] or not parts[1]:
        return "same" if ours == theirs else "other"
    (_, offset, field), (_, their_offset, their_field) = parts[0].groups(), parts[1].groups()
    field = re.sub(r"\[\d*\]", "", field)
    if offset == their_offset and field == their_field:
        return "same"
    # This is a value in a node of the standard library, which to perf is a buffer of bytes.
    if their_field.startswith("_M_storage"):
        return "finer"
    # perf names no field in a class, in a base or in an element, and takes a union's first member.
    if their_field == "no field" or offset == their_offset and "|" in field:
        return "finer"
    return "finer" if f".{their_field}" in f".{field}" else "other"


def compare(perfx: Path, perf: Path, workload: Workload, directory: Path) -> bool:
    recording = directory / "perf.data"
    subprocess.run([perf, "record", "-q", "-N", "-e", "cpu-clock:u", "-o", recording,
                    *workload.command], check=True, cwd=directory, stdout=subprocess.DEVNULL)
    (ours, our_time), (theirs, their_time) = answers(perfx, recording), answers(perf, recording)
    total = sum(samples for samples, _ in ours.values())
    typed = [sum(samples for samples, text in side.values() if text != UNKNOWN)
             for side in (ours, theirs)]
    kinds: collections.Counter[str] = collections.Counter()
    others: collections.Counter[tuple[str, str]] = collections.Counter()
    for address, (samples, text) in ours.items():
        if (their_text := theirs.get(address, (0, UNKNOWN))[1]) == UNKNOWN:
            continue
        kind = "only perf" if text == UNKNOWN else relation(text, their_text)
        kinds[kind] += samples
        if kind in ("other", "only perf"):
            others[text, their_text] += samples
    print(f"  {workload.name:16}{total:8}{typed[0]:8}{typed[1]:8}{kinds['same']:8}"
          f"{kinds['finer']:8}{kinds['other']:8}{kinds['only perf']:10}"
          f"{their_time / our_time:8.1f}x")
    for (text, their_text), samples in others.most_common(SHOWN_DIFFERENCES):
        print(f"      {samples:6}  {text:.70}, perf: {their_text:.70}")
    return typed[0] >= typed[1]


def show(perfx: Path, _: Path) -> None:
    if not stack_programs.WORDS.exists():
        raise Failure(f"the benchmark of types needs {SHARED}", "choose another with B=")
    perf = userland.upstream_perf(linux.source("mainline"))
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        check_against_valgrind(perfx, directory)
        programs = workloads(directory)
        print(f"\nSamples with a type, beside {output([perf, 'version']).strip()}, in its own "
              "recordings of cpu-clock:u.\nOf those that perf types: the same offset and field; a "
              "field where perf has less; another\nanswer; none. The commonest of the last two "
              "follow each row.\n")
        print(f"  {'':16}{'samples':>8}{'perfx':>8}{'perf':>8}{'same':>8}{'finer':>8}{'other':>8}"
              f"{'only perf':>10}{'speed':>9}")
        results = [compare(perfx, perf, one, directory) for one in programs]
        print(f"\n  Target: at least as many as perf in each: {verdict(all(results))}")
