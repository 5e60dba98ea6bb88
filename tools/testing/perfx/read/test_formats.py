# SPDX-License-Identifier: GPL-2.0
"""Every form of perf.data gives the same samples."""

import itertools
import os
import random
import signal
import subprocess
import time

import perf_data as pd
import pytest
from perf_data import Event, Recording
from reading import SHARED, lines, needs_shared, report, run, saved, squeezed, tally


def simple(count=300, *events, **options):
    recording = Recording(*events, **options)
    recording.comm(10, "worker")
    for n in range(count):
        recording.sample(0x1000 + n, period=n + 1)
    return recording, [f"worker 10 {n + 1} {0x1000 + n:x}" for n in range(count)]


def read(*arguments, **options):
    return lines("comm,tid,period,ip", "--strict", *arguments, **options)


@needs_shared
def test_real_recordings(perfx):
    done = run(perfx, program=SHARED / "tools/check-recordings")
    assert "56 of 56" in done.out


@needs_shared
@pytest.mark.parametrize("name,symbol", [("perf_with_symbols.data", "main"),
                                         ("perf_lbr.data", "main"),
                                         ("perf_with_tracepoint_event_dynamic_field.data",
                                          "do_sys_open")])
def test_simpleperf_brings_its_own_symbols(name, symbol):
    assert symbol in tally("sym", "-i", SHARED / "recordings/simpleperf" / name)


@pytest.mark.parametrize("size,order",
                         itertools.product([64, 72, 96, 104, 136, 144, 176, 1000], "<>"))
def test_attr_sizes_and_byte_orders(size, order, tmp_path):
    recording, expected = simple(3, Event(precise=2), Event("other"), attr_size=size, order=order)
    assert read("-i", saved(tmp_path, recording.file())) == expected
    assert read(data=recording.pipe()) == expected
    first = run("evlist", "-v", data=recording.pipe()).out.splitlines()[0]
    assert f"size: {size}," in first and first.endswith("precise_ip: 2, sample_id_all: 1")


def test_the_features_of_a_32_bit_big_endian_writer():
    data = simple(order=">")[0].file(long_size=4)
    assert "# os release : 1.2.3-test" in run("report", "--header-only", "--strict", data=data).out


EVERY_FIELD = ("comm,pid,tid,cpu,time,period,event,trace,addr,data_src,weight,ins_lat,retire_lat,"
               "cgroup,ip,dso,iregs,uregs,brstack,phys_addr,data_page_size,code_page_size")


@pytest.mark.parametrize("order,simd", itertools.product("<>", [False, True]))
def test_every_sample_field(order, simd):
    registers = f"ABI:{2 + 4 * simd} AX:0x1 BX:0x2 CX:0x3"
    data = pd.with_every_field(order, simd).file()
    assert lines(EVERY_FIELD, "-G", "--strict", data=data)[:2] == [
        "first 11/11 [001] 1.000006: 10 mem-loads: abc1 68100142 |OP LOAD|LVL L1 hit|SNP None|"
        "TLB L1 or L2 hit|LCK No|BLK N/A 51 6 7 /slice 1001 (/nowhere/first) "
        f"{registers} {registers} 0x1010 (/nowhere/first)/0x1020 (/nowhere/first)/M/-/-/301//- "
        "7001 4K 2M",
        "first 10/10 [000] 1.000007: 1 test:point: count=1 name=abc 1000 (/nowhere/first)"]


@pytest.mark.parametrize("order", "<>")
def test_upstream_reads_the_tests_own_recordings(order, perf, tmp_path):
    recording = pd.with_every_field(order)
    recording.records = [record for record in recording.records if b"abc" not in record]
    path = saved(tmp_path, recording.file())
    fields = "raw:comm,tid,cpu,time,period,addr,weight,ip,brstack,phys_addr,data_page_size"
    assert lines(fields, "-i", path) == lines(fields, "-i", path, program=perf) != []


def test_any_mix_of_sample_fields():
    rng = random.Random(1)
    for _ in range(40):
        fields = rng.getrandbits(25) & ~pd.WEIGHT_STRUCT & ~pd.READ | pd.IP | pd.CODE_PAGE_SIZE
        branch_type = rng.getrandbits(3) << 17
        recording = Recording(Event(fields=fields, branch_type=branch_type, registers=0b11),
                              order=rng.choice("<>"))
        for n in range(4):
            recording.sample(n, chain=[1] * n, raw=bytes(4 + 8 * n), branches=[(1, 2, 0, 3)] * n,
                             registers=[4, 5] * (n % 2), stack=bytes(8 * n), aux=bytes(8 * n),
                             pages=(0, 4096 << n))
        assert lines("ip,code_page_size", "-G", "--strict", data=recording.file()) == [
            "0 4K", "1 8K", "2 16K", "3 32K"], hex(fields)


@pytest.mark.parametrize("kind,form,cut", itertools.product(
    [pd.COMPRESSED, pd.COMPRESSED2], ["file", "pipe"], [None, 7]))
def test_a_sample_split_across_compressed_records(kind, form, cut):
    recording, expected = simple()
    assert read(data=getattr(recording.compress(kind, piece=100, cut=cut), form)()) == expected


def test_thousands_of_threads_in_a_pipe(tmp_path):
    recording = Recording()
    recording.comm(10, "parent")
    for tid in range(11, 5011):
        recording.fork(10, 10, tid)
        recording.comm(10, f"t{tid % 50}", tid)
        recording.sample(tid=tid)
    from_file = run("report", "-s", "pid,comm", "-i", saved(tmp_path, recording.file())).out
    assert from_file == run("report", "-s", "pid,comm", data=recording.pipe()).out
    assert tally("comm", data=recording.pipe()) == {f"t{n}": 100 for n in range(50)}


@pytest.mark.parametrize("compressed", [False, True])
def test_a_directory_from_threads(compressed, tmp_path):
    main = Recording()
    main.comm(10, "worker", time=0)
    main.features[24] = main.words([1])
    saved(tmp_path, main.file(), "data")
    for number in range(12):
        part = Recording()
        for n in range(50 * (number != 3)):
            part.sample(12 * n + number, time=1000 + 12 * n + number)
        if compressed:
            part.compress()
        saved(tmp_path, b"".join(part.records), f"data.{number}")
    expected = [f"worker {n:x}" for n in range(600) if n % 12 != 3]
    assert lines("comm,ip", "--strict", "-i", tmp_path) == expected
    assert lines("comm,ip", "--strict", "-i", tmp_path / "data") == expected
    (tmp_path / "data.5").unlink()
    assert "not all of its files" in run("script", "-i", tmp_path).err


def test_unknown_records_and_features_are_counted():
    recording, expected = simple(10)
    recording.records[3:3] = [recording.record(48, bytes(24)), recording.record(48),
                              recording.record(1000, recording.records[1])]
    recording.features[201] = bytes(8)
    for data in (recording.file(), recording.pipe()):
        assert lines("comm,tid,period,ip", data=data) == expected
        assert report(data=data)["losses"] == {"unknown_records": 3, "unknown_features": 1}


def test_the_kernels_losses_are_counted():
    recording, _ = simple(1)
    recording.side_band(2, recording.words([100, 7]))
    recording.side_band(13, recording.words([5]))
    recording.side_band(5, recording.words([1, 100, 100]))
    assert report(data=recording.file())["losses"] == {"lost_records": 7, "lost_samples": 5,
                                                       "throttles": 1}
    done = run("report", "--strict", data=recording.file(), status=1)
    assert "# Total Lost Samples: 5\n" in done.out


def test_a_hardware_trace_is_stepped_over():
    recording, expected = simple(4)
    trace = b"".join(recording.records) * 20000
    header = recording.record(71, recording.words([len(trace), 0, 0, 0, 0]))
    recording.records.insert(2, header + trace)
    assert read("--no-itrace", data=recording.file()) == expected
    assert report(data=recording.file())["losses"] == {"undecoded_trace_bytes": len(trace)}


def test_a_groups_totals_become_periods_across_chunks():
    events = [Event(name, pd.USUAL | pd.READ, read_format=4 | 8) for name in ("leader", "member")]
    recording = Recording(*events)
    for n in range(1, 60001):
        recording.sample(totals=[(0, 100 * n), (1, 7 * (n // 2))])
    tables = report(data=recording.file())["tables"]
    assert [(table["event"], table["samples"], table["period"]) for table in tables] == [
        ("leader", 60000, 6000000), ("member", 30000, 210000)]


def test_totals_in_a_buffer_that_was_written_backward():
    recording = Recording(Event(fields=pd.USUAL | pd.READ, read_format=4, backward=True))
    for n in range(1, 5):
        recording.sample(totals=[(0, n * n)])
    recording.records.reverse()
    assert lines("period", data=recording.file()) == ["1", "3", "5", "7"]


def test_an_event_without_times_beside_one_with():
    recording = Recording(Event(), Event("untimed", pd.USUAL & ~pd.TIME))
    recording.sample(1, time=3000)
    recording.comm(10, "early", time=2000)
    recording.sample(2, event=1)
    recording.comm(10, "late", time=4000)
    recording.sample(3, event=1)
    assert lines("comm,ip", data=recording.file()) == ["early 1", "early 2", "late 3"]


def test_events_that_cannot_be_told_apart():
    recording, _ = simple(1, Event(fields=pd.IP), Event("other", pd.IP))
    assert "do not say which event" in run("report", data=recording.file()).err


def test_lists_for_programs():
    recording, _ = simple(1)
    recording.build_id("/no/a,b", b"\xab" * 20)
    assert run("buildid-list", "--format", "csv", data=recording.file()).out == (
        f'event,build_id,path\n,{"ab" * 20},"/no/a,b"\n')
    assert "cycles,size,136" in run("evlist", "--format", "csv", data=recording.file()).out


def test_call_chains_from_later_records_and_from_branches():
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN))
    for cookie in (5, 6):
        recording.sample(chain=[pd.CONTEXT_KERNEL, 0xf1, pd.CONTEXT_DEFERRED, cookie])
    recording.side_band(22, recording.words([5, 2, 0xa1, 0xa2]))
    assert lines("ip", data=recording.file()) == ["f1", "a1", "a2", "f1"]

    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN | pd.BRANCH_STACK,
                                branch_type=1 << 11))
    recording.sample(chain=[pd.CONTEXT_KERNEL, 0xf1, pd.CONTEXT_USER, 0xbad],
                     branches=[(0xa2, 0xa1, 0, 0), (0xa3, 0xbad, 0, 0)])
    assert lines("ip", data=recording.file()) == ["f1", "a1", "a2", "a3"]


def test_an_empty_call_chain_has_the_sample_itself():
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN))
    recording.sample(0xa1)
    assert run("script", "-F", "ip", data=recording.file()).out == f"\n\t{'a1':>16}\n\n"


def test_samples_that_hold_records_do_not_mislead_the_parallel_index():
    inner = b"".join(simple(50, Event(fields=pd.USUAL | pd.STACK_USER))[0].records)
    recording = Recording(Event(fields=pd.USUAL | pd.STACK_USER))
    for n in range(6000):
        recording.sample(n, stack=inner)
    assert lines("ip", "--strict", data=recording.file()) == [f"{n:x}" for n in range(6000)]


def test_stdin_is_the_default_only_if_something_comes(tmp_path, perfx):
    saved(tmp_path, simple(1)[0].file())
    for piped, count in ((simple(2)[0].pipe(), 2), (b"", 1)):
        done = subprocess.run([perfx, "script"], input=piped, cwd=tmp_path, capture_output=True)
        assert len(done.stdout.splitlines()) == count


def test_a_loop_keeps_its_input(tmp_path, perfx):
    saved(tmp_path, simple(1)[0].file())
    loop = f'seq 3 | while read n; do echo $n $({perfx} script | wc -l); done'
    assert run("-c", loop, program="sh", cwd=tmp_path).out == "1 1\n2 1\n3 1\n"


def test_only_a_profilers_idle_pipe_is_waited_for(tmp_path, perfx):
    """The slow recorder writes only once the reader of the idle pipe has given up."""
    saved(tmp_path, simple(1)[0].file())
    saved(tmp_path, simple(2)[0].pipe(), "piped")
    os.mkfifo(tmp_path / "fifo")
    slow = f"sh -c 'read _ <fifo; sleep 0.2; cat piped' perf record -o - | {perfx} script"
    with subprocess.Popen(["sh", "-c", slow], cwd=tmp_path, stdout=subprocess.PIPE) as patient, \
            subprocess.Popen(["sh", "-c", f"{perfx} script; :"], cwd=tmp_path,
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE) as idle:
        try:
            assert idle.wait(20) == 0 and len(idle.stdout.readlines()) == 1
        finally:
            (tmp_path / "fifo").write_text("\n")
        assert len(patient.stdout.readlines()) == 2


def test_ctrl_c_leaves_the_recorder_time_to_finish(perfx):
    recording, expected = simple(5000)
    data = recording.pipe()
    with subprocess.Popen([perfx, "script", "-F", "comm,tid,period,ip", "-i", "-"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        # More than a pipe holds, so it is reading by the time that this returns.
        child.stdin.write(data[:200000])
        child.stdin.flush()
        os.kill(child.pid, signal.SIGINT)
        time.sleep(0.05)
        assert squeezed(child.communicate(data[200000:])[0].decode()) == expected
