# SPDX-License-Identifier: GPL-2.0
"""Recording Arm SPE, from the replay PMU through the kernel's AUX buffer to upstream perf.

One boot makes every recording. The bytes that went in are known, and what came out is taken from
the file by code that is not the tool's.
"""

import collections
import random
import re
import struct
from dataclasses import dataclass

import guests
import pytest
from lib.arch import ARCHES
from lib.guest import machine
from reading import report, run, squeezed

pytestmark = pytest.mark.guest("arm64-2cpu")

AUX, AUXTRACE, COMPRESSED = 11, 71, 81
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8
COUNT = 3000
SMALL_RING = 4 * 4096
NEOVERSE_N1 = 0x410fd0c0

# At a real-time priority on the player's CPU, the recorder runs as soon as it is woken.
PROMPT = "taskset 1 perfx record -N -r 1 -m ,4"
PLAY = "spereplay play /tmp/records"
# While the recorder is stopped the ring overflows. The second play must find it running again.
OVERFLOW = f"sh -c 'kill -STOP $PPID; {PLAY}; kill -CONT $PPID; sleep .3; {PLAY}'"
ATTACH = ("falseshare --stop {} 4 300 & until grep -q stopped /proc/$!/status; do :; done; "
          "perfx record --phys-addr -e arm_spe// -o $out -p $! {} sh -c \"kill -CONT $!; sleep 1\"")
ONE_PMU = {
    "formats": "cd /sys/bus/event_source/devices/arm_spe_0; grep . format/* caps/* cpumask",
    "wraps": f"{PROMPT} -e arm_spe// -o $out {PLAY}",
    "wraps_cpu_wide": f"{PROMPT} -a -e arm_spe_0// -o $out {PLAY}",
    "wraps_per_thread": f"{PROMPT} --per-thread -e arm_spe// -o $out {PLAY}",
    "wraps_compressed": f"{PROMPT} -z -e arm_spe// -o $out {PLAY}",
    "wraps_pipe": f"{PROMPT} -e arm_spe// -o - {PLAY} >$out",
    "chunks": f"{PROMPT} -e arm_spe// -o $out spereplay play --chunk 128 /tmp/noise",
    "overflow_0": f"{PROMPT} -e arm_spe// -o $out {OVERFLOW}",
    "overflow_cpu_wide_0": f"{PROMPT} -a -e arm_spe// -o $out {OVERFLOW}",
    "overflow_1": f"{PROMPT.replace('1', '2', 1)} -e arm_spe// -o $out {OVERFLOW}",
    "overflow_cpu_wide_1": f"{PROMPT.replace('1', '2', 1)} -a -e arm_spe// -o $out {OVERFLOW}",
    "flags": f"{PROMPT} -e arm_spe// -o $out {PLAY} --collide 500 --partial 1001",
    "windows": f"{PROMPT} -D 300-600 -e arm_spe// -o $out sh -c "
               f"'{PLAY}; sleep .4; {PLAY} --partial {COUNT}; sleep .4; {PLAY}'",
    "full": f"mkdir /tmp/small; mount -t tmpfs -o size=100k none /tmp/small; {PROMPT} -e arm_spe// "
            f"-o /tmp/small/data sh -c 'while {PLAY}; do :; done'; cp /tmp/small/data $out",
    "killed": f"{PROMPT} -e arm_spe// -o $out sh -c '{PLAY}; sleep .5; kill -KILL $PPID'",
    "threads": "perfx mem record -p --ldlat 0 -o $out falseshare --context 2 300",
    "threads_compressed": "perfx mem record -p --ldlat 0 -z -o $out falseshare --context 2 300",
    "threads_pipe": "perfx mem record -p --ldlat 0 -o - sh -c "
                    "'for i in 1 2; do falseshare --context 2 300; sleep .2; done' >$out",
    "attached": ATTACH.format("--context", ""),
    "attached_per_thread": ATTACH.format("--context", "--per-thread"),
    "threads_by_switches": "perfx record -a --phys-addr -e arm_spe// -o $out "
                           "falseshare --processes 4 300",
    # The guest has no PID namespaces, so this only makes the recorder believe that it is in one.
    "contained": "mkdir /tmp/ns; touch /tmp/ns/pid; sh -c 'mount --bind /tmp/ns /proc/$$/ns; "
                 "exec perfx mem record -p --ldlat 0 -o '$out' falseshare --context 2 300'",
    "loads": "perfx mem record -t load --ldlat 50 -o $out falseshare --context 2 300",
    "stores": "perfx mem record -t store -o $out falseshare --context 2 300",
    "mixed": "perfx record -e minor-faults/period=1/ -e arm_spe// -o $out "
             "falseshare --context 1 300",
}
HOP = "sh -c 'taskset -p 1 $$; taskset -p 2 $$; exec spereplay play /tmp/records'"
TWO_PMUS = {
    "two": "perfx mem record -p --ldlat 0 -o $out falseshare --context 2 300",
    "two_per_thread": f"taskset 1 perfx record -N --per-thread -e arm_spe// -o $out {HOP}",
    "one_of_two": f"perfx record -N -e arm_spe_1// -o $out taskset 2 {PLAY}",
    "none_of_two": "perfx record -N -C 0 -e arm_spe_1// -o $out true",
    "two_but_one_cpu": f"perfx record -N -C 1 -e arm_spe// -o $out taskset 2 {PLAY}",
}


def packet(header, payload):
    return bytes([header]) + payload.to_bytes(1 << (header >> 4 & 3), "little")


def made_records():
    """Loads of several lengths, whose data addresses count up."""
    chance = random.Random(1)
    optional = [packet(0x98, 7), packet(0x99, 2), packet(0x9a, 1), packet(0x43, 0),
                packet(0xb3, 0x2000), bytes(20), bytes(13)]
    return [packet(0xb0, 0x400000) + packet(0x49, 0) + packet(0x52, 0x16)
            + b"".join(part for part in optional if chance.random() < .6)
            + packet(0xb2, 0x1000 + number)
            + packet(0x71, 1 << 40 | 1 << 56 | number) for number in range(COUNT)]


RECORDS = made_records()
NOISE = random.Random(2).randbytes(20 * SMALL_RING)


@dataclass
class Result:
    path: object
    said: str

    def records(self):
        """Each one's type, body and bulk data."""
        data = self.path.read_bytes()
        is_pipe = struct.unpack_from("Q", data, 8) == (16,)
        at, size = (16, len(data) - 16) if is_pipe else struct.unpack_from("QQ", data, 40)
        end = at + size
        while at < end:
            kind, _, size = struct.unpack_from("IHH", data, at)
            bulk = struct.unpack_from("Q", data, at + 8)[0] if kind == AUXTRACE else 0
            assert size >= 8 and at + size + bulk <= end
            yield kind, data[at + 8:at + size], data[at + size:at + size + bulk]
            at += size + bulk

    def pieces(self):
        """Each one's offset, index, thread, CPU and bytes."""
        return [(*struct.unpack_from("Q8xIii", body, 8), bulk)
                for kind, body, bulk in self.records() if kind == AUXTRACE]

    def trace(self):
        return b"".join(piece[-1] for piece in self.pieces())

    def flagged(self, flag):
        return sum(1 for kind, body, _ in self.records()
                   if kind == AUX and struct.unpack_from("Q", body, 16)[0] & flag)

    def plays(self):
        return [tuple(map(int, pair))
                for pair in re.findall(r"(\d+) written, (\d+) dropped", self.said)]

    def workers(self):
        rows = re.findall(r"^(\w+) (\d+) (\d+) (\d+) (0x\w+) (\w+) (\d+) (\d+) (\d+)$", self.said,
                          re.M)
        assert rows, self.said
        return [Worker(name, *(int(number, 0) for number in rest)) for name, *rest in rows]


Worker = collections.namedtuple("Worker", "field pid tid cpu virtual physical loads stores peer")
FUNCTIONS = {"requests": "count_request", "replies": "count_reply", "errors": "count_error",
             "retries": "count_retry"}


def holds_exactly(trace, records):
    """With nothing but PAD packets between them."""
    at, padding = 0, re.compile(b"\0*")
    for record in records:
        at = padding.match(trace, at).end()
        if not trace.startswith(record, at):
            return False
        at += len(record)
    return not any(trace[at:])


def boot(directory, flavour, one_pmu, two_pmus):
    (directory / "records").write_bytes(b"".join(RECORDS))
    (directory / "noise").write_bytes(NOISE)

    def steps(commands):
        return "".join(f"out=/tmp/out/{name}; ({command}; true) >$out.said 2>&1\n"
                       for name, command in commands.items())

    done = machine.capture(
        machine.Guest(ARCHES["arm64"], flavour, cpus=2, share=directory),
        "mkdir /tmp/out; cp records noise /tmp; export PERF_BUILDID_DIR=/tmp/out/ids\n"
        f"spereplay add\n{steps(one_pmu)}"
        "rmmod arm_spe_replay && insmod /lib/modules/arm_spe_replay.ko\n"
        f"spereplay add 0; spereplay add --min-interval 256 --alignment 4 1\n{steps(two_pmus)}"
        "cp -a /tmp/out/* .")
    assert (done.returncode, done.stderr) == (0, "")
    return {name: Result(directory / name, (directory / f"{name}.said").read_text())
            for name in (*one_pmu, *two_pmus)}


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    return boot(tmp_path_factory.mktemp("spe"), "patched", ONE_PMU, TWO_PMUS)


@pytest.fixture(scope="module")
def debug(tmp_path_factory):
    return boot(tmp_path_factory.mktemp("spe"), "debug", {"overflow_1": ONE_PMU["overflow_1"]},
                {"two_per_thread": TWO_PMUS["two_per_thread"]})


def script(program, result, fields, *options):
    """The memory samples, with symbols only from the guest's build-id cache."""
    ids = ["--buildid-dir", result.path.parent / "ids"]
    command = ["script", *ids] if program.name == "perfx" else [*ids, "script"]
    done = run(*command, "--itrace=M", "-F", fields, "-i", result.path, *options, program=program)
    return [line.split() for line in squeezed(done.out)]


@pytest.fixture(params=["perf", "perfx"], ids=["upstream", "ours"])
def reader(request):
    return request.getfixturevalue(request.param)


def numbers_read(program, result):
    return [int(address, 16) - 0x1000 for address, in script(program, result, "addr")]


@pytest.mark.parametrize("name", [name for name in ONE_PMU if name.startswith("wraps")])
def test_the_bytes_come_out_as_they_went_in(patched, name, reader):
    result = patched[name]
    assert result.plays() == [(COUNT, 0)], result.said
    assert len(result.trace()) > 10 * SMALL_RING and holds_exactly(result.trace(), RECORDS)
    assert not re.search("truncated|partial|collided", result.said)
    assert numbers_read(reader, result) == list(range(COUNT))


def test_bytes_without_padding_are_the_same_to_the_last(patched):
    assert patched["chunks"].trace() == NOISE
    assert f"({len(NOISE)} bytes of Arm SPE trace)" in patched["chunks"].said
    offset = 0
    for start, *_, data in patched["chunks"].pieces():
        assert start == offset
        offset += len(data)


def test_the_replay_pmu_has_the_real_drivers_files(patched, source):
    driver = (source / "drivers/perf/arm_spe_pmu.c").read_text()
    fields = re.findall(r"FLD_(\w+)_CFG\s+(\w+).*\n.*_LO\s+(\d+)\n.*_HI\s+(\d+)", driver)
    files = dict(line.split(":", 1) for line in patched["formats"].said.split())
    assert files.pop("cpumask") == "0-1"
    for name in re.findall(r"\tSPE_CAP_EXT_ATTR_ENTRY\((\w+)", driver):
        del files[f"caps/{name}"]
    assert files == {f"format/{name}": f"{word}:{low}" + f"-{high}" * (high != low)
                     for name, word, low, high in fields}


def test_a_piece_says_whose_it_is(patched):
    def owners(name):
        return {(index, thread > 0, cpu) for _, index, thread, cpu, _ in patched[name].pieces()}

    assert owners("wraps") == {(0, True, 0)}
    assert owners("wraps_cpu_wide") == {(0, False, 0)}
    assert owners("wraps_per_thread") == {(0, True, -1)}
    assert owners("two") == {(0, True, 0), (1, True, 1)}
    assert owners("two_per_thread") == {(1, True, -1)}
    assert owners("two_but_one_cpu") == {(0, False, 1)}


def test_compression_leaves_the_trace_alone(patched):
    assert {kind for kind, *_ in patched["wraps_compressed"].records()} == {COMPRESSED, AUXTRACE}


@pytest.mark.parametrize("flavour,name", [
    *(("patched", name) for name in ONE_PMU if name.startswith("overflow")),
    guests.booting("arm64-debug-2cpu", "debug", "overflow_1")])
def test_a_full_buffer_is_counted_and_restarted(request, flavour, name):
    result = request.getfixturevalue(flavour)[name]
    (kept, dropped), second = result.plays()
    assert dropped > 0 and second == (COUNT, 0), result.said
    assert SMALL_RING // 2 < len(b"".join(RECORDS[:kept])) < SMALL_RING
    assert holds_exactly(result.trace(), RECORDS[:kept] + RECORDS)
    assert result.flagged(TRUNCATED) == 1
    assert re.search(r"1 of \d+ trace buffers were truncated.*, 1 truncated\)", result.said, re.S)
    assert report("-i", result.path)["losses"]["truncated_traces"] == 1


def test_collisions_and_partial_records_are_counted(patched):
    result = patched["flags"]
    assert result.plays() == [(COUNT, 0)]
    written = [record[:len(record) // 2] if number % 1001 == 0 else record
               for number, record in enumerate(RECORDS, 1)]
    assert holds_exactly(result.trace(), written)
    assert [result.flagged(flag) for flag in (TRUNCATED, PARTIAL, COLLISION)] == [2, 2, 6]
    assert ", 2 truncated, 2 partial, 6 collided)" in result.said


def test_a_restart_does_not_outlast_its_window(patched):
    assert patched["windows"].plays() == [(0, COUNT), (COUNT, 0), (0, COUNT)]


@pytest.mark.parametrize("name,least", [("full", 1000), ("killed", COUNT)])
def test_an_unfinished_recording_has_whole_pieces(patched, name, least, reader):
    result = patched[name]
    assert ("it has all the records that fitted" in result.said) == (name == "full")
    numbers = numbers_read(reader, result)
    assert len(numbers) >= least and numbers == list(range(len(numbers)))
    assert holds_exactly(result.trace(), RECORDS[:len(numbers)])


@pytest.mark.parametrize("name", ["threads", "threads_compressed", "threads_pipe",
                                  "threads_by_switches", "attached", "attached_per_thread", "two"])
def test_each_access_has_its_thread_code_and_addresses(patched, name, reader):
    # Only a file's binaries are copied, so the pipe has its symbols from the other recordings.
    has_cpu = "per_thread" not in name
    rows = script(reader, patched[name], "comm,pid,tid,ip,sym,phys_addr" + ",cpu" * has_cpu)
    assert collections.Counter((comm, task, *cpu, symbol, int(physical, 16))
                               for comm, task, *cpu, _, symbol, physical in rows) == {
        ("falseshare", f"{w.pid}/{w.tid}", *[f"[{w.cpu:03}]"] * has_cpu, FUNCTIONS[w.field],
         w.physical): 600 for w in patched[name].workers()}


def test_a_containers_trace_has_its_threads_and_no_ids_from_outside(patched, perfx):
    # perf follows only the switch records of a whole CPU.
    test_each_access_has_its_thread_code_and_addresses(patched, "contained", perfx)
    assert "CONTEXT" in run("report", "-D", "-i", patched["threads"].path).out
    assert "CONTEXT" not in run("report", "-D", "-i", patched["contained"].path).out


def test_the_filters_arrive(patched, reader):
    def kinds(name):
        return collections.Counter(row[2] for row in script(reader, patched[name], "data_src"))

    loads, stores = patched["loads"].workers(), patched["stores"].workers()
    assert all(w.stores == 0 and 0 < w.peer <= w.loads <= w.peer + 1 for w in loads)
    assert kinds("loads") == {"LOAD|LVL": sum(w.loads for w in loads)}
    assert [(w.loads, w.stores) for w in stores] == [(0, 300)] * 2
    assert kinds("stores") == {"STORE|LVL": 600}


def test_the_core_is_named(patched, perf):
    header = run("report", "--header-only", "-i", patched["two"].path, program=perf).out
    assert f"cpuid : {NEOVERSE_N1:#018x}" in header and " AUXTRACE " not in header
    midrs = struct.pack("<IQIIQIQ", 4, 28, 2, 0, NEOVERSE_N1, 1, NEOVERSE_N1)
    assert midrs in patched["two"].path.read_bytes()
    peers = [row for row in script(perf, patched["two"], "data_src") if "Peer|TLB" in row]
    assert len(peers) == sum(w.peer for w in patched["two"].workers()) > 100


def test_the_traces_time_is_the_samples_time(patched, reader):
    """The worker faults its field in, counts, and then faults in the code that prints."""
    [worker] = patched["mixed"].workers()
    rows = script(reader, patched["mixed"], "tid,time,event", "--ns")
    times = collections.defaultdict(list)
    for tid, time, event in rows:
        if int(tid) == worker.tid:
            times[event].append(float(time[:-1]))
    accesses, faults = times["memory:"], times["minor-faults/period=1/:"]
    assert len(accesses) == 600 and min(faults) < accesses[0] < accesses[-1] < max(faults)
    assert max(faults) - accesses[-1] < 1e-3
    assert re.search(r"\(\d+ samples and \d+ bytes of Arm SPE trace\)", patched["mixed"].said)


@pytest.mark.parametrize("flavour,name", [
    ("patched", "two_per_thread"), ("patched", "two_but_one_cpu"),
    guests.booting("arm64-debug-2cpu", "debug", "two_per_thread")])
def test_the_second_pmu_alone_is_read(request, flavour, name, reader):
    result = request.getfixturevalue(flavour)[name]
    assert holds_exactly(result.trace(), RECORDS)
    assert numbers_read(reader, result) == list(range(COUNT))


def test_cpus_with_no_trace_are_named(patched):
    assert "are not traced: 0\n" in patched["one_of_two"].said
    assert "there is nothing to record" in patched["none_of_two"].said
