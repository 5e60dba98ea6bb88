# SPDX-License-Identifier: GPL-2.0
"""scripts/guest keeps its interface, and the hooks keep their cost."""

import re
import subprocess

import guests
import perf_data
import pytest
from lib.arch import ARCHES
from lib.bench import costs
from lib.cache import REPO
from lib.guest import kernel
from lib.steps import output

pytestmark = pytest.mark.guest("arm64")


def guest(*arguments):
    return subprocess.run([REPO / "scripts/guest", *arguments], capture_output=True,
                          stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("arch", guests.each("arm64", "x86_64"))
def test_streams_status_and_share(arch, tmp_path):
    share = tmp_path / "with space,comma"
    share.mkdir()
    data = bytes(range(256)) * 4096
    (share / "in").write_bytes(data)
    done = guest("--arch", arch, "--cpus", "2", "--share", share, "--",
                 "cat in; printf oops >/dev/stderr; nproc >out; sleep 1000 & exit 42")
    assert done.stdout == data and done.returncode == 42
    assert done.stderr.splitlines()[-1] == b"oops"
    assert (share / "out").read_text() == "2\n"


def test_the_arm64_tool_reads_as_this_one_does(perfx, tmp_path):
    (tmp_path / "perf.data").write_bytes(perf_data.with_every_field(">").compress().pipe())
    script = "perfx report --mem-mode -i perf.data; cat perf.data | perfx script -i -"
    here = subprocess.run(script.replace("perfx", str(perfx)), shell=True, cwd=tmp_path,
                          capture_output=True)
    assert guest("--share", tmp_path, "--", script).stdout == here.stdout
    assert b"count=3 name=abc" in here.stdout


def test_a_kernel_warning_fails():
    done = guest("--", "echo 'WARNING: staged' >/dev/kmsg")
    assert done.returncode == 125 and b"Linux version" in done.stderr


def test_a_timeout_fails():
    done = guest("--timeout", "5", "--", "while :; do :; done")
    assert done.returncode == 125 and b"timed out" in done.stderr


def test_the_hooks_stay_cheap():
    patched = costs.measure("patched")
    assert 0 < patched.counted["one event"] + patched.fixed["one event"] <= 160
    assert 0 < patched.added["one event"] <= 250
    assert patched.added["one event, all IRQs"] <= 1.3 * patched.added["one event"]


def test_the_reads_around_a_handler_are_fenced(source):
    """QEMU runs instructions in order, so only the code can show that."""
    image = kernel.image(source, ARCHES["arm64"], "patched")
    symbols = [line.split() for line in (image.parent / "System.map").read_text().splitlines()]
    names = [name for _, _, name in symbols]
    text, start, end = (int(symbols[index][0], 16) for index in (
        names.index("_text"), names.index("perf_irq_call"), names.index("perf_irq_call") + 1))
    code = output([f"{ARCHES['arm64'].cross_compile}objdump", "-D", "-b", "binary", "-m", "aarch64",
                   f"--start-address={start - text}", f"--stop-address={end - text}", image])
    # The indirect calls are the two of pmu::peek(), and the handler's.
    steps = " ".join(re.findall(r"\t(isb|blr)\b", code))
    assert (steps.count("isb blr isb"), steps.count("blr")) == (2, 3), steps


@pytest.mark.guest("arm64-stock")
def test_the_hooks_cost_nearly_nothing_while_unused_and_bpf_little(pool):
    patched, stock = pool.map(costs.measure, ["patched", "stock"])
    assert 0 <= patched.unmeasured - stock.unmeasured <= 4
    assert 0 < stock.added["one event"] <= 900
