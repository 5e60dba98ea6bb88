# SPDX-License-Identifier: GPL-2.0
"""`record` on this machine. Page faults are the event, as a program can make an exact number."""

import ctypes
import fcntl
import os
import re
import resource
import signal
import struct
import time
from pathlib import Path

import pytest
from build import PERFX
from reading import lines, report, run, squeezed
from recorder import (FAULTS, eventually, go_on, needs_root, record, recording, samples_said,
                      started, touches, upstream)

pytestmark = needs_root

# A recording of whole CPUs also has the workloads of the tests that run beside it.
OWN = f"own{os.getpid()}"


def upstream_touches(perf, directory, name="perf.data", comm=None, **options):
    where = [] if "data" in options else ["-i", name]
    where += ["--comms", comm] * bool(comm)
    text = upstream(perf, directory, "script", "-G", "-F", "ip,sym", *where, **options)
    return sum(line.endswith(" touch") for line in text.splitlines())


@pytest.mark.parametrize("options", [
    "", "-g", "-d -W --data-page-size --code-page-size", "--phys-data", "-z", "-z9 -g", "-a",
    "-k mono --switch-events", "-m 4M --sample-cpu --sample-identifier", "-e cs", "--all-user",
    "--per-thread", "-N", "-B", "--buildid-all", "-R -P -T", "-e sched:sched_switch"])
def test_both_tools_find_every_sample(options, work, perf, tmp_path):
    done = record(tmp_path, *FAULTS, *options.split(), work, "name", OWN, 1000)
    assert touches(tmp_path / "perf.data", "--comms", OWN) == 1000
    assert upstream_touches(perf, tmp_path, comm=OWN) == 1000
    result = report("-i", tmp_path / "perf.data", "--no-children", "-s", "comm")
    assert result["losses"] == {}
    assert sum(row["samples"] for table in result["tables"]
               for row in table["rows"]) == samples_said(done)
    assert os.listdir(tmp_path) == ["perf.data"]
    assert (tmp_path / "perf.data").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("options", [
    "", "-g -z", "-a -d", "-k mono -e sched:sched_switch", "-o - -z", "--phys-data -o -"])
def test_the_distributions_perf_reads_it_too(options, work, tmp_path):
    done = record(tmp_path, *FAULTS, *options.split(), work, "name", OWN, 1000)
    where = {"data": done.stdout} if "-o -" in options else {}
    assert upstream_touches("/usr/bin/perf", tmp_path, comm=OWN, **where) == 1000


@pytest.mark.parametrize("options,size", [
    ("-e cs", 64), ("-e mem:0x1000:w", 72), ("-e cs -k mono", 96), ("-e cs --call-graph fp,9", 112),
    ("-e software/config=3,config3=1/", 136)])
def test_an_attr_is_as_short_as_its_last_field_allows(options, size, tmp_path):
    if "Argument list too long" in record(tmp_path, *options.split(), "true", status=None).err:
        pytest.skip("this kernel has no config3")
    entry_size, = struct.unpack_from("Q", (tmp_path / "perf.data").read_bytes(), 16)
    assert entry_size == size + 16


def test_another_profiler_gets_its_own_kind_of_mappings(work, perf, tmp_path):
    """Each of the two runs inside the other, and only the outer one of each pair is read."""
    ours = [PERFX, "record", *FAULTS, "-o", "ours"]
    theirs = [perf, "record", "--no-bpf-event", "-B", *FAULTS, "-o", "theirs"]
    run(*theirs[1:], *ours, work, 100, program=perf, cwd=tmp_path)
    text = run("script", "--show-mmap-events", "-i", "theirs", program=perf, cwd=tmp_path).out
    assert f" {work.stat().st_ino} " in next(line for line in text.splitlines() if line.endswith(
        f"r-xp {work}"))
    assert "build_id" not in run("evlist", "-v", "-i", "ours", cwd=tmp_path).out

    run(*ours[1:], *theirs, "--buildid-mmap", work, 100, cwd=tmp_path)
    assert touches(tmp_path / "ours") == 100


@pytest.mark.parametrize("options", ["", "-z", "-e sched:* -e syscalls:*"])
def test_a_pipe(options, work, perf, tmp_path):
    done = record(tmp_path, *FAULTS, *options.split(), "-o", "-", work, "say", 1000)
    assert re.search(r"^\d+$", done.err, re.M), "the workload's stdout must not join the pipe"
    assert touches(data=done.stdout) == 1000
    assert upstream_touches(perf, tmp_path, data=done.stdout) == 1000
    assert report(data=done.stdout)["losses"] == {}
    assert run("evlist", data=done.stdout).out.startswith("minor-faults\n")
    assert not os.listdir(tmp_path)


def attrs(tool, directory):
    """Without what perfx does differently on purpose, or adds."""
    text = run("evlist", "-v", "-i", "perf.data", program=tool, cwd=directory).out
    fields = text.splitlines()[0].split(": ", 1)[1]
    first = dict(re.findall(r"([\w{} ,]+?): (\S+?)(?:, |$)", fields))
    for name in "bpf_event", "build_id", "read_format", ", size":
        first.pop(name, None)
    return first


@pytest.mark.parametrize("options", [
    "-e cpu-clock", "-e cpu-clock:u -F 999 -g", "-e minor-faults -c 7 -d -W",
    "-e minor-faults/period=3/ -F 99", "-e task-clock/freq=77,call-graph=fp,max-stack=5/ -c 9",
    "-e minor-faults -d --phys-data --sample-cpu --data-page-size", "-e sched:sched_switch",
    "-e cs -k CLOCK_MONOTONIC_RAW --switch-events", "-e cs -g --user-callchains -i",
    "-e mem:0x1000:w"])
def test_the_attr_is_perfs(options, perf, tmp_path):
    run("record", "-B", "--no-bpf-event", *options.split(), "-o", "perf.data", "true", program=perf,
        cwd=tmp_path)
    theirs = attrs(perf, tmp_path)
    record(tmp_path, *options.split(), "true")
    assert attrs(perf, tmp_path) == theirs and "sample_type" in theirs


def test_the_header_describes_the_machine_as_perf_does(perf, tmp_path):
    def header():
        text = upstream(perf, tmp_path, "report", "--header-only", "-I", "-i", "perf.data")
        stable = (r"hostname|os release|arch|nrcpus|cpudesc|cpuid|total memory|sibling|CPU \d"
                  r"|node\d| L\d|memory nodes| +\d+ \[|clock|group")
        kept = [re.sub(r"free = \d+", "", line) for line in text.splitlines()
                if re.match(f"# ({stable})", line)]
        # perf lists a "cpu" whether or not there is one.
        pmus = re.search("pmu mappings.*", text)[0]
        return sorted(kept + re.findall(r" (?!cpu )\w+ = \d+", pmus))

    options = ("-e", "{cs,faults}", "-k", "mono", "-o", "perf.data", "true")
    run("record", "--no-bpf-event", *options, program=perf, cwd=tmp_path)
    theirs = header()
    record(tmp_path, *options)
    assert header() == theirs and len(theirs) > 15


def test_call_chains(work, tmp_path):
    record(tmp_path, *FAULTS, "-g", work, 100)
    assert sum(" touch" in line for line in lines("ip,sym", cwd=tmp_path)) == 100
    assert sum(" main" in line for line in lines("ip,sym", cwd=tmp_path)) >= 100
    record(tmp_path, *FAULTS, "--call-graph", "fp,1", work, 100)
    assert sum(" main" in line for line in lines("ip,sym", cwd=tmp_path)) < 100


def test_the_kernel_is_named_as_perf_names_it(perf, tmp_path):
    record(tmp_path, "-e", "minor-faults:k", "-c", "1", "dd", "if=/dev/zero", "of=/dev/null",
           "bs=1M", "count=1")
    ours = lines("ip,sym", cwd=tmp_path)
    assert len(ours) > 100 and not any("unknown" in line for line in ours)
    assert ours == squeezed(upstream(perf, tmp_path, "script", "-F", "ip,sym", "-i", "perf.data"))


def test_a_filter_and_a_payload(perf, tmp_path):
    record(tmp_path, "-e", "syscalls:sys_enter_read", "--filter", "count == 77", "sh", "-c",
           "dd if=/dev/zero of=/dev/null bs=77 count=5; dd if=/dev/zero of=/dev/null bs=78 count=5")
    ours = lines("trace", cwd=tmp_path)
    assert len(ours) == 5 and all(line.endswith("count: 0x0000004d") for line in ours)
    assert ours == squeezed(upstream(perf, tmp_path, "script", "-F", "trace", "-i", "perf.data"))


def test_a_group_read_by_its_leader(work, perf, tmp_path):
    record(tmp_path, "-e", "{minor-faults,page-faults}:S", "-c", "10", "taskset", "-c",
           min(os.sched_getaffinity(0)), work, 1000)
    for table in report("-s", "sym", cwd=tmp_path)["tables"]:
        assert 990 <= next(row for row in table["rows"] if row["sym"] == "touch")["period"] <= 1010
    assert 2 * 99 <= upstream_touches(perf, tmp_path) <= 2 * 101


def test_samples_are_on_the_chosen_clock(tmp_path):
    before = time.clock_gettime(time.CLOCK_MONOTONIC_RAW)
    record(tmp_path, *FAULTS, "-k", "monotonic_raw", "true")
    times = [float(line.rstrip(":")) for line in lines("time", cwd=tmp_path)]
    assert before <= min(times) <= max(times) <= time.clock_gettime(time.CLOCK_MONOTONIC_RAW)


@pytest.mark.parametrize("option,expected", [("", 30), ("-i", 10)])
def test_new_threads_are_followed(option, expected, work, tmp_path):
    record(tmp_path, *FAULTS, *option.split(), work, 10, "thread", 20)
    assert touches(tmp_path / "perf.data") == expected


@pytest.mark.parametrize("option,expected", [("-p", 300), ("-t", 100), ("-a", 300)])
def test_what_was_already_running_has_its_names(option, expected, work, perf, tmp_path):
    name = f"a) (b\t{os.getpid()}"
    with started(work, "name", name, "say", "wait", 100, "thread", 200, "say") as target:
        pid = int(target.stdout.readline())
        with recording(tmp_path, *FAULTS, option, *[pid] * (option != "-a"), "sh", "-c",
                       "echo on; read _") as recorder:
            recorder.stdout.readline()
            go_on(target)
            target.stdout.readline()
            go_on(recorder)
            assert recorder.wait(60) == 0
    assert touches(tmp_path / "perf.data", "--comms", name) == expected
    assert upstream_touches(perf, tmp_path, comm=name) == expected


def test_it_ends_with_the_process_that_it_watches(work, tmp_path):
    with started(work, "say", "wait", 100) as target:
        with recording(tmp_path, *FAULTS, "-p", target.stdout.readline().strip()) as recorder:
            eventually((tmp_path / "perf.data").exists)
            go_on(target)
            assert recorder.wait(60) == 0
    assert touches(tmp_path / "perf.data") == 100


def test_thousands_of_threads_in_a_pipe(work, perf, tmp_path):
    threads = 8300 // len(os.sched_getaffinity(0))
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2 * threads * os.cpu_count() + 100:
        pytest.skip("needs more descriptors")
    os.mkfifo(tmp_path / "fifo")
    with started(work, "idlers", threads, "say", "wait", "thread", 100, "say", "wait") as target, \
            started("sh", "-c", "cat fifo >piped", cwd=tmp_path) as reader, \
            recording(tmp_path, *FAULTS, "-p", target.stdout.readline().strip(), "-o", "fifo", "sh",
                      "-c", "echo on; read _") as recorder:
        recorder.stdout.readline()
        go_on(target)
        target.stdout.readline()
        go_on(recorder)
        assert recorder.wait(120) == reader.wait(60) == 0
    assert touches(tmp_path / "piped") == upstream_touches(perf, tmp_path, "piped") == 100
    assert report("-i", tmp_path / "piped")["losses"] == {}


def test_one_cpu(work, tmp_path):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    record(tmp_path, *FAULTS, "-C", cpus[1], "sh", "-c",
           f"taskset -c {cpus[0]} {work} name {OWN} 100; "
           f"taskset -c {cpus[1]} {work} name {OWN} 200")
    assert touches(tmp_path / "perf.data", "--comms", OWN) == 200


def test_a_delay_leaves_out_the_start(work, tmp_path):
    record(tmp_path, *FAULTS, "-D", "600000", work, 100)
    assert report(cwd=tmp_path, status=None)["losses"] == {} and not touches(tmp_path / "perf.data")
    with recording(tmp_path, *FAULTS, "-D", "1", "-o", "late", work, "forever") as recorder:
        eventually(lambda: (tmp_path / "late").exists() and touches(tmp_path / "late"))
        assert recorder.poll() is None


def test_cycles_fall_back_to_a_clock(tmp_path):
    if list(Path("/sys/bus/event_source/devices").glob("[ca][pr][um]*")):
        pytest.skip("this machine has a PMU")
    for options in (), ("-e", "cycles"):
        assert "sampling cpu-clock instead" in record(tmp_path, *options, "true").err
        assert run("evlist", cwd=tmp_path).out == "cpu-clock\n"
    assert "no CPU PMU" in record(tmp_path, "-e", "instructions", "true", status=1).err


@pytest.mark.parametrize("after", [0, 50])
def test_every_lost_sample_is_counted(after, work, perf, tmp_path):
    """The recorder is stopped while the buffer fills. With no sample after that, the kernel never
    reports the loss in the buffer."""
    with recording(tmp_path, *FAULTS, "-m", "1", "--per-thread", work, 1, "say", "wait", 5000,
                   "say", "wait", after) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        eventually(lambda: ") T " in Path(f"/proc/{recorder.pid}/stat").read_text())
        go_on(recorder)
        pid = int(recorder.stdout.readline())
        if after:
            recorder.send_signal(signal.SIGCONT)
        go_on(recorder)
        eventually(lambda: after or ") Z " in Path(f"/proc/{pid}/stat").read_text())
        recorder.send_signal(signal.SIGCONT)
        said = int(re.search(r"(\d+) records were lost", recorder.communicate(timeout=60)[1])[1])
    assert report(cwd=tmp_path)["losses"] == {"lost_records": said, "lost_samples": said}
    for tool in perf, PERFX:
        assert f"Total Lost Samples: {said}\n" in run("report", "--stdio", "-i", "perf.data",
                                                      program=tool, cwd=tmp_path).out
    # Starting and exiting make a few hundred records of their own.
    assert 5001 + after <= said + touches(tmp_path / "perf.data") <= 5500 + after


def test_a_buffer_with_room_is_not_blamed(work, tmp_path):
    """The test pauses the recorder's buffer, and the kernel then drops what comes."""
    pidfd_getfd, pause_output = 438, 0x40042409
    with recording(tmp_path, *FAULTS, "--per-thread", work, "say", "wait", 100) as recorder:
        recorder.stdout.readline()
        [number] = [int(path.name) for path in Path(f"/proc/{recorder.pid}/fd").iterdir()
                    if "perf_event" in os.readlink(path)]
        with open(os.pidfd_open(recorder.pid)) as process, open(
                ctypes.CDLL(None).syscall(pidfd_getfd, process.fileno(), number, 0)) as event:
            fcntl.ioctl(event, pause_output, 1)
        go_on(recorder)
        error = recorder.communicate(timeout=60)[1]
    assert int(re.search(r"dropped (\d+) records while there was room", error)[1]) >= 100
    assert "full" not in error + run("report", cwd=tmp_path).err and "mmap-pages" not in error


@pytest.mark.parametrize("options", ["", "-z"])
def test_a_killed_recorder_leaves_all_but_the_last_moment(options, work, perf, tmp_path):
    path = tmp_path / "perf.data"
    with recording(tmp_path, *FAULTS, "-e", "syscalls:sys_enter_read", *options.split(), work, 500,
                   "say", "wait") as recorder:
        recorder.stdout.readline()
        eventually(lambda: path.exists() and touches(path) == 500 and "fd:" in run(
            "script", "-i", path).out)
        recorder.kill()
    assert report("-i", path)["losses"] == {"unfinished_recordings": 1}
    assert run("evlist", "-i", path).out.split()[:2] == ["minor-faults", "syscalls:sys_enter_read"]
    assert "node0 cpu list" in run("report", "--header-only", "-I", "-i", path).out
    assert upstream_touches(perf, tmp_path) == 500


@pytest.mark.parametrize("write", range(5, 17))
def test_a_kill_between_any_two_writes_loses_only_the_last(write, work, tmp_path):
    """The workload makes each batch of faults only when the file has all of the one before."""
    path, batch = tmp_path / "cut", 500
    with started("strace", "-f", "-b", "execve", "-o", "/dev/null", "-e", "trace=pwrite64", "-e",
                 f"inject=pwrite64:signal=KILL:when={write}", PERFX, "record", *FAULTS, "-o", path,
                 work, *[batch, "wait"] * write) as recorder:
        def has_next_batch():
            return path.exists() and touches(path) == saved + batch

        saved = 0
        while eventually(lambda: has_next_batch() or recorder.poll()) is True:
            saved += batch
            go_on(recorder)
    assert recorder.returncode == -signal.SIGKILL
    # strace counts for each thread. A round takes four writes, and the first has no samples.
    assert saved >= batch * (write >= 13)
    assert saved <= touches(path) <= saved + batch
    losses = report("-i", path, "-s", "sym")["losses"]
    assert run("evlist", "-i", path).out == "minor-faults\n"
    assert losses.pop("damaged_bytes", 0) < 1000 and set(losses) <= {"unfinished_recordings"}


def test_a_truncated_copy_keeps_its_names_and_formats(work, tmp_path):
    record(tmp_path, "-e", "syscalls:sys_enter_read", "--filter", "count == 1", "dd",
           "if=/dev/zero", "of=/dev/null", "bs=1", "count=200")
    data = (tmp_path / "perf.data").read_bytes()
    offset, size = struct.unpack_from("QQ", data, 40)
    (tmp_path / "half").write_bytes(data[:offset + size // 2])
    payloads = lines("event,trace", "-i", tmp_path / "half")
    assert 70 < len(payloads) < 100
    assert all(line.startswith("syscalls:sys_enter_read: fd: 0x00000000") for line in payloads)


@pytest.mark.parametrize("options", ["", "-z"])
@pytest.mark.parametrize("limit", ["disk", "ulimit"])
def test_a_full_disk_keeps_every_whole_record(limit, options, work, perf, tmp_path):
    room = 200 << 10
    (tmp_path / "small").mkdir()
    restrict = {"disk": f"mount -t tmpfs -o size={room} none small || exit 77",
                "ulimit": f"ulimit -f {room // 512}"}[limit]
    done = run(*["-m"] * (limit == "disk"), "sh", "-c",
               f"({restrict}; {PERFX} record -N {' '.join(FAULTS)} {options} -o small/full "
               f"{work} forever); status=$?; cp small/full .; exit $status",
               program="unshare", cwd=tmp_path, status=None)
    if done.returncode == 77 or "unshare" in done.err:
        pytest.skip("cannot mount a file system")
    assert done.returncode == 1 and "cannot write small/full" in done.err
    assert room - (65536 if options else 200) < (tmp_path / "full").stat().st_size <= room
    losses = report("-i", tmp_path / "full")["losses"]
    assert set(losses) - {"lost_records"} == {"unfinished_recordings"}
    assert touches(tmp_path / "full") == upstream_touches(perf, tmp_path, "full") > 4000


def test_max_size_ends_the_run(work, tmp_path):
    assert "--max-size" in record(tmp_path, *FAULTS, "--max-size", "100K", work, "forever").err
    assert (tmp_path / "perf.data").stat().st_size >= 100 << 10
    assert "unfinished_recordings" not in report(cwd=tmp_path)["losses"]


def test_a_reader_that_exits_ends_the_run(work, tmp_path):
    done = run("-c", f"{{ {PERFX} record {' '.join(FAULTS)} -o - {work} forever; "
               "echo status $? >&2; } | head -c 100000 >/dev/null", program="sh", cwd=tmp_path)
    assert "has exited" in done.err and "status 1" in done.err


def test_the_last_recording_is_kept_as_old(work, tmp_path):
    for pages in 10, 20, 30:
        record(tmp_path, *FAULTS, work, pages)
    assert [touches(tmp_path / name) for name in sorted(os.listdir(tmp_path))] == [30, 20]


@pytest.mark.parametrize("arguments,status,message", [
    ("-e cs no-such-program", 1, "cannot run no-such-program"),
    ("-e no-such-event true", 2, "no event is named"),
    ("-e mem:0x1001/8:w true", 1, "no such breakpoint"),
    ("-e cs -p 4194304", 1, "no process"),
    ("-e sched:sched_switch --filter nonsense true", 2, "rejects the filter"),
    ("-e cs -c 1 -F 1 true", 2, "choose one"),
    ("-e cs -F 999999999 --strict-freq true", 1, "-F max"),
    ("-e cs -c 0 true", 2, "whole number"),
    ("-e cs/period=0/ true", 2, "whole number"),
    ("-e duration_time true", 2, "cannot be sampled"),
    ("--call-graph lbr true", 2, "not provided"),
    ("-b true", 2, "not provided"),
    ("-k sundial true", 2, "choose monotonic"),
    ("-m 0 true", 2, "such as 4M"),
    ("-z23 true", 2, "from 0 to 22"),
    ("-D 20-10 true", 2, "rising ranges"),
    ("-I -e cs true", 2, "--intr-regs"),
    ("-I all -e cpu-clock true", 1, "it is a timer"),
    ("-I all -p 1", 2, "belongs to no process"),
    ("-o . true", 1, "is a directory"),
    ("-o nowhere/x true", 1, "cannot write nowhere/x"),
    ("-e cs -o /dev/full true", 1, "No space left"),
])
def test_a_failed_start_changes_nothing(arguments, status, message, tmp_path):
    files = {"perf.data": "new", "perf.data.old": "old"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    error = record(tmp_path, *arguments.split(), status=status).err
    assert message in error and "hint:" in error
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_a_link_says_where_the_recording_goes(tmp_path):
    (tmp_path / "perf.data").symlink_to("elsewhere")
    record(tmp_path, "-e", "cs", "true")
    record(tmp_path, "-e", "cs", "true")
    assert (tmp_path / "perf.data").is_symlink()
    assert sorted(os.listdir(tmp_path)) == ["elsewhere", "elsewhere.old", "perf.data"]


def test_the_exit_status_is_the_workloads(tmp_path):
    record(tmp_path, "-e", "cs", "sh", "-c", "exit 7", status=7)
    assert "Killed" in record(tmp_path, "-e", "cs", "sh", "-c", "kill -9 $$", status=137).err
    masks = "grep ^Sig[BI] /proc/self/status"
    assert record(tmp_path, "-e", "cs", *masks.split()).out == run(
        *masks.split()[1:], program="grep").out


def test_a_signal_finishes_the_recording(work, tmp_path):
    with recording(tmp_path, *FAULTS, work, 100, "say", "wait") as recorder:
        recorder.stdout.readline()
        recorder.terminate()
        assert recorder.wait(60) == -signal.SIGTERM
    assert report(cwd=tmp_path)["losses"] == {} and touches(tmp_path / "perf.data") == 100


@pytest.mark.unsanitized("LeakSanitizer does not work under strace", part="asan")
def test_the_command_does_not_start_if_the_old_file_cannot_be_kept(tmp_path):
    (tmp_path / "perf.data").write_text("new")
    (tmp_path / "perf.data.old").mkdir()
    done = run("-f", "-e", "trace=execve", PERFX, "record", "-e", "cs", "/bin/true",
               program="strace", cwd=tmp_path, status=1)
    assert "cannot keep" in done.err and 'execve("/bin/true"' not in done.err


def test_an_empty_file_that_cannot_be_replaced_is_written_in_place(work, tmp_path):
    for name in "perf.data", "outside":
        (tmp_path / name).touch()
    run("-m", "sh", "-c", f"mount --bind outside perf.data; ! {PERFX} record -e cs nothing &&"
        f" test ! -s outside && {PERFX} record {' '.join(FAULTS)} {work} 100",
        program="unshare", cwd=tmp_path)
    assert touches(tmp_path / "outside") == 100


def test_the_users_signals_leave_it_running(work, tmp_path):
    with recording(tmp_path, *FAULTS, work, "say", "wait", 100) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGUSR1)
        recorder.send_signal(signal.SIGUSR2)
        go_on(recorder)
        assert recorder.wait(60) == 0
    assert touches(tmp_path / "perf.data") == 100


@pytest.mark.parametrize("fate,name", [
    ("rm out/perf.data", "out/perf.data"), ("mv out/perf.data out/moved", "out/moved"),
    ("rm -r out", "perf.data"), ("{record} 7", "out/perf.data.2"),
    ("{record} 7 && {record} 7", "out/perf.data.2")])
def test_a_file_that_is_taken_away_is_saved_again(fate, name, work, tmp_path):
    (tmp_path / "out").mkdir()
    options = (*FAULTS, "-o", "out/perf.data", work)
    with recording(tmp_path, *options, 100, "wait", 200) as recorder:
        eventually((tmp_path / "out/perf.data").exists)
        run("-c", fate.format(record=" ".join(map(str, (PERFX, "record", *options)))),
            program="sh", cwd=tmp_path)
        go_on(recorder)
        said = re.search(r"wrote \S+ MB (\S+)", recorder.communicate(timeout=60)[1])[1]
    assert tmp_path / said == tmp_path / name and touches(tmp_path / name, "--strict") == 300
    assert "record" not in fate or touches(tmp_path / "out/perf.data") == 7


def test_a_file_that_is_emptied_is_no_success(work, tmp_path):
    with recording(tmp_path, *FAULTS, work, "wait", 200) as recorder:
        eventually(lambda: (tmp_path / "perf.data").exists() and lines("ip", cwd=tmp_path))
        os.truncate(tmp_path / "perf.data", 0)
        go_on(recorder)
        error = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 1 and "cut perf.data short" in error and "Captured" not in error
