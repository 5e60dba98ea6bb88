# SPDX-License-Identifier: GPL-2.0
"""`report` on recordings whose totals are known."""

import csv
import io
import json
import os
import pty
import random
import subprocess

import perf_data as pd
import pytest
from perf_data import Event, Recording
from reading import SHARED, Program, lines, needs_shared, report, run, saved, squeezed, tally

SECOND = 10**9


@pytest.fixture(scope="module")
def data():
    """Sample n has the period 2^n, so a sum says which samples it is of."""
    recording = Recording(Event(), Event("faults"), Event("unused"))
    recording.comm(10, "alpha")
    recording.comm(10, "helper", tid=11)
    recording.comm(20, "beta")
    for pid in (10, 20):
        recording.mmap(pid, 0x1000, 0x1000, "/no/liba.so")
        recording.mmap(pid, 0x2000, 0x1000, "/no/libb.so")
    for n, (pid, tid, cpu, ip) in enumerate([(10, 10, 0, 0x1010), (10, 11, 1, 0x1010),
                                             (20, 20, 1, 0x2010), (20, 20, 2, 0x1020),
                                             (10, 10, 3, 0x9000)]):
        recording.sample(ip, pid, tid, time=(10 + n) * SECOND, cpu=cpu, period=2**n)
    recording.sample(event=1, period=1000, time=12 * SECOND)
    return recording.file()


@pytest.mark.parametrize("keys,expected", [
    ("comm", {"alpha": 17, "helper": 2, "beta": 12}), ("pid", {10: 17, 11: 2, 20: 12}),
    ("tgid", {10: 19, 20: 12}), ("cpu", {0: 1, 1: 6, 2: 8, 3: 16}),
    ("dso", {"liba.so": 11, "libb.so": 4, "[unknown]": 16}),
    ("time", {10.0: 1, 11.0: 2, 12.0: 4, 13.0: 8, 14.0: 16}),
    ("dso,symbol", {("liba.so", "0x10"): 3, ("liba.so", "0x20"): 8, ("libb.so", "0x10"): 4,
                    ("[unknown]", "0x9000"): 16})])
def test_sort_keys(keys, expected, data):
    assert tally(keys, of="period", data=data) == expected


@pytest.mark.parametrize("options,period", [
    ("-c alpha,beta", 29), ("--pid 10", 19), ("--tid 11,20", 14), ("-C 1-2", 14),
    ("--dsos liba.so", 11), ("--dsos /no/libb.so", 4), ("--time 11,13", 14), ("--time ,10.5", 1),
    ("--time 13.000000001,", 16), ("--time 50%/1", 3), ("--time 50%-100%", 28),
    ("--time 25%/1,25%/4", 25), ("-c alpha -C 3", 16), ("-c alpha -c helper", 19)])
def test_filters(options, period, data):
    assert sum(tally("tgid", *options.split(), of="period", data=data).values()) == period
    assert sum(map(int, lines("period", *options.split(), data=data))) % 1000 == period


@pytest.mark.parametrize("text", ["beta\nhelper\n", "\ufeffbeta\r\nhelper", "beta\r\r helper\r"])
def test_a_filter_from_a_file(text, data, tmp_path):
    path = saved(tmp_path, text.encode(), "names")
    assert set(tally("comm", "-c", f"file://{path}", data=data)) == {"beta", "helper"}


def rows_of(*arguments, **options):
    return [line for line in squeezed(run("report", *arguments, **options).out)
            if not line.startswith("#")]


def test_columns_and_shares(data):
    assert rows_of("-s", "comm", "-n", data=data) == [
        "54.84% 2 alpha", "38.71% 2 beta", "6.45% 1 helper", "100.00% 1 alpha"]
    assert rows_of("-F", "period,comm", "--percent-limit", "7", data=data)[:3] == [
        "17 alpha", "12 beta", "1000 alpha"]
    assert rows_of("-s", "comm,overhead", "-t;", data=data)[1] == "38.71% ;beta"
    assert rows_of("-s", "cpu", "--pid", "20", data=data) == ["25.81% 002", "12.90% 001"]
    assert rows_of("-s", "cpu", "--pid", "20", "--percentage", "relative", data=data) == [
        "66.67% 002", "33.33% 001"]
    assert "that the filters pick" in run("report", "-c", "nobody", data=data).err


def test_json_and_csv_hold_the_same(data):
    found = report("-s", "comm,cpu", data=data)
    assert [table["event"] for table in found["tables"]] == ["cycles", "faults"]
    assert found["losses"] == {} and found["tables"][1]["rows"] == [
        {"overhead": 100, "comm": "alpha", "cpu": 0, "samples": 1, "period": 1000}]
    text = run("report", "-s", "comm,cpu", "--format", "csv", data=data).out
    assert [(row["event"], row["comm"], int(row["cpu"]), int(row["period"]))
            for row in csv.DictReader(io.StringIO(text))] == [
        (table["event"], row["comm"], row["cpu"], row["period"])
        for table in found["tables"] for row in table["rows"]]
    assert report("--stats", data=data)["tables"][0]["rows"] == [
        {"type": "COMM", "records": 3}, {"type": "SAMPLE", "records": 6},
        {"type": "MMAP2", "records": 4}]


def test_names_stay_text():
    name = b'=1,"\x1b[2J\n\xff\xc3\xa9'
    shown = '=1,"\\x1b[2J\\x0a\\xff\u00e9'
    recording = Recording(Event(name, pd.USUAL | pd.CALLCHAIN))
    recording.features[3] = recording.string(name)
    recording.comm(10, name)
    recording.mmap(10, 0x1000, 0x1000, b"/no/" + name)
    recording.sample(chain=[pd.CONTEXT_USER, 0x1000])
    for command in ("report --header", "report --stats", "script --show-mmap-events", "script -D",
                    "evlist -v", "buildid-list -H"):
        done = run(*command.split(), data=recording.file())
        assert shown in done.stdout.decode() and b"\x1b" not in done.stdout + done.stderr
    assert tally("comm", data=recording.file()) == {shown: 1}
    text = run("report", "-s", "comm", "--format", "csv", data=recording.file()).out
    assert next(csv.DictReader(io.StringIO(text)))["comm"] == "'" + shown


@pytest.mark.parametrize("options,status,words", [
    ("-s sim", 2, "not provided"), ("-s symbl", 2, "did you mean symbol"),
    ("--time 5,1", 2, "--time cannot be"), ("--time 200%", 2, "--time cannot be"),
    ("--percent-limit x", 2, "from 0 to 100"), ("--format xml", 2, "html, pprof or folded"),
    ("-g bogus", 2, "does not know"), ("-b", 2, "not provided"), ("old.data", 2, "-i old.data"),
    ("--jobs 0", 2, "from 1 to"), ("-g", 1, "record with -g"),
    ("--mem-mode", 1, "perfx mem record"), ("--symfs /no/where", 1, "not a directory")])
def test_refusals(options, status, words, data):
    done = run("report", *options.split(), data=data, status=status)
    assert words in done.err and "hint: " in done.err and not done.out


def test_memory_keys_and_weights():
    data = pd.with_every_field().file()
    keys = "mem,snoop,tlb,locked,blocked,local_ins_lat,local_p_stage_cyc,data_page_size"
    assert tally(keys, "--mem-mode", of="period", data=data) == {
        ("L1 hit", "None", "L1 or L2 hit", "No", "N/A", 6, 7, 4096): 51 + 52 + 53}
    assert tally("phys_daddr,symbol_daddr,dcacheline,local_weight", "--mem-mode", data=data) == {
        (f"0x700{n}", f"0xabc{n}", "0xabc0", 50 + n): 1 for n in (1, 2, 3)}
    assert tally("ins_lat", data=data) == {18: 3}
    assert rows_of("-F", "weight1,comm", "-g", "none", data=data)[0] == "52.0 first"


@needs_shared
def test_the_generators_truth(tmp_path):
    path = tmp_path / "pebs.data"
    subprocess.check_call([SHARED / "tools/make-recording", "pebs", path, "--samples", "80000"])
    truth = json.loads((tmp_path / "pebs.data.truth.json").read_text())
    loads, stores = report("--mem-mode", "-s", "pid,dso_daddr", "-i", path)["tables"]
    assert {"load": loads["period"], "store": stores["period"]} == truth["latency_sum"]
    for key, name in (("pid", "memory_ops_by_tid"), ("dso_daddr", "memory_ops_by_region")):
        for value, count in truth[name].items():
            assert count == sum(row["samples"] for row in loads["rows"] + stores["rows"]
                                if str(row[key]) == os.path.basename(value))


def chained(*stacks):
    """Each stack is a period and its frames from the outermost, as letters a to f."""
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN))
    for period, frames in stacks:
        chain = [int(letter, 16) for letter in reversed(frames)]
        recording.sample(chain[0], period=period, chain=[pd.CONTEXT_USER, *chain])
    return recording.file()


def test_children_count_recursion_once():
    data = chained((1, "abab"), (2, "ac"), (4, "abc"), (8, "a"))
    assert tally("sym", of="children_period", data=data) == {"0xa": 15, "0xb": 5, "0xc": 6}
    assert tally("sym", of="period", data=data) == {"0xa": 8, "0xb": 1, "0xc": 6}
    assert tally("sym", "--max-stack", "2", of="children_period", data=data)["0xa"] == 11
    folded = rows_of("-s", "comm", "--no-children", "-g", "folded,0,caller,period", data=data)
    assert folded[1:] == ["8 0xa", "4 0xa;0xb;0xc", "2 0xa;0xc", "1 0xa;0xb;0xa;0xb"]
    assert report("-s", "sym", "--no-children", "-g", data=data)["tables"][0]["rows"][1][
        "callchains"] == [{"samples": 1, "period": 4, "frames": ["0xc", "0xb", "0xa"]},
                          {"samples": 1, "period": 2, "frames": ["0xc", "0xa"]}]


def test_with_children_a_filter_on_code_picks_rows():
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN))
    recording.mmap(10, 0x1000, 0x1000, "/no/app")
    recording.mmap(10, 0x2000, 0x1000, "/no/lib")
    for period, chain in ((1, [0x1001, 0x2009]), (2, [0x2001, 0x1001, 0x2009]), (4, [0x2001])):
        recording.sample(chain[0], period=period, chain=chain)
    options = ("-g", "none", "-s", "sym", "-d", "app")
    assert rows_of(*options, data=recording.file()) == ["42.86% 14.29% [.] 0x0000000000000001"]
    assert rows_of(*options, "--no-children", data=recording.file()) == [
        "14.29% [.] 0x0000000000000001"]


def test_a_baseline_counts_a_chain_once_for_all_its_unknown_frames(tmp_path):
    data = chained((5, "abc"))
    assert tally("sym", "--baseline", saved(tmp_path, data), of="children_period", data=data) == {
        "[unknown]": 5}


@pytest.mark.parametrize("command", [
    "report", "report -g fractal,0 --no-children", "report -s time,cpu,sym --format json -g",
    "report -s trace,weight -g none --format csv", "script", "script -D"])
def test_the_bytes_do_not_depend_on_the_jobs(command, tmp_path):
    rng = random.Random(1)
    recording = Recording(Event(fields=pd.USUAL | pd.CALLCHAIN | pd.WEIGHT))
    for pid in range(10, 14):
        recording.comm(pid, f"p{pid % 2}", time=0)
        recording.mmap(pid, 0x1000, 0x20, f"/no/{pid}/same-name", time=0)
    for _ in range(12000):
        chain = [0x1000 + rng.randrange(40) for _ in range(rng.randrange(1, 6))]
        recording.sample(chain[0], rng.randrange(10, 14), time=rng.randrange(1, 500) * 10**7,
                         cpu=rng.randrange(4), chain=chain, weight=rng.randrange(3))
    path = saved(tmp_path, recording.file())
    one, *others = (run(*command.split(), "--jobs", jobs, "-i", path).stdout for jobs in (1, 2, 7))
    assert len(one) > 100 and others == [one, one]
    times = list(map(float, (line[:-1] for line in lines("time", "-i", path))))
    assert times == sorted(times) and len(times) == 12000


def test_script_orders_a_recording_whose_start_comes_last():
    recording = Recording()
    for n in range(20000):
        recording.sample(n)
    recording.records = recording.records[5000:] + recording.records[:5000]
    assert lines("ip", data=recording.file()) == [f"{n:x}" for n in range(20000)]


def test_a_baseline_is_matched_by_name_and_by_offset(tmp_path):
    def one_run(name, functions, base, pid, samples):
        program = Program(tmp_path / name, "int main() {}" + "".join(
            f'extern "C" int {function}(int n) {{ return n + {len(function)}; }}'
            for function in functions))
        recording = Recording(Event("cycles:u" if pid == 10 else "cycles:P", pd.USUAL | pd.ADDR))
        recording.comm(pid, "app")
        program.map_into(recording, pid, base)
        recording.mmap(pid, base + 0x100000, 0x1000, "/no/stripped.so")
        recording.mmap(pid, base + 0x200000, 0x1000, "[heap]", protection=3)
        for where, period in samples.items():
            recording.sample(base + program.symbols.get(where, where), pid, period=period,
                             addr=base + 0x200040)
        return saved(tmp_path, recording.file(), f"{name}.data")

    old = one_run("old", ["slow", "gone", "same"], 0x10000000, 10,
                  {"slow": 900, "gone": 50, "same": 30, 0x100010: 20, 0x900000: 1})
    new = one_run("new", ["added", "same", "slow"], 0x70000000, 77,
                  {"slow": 300, "added": 70, "same": 30, 0x100010: 25, 0x900100: 3})
    both = ("--baseline", old, "-i", new)
    [table] = report("-s", "sym", *both)["tables"]
    assert [(row["sym"], row["baseline_period"], row["period"], row["delta"])
            for row in table["rows"]] == [
        ("slow", 900, 300, -600), ("added", 0, 70, 70), ("gone", 50, 0, -50),
        ("stripped.so+0x10", 20, 25, 5), ("[unknown]", 1, 3, 2), ("same", 30, 30, 0)]
    assert rows_of("-s", "sym", "--percent-limit", "10", *both) == [
        "900 300 -600 1897 ~ 1 1 [.] slow", "0 70 +70 356 ~ 0 1 [.] added"]
    assert "1001 in the baseline, 428 now (no significant change)" in run("report", *both).out
    assert tally("pid,time,symbol_daddr", *both, of="delta") == {("app", 0, "[heap]+0x40"): -573}
    assert "cannot be compared" in run("report", "-s", "phys_daddr", *both, status=2).err


def test_a_recording_of_any_name_is_not_taken_for_a_symbol(data, tmp_path):
    for name in ("perf.data", "before"):
        saved(tmp_path, data, name)
    saved(tmp_path, b"a program", "main")
    assert "write -i before" in run("report", "before", cwd=tmp_path, status=2).err
    assert "that the filters pick" in run("report", "main", cwd=tmp_path).err


def test_a_baseline_with_other_events(data, tmp_path):
    other = Recording(Event("instructions"))
    other.sample()
    tables = report("--baseline", saved(tmp_path, other.file()), data=data)["tables"]
    assert [(table["event"], table["baseline_period"], table["period"],
             {row["delta"] for row in table["rows"]}) for table in tables] == [
        ("cycles", 0, 31, {None}), ("faults", 0, 1000, {None}), ("instructions", 1, 0, {None})]


def on_terminal(command, status=0, **env):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs,
                          env={"PATH": os.environ["PATH"], "TERM": "xterm", **env}) as child:
        os.close(theirs)
        text = b""
        try:
            while chunk := os.read(ours, 65536):
                text += chunk
        except OSError:
            os.close(ours)
    assert child.returncode == status
    return text.decode()


def test_the_pager_and_colour_are_for_terminals(data, perfx, tmp_path):
    command = [perfx, "report", "-s", "dso,sym", "-i", saved(tmp_path, data)]
    paged = on_terminal(command, PAGER="sed s/^/paged:/")
    assert "paged:# Samples" in paged and "\x1b[31m" in paged
    assert paged.rindex("paged:") < paged.index("perfx: warning: /no/liba.so")
    assert "paged:" not in on_terminal([*command, "--no-pager"], PAGER="sed s/^/paged:/")
    assert "\x1b" not in on_terminal(command, PAGER="cat", NO_COLOR="1")
    assert "liba.so  " in on_terminal(command, PAGER="no-such-pager")
    assert "# Samples" not in on_terminal(command, PAGER="true")
    # Its dump is more than a pipe holds, so the pager's end is noticed.
    cut = saved(tmp_path, chained(*[(1, "a")] * 2000)[:-8], "cut.data")
    on_terminal([perfx, "script", "--strict", "-D", "-i", cut], 1, PAGER="true")
    piped = run(*command[1:], env={"PAGER": "sed s/^/paged:/", "TERM": "xterm"}).out
    assert "paged:" not in piped and "\x1b" not in piped


@pytest.mark.parametrize("fields,first", [
    (["-F", "-period,-time,-symoff,-sym"], "alpha 10 [000] cycles: 1010 (/no/liba.so)"),
    (["-F", "tid", "-F", "+pid"], "10/10"), (["-F", "hw:ip,dsoff"], "1010 (/no/liba.so+0x10)"),
    (["-F", "time,misc", "--ns", "--reltime"], "U 0.000000000:")])
def test_script_fields(fields, first, data):
    assert squeezed(run("script", *fields, data=data).out)[0] == first


@pytest.mark.parametrize("fields,status,words", [
    ("addr", 1, "record with -d"), ("tod", 1, "-k monotonic"), ("insn", 2, "not provided"),
    ("comn", 2, "did you mean comm"), ("tid,+ip", 2, "cannot mix"), ("x:tid", 2, "choose hw")])
def test_script_refusals(fields, status, words, data):
    assert words in run("script", "-F", fields, data=data, status=status).err
