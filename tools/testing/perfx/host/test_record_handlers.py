# SPDX-License-Identifier: GPL-2.0
"""`record -I` on this machine. Each loopback datagram is one run of the softirq NET_RX."""

import contextlib
import re
import socket

import pytest
from reading import run
from recorder import eventually, needs_root, record, recording, upstream

pytestmark = needs_root

CALLERS = {"handle_softirqs", "__do_softirq"}
OURS = {"perf_trace_softirq", "__traceiter_softirq_entry", "__traceiter_softirq_exit"}


def send_datagrams(count):
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        for _ in range(count):
            own.sendto(b"x", own.getsockname())
            own.recv(1)


def chains(text):
    """The names in each of script's call chains, the sampled function first."""
    return [[line.split()[1] for line in sample.strip().splitlines()]
            for sample in text.split("\n\n") if sample.strip()]


@pytest.fixture(name="recorded")
def recording_of_datagrams(tmp_path):
    """Records until the file has a few hundred samples. Returns what the recorder said."""
    def has_enough():
        send_datagrams(5000)
        with contextlib.suppress(AssertionError):
            return run("script", "-G", "-F", "tid", cwd=tmp_path).out.count("\n") >= 300
        return False

    with recording(tmp_path, "-I", "softirq:NET_RX", "--backend", "tracepoint", "-e", "cpu-clock",
                   "-g", "-B", "--no-cost", "cat") as recorder:
        eventually(has_enough)
        said = recorder.communicate()[1]
    assert recorder.returncode == 0, said
    return said


def test_both_tools_see_the_handler_alone(recorded, perf, tmp_path):
    found = chains(run("script", "-F", "ip,sym", cwd=tmp_path).out)
    assert [len(chain) for chain in found] == [
        len(chain) for chain in chains(upstream(perf, tmp_path, "script", "-F", "ip,sym"))]

    # Another test's tracer can be at the softirq's edges too, and its samples keep their chains.
    whole = [chain for chain in found if CALLERS & set(chain)]
    uncut = re.search(r"left (\d+) call chains? whole", recorded)
    assert len(whole) <= (int(uncut[1]) if uncut else 0)
    assert sum(chain[-1] == "net_rx_action" for chain in found) > len(found) / 2
    assert not any(chain[0] in OURS and chain[1] in CALLERS for chain in whole)

    own = re.search(r"left out (\d+) samples in perfx's own measuring", recorded)[1]
    assert f"own samples left out : {own}\n" in run("report", "--header-only", cwd=tmp_path).out
    assert f"were left out: {own}." in run("report", "-g", "none", cwd=tmp_path).out

    periods = set(map(int, run("script", "-G", "-F", "period", cwd=tmp_path).out.split()))
    assert len(periods) > 1
    assert all(abs(period - 250_000) <= 250_000 / 16 for period in periods)


def test_a_handler_has_no_user_frames_to_ask_for(tmp_path):
    done = record(tmp_path, "-I", "softirq:NET_RX", "-g", "--user-callchains", "true", status=2)
    assert "no part in user space" in done.err
