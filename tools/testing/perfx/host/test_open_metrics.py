# SPDX-License-Identifier: GPL-2.0
"""irqtop's and iommutop's OpenMetrics, read by promtool and by the reference parser."""

import os
import subprocess
import sys

import pytest
from lib.bench import irq_bench
from metrics import parse, value
from reading import run
from recorder import eventually, needs_root, started

HOSTILE = '=a"} 1\n<b>\\n\x1b[31m'


@needs_root
def test_a_name_stays_a_label_s_text(tmp_path):
    device = tmp_path / "devices/pci0000:00/0000:00:03.0"
    device.mkdir(parents=True)
    (device / "driver").symlink_to(f"../{HOSTILE}")
    (device / "class").write_text("0x020000")
    (tmp_path / "bus/pci/devices").mkdir(parents=True)
    (tmp_path / "bus/pci/devices" / device.name).symlink_to(device)
    for name in "kernel", "devices/system":
        (tmp_path / name).symlink_to(f"/sys/{name}")
    text = run("iommutop", "-n", "1", "-d", "0.05", "--format", "openmetrics",
               env={"SYSFS_PATH": str(tmp_path)}).out
    assert {sample.labels["driver"] for sample in parse(text) if "driver" in sample.labels} == {
        '=a"} 1\\x0a<b>\\n\\x1b[31m'}


def test_a_collector_never_sees_half_a_file(perfx, tmp_path):
    path = tmp_path / "irq.prom"
    with started(perfx, "irqtop", "-d", "0.01", "-o", path):
        eventually(path.exists)
        subprocess.check_call([sys.executable, "-c", irq_bench.LOOPBACK])
        # It reads without a pause until the file has been replaced fifty times, however slowly.
        texts = set()
        eventually(lambda: texts.update(path.read_text() for _ in range(1000)) or len(texts) > 50)
        assert [name for name in os.listdir(tmp_path) if name.endswith(".prom")] == [path.name]
        assert path.stat().st_mode & 0o044
    assert all(text.endswith("# EOF\n") for text in texts)
    assert value(parse(path.read_text()), "perfx_irq_calls_total", name="NET_RX") > 0


@pytest.mark.parametrize("arguments,status,message", [
    (["-o", "/dev/stdout"], 2, "not a regular file"),
    (["-o", "/nonexistent/irq.prom"], 1, "cannot write /nonexistent/irq.prom: No such file"),
    (["--format", "json", "-o", "irq.prom"], 2, "--output is for --format openmetrics"),
    (["-o", "irq.prom", "--format", "text"], 2, "--output is for --format openmetrics")])
def test_a_bad_output_is_refused_before_measuring(arguments, status, message):
    assert message in run("irqtop", "-d", "1000", *arguments, status=status).err
