# SPDX-License-Identifier: GPL-2.0
"""The real tool on models of real machines' drivers, and the manual's table of the results."""

import csv
import json
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from build import PERFX
from lib.cache import REPO
from machines import MACHINES
from modelled_machine import CPUS, ModelledMachine, build_shim
from pmu_drivers import Ibs, Spe
from reading import lines, run, tally
from recorder import go_on, needs_root, started, touches

pytestmark = [
    needs_root,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the tests use x86's vector LOC"),
    pytest.mark.skipif(len(CPUS) < 2, reason="a hybrid machine needs two CPUs"),
    pytest.mark.skipif(Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n",
                       reason="the model has the usual perf_event_paranoid of 2")]

PAGE = REPO / "Documentation/tools/perfx/perfx-hardware.rst"
# Such a buffer holds all the faults of a busy machine, however late it is read.
ROOMY = ("-m", "32M")


def manual_rows():
    """The rows of the page's first table, by its headings."""
    rule, *rest = re.search(r"(?ms)^=+  =.*?\n\n", PAGE.read_text())[0].splitlines()
    spans = [column.span() for column in re.finditer("=+", rule)]
    headings, *rows = [[line[start:end].strip() for start, end in spans]
                       for line in rest if line and line != rule]
    return [dict(zip(headings, row)) for row in rows]


MODELLED = [row for row in manual_rows() if row["Known from"] == "model"]


@pytest.fixture(scope="module")
def on():
    """Makes a machine. The unprivileged user must be able to reach the tool and the shim."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        shim, program = build_shim(Path(name)), shutil.copy(PERFX, name)
        yield lambda machine, linux: ModelledMachine(machine, linux, shim, program)


def codes(done, pmu):
    """Of the events that count on the PMU's first CPU."""
    return [event.code for event in done.events if event.pmu.name == pmu
            and event.cpu in (-1, min(event.pmu.cpus or CPUS))]


def counted(done):
    return [row[2] for row in csv.reader(done.stderr.splitlines()) if len(row) > 2]


def recorded(machine, *arguments, **options):
    done = machine.run(*arguments, "true", **options)
    assert not done.crowded, machine.log
    return done


def cycles_cell(done):
    assert done.events
    if all(isinstance(event.pmu, Ibs) for event in done.events):
        return "IBS"
    # Arm's driver takes any precision, and has none.
    return "PEBS" if all(event.attr.precise and "format/ldlat" in event.pmu.files
                         for event in done.events) else "plain"


def memory_cell(done):
    if not done.events:
        assert "from cpu-clock and the registers, because " in done.stderr
        names = run("evlist", "-i", done.recording).out.split()
        assert [name.partition(":")[0] for name in names if not name.startswith("dummy")] == [
            "cpu-clock", "nearby-stores"]
        return "timed"
    samplers = [event for event in done.events if event.attr.period]
    if all(isinstance(event.pmu, Spe) for event in samplers):
        return "SPE"
    assert all(event.pmu.has_addresses(event) for event in samplers)
    return "IBS" if isinstance(samplers[0].pmu, Ibs) else "PEBS"


def check_counting(machine, with_handlers):
    """What the page says of every machine."""
    cores = [pmu for pmu in machine.pmus if pmu.generic]
    in_handlers = [(["stat", "-I", "LOC"], (0, 1, 4, 5)),
                   (["irqtop", "-d", "100"], (0, 1, 3))]
    for command, wanted in [(["stat"], (0, 1, 4, 5)), *in_handlers * with_handlers]:
        done = machine.run(*command, "true")
        assert not done.crowded and "not supported" not in done.stderr
        for pmu in cores:
            assert set(codes(done, pmu.name)) >= {pmu.generic[0, config] for config in wanted}
    listed = machine.run("list", "hw").stdout
    assert len(listed.splitlines()) == sum(kind == 0 for kind, _ in cores[0].generic)


@pytest.mark.parametrize("row", MODELLED, ids=lambda row: f"{row['Machine']} {row['Linux']}")
def test_the_manuals_table(on, row):
    with on(row["Machine"], row["Linux"]) as machine:
        # Those are slow, and open the same events as `stat`. The oldest kernel is the strictest.
        oldest = next(other for other in MODELLED if other["Machine"] == row["Machine"])
        check_counting(machine, with_handlers=row is oldest)
        cycles = cycles_cell(recorded(machine, "record"))
        assert cycles_cell(recorded(machine, "record", "--call-graph", "fp")) == cycles
        assert cycles_cell(recorded(machine, "record", "-g")) == (
            "clock" if cycles == "clock" else "plain")
        [memory] = {memory_cell(recorded(machine, "mem", "record", *more))
                    for more in ([], ["-U"], ["-K"], ["-a"])}
        assert {
            "record": cycles,
            "as user": cycles_cell(recorded(machine, "record", as_user=True)),
            "mem": memory,
            "mem as user": memory_cell(recorded(machine, "mem", "record", as_user=True)),
            "c2c": memory_cell(recorded(machine, "c2c", "record")),
        } == {name: row[name] for name in ("record", "as user", "mem", "mem as user", "c2c")}

        verdicts = {ability["name"]: (ability["status"], ability["method"]) for ability
                    in json.loads(machine.run("doctor", "--format", "json").stdout)["features"]}
        assert verdicts["events"] == ("works", "pmu")
        assert verdicts["memory-accesses"] == ("limited" if row["c2c"] == "timed" else "works",
                                               "registers" if memory == "timed" else "hardware")


def test_the_table_has_every_machine():
    assert {row["Machine"] for row in MODELLED} == set(MACHINES)


def test_old_ibs_keeps_the_commands_samples_and_its_childrens(on, work):
    with on("Zen 4", "6.1") as machine, started(work, "say", "wait", "30", "say", "wait") as other:
        pid = other.stdout.readline().strip()
        # The command has the other process fault, and waits until it has.
        script = (f"{work} 100 thread 200 & {work} 400; wait; "
                  f"echo >/proc/{pid}/fd/0; read line </proc/{pid}/fd/1")
        done = machine.run("mem", "record", *ROOMY, "sh", "-c", script)
        assert {event.pid for event in done.events} == {-1}
        assert touches(done.recording) == 700
        assert set(tally("comm", "-i", done.recording)) == {"sh", "work"}
        assert pid not in lines("pid", "-i", done.recording)

        alone = machine.run("mem", "record", *ROOMY, "-i", "sh", "-c", f"{work} 100; :")
        assert set(tally("comm", "-i", alone.recording)) == {"sh"}


def test_old_ibs_follows_a_running_process(on, work):
    steps = "say", "wait", "50", "thread", "70", "say", "wait"
    with on("Zen 4", "6.1") as machine, started(work, *steps) as target:
        pid = target.stdout.readline().strip()
        done = machine.run("mem", "record", *ROOMY, "--pid", pid, "sh", "-c",
                           f"{work} 900; echo >/proc/{pid}/fd/0; read line </proc/{pid}/fd/1")
        assert touches(done.recording) == 120
        go_on(target)
        assert "cannot follow a thread" in machine.run("mem", "record", "--per-thread", "true",
                                                       status=1).stderr


@pytest.mark.parametrize("linux", ["6.1", "6.12", "7.3"])
def test_ibs_samples_one_privilege_level(on, work, linux):
    def in_kernel(done):
        return {int(ip, 16) >> 63 for ip in lines("ip", "-i", done.recording)}

    with on("Zen 4", linux) as machine:
        user = machine.run("mem", "record", "-U", *ROOMY, work, "100")
        assert touches(user.recording) == 100 and in_kernel(user) == {0}
        assert "exclude_kernel: 1" in run("evlist", "-v", "-i", user.recording).out.splitlines()[0]
        # The kernel faults while it loads a program.
        assert in_kernel(machine.run("mem", "record", "-K", *ROOMY, work, "100")) == {1}


def test_a_user_is_told_why_ibs_is_out_of_reach(on):
    with on("Zen 4", "6.12") as machine:
        for command, status in ("c2c record", 0), ("record -e ibs_op//u", 1):
            said = machine.run(*command.split(), "true", as_user=True, status=status).stderr
            assert "IBS cannot leave the kernel out" in said


def test_zen_3_says_that_it_has_no_hitm(on):
    with on("Zen 3", "6.12") as machine:
        assert "never reports HITM" in machine.run("c2c", "record", "true").stderr
        assert "never reports HITM" in " ".join(machine.run("doctor").stdout.split())


def test_a_group_that_ibs_cannot_take_stays_on_the_core_pmu(on):
    with on("Zen 4", "6.12") as machine:
        done = recorded(machine, "record", "-e", "{cycles,instructions}:P")
        assert codes(done, "cpu") == [0x76, 0xc0]
        assert all(event.attr.exclude_guest for event in done.events)


@pytest.mark.parametrize("events", [
    [], ["-e", "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/}:P,cpu/mem-stores/P"],
    ["-e", "cpu/mem-loads,ldlat=30/P", "-e", "cpu/mem-stores/P"]])
def test_the_auxiliary_leader_only_counts(on, work, events):
    with on("Sapphire Rapids", "7.3") as machine:
        done = machine.run("mem", "record", *events, work, "100")
        assert not done.crowded
        assert [(event.code, event.attr.precise, bool(event.attr.period)) for event in done.events
                if event.cpu == CPUS[0]] == [(0x8203, 0, False), (0x1cd, 2, True), (0x2cd, 3, True)]
        sampled = lines("event,ip,sym", "-i", done.recording)
        assert sum(line.endswith("touch") for line in sampled) == 200
        assert not any("aux" in line for line in sampled)


def test_precise_events_do_not_take_turns(on):
    with on("Sapphire Rapids", "7.3") as machine:
        done = recorded(machine, "record", "-e", "cycles:P,branches:P,cpu/mem-stores/P")
        assert len(codes(done, "cpu")) == 3 and all(event.attr.precise for event in done.events)


@pytest.mark.parametrize("events,rows", [
    ("topdown-retiring,cycles,topdown-be-bound", "cpu/slots/ topdown-retiring topdown-be-bound "
                                                 "cycles"),
    ("topdown-retiring,slots", "slots topdown-retiring"),
    ("{cycles,topdown-fe-bound,slots}", "slots cycles topdown-fe-bound"),
    ("{topdown-retiring,instructions}", "cpu/slots/ topdown-retiring instructions"),
    ("{topdown-retiring," + "branches," * 8 + "branches}:W", "cpu/slots/ topdown-retiring"
                                                             + " branches" * 9),
    ("topdown-retiring:u,topdown-retiring:k", "cpu/slots/u topdown-retiring:u cpu/slots/k "
                                              "topdown-retiring:k")])
def test_topdown_events_are_led_by_slots(on, events, rows):
    with on("Sapphire Rapids", "7.3") as machine:
        done = machine.run("stat", "-x,", "-e", events, "true")
        assert counted(done) == rows.split() and "not supported" not in done.stderr


def test_the_tracepoint_method_says_why_it_has_no_topdown(on):
    with on("Sapphire Rapids", "7.3") as machine:
        done = machine.run("stat", "-I", "LOC", "--backend", "tracepoint", "-e", "topdown-retiring",
                           "true")
        assert "only as a plain counter under slots" in done.stderr


def test_only_the_big_cores_topdown_needs_slots(on):
    with on("Alder Lake", "7.3") as machine:
        done = machine.run("stat", "-e", "topdown-retiring", "-e", "topdown-fe-bound", "true")
        assert codes(done, "cpu_core") == [0x0400, 0x8000, 0x8200] and not done.crowded
        assert codes(done, "cpu_atom") == [0xc2, 0x71]


def test_topdown_events_are_read_at_anothers_samples(on):
    with on("Sapphire Rapids", "7.3") as machine:
        done = recorded(machine, "record", "-e", "{cycles,topdown-retiring}:S")
        assert [(event.code, bool(event.attr.period)) for event in done.events
                if event.cpu == CPUS[0]] == [(0x0400, False), (0x3c, True), (0x8000, False)]
        said = machine.run("record", "-e", "topdown-retiring", "true", status=2).stderr
        assert "counted, but not sampled" in said


def test_old_big_little_counts_on_both_kinds_of_core(on):
    with on("big.LITTLE", "6.1") as machine:
        done = machine.run("stat", "-e", "cycles,instructions,L1-dcache-load-misses,ref-cycles",
                           "taskset", "-c", CPUS[1], "true")
        for pmu in machine.pmus:
            assert codes(done, pmu.name) == [0x11, 0x08, 0x03]
        assert "insn per cycle" in done.stderr and done.stderr.count("<not supported>") == 2


def test_the_cost_is_calibrated_on_a_small_core(on):
    with on("Alder Lake", "7.3") as machine:
        machine.run("record", "--cost", "true", cpus=CPUS[1:])
        # On the other PMU it would get no samples, and a timer's cost would stand in.
        assert {event.pmu.name for event in machine.opened
                if event.pmu and event.pid == 0 and event.attr.period} == {"cpu_atom"}


def test_irqtop_has_one_column_for_all_kinds_of_core(on):
    with on("Alder Lake", "7.3") as machine:
        table = machine.run("irqtop", "-n", "1", "-d", "0.01", "--format", "csv").stdout
        assert ",cycles_per_call,instructions_per_call,ipc,cache-misses_per_call," in table


@pytest.mark.parametrize("method", ["bpf", "tracepoint"])
def test_the_hooks_own_part_is_taken_out_on_both_kinds_of_core(on, method):
    # Each CPU runs until its timer has ticked.
    spin = "; ".join(f"taskset -c {cpu} sh -c 'ticks() {{ grep LOC: /proc/interrupts | "
                     f"awk \"{{ print \\${cpu + 2} }}\"; }}; first=$(ticks); "
                     "while [ $(ticks) -lt $((first + 3)) ]; do :; done'" for cpu in CPUS)
    with on("Alder Lake", "7.3") as machine:
        said = machine.run("stat", "-I", "LOC", "--backend", method, "-e", "cycles", "sh", "-c",
                           spin).stderr
        assert len(re.findall(r"/cycles/ .*\n.* more for the measuring", said)) == 2, said
