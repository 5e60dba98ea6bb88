# SPDX-License-Identifier: GPL-2.0
"""The recorder keeps jitdump files, and relates their clocks to its own."""

import subprocess
from pathlib import Path

import pytest
from reading import run, tally
from recorder import FAULTS, eventually, go_on, needs_root, record, recording, upstream

pytestmark = needs_root
EXPECTED = {f"f{n}": 50 * n for n in range(1, 11)}
SCRIPT = """function hot(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}
while (process.cpuUsage().user < 400000) hot(1000000);
"""


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    path = tmp_path_factory.mktemp("jit") / "writer"
    subprocess.check_call(["gcc", "-O1", Path(__file__).parents[1] / "support/jit_writer.c",
                           "-o", path])
    return path


def compiled(directory):
    return tally("sym", "--strict", "-S", ",".join(EXPECTED), cwd=directory)


@pytest.mark.parametrize("options,mode", [
    ((), ""), ((), "counter"), ((), "remove"), (("-k", "realtime"), "")])
def test_replaced_code_in_a_container_that_ended(options, mode, writer, tmp_path):
    script = f"mkdir box; mount -t tmpfs none box; cd box; exec {writer} {mode}"
    with recording(tmp_path, *FAULTS, "--all-user", *options, "unshare", "-mpf", "sh", "-ec",
                   script) as recorder:
        recorder.stdout.readline()
        path = tmp_path / "perf.data"
        eventually(lambda: path.exists() and b"/jit-1.dump" in path.read_bytes())
        go_on(recorder)
        error = recorder.communicate(timeout=60)[1]
    assert "jit" not in error.replace(str(tmp_path), "")
    assert compiled(tmp_path) == EXPECTED


def test_a_pipe(writer, tmp_path):
    done = record(tmp_path, *FAULTS, "--all-user", "-o", "-", "sh", "-c", f"{writer} >/dev/null")
    (tmp_path / "perf.data").write_bytes(done.stdout)
    next(tmp_path.glob("jit-*.dump")).unlink()
    assert compiled(tmp_path) == EXPECTED


def test_perfs_recording_on_the_monotonic_clock(writer, perf, tmp_path):
    run("record", *FAULTS, "--all-user", "-k", "mono", "-o", "perf.data", writer, program=perf,
        cwd=tmp_path)
    assert compiled(tmp_path) == EXPECTED


def test_node(tmp_path):
    (tmp_path / "x.js").write_text(SCRIPT)
    record(tmp_path, "-e", "cpu-clock:u", "-F", 1000, "node", "--perf-prof", "x.js")
    [dump] = tmp_path.glob("jit-*.dump")
    assert (tmp_path / "perf.data").stat().st_size < dump.stat().st_size / 4
    assert "sum * 31 + i" in run("annotate", cwd=tmp_path).out
    dump.unlink()
    rows = run("script", "--strict", "-F", "ip,sym,srcline", cwd=tmp_path).out.splitlines()
    places = [after.strip() for row, after in zip(rows, rows[1:]) if "*hot " in row]
    assert places.count("x.js:3") > len(places) / 2
    assert "Samples" in upstream("/usr/bin/perf", tmp_path, "report", "--stdio", "-s", "comm")
