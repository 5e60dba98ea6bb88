# SPDX-License-Identifier: GPL-2.0
"""Counting and sampling by cgroup, thread, core, node and user, against exact page faults."""

import json
import os
import re
from pathlib import Path

import pytest
from build import PERFX
from reading import lines, run, squeezed, tally
from recorder import FAULTS, go_on, needs_root, record, recording, started, touches, upstream


@pytest.fixture
def cgroups():
    """Two empty ones, as their names and a shell command for each that enters it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = ([mount[1] for mount in mounts if mount[2] == "cgroup" and "perf_event" in mount[3]]
             + [mount[1] for mount in mounts if mount[2] == "cgroup2"])
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a cgroup hierarchy to write to")
    made = [Path(roots[0], f"perfx-{os.getpid()}-{letter}") for letter in "ab"]
    for path in made:
        path.mkdir()
    yield [(path.name, f"echo $$ >{path}/cgroup.procs") for path in made]
    for path in made:
        path.rmdir()


def in_both(cgroups, work):
    return ("sh", "-c", "; ".join([f"{work} 9000", *(
        f"sh -c '{enter}; exec {work} {pages}'"
        for (_, enter), pages in zip(cgroups, (2000, 5000)))]))


def counts(*arguments, **options):
    return [json.loads(line) for line in run("stat", "-j", *arguments, **options).err.splitlines()
            if "counter-value" in line]


def test_counts_by_cgroup(cgroups, work, perf):
    a, b = (name for name, _ in cgroups)
    for program, options in ((PERFX, f"-e faults,faults -G {a},{b}"),
                             (PERFX, f"-e faults -G {a} -e faults -G {b}"),
                             (PERFX, f"-e faults --for-each-cgroup {a[:-1]}[ab]"),
                             (perf, f"-a -e faults --for-each-cgroup {a},{b}")):
        rows = counts(*options.split(), *in_both(cgroups, work), program=program)
        # Starting the program takes some hundreds.
        assert [(row["cgroup"], float(row["counter-value"]) // 1000) for row in rows] == [
            (a, 2), (b, 5)]
    assert f"did you mean {a}" in run("stat", "-G", a[1:], "true", status=1).err


def test_a_running_cgroups_time_starts_at_zero(cgroups, work):
    name, enter = cgroups[0]
    with started("sh", "-c", f"{enter}; echo; exec {work} forever") as busy:
        busy.stdout.readline()
        # The outer stat gives each CPU another event.
        rows = counts("-ae", "cs", "-o", "/dev/null", PERFX, "stat", "-j", "-e", "cs,task-clock",
                      "-G", name, "sleep", "0.1")
    assert 0 < rows[0]["event-runtime"] < 2 * rows[1]["event-runtime"] < 60e9


def test_samples_by_cgroup(cgroups, work, perf, tmp_path):
    a, b = (name for name, _ in cgroups)
    record(tmp_path, *FAULTS, "-G", b, *in_both(cgroups, work))
    assert touches(cwd=tmp_path) == 5000
    record(tmp_path, *FAULTS, "-g", "-m", "128M", "--all-cgroups", *in_both(cgroups, work))
    found = tally("cgroup,sym", "--no-children", "-S", "touch", cwd=tmp_path)
    assert (found[f"/{a}", "touch"], found[f"/{b}", "touch"]) == (2000, 5000)
    assert f"/{b}" in upstream(perf, tmp_path, "report", "--stdio", "-s", "cgroup")


@needs_root
@pytest.mark.parametrize("unit", ["core", "die", "socket", "node"])
def test_places_are_perfs(perf, unit):
    def places(*options, **more):
        err = run("stat", "-a", f"--per-{unit}", "-e", "cpu-clock,cs", *options, "true", **more).err
        return [re.match(r'[^,]*,[^,]*,|\S+ +\d+', line)[0] for line in err.splitlines()
                if re.match(r'[SN]\d|\{"' + unit, line)]
    for form in ([], ["-x,"], ["-j"]):
        assert places(*form) == places(*form, program=perf) != []


@needs_root
def test_a_socket_is_the_sum_of_its_cpus():
    rows = counts("-a", "--per-socket", "-e", "cpu-clock,duration_time", "sleep", "0.3")
    cpus = sum(row["aggregate-number"] for row in rows if row["event"] == "cpu-clock")
    clock, elapsed = (sum(float(row["counter-value"]) for row in rows if row["event"] == name)
                      for name in ("cpu-clock", "duration_time"))
    assert cpus == os.cpu_count() and clock * 1e6 >= 0.99 * cpus * elapsed


def test_counts_by_thread(work):
    with started(work, "idlers", 2, "say", "wait", 3000, "say", "wait") as process:
        process.stdout.readline()
        with started(PERFX, "stat", "--per-thread", "-x,", "-e", "faults", "-p", process.pid,
                     "sh", "-c", "echo; read _") as stat:
            stat.stdout.readline()
            go_on(process)
            process.stdout.readline()
            rows = dict(line.split(",")[:2] for line in stat.communicate("\n")[1].splitlines())
        assert set(rows) == {f"work-{tid}" for tid in os.listdir(f"/proc/{process.pid}/task")}
    assert 3000 <= int(rows.pop(f"work-{process.pid}")) < 3500
    assert set(rows.values()) <= {"<not counted>", "0"}


def test_commands_around_each_run_are_not_counted(work):
    done = run("stat", "-r", 3, "--table", "-e", "faults", "--pre", f"echo pre; {work} 9000",
               "--post", "echo post", "echo", "run")
    assert done.out == "pre\nrun\npost\n" * 3
    assert int(re.search(r"(\d+) +faults", done.err)[1]) < 1000
    runs = [float(time) for time in re.findall(r"([\d.]+) \([-+][\d.]+\) #", done.err)]
    mean = float(re.search(r"Final result:\n +([\d.]+)", done.err)[1])
    assert len(runs) == 3 and sum(runs) / 3 == pytest.approx(mean, rel=0.05)
    assert "--pre ended with the status 3" in run("stat", "--pre", "exit 3", "true", status=1).err


@needs_root
def test_a_users_processes(work, tmp_path):
    user = 50000 + os.getpid() % 10000
    script = f"import os; fd = os.open('{work}', 0); os.setuid({user}); " \
             "os.execve(fd, ['work', 'say', 'wait', '700', 'say', 'wait'], {})"
    with started("python3", "-c", script) as process:
        process.stdout.readline()
        script = f"echo; read _; {work} 50"
        with recording(tmp_path, *FAULTS, "-u", user, "sh", "-c", script) as recorder:
            recorder.stdout.readline()
            go_on(process)
            process.stdout.readline()
            recorder.communicate("\n")
    assert touches(cwd=tmp_path) == 700
    assert "no process" in record(tmp_path, "-u", user + 10000, "true", status=1).err


def test_the_counts_of_threads(work, tmp_path, perf):
    record(tmp_path, "-e", "minor-faults", "-c", 100, "-s", work, "thread", 2000, "thread", 6000)
    options = ("report", "--stdio", "-T")
    for text in (run(*options, cwd=tmp_path).out, upstream(perf, tmp_path, *options)):
        table = squeezed(text.rsplit("TID", 1)[1])
        assert sorted(int(row.split()[2]) // 1000 for row in table if row[0].isdigit()) == [2, 6]


def test_registers(work, tmp_path, perf):
    name = {"x86_64": "IP", "aarch64": "pc"}[os.uname().machine]
    record(tmp_path, "-e", "minor-faults:u", "-c", 1, f"--user-regs={name.lower()},sp", work, 10)
    rows = lines("ip,uregs", cwd=tmp_path)
    assert len(rows) >= 10 and all(f"{name}:0x{row.split()[0]}" in row for row in rows)
    assert rows == squeezed(upstream(perf, tmp_path, "script", "-F", "ip,uregs"))
    assert "choose among" in record(tmp_path, "--user-regs=zz", "true", status=2).err
    assert "--call-graph fp" in record(tmp_path, "--user-regs", "-g", "true", status=2).err
