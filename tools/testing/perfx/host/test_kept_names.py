# SPDX-License-Identifier: GPL-2.0
"""A recording names its samples, whatever becomes of the process and its files."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from build import PERFX
from reading import report, run, tally
from recorder import (FAULTS, eventually, go_on, needs_root, record, recording, started, touches,
                      upstream)

pytestmark = needs_root
SOURCE = Path(__file__).parents[1] / "support/code_places.c"
NOBODY = 65534
# A signal stops the recorder's other threads only once one of them has taken it.
STOP = "kill -STOP $PPID; while grep -q '^State:.[RSD]' /proc/$PPID/task/*/status; do :; done"


def shell(directory, command):
    return run("-ec", command, program="sh", cwd=directory).out


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The programs "first" and "later" have no build id, and differ only in one name."""
    directory = tmp_path_factory.mktemp("built")
    shell(directory, f"""cc() {{ gcc -g -O1 {SOURCE} "$@"; }}
        cc -o places; cc -o library.so -shared -fPIC -DNAME=in_library
        cc -o first -Wl,--build-id=none -DNAME=first; sed s/first/later/g first >later
        chmod +x later""")
    return directory


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def named(directory, *options):
    """The names that have whole runs of the function's faults, and how many runs."""
    tables = report("-s", "sym", "--comms", "places,program,large,3", *options,
                    cwd=directory)["tables"]
    return {re.sub("^0x.*", "?", row["sym"]): row["samples"] // 50
            for table in tables for row in table["rows"]
            if row["samples"] >= 50 and row["samples"] % 50 < 3}


def record_steps(directory, *command, meanwhile=lambda pid: None):
    """The process waits at its last step until the recorder has written its samples."""
    with recording(directory, *FAULTS, "--all-user", *command, "wait") as recorder:
        pid = int(recorder.stdout.readline())
        runs = " ".join(map(str, command)).split().count("run")
        eventually(lambda: (directory / "perf.data").exists()
                   and sum(named(directory).values()) >= runs)
        meanwhile(pid)
        go_on(recorder)
        error = recorder.communicate(timeout=60)[1]
        assert recorder.returncode == 0, error
    return error


def in_container(setup):
    """With its own pids, and its own files in the directory `box`."""
    return ("unshare", "-mpf", "sh", "-ec",
            f'mkdir box; mount -t tmpfs none box; cd box; {setup}; exec ./program "$@"', "sh")


@pytest.mark.parametrize("fate", ["deleted while it runs", "deleted", "overwritten"])
def test_symbols_outlast_their_binary(fate, work, perf, tmp_path):
    shutil.copy(work, tmp_path / "copy")
    with recording(tmp_path, *FAULTS, "./copy", 100, "say", "wait") as recorder:
        recorder.stdout.readline()
        if fate == "deleted while it runs":
            eventually(lambda: (tmp_path / "perf.data").exists() and touches(cwd=tmp_path))
            (tmp_path / "copy").unlink()
        go_on(recorder)
        assert recorder.wait(60) == 0
    if fate == "overwritten":
        (tmp_path / "copy").write_bytes(Path("/bin/true").read_bytes())
    else:
        (tmp_path / "copy").unlink(missing_ok=True)
    assert touches(tmp_path / "perf.data") == 100
    assert upstream(perf, tmp_path, "--buildid-dir", "cache", "script", "-F", "ip,sym", "-i",
                    "perf.data").count(" touch\n") == 100


def test_only_sampled_binaries_are_copied(work, tmp_path):
    def copied(*options):
        cache = tmp_path / "".join(("cache", *options))
        record(tmp_path, "-e", "mem:0x1000:w", *options, work, env={"PERF_BUILDID_DIR": str(cache)})
        return bool(list(cache.rglob("work")))

    assert not copied() and copied("--buildid-all") and not copied("--buildid-all", "-N")


def test_the_build_id_is_in_the_mmap_record(work, tmp_path):
    build_id = re.search(r"Build ID: (\w+)", subprocess.getoutput(f"readelf -n {work}"))[1]
    with started(work, "say", "wait") as target:
        for arguments in (work,), ("-p", target.stdout.readline().strip(), "true"):
            data = record(tmp_path, "-e", "cs", "-o", "-", *arguments).stdout
            assert f"{build_id} {work}" in run("buildid-list", data=data).out


def test_a_file_system_can_be_unmounted_and_its_binary_keeps_its_names(work, tmp_path):
    (tmp_path / "mounted").mkdir()
    with recording(tmp_path, *FAULTS, "unshare", "-m", "sh", "-c",
                   f"mount -t tmpfs none mounted && cp {work} mounted/copy && "
                   "mounted/copy 100 say wait && umount mounted") as recorder:
        recorder.stdout.readline()
        eventually(lambda: (tmp_path / "perf.data").exists()
                   and "mounted/copy" in run("buildid-list", cwd=tmp_path).out)
        go_on(recorder)
        assert recorder.wait(60) == 0, recorder.stderr.read()
    assert touches(tmp_path / "perf.data") == 100


def test_a_binary_without_a_build_id_outlasts_its_successor(built, perf, tmp_path):
    shutil.copy(built / "first", tmp_path / "program")
    record_steps(tmp_path, "./program", "run")
    theirs = upstream(perf, tmp_path, "script", "-F", "ip,sym", "-i", "perf.data")
    assert theirs.count("first") >= 50
    shell(tmp_path, f"touch -r program then; cat {built}/later >program; touch -r then program")
    assert named(tmp_path) == {"first": 1}
    assert named(tmp_path, "--buildid-dir", "empty") == {"?": 1}
    assert "first" not in run("buildid-list", cwd=tmp_path).out


def test_two_binaries_at_one_path_keep_their_own_names(built, tmp_path):
    """They have the same inode, size and time of modification."""
    script = (f"cp {built}/first program; touch -d @1 program; ./program run wait; "
              f"cp {built}/later program; touch -d @1 program; ./program run run wait; rm program")
    with recording(tmp_path, *FAULTS, "--all-user", "sh", "-c", script) as recorder:
        for runs in 1, 3:
            recorder.stdout.readline()
            eventually(lambda: (tmp_path / "perf.data").exists()
                       and sum(named(tmp_path).values()) >= runs)
            go_on(recorder)
        assert recorder.wait(60) == 0
    assert named(tmp_path) == {"first": 1, "later": 2}
    run("archive", cwd=tmp_path)
    assert named(tmp_path, "-i", "perf.data.tar.zst", "--buildid-dir", "empty") == {
        "first": 1, "later": 2}


@pytest.mark.parametrize("replace", ["cat", "rm program; cat"])
def test_a_binary_that_was_replaced_before_it_was_seen_names_nothing(replace, built, tmp_path):
    shutil.copy(built / "first", tmp_path / "program")
    error = record(tmp_path, *FAULTS, "--all-user", "sh", "-c",
                   f"{STOP}; ./program run; sleep 0.05; {replace} {built}/later >program;"
                   "kill -CONT $PPID").err
    assert named(tmp_path) == {"?": 1} and "program was gone or changed" in error


@pytest.mark.slow
@pytest.mark.unsanitized("LeakSanitizer does not work under strace", part="asan")
def test_a_slow_reading_of_the_clock_does_not_hide_a_replacement(built, tmp_path):
    """The clock is read through a ring, whose unmapping here outlasts the program's absence."""
    shutil.copy(built / "first", tmp_path / "program")
    run("-f", "-b", "execve", "-o", "/dev/null", "-e", "trace=munmap", "-e",
        "inject=munmap:delay_exit=60000", PERFX, "record", *FAULTS, "--all-user", "sh", "-c",
        f"{STOP}; ./program run; sleep 0.03; cat {built}/later >program; kill -CONT $PPID",
        program="strace", cwd=tmp_path)
    assert named(tmp_path) == {"?": 1}


def test_a_known_binary_lends_no_names_to_a_successor_that_is_gone(built, tmp_path):
    script = (f"cp {built}/first program; ./program run wait; {STOP}; "
              f"cp {built}/later program; ./program run run; rm program; kill -CONT $PPID")
    with recording(tmp_path, *FAULTS, "--all-user", "sh", "-c", script) as recorder:
        recorder.stdout.readline()
        eventually(lambda: (tmp_path / "perf.data").exists() and named(tmp_path))
        go_on(recorder)
        assert recorder.wait(60) == 0
    assert named(tmp_path) == {"first": 1, "later": 2}


def test_a_later_process_shows_what_an_earlier_one_ran(built, tmp_path):
    """The first is gone before the recorder looks, and only the container has the file."""
    script = (f"mkdir box; mount -t tmpfs none box; cp {built}/places box/program; sleep 0.02; "
              f"{STOP}; box/program run; kill -CONT $PPID; read _; box/program run \"$@\"")
    with recording(tmp_path, *FAULTS, "--all-user", "unshare", "-m", "sh", "-c", script, "sh",
                   "wait") as recorder:
        eventually(lambda: (tmp_path / "perf.data").exists() and named(tmp_path))
        go_on(recorder)
        recorder.stdout.readline()
        eventually(lambda: len(report("-s", "pid", "--comms", "program", cwd=tmp_path)["tables"][0][
            "rows"]) == 2)
        go_on(recorder)
        assert recorder.wait(60) == 0
    assert named(tmp_path) == {"touch": 2}


def test_a_map_that_the_next_container_overwrites(built, tmp_path):
    """Both have the same pid, and the same /tmp."""
    script = (f"exec 3<{built}/places; mount -t tmpfs none /tmp; for name in first later; do "
              "unshare -pf /proc/self/fd/3 anonymous list $name run wait; done")
    with recording(tmp_path, *FAULTS, "--all-user", "unshare", "-m", "sh", "-c",
                   script) as recorder:
        for runs in 1, 2:
            recorder.stdout.readline()
            eventually(lambda: (tmp_path / "perf.data").exists() and len(named(tmp_path)) == runs)
            go_on(recorder)
        assert recorder.wait(60) == 0
    assert named(tmp_path) == {"first": 1, "later": 1}


@pytest.mark.parametrize("program,name", [("places", "touch"), ("first", "first")])
def test_a_containers_debug_file_is_kept(program, name, built, tmp_path):
    record_steps(tmp_path, *in_container(
        f"objcopy --only-keep-debug {built}/{program} symbols; "
        f"objcopy --strip-all --add-gnu-debuglink=symbols {built}/{program} program"),
        "run")
    assert named(tmp_path) == {name: 1}
    assert "code_places.c:" in run("report", "-s", "srcline", "-S", name, cwd=tmp_path).out


def test_a_stripped_copy_in_the_cache_yields_to_the_whole_file(built, tmp_path):
    for command in f"strip {built}/places -o program", f"cp {built}/places program":
        shell(tmp_path, command)
        record(tmp_path, *FAULTS, "--all-user", "./program", "run")
        (tmp_path / "program").unlink()
    assert named(tmp_path) == {"touch": 1}


@pytest.mark.parametrize("steps,expected", [
    ("anonymous list jit run", {"jit": 1}), ("memfd list jit run", {"jit": 1}),
    ("file list jit run", {"jit": 1}), ("data list jit run", {"jit": 1}),
    ("anonymous list jit unlink run", {"jit": 1}),
    ("anonymous list parent fork run", {"parent": 1}),
    ("anonymous list parent fork fork list child run", {"child": 1}),
    ("memfd list parent run fork list child run run", {"parent": 1, "child": 2})])
def test_jit_code_in_a_container_that_ended(steps, expected, built, tmp_path):
    record_steps(tmp_path, *in_container(f"cp {built}/places program; mount -t tmpfs none /tmp"),
                 *steps.split())
    assert named(tmp_path) == expected


def test_a_pipe_has_the_jit_map(built, tmp_path):
    script = 'mount -t tmpfs none /tmp; exec /proc/self/fd/3 anonymous list jit run wait'
    with recording(tmp_path, *FAULTS, "--all-user", "-o", "-", "unshare", "-mpf", "sh", "-c",
                   f"exec 3<{built}/places; {script}") as recorder:
        data = b""
        while b"//anon" not in data:
            data += os.read(recorder.stdout.fileno(), 1 << 16)
        go_on(recorder)
        (tmp_path / "perf.data").write_bytes(data + recorder.stdout.buffer.read())
    assert named(tmp_path, "--strict") == {"jit": 1}


@contextlib.contextmanager
def jit_process(built, *steps):
    with started(built / "places", "anonymous", *steps) as process:
        path = Path(f"/tmp/perf-{process.stdout.readline().strip()}.map")
        try:
            yield process, path
        finally:
            path.unlink(missing_ok=True)


def attach_for_one_step(directory, process):
    with recording(directory, *FAULTS, "--all-user", "-p", process.pid, "sh", "-c",
                   "echo on; read _") as recorder:
        recorder.stdout.readline()
        go_on(process)
        process.stdout.readline()
        go_on(recorder)
        assert recorder.wait(60) == 0


@pytest.mark.parametrize("spoil,cause", [
    (lambda path: os.chown(path, NOBODY, NOBODY), "belongs to nobody"),
    (lambda path: os.utime(path, (1e9, 1e9)), "is older than the process")])
def test_a_map_that_is_not_the_processs_names_nothing(spoil, cause, built, tmp_path):
    with jit_process(built, "list", "jit", "wait", "run", "wait") as (process, path):
        spoil(path)
        attach_for_one_step(tmp_path, process)
        process.kill()
        process.wait()
        assert named(tmp_path) == {"?": 1} and cause in run("report", cwd=tmp_path).err


def test_a_running_process_can_list_its_code_afresh(built, tmp_path):
    with jit_process(built, *"list old wait run wait list fresh wait".split()) as (process, path):
        attach_for_one_step(tmp_path, process)
        go_on(process)
        process.stdout.readline()
        assert named(tmp_path) == {"fresh": 1}
        # The same file now could be from a later process with that pid.
        process.kill()
        process.wait()
        assert named(tmp_path) == {"old": 1}


@pytest.mark.parametrize("steps,name", [
    ("move", "touch"), ("move-to-memfd", "touch"), ("library {}/library.so move", "in_library"),
    ("library {}/library.so unload", "?")])
@pytest.mark.parametrize("attaches", [False, True])
def test_moved_text(steps, name, attaches, built, perf, tmp_path):
    command = built / "places", *steps.format(built).split()
    if attaches:
        with started(*command, "wait", "run", "wait") as process:
            process.stdout.readline()
            attach_for_one_step(tmp_path, process)
    else:
        record_steps(tmp_path, *command, "run")
    assert named(tmp_path) == {name: 1}
    theirs = run("script", "-F", "ip,sym", "-i", "perf.data", program=perf, cwd=tmp_path).out
    assert name == "?" or theirs.count(f" {name}\n") >= 50


@pytest.mark.parametrize("runs,is_copied", [(1, False), (2, True)])
def test_a_large_binary_is_copied_only_for_many_samples(runs, is_copied, built, cache, tmp_path):
    shell(tmp_path, f"cp {built}/places large; truncate -s 33M large")
    record_steps(tmp_path, "./large", *["run"] * runs,
                 meanwhile=lambda _: (tmp_path / "large").unlink())
    assert named(tmp_path) == {"touch": runs}
    assert any(path.stat().st_size > 32 << 20 for path in cache.rglob("elf")) == is_copied


def test_the_cache_drops_what_was_used_longest_ago(built, cache, tmp_path):
    """Each program takes 10 MB, and the C library less than 5."""
    def record_program(name):
        record(tmp_path, *FAULTS, "--all-user", f"./{name}", "run", env={"PERFX_CACHE_MB": "25"})
        return {path.parts[-3] for path in cache.rglob("elf")} & {"a", "b", "c", "perfs"}

    for name in "abc":
        shell(tmp_path, f"cp {built}/first {name}; truncate -s 10M {name}; echo {name} >>{name}")
    shell(tmp_path, "mkdir -p cache/perfs/00 cache/.build-id/00; "
          "truncate -s 99M cache/perfs/00/elf;"
          "touch -d 2001-01-01 cache/perfs/00/elf; ln -s ../../perfs/00 cache/.build-id/00/00")
    assert [record_program(name) for name in "abac"][2:] == [
        {"a", "b", "perfs"}, {"a", "c", "perfs"}]
    assert all(link.exists() for link in cache.glob(".build-id/*/*"))
    assert "whole number" in record(tmp_path, "true", env={"PERFX_CACHE_MB": "1G"}, status=2).err


@pytest.mark.parametrize("recorder", ["perfx", "perf"])
def test_a_kallsyms_of_another_build_is_not_believed(recorder, perf, perfx, tmp_path):
    run("record", "--no-bpf-event", "-e", "minor-faults:k", "-c", "1", "-o", "perf.data", "dd",
        "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1", cwd=tmp_path,
        program={"perfx": perfx, "perf": perf}[recorder])
    symbols = [line.split(" ", 1) for line in Path("/proc/kallsyms").read_text().splitlines()]
    start = next(int(address, 16) for address, rest in symbols if rest == "T _stext")

    def with_list(shift, prefix):
        (tmp_path / "list").write_text("".join(
            f"{shift(int(address, 16)):x} {rest[:2]}{prefix * (rest[0] == 't')}{rest[2:]}\n"
            for address, rest in symbols))
        return report("-s", "sym", "--kallsyms", "list", cwd=tmp_path)

    truth = report("-s", "sym", cwd=tmp_path)
    assert with_list(lambda at: at - (2 << 20), "") == truth
    other = with_list(lambda at: at + 4096 * (at > start + 65536), "other_")
    assert other["tables"] == truth["tables"]
    assert "another build" in other["symbol_problems"][0]["message"]


@pytest.mark.parametrize("flags", ["-fPIE -pie", "-no-pie"])
def test_data_before_a_later_segment(flags, tmp_path):
    (tmp_path / "data.c").write_text("""
        const char table[1 << 18] __attribute__((section(".late"))) = {1};
        char filled[8192] = {1}, small[8], grid[20 << 12] __attribute__((aligned(4096)));
        int main(void) {
            for (int page = 0; page < 20; page++) ((volatile char*)grid)[page << 12] = 1;
            return ((volatile char*)table)[1 << 17];
        }""")
    shell(tmp_path, f"gcc -g -O1 {flags} -Wl,--section-start=.late=0x900000 data.c -o data")
    record(tmp_path, "-e", "page-faults:u", "-c", "1", "-d", "./data")
    rows = tally("variable", "-S", "main", cwd=tmp_path)
    assert {name.split()[0]: count for name, count in rows.items()} == {"grid": 20, "table": 1}


def test_a_workload_in_a_pid_namespace_with_the_hosts_proc(work, perfx, tmp_path):
    script = (f"{work} idlers 2 name inner say wait 100 say wait <&3 & "
              f"read _ <fifo; exec {perfx} record {' '.join(FAULTS)} -p $! "
              "sh -c 'echo on; read _ <fifo'")
    os.mkfifo(tmp_path / "fifo")
    with started("unshare", "-pf", "sh", "-c", f"exec 3<&0; {script}", cwd=tmp_path) as shell_:
        shell_.stdout.readline()
        (tmp_path / "fifo").write_text("\n")
        assert shell_.stdout.readline() == "on\n"
        go_on(shell_)
        shell_.stdout.readline()
        (tmp_path / "fifo").write_text("\n")
        assert shell_.wait(60) == 0
    assert touches(tmp_path / "perf.data", "--comms", "inner") == 100


def test_tasks_outside_a_pid_namespace_get_no_names(work, perfx, tmp_path):
    with started("unshare", "-pf", perfx, "record", *FAULTS, "-a", "sh", "-c", "echo on; read _",
                 cwd=tmp_path) as recorder:
        recorder.stdout.readline()
        run(1000, program=work)
        go_on(recorder)
        assert recorder.wait(60) == 0
    found = tally("comm", cwd=tmp_path)
    assert found["idle-or-outside"] >= 1000 and set(found) <= {"idle-or-outside", "perfx", "sh"}


def test_a_fork_is_followed_from_one_cpu_to_another(built, tmp_path):
    """The recorder finds the mapping and the fork in one round, in two buffers."""
    cpus = sorted(os.sched_getaffinity(0))
    steps = f"cpu {cpus[-1]} anonymous list parent cpu {cpus[0]} fork list child run wait"
    with recording(tmp_path, *FAULTS, "--all-user", *in_container(
            f"cp {built}/places program; mount -t tmpfs none /tmp; echo; read _"),
            *steps.split()) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        go_on(recorder)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        eventually(lambda: (tmp_path / "perf.data").exists() and named(tmp_path))
        go_on(recorder)
        assert recorder.wait(60) == 0
    assert named(tmp_path) == {"child": 1}
