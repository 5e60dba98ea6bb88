# SPDX-License-Identifier: GPL-2.0
"""The recorder's threads: what they keep while the output is stuck, and where they run."""

import contextlib
import ctypes
import mmap
import os
import re
import struct
from pathlib import Path

import pytest
from build import PERFX
from reading import lines, report, run
from recorder import (FAULTS, eventually, go_on, needs_root, record, recording, samples_said,
                      started, touches)

pytestmark = needs_root

CPUS = sorted(os.sched_getaffinity(0))
SAMPLE, FINISHED_ROUND = 9, 68
RING = 16 * mmap.PAGESIZE
# A sample has 32 bytes, so this fills half of the ring.
BATCH = RING // 64


@contextlib.contextmanager
def ring_of(recorder):
    """Gives a function that tells how many bytes wait in the recorder's only ring."""
    pidfd_getfd, head_and_tail = 438, 1024
    [number] = [int(path.name) for path in Path(f"/proc/{recorder.pid}/fd").iterdir()
                if "perf_event" in os.path.realpath(path)]
    with open(os.pidfd_open(recorder.pid)) as process, open(
            ctypes.CDLL(None).syscall(pidfd_getfd, process.fileno(), number, 0)) as event, \
            mmap.mmap(event.fileno(), RING + mmap.PAGESIZE) as pages:
        def waiting():
            head, tail = struct.unpack_from("QQ", pages, head_and_tail)
            return head - tail
        yield waiting


def with_a_stuck_reader(directory, work, batches, flood):
    """Nothing is read until the workload has made all its faults. With 16 MiB of memory, each of
    the recorder's two queues holds 1 MiB. Returns what the recorder said."""
    os.mkfifo(directory / "fifo")
    steps = ["say", *["wait", BATCH, "say"] * batches, "wait", flood, "say"]
    with started("sh", "-c", 'ulimit -m 16384; exec "$@"', "sh", PERFX, "record", *FAULTS, "-N",
                 "--per-thread", "-m", 16, "-o", "fifo", work, *steps, cwd=directory) as recorder, \
            open(directory / "fifo", "rb") as fifo:
        recorder.stdout.readline()
        with ring_of(recorder) as waiting:
            for _ in range(batches + 1):
                eventually(lambda: waiting() < RING // 2 - 1024)
                go_on(recorder)
                recorder.stdout.readline()
        (directory / "perf.data").write_bytes(fifo.read())
        assert recorder.wait(60) == 0
        return recorder.stderr.read()


def test_a_stuck_reader_costs_no_samples(work, tmp_path):
    """That is more than the pipe and the output's queue hold, so a drainer has to keep the rest."""
    batches = (1500 << 10) // (RING // 2)
    assert "lost" not in with_a_stuck_reader(tmp_path, work, batches, 0)
    assert touches(tmp_path / "perf.data") == batches * BATCH
    assert report(cwd=tmp_path)["losses"] == {}


def test_past_the_bound_the_loss_is_counted_and_explained(work, tmp_path):
    flood = 150_000
    said = with_a_stuck_reader(tmp_path, work, (1200 << 10) // (RING // 2), flood)
    lost = int(re.search(r"(\d+) records were lost .* the output fell 2 MiB behind", said)[1])
    assert report(cwd=tmp_path)["losses"]["lost_records"] == lost
    made = flood + (1200 << 10) // 32 // BATCH * BATCH
    assert made <= lost + touches(tmp_path / "perf.data") <= made + 500
    assert (tmp_path / "perf.data").stat().st_size < 4 << 20


def test_max_size_counts_what_waits_behind_a_stuck_reader(work, tmp_path):
    """The output's queue holds 1 MiB, so the limit is reached only with what the drainer keeps."""
    os.mkfifo(tmp_path / "fifo")
    with started("prlimit", f"--rss={16 << 20}", PERFX, "record", *FAULTS, "-N", "--per-thread",
                 "--max-size", "1700K", "-o", "fifo", work, "say", *[5000] * 16, "wait",
                 cwd=tmp_path) as recorder, open(tmp_path / "fifo", "rb") as fifo:
        workload = Path(f"/proc/{int(recorder.stdout.readline())}")
        eventually(lambda: not workload.exists())
        assert len(fifo.read()) >= 1700 << 10


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_rounds_keep_their_promise_with_several_drainers(work, perf, tmp_path):
    done = record(tmp_path, *FAULTS, "-m", "4", "sh", "-c", " ".join(
        f"taskset -c {cpu} {work} {'2000 ' * 10} &" for cpu in CPUS[:4]) + " wait")
    data = (tmp_path / "perf.data").read_bytes()
    at, size = struct.unpack_from("QQ", data, 40)
    end, latest, rounds, late = at + size, 0, [0, 0], []
    while at < end:
        kind, _, size = struct.unpack_from("IHH", data, at)
        if kind == SAMPLE:
            thread, time = struct.unpack_from("=IQ", data, at + 20)
            late += [(thread, len(rounds))] * (time < rounds[-2])
            latest = max(latest, time)
        elif kind == FINISHED_ROUND:
            rounds.append(latest)
        at += size
    # A hypervisor can stop a CPU between the timing of one sample and its writing.
    assert len(late) == len(set(late)) and len(rounds) > 2
    theirs = run("script", "-F", "tid", "-i", "perf.data", program=perf, cwd=tmp_path)
    assert late or "out of order" not in theirs.err
    assert len(theirs.out.splitlines()) == samples_said(done) == len(lines("tid", cwd=tmp_path))


def places_of_threads(pid):
    return [os.sched_getaffinity(int(task.name)) for task in Path(f"/proc/{pid}/task").iterdir()]


@pytest.mark.skipif(len(CPUS) < 2 or os.cpu_count() > 64, reason="needs from 2 to 64 CPUs")
def test_each_cpu_has_a_drainer_and_the_workload_has_no_priority(work, tmp_path):
    with recording(tmp_path, *FAULTS, work, "say", "wait") as recorder:
        workload = int(recorder.stdout.readline())
        eventually(lambda: all({cpu} in places_of_threads(recorder.pid) for cpu in CPUS))
        for pid in workload, recorder.pid:
            assert os.sched_getscheduler(pid) == os.sched_getscheduler(0)
            assert os.getpriority(os.PRIO_PROCESS, pid) == os.getpriority(os.PRIO_PROCESS, 0)
            assert sorted(os.sched_getaffinity(pid)) == CPUS


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.unsanitized("TSan has a thread of its own")
def test_an_isolated_cpu_is_drained_from_another(work, tmp_path):
    for name, text in {"cpu/online": Path("/sys/devices/system/cpu/online").read_text(),
                       "cpu/isolated": ",".join(map(str, CPUS[1:])), "node/has_cpu": "0-1",
                       "node/node0/cpulist": CPUS[0],
                       "node/node1/cpulist": ",".join(map(str, CPUS[1:]))}.items():
        path = tmp_path / "sys/devices/system" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    with recording(tmp_path, *FAULTS, "taskset", "-c", CPUS[1], work, "say", "wait", 1000,
                   env={"SYSFS_PATH": str(tmp_path / "sys")}) as recorder:
        recorder.stdout.readline()
        # The first thread and the output's may run anywhere.
        eventually(lambda: sorted(places_of_threads(recorder.pid), key=len) == [
            {CPUS[0]}, set(CPUS), set(CPUS)])
        go_on(recorder)
        assert recorder.wait(60) == 0
    assert touches(tmp_path / "perf.data") == 1000


@pytest.mark.unsanitized("TSan has a thread of its own, and both need vast addresses")
@pytest.mark.parametrize("limit,drainers", [("--nproc=15", 1), ("--nproc=7", 0),
                                            (f"--as={1 << 30}", 1)])
def test_the_drainers_leave_threads_for_the_command(limit, drainers, work, tmp_path):
    with started("prlimit", limit, PERFX, "record", *FAULTS, work, "say", "wait", 1000,
                 cwd=tmp_path) as recorder:
        recorder.stdout.readline()
        assert len(places_of_threads(recorder.pid)) == 2 + drainers
        go_on(recorder)
        assert recorder.wait(60) == 0
    assert touches(tmp_path / "perf.data") == 1000


def test_exclude_perf_covers_all_of_the_recorders_threads(tmp_path):
    def own_writes(*options):
        done = record(tmp_path, "-a", "-N", "-e", "syscalls:sys_enter_pwrite64", *options, "sh",
                      "-c", "echo $PPID; size() { stat -c %s perf.data 2>/dev/null; }; "
                      "until first=$(size); do :; done; while [ $(size) = $first ]; do "
                      "sleep .05; done")
        return lines("pid", cwd=tmp_path, status=None).count(done.out.strip())

    assert own_writes() > 0 and own_writes("--exclude-perf") == 0


@pytest.mark.parametrize("options,is_exact", [
    ("--all-user", True), ("-g -z", True), ("-d", False), ("--call-graph fp", False)])
def test_the_header_lists_the_sampled_binaries(options, is_exact, work, perf, tmp_path):
    """The recorder also counts a .bss that has no symbols, and what follows a broken frame."""
    record(tmp_path, "-e", "minor-faults", "-c", "29", *options.split(), "sh", "-c",
           f"{work} 100 | sort; ls -l / | gzip >/dev/null; true")
    listed = run("buildid-list", "-i", "perf.data", program=perf, cwd=tmp_path).out.split()
    hit = run("buildid-list", "--with-hits", cwd=tmp_path).out.split()
    assert set(listed) >= set(hit) and str(work) in hit
    assert set(listed) == set(hit) or not is_exact


@pytest.mark.unsanitized("LeakSanitizer does not work under strace", part="asan")
def test_the_recording_is_not_read_back(work, tmp_path):
    done = run("-f", "-y", "-e", "trace=read,pread64,mmap,pwrite64", PERFX, "record", "-z", "-N",
               *FAULTS, work, 100, program="strace", cwd=tmp_path)
    calls = set(re.findall(rf"(\w+)\([^<\n]*<{tmp_path}/", done.err))
    assert calls == {"pwrite64"} and str(work) in run("buildid-list", cwd=tmp_path).out
