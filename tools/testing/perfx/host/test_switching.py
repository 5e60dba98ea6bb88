# SPDX-License-Identifier: GPL-2.0
"""--switch-output, --control and `top`, against exact numbers of page faults."""

import os
import re
import signal
import sys
import time

import pytest
from build import PERFX
from reading import Program, report, run, squeezed, tally
from recorder import (FAULTS, eventually, go_on, needs_root, record, recording, started, touches,
                      upstream)
from screen import terminal


def files_in(directory):
    return sorted(directory.glob("perf.data." + "[0-9]" * 16))


def switch(recorder, directory):
    known = files_in(directory)
    recorder.send_signal(signal.SIGUSR2)
    eventually(lambda: set(files_in(directory)) - set(known))


@pytest.mark.parametrize("options", ["", "-z -g", pytest.param("-a --phys-data", marks=needs_root)])
def test_each_file_stands_alone(tmp_path, work, perf, options):
    with recording(tmp_path, *FAULTS, *options.split(), "--switch-output", work, 100, "say", "wait",
                   "name", "later", 200, "say", "wait", "thread", 300) as recorder:
        for _ in range(2):
            pid = recorder.stdout.readline().strip()
            switch(recorder, tmp_path)
            go_on(recorder)
        assert recorder.wait() == 0
    files = files_in(tmp_path)
    assert [touches(path, "--pid", pid) for path in files] == [100, 200, 300]
    assert tally("comm,sym", "--no-children", "-S", "touch", "--pid", pid, "-i", *files) == {
        ("work", "touch"): 100, ("later", "touch"): 500}
    assert not (tmp_path / "perf.data").exists()
    assert "touch" in upstream(perf, tmp_path, "report", "--stdio", "-i", files[2])
    if "-g" in options:
        assert tally("sym", "-S", "outer", "--pid", pid, "-i", files[2],
                     of="children_samples")["outer"] >= 300


@pytest.mark.parametrize("when", ["0.1s", "20K"])
def test_no_sample_is_lost_between_files(tmp_path, work, when):
    script = f"until [ $(ls | wc -l) -gt 6 ]; do {work} 100; echo; done"
    done = record(tmp_path, *FAULTS, f"--switch-output={when}", "-m", "8M", "sh", "-c", script)
    files = files_in(tmp_path)
    assert len(files) > 5 and touches(files[0], *files[1:]) == 100 * done.out.count("\n")
    assert f"and {report('-i', *files)['tables'][0]['samples']} in all files)" in done.err


def test_only_the_last_files_are_kept(tmp_path, work):
    with recording(tmp_path, *FAULTS, "--switch-output", "--switch-max-files", 2, work,
                   *[word for pages in (10, 20, 30) for word in (pages, "say", "wait")],
                   40) as recorder:
        for _ in range(3):
            recorder.stdout.readline()
            switch(recorder, tmp_path)
            go_on(recorder)
        assert recorder.wait() == 0
    assert [touches(path) for path in files_in(tmp_path)] == [30, 40]


def test_a_file_that_was_moved_or_replaced_is_not_removed(tmp_path, work):
    with recording(tmp_path, *FAULTS, "--switch-output", "--switch-max-files", 1, work,
                   *[word for pages in (10, 20, 30) for word in (pages, "say", "wait")],
                   40) as recorder:
        recorder.stdout.readline()
        switch(recorder, tmp_path)
        [first] = files_in(tmp_path)
        first.unlink()
        first.write_text("mine")
        go_on(recorder)
        recorder.stdout.readline()
        eventually((tmp_path / "perf.data").exists)
        (tmp_path / "perf.data").rename(tmp_path / "kept")
        recorder.send_signal(signal.SIGUSR2)
        eventually((tmp_path / "perf.data").exists)
        go_on(recorder)
        recorder.stdout.readline()
        switch(recorder, tmp_path)
        go_on(recorder)
        assert recorder.wait() == 0
    assert first.read_text() == "mine" and touches(tmp_path / "kept") == 20
    assert [touches(path) for path in files_in(tmp_path) if path != first] == [40]


RELAY = """
#include <unistd.h>
int main() {
    int ends[2];
    char byte;
    if (pipe(ends) != 0 || fork() != 0)
        return close(ends[1]) + read(ends[0], &byte, 1);
    for (int i = 0; i < 5000 && fork() == 0; i++)
        usleep(200);
    _exit(0);
}
"""


def test_a_child_keeps_its_names_if_its_parent_ends_during_a_switch(tmp_path):
    relay = Program(tmp_path / "relay", RELAY).path
    record(tmp_path, "-e", "faults:u", "-c", 1, "-m", "8M", "--switch-output=0.1s", relay)
    files = files_in(tmp_path)
    binaries = tally("dso", "-i", *files)
    assert len(files) > 5 and binaries["relay"] > 1000 and "[unknown]" not in binaries


def test_a_name_can_have_the_time(tmp_path, work):
    done = record(tmp_path, *FAULTS, "--timestamp-filename", work, 10)
    [path] = files_in(tmp_path)
    assert path.name in done.err and touches(path) == 10


@pytest.mark.parametrize("kind", ["fifo:ctl,ack", "fd:3,4"])
def test_a_benchmark_marks_its_own_region(tmp_path, work, kind):
    for name in ("ctl", "ack"):
        os.mkfifo(tmp_path / name)
    script = (f"tell() {{ echo $1 >ctl; head -c 5 ack; }}; {work} 1; tell enable; {work} 20; "
              f"tell disable; {work} 300; tell enable; {work} 4000; tell stop; sleep 100")
    done = run("-c", 'exec "$@" 3<>ctl 4<>ack', "-", PERFX, "record", *FAULTS, "-D", "-1",
               "--control", kind, "sh", "-c", script, program="sh", cwd=tmp_path)
    assert done.out.startswith("ack\n\0" * 3) and "--max-size" not in done.err
    assert touches(tmp_path / "perf.data") == 4020


@pytest.mark.parametrize("options,text", [
    ("-D -1", "add --control"), ("--control pipe:x", "write fifo:"),
    ("--control fd:77", "not an open"),
    ("--switch-output=5x", "give signal"), ("--switch-max-files 2", "needs --switch-output"),
    ("--switch-output -o -", "a file to rename"), ("--switch-output --allocations", "before it")])
def test_what_cannot_work_is_refused(tmp_path, options, text):
    assert text in record(tmp_path, *options.split(), "true", status=2).err


def test_top_adds_up_its_window(tmp_path, work):
    script = f"{work} 3000; until [ $(grep -c '# perfx top' out) -ge 2 ]; do sleep 0.05; done"
    run("-c", 'exec "$@" >out', "sh", PERFX, "top", *FAULTS, "-n", "-d", "0.1", "--window", 100,
        "-s", "sym", "sh", "-c", f"{script}; {work} 4000", program="sh", cwd=tmp_path)
    out = (tmp_path / "out").read_text()
    assert out.count("# perfx top") >= 3 and re.findall(r"(\d+) +\[\.\] touch", out)[-1] == "7000"
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_top_gives_the_length_of_an_interval_that_its_command_ended(tmp_path):
    start = time.monotonic()
    out = run("top", *FAULTS, "-d", 100, "sleep", 0.2, cwd=tmp_path).out
    assert 0.1 < float(re.search(r"the last ([\d.]+) s", out)[1]) < time.monotonic() - start


def test_top_samples_what_its_keys_need(tmp_path, work):
    cpu = max(os.sched_getaffinity(0))
    out = run("-c", cpu, PERFX, "top", *FAULTS, "-s", "cpu,cgroup", work, 100, program="taskset",
              cwd=tmp_path)
    assert re.search(rf"100.00% +0*{cpu} +/", out.out) and "lack" not in out.err


def test_a_frozen_top_keeps_its_figures_on_other_pages(tmp_path, work):
    def total(lines):
        return re.search(r"Event count \(approx.\): (\d+)", " ".join(lines))[1]

    with started(work, "forever") as busy, terminal(
            tmp_path, PERFX, "top", *FAULTS[:2], "-c", 50, "-d", "0.1", "--window", 100,
            "-p", busy.pid) as screen:
        screen.showing("[.] touch")
        # The refresh that may be under way has had its intervals once another page is up.
        screen.press("f", "d")
        first = screen.showing(lambda lines: "> work" in lines[0] and "FROZEN" in lines[-1])
        time.sleep(0.5)
        screen.press("o", "C-u", *"comm", "Enter")
        assert total(screen.showing("Command")) == total(first)


@pytest.mark.slow
def test_top_lets_go_of_the_binaries_that_have_left_its_window(tmp_path):
    """Each copy has a build id of its own. They are counted among top's mappings."""
    build_id = "ab" * 20
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    run("main.c", f"-Wl,--build-id=0x{build_id}", program="gcc", cwd=tmp_path)
    script = f"""import os, subprocess, time
program = open("a.out", "rb").read()
for n in range(600):
    with open(f"copy{{n}}", "wb") as copy:
        copy.write(program.replace(bytes.fromhex("{build_id}"), n.to_bytes(20, "big")))
    os.chmod(f"copy{{n}}", 0o755)
    subprocess.run([f"./copy{{n}}"])
    time.sleep(0.005)
maps = open(f"/proc/{{os.getppid()}}/maps")
print("held", len({{line.split()[-1] for line in maps if "/copy" in line}}))
"""
    out = run("top", *FAULTS, "-qK", "-E", 1, "-d", "0.1", "--window", 1, sys.executable, "-c",
              script, cwd=tmp_path).out
    assert int(re.search(r"held (\d+)", out)[1]) < 300


def test_tops_screen_is_the_browser(tmp_path, work):
    with started(work, "forever") as busy, terminal(
            tmp_path, PERFX, "top", *FAULTS[:2], "-c", 50, "-g", "-d", "0.2",
            "-p", busy.pid) as screen:
        screen.showing("the last 1 s")
        screen.press("/", *"touch", "Enter")
        screen.showing(lambda lines: "/touch" in lines[-1] and "[.] touch" in lines[3])
        screen.press("a")
        screen.showing("touch in work")
        screen.press("q", "q")
        screen.showing("ended with 0")


@needs_root
def test_top_shows_a_handlers_time():
    script = ("import socket, time\ns = socket.socket(type=socket.SOCK_DGRAM)\n"
              "s.bind(('127.0.0.1', 0))\n"
              "while time.process_time() < 0.7:\n    s.sendto(b'', s.getsockname()); s.recv(1)")
    out = run("top", "-I", "softirq:NET_RX", "-q", "--window", 100, "python3", "-c", script).out
    rows = squeezed(out)
    assert rows and all("NET_RX" in row and "[k]" in row for row in rows)
