# SPDX-License-Identifier: GPL-2.0
"""What needs this machine's own kernel, or a terminal."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lib.cache import BUILD, REPO


def virtio_interrupts():
    return sum(int(word) for line in Path("/proc/interrupts").read_text().splitlines()
               if re.search(r"\svirtio\S*$", line)
               for word in re.match(r"\s*\d+:([\d\s]*)\s", line)[1].split())


def test_disk_interrupts_agree_with_the_kernel(perfx):
    if os.geteuid() or "virtio" not in Path("/proc/interrupts").read_text():
        pytest.skip("needs root and a virtio disk")
    # Other interrupts do not wait for us, so bracket the run from inside and outside.
    inside = ("import subprocess, test_host as t; before = t.virtio_interrupts();"
              f"subprocess.run('dd if=/dev/zero of={BUILD}/direct bs=4k count=2000 oflag=direct "
              "status=none'.split()); print(t.virtio_interrupts() - before)")
    before = virtio_interrupts()
    done = subprocess.run([perfx, "stat", "-j", "-I", "virtio*", "-e", "cpu-clock",
                           sys.executable, "-Bc", inside], capture_output=True, text=True,
                          env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)})
    outer, inner = virtio_interrupts() - before, int(done.stdout)
    (BUILD / "direct").unlink(missing_ok=True)
    if inner < 1000:
        pytest.skip("the checkout is not on a virtio disk")
    # A kernel may drop a few records, and a remark then says so on a line of its own.
    [row] = [line for line in map(json.loads, done.stderr.splitlines()) if "note" not in line]
    assert inner <= row["calls"] <= outer
    assert float(row["counter-value"]) > 0


def on_terminal(command, presses):
    """Presses Ctrl-C each time that the workload says "ready". Returns the output and status."""
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(command[0], command)
    text, pressed = b"", 0
    try:
        while chunk := os.read(terminal, 4096):
            text += chunk
            if pressed < min(presses, text.count(b"ready\r\n")):
                pressed += os.write(terminal, b"\x03")
    except OSError:
        pass
    return text.decode(), os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.parametrize("script,presses,status", [
    ("echo ready; exec sleep 100", 1, -signal.SIGINT),
    ("trap 'exit 7' INT; echo ready; while :; do :; done", 1, 7),
    ("trap 'sleep 1; echo ready' INT; echo ready; while :; do :; done", 2, -signal.SIGINT),
])
def test_ctrl_c_prints_the_counts(perfx, script, presses, status):
    text, actual = on_terminal([perfx, "stat", "-e", "task-clock", "sh", "-c", script], presses)
    assert re.search(r"\d+\.\d+ msec task-clock", text) and actual == status


def test_sigterm_ends_the_workload_and_prints_the_counts(perfx):
    with subprocess.Popen([perfx, "stat", "-e", "task-clock", "sh", "-c", "echo $$; exec sleep 99"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        workload = int(process.stdout.readline())
        process.terminate()
        assert "msec task-clock" in process.communicate(timeout=30)[1]
    assert not Path(f"/proc/{workload}").exists()


def test_a_signal_to_the_whole_group_lets_the_workload_clean_up(perfx):
    script = "trap 'sleep 0.1; exit 7' INT; echo ready; while :; do :; done"
    with subprocess.Popen(["env", "--default-signal=INT", perfx, "stat", "-e", "cs", "sh", "-c",
                           script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          start_new_session=True) as process:
        process.stdout.readline()
        os.kill(process.pid, signal.SIGINT)
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == 7


@pytest.mark.parametrize("command,least", [("stat", 40), ("report", 60), ("script", 40),
                                           ("evlist", 10), ("buildid-list", 8), ("mem", 15),
                                           ("mem report", 60), ("archive", 10), ("record", 70),
                                           ("mem record", 70), ("c2c", 3), ("c2c record", 70),
                                           ("c2c report", 45), ("iommutop", 10),
                                           ("irqtop", 15), ("doctor", 2), ("top", 30)])
def test_the_manual_has_every_option(command, least, perfx):
    help_text = subprocess.check_output([perfx, *command.split(), "--help"], text=True)
    pages = {"stat": ["stat"], "record": ["record"], "mem record": ["mem", "record"],
             "mem": (mem := ["mem", "report", "recordings"]), "mem report": mem,
             "c2c record": ["c2c", "record"], "c2c report": ["c2c", "recordings"],
             "iommutop": ["iommutop", "live"], "irqtop": ["irqtop", "live"],
             "top": ["top", "record", "report", "recordings"],
             }.get(command, [command, "recordings"])
    manual = "-h --help " + "".join(
        (REPO / f"Documentation/tools/perfx/perfx-{page}.rst").read_text() for page in pages)
    for word in " ".join(re.findall(r"^\w.*:\n((?:  .*\n)+)", help_text, re.M)).split():
        assert f"``{word}``" in manual
    options = set(re.findall(r"(?<= )--?[a-zA-Z][\w-]*", help_text))
    assert len(options) > least
    assert options - set(re.findall(r"--?[a-zA-Z][\w-]*", manual)) == set()


def test_stat_runs_its_command_even_if_it_can_count_nothing(perfx):
    """No machine has a breakpoint of eight bytes at an odd address."""
    done = subprocess.run([perfx, "stat", "-x,", "-e", "mem:0x1001/8:w", "sh", "-c",
                           "echo ran; exit 7"], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("ran\n", 7)
    assert "no such breakpoint" in done.stderr and "<not supported>,,mem:" in done.stderr
