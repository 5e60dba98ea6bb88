# SPDX-License-Identifier: GPL-2.0
"""irqtop's and iommutop's OpenMetrics, read by promtool and by the reference parser."""

import os
import subprocess
import sys

import guests
import pytest
from lib import debian, irq_bench
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from reading import run
from recorder import eventually, needs_root, started

HOSTILE = '=a"} 1\n<b>\\n\x1b[31m'


@pytest.fixture(scope="module")
def parse():
    promtool = debian.program("prometheus", "usr/bin/promtool")

    def samples(text):
        checked = subprocess.run([promtool, "check", "metrics"], input=text, text=True,
                                 capture_output=True)
        assert checked.returncode == 0, checked.stdout + checked.stderr
        return [sample for family in text_string_to_metric_families(text)
                for sample in family.samples]

    return samples


def value(samples, metric, **labels):
    [found] = [sample.value for sample in samples
               if sample.name == metric and labels.items() <= sample.labels.items()]
    return found


def test_a_handler_s_totals_outlast_its_idle_intervals(parse):
    samples = parse(guests.run("arm64", """perfx irqtop -d 0.05 -e instructions -o irq.prom sh -c '
        irqgen 300 10000; sleep 0.2; irqgen 200 10000; sleep 0.2' >&2; cat irq.prom""").stdout)
    assert value(samples, "perfx_irq_calls_total", name="irqgen", kind="irq") == 500
    # An instruction takes a nanosecond, and the loop has two.
    assert value(samples, "perfx_irq_seconds_total", name="irqgen") == pytest.approx(
        500 * 20000e-9, rel=0.05)
    assert value(samples, "perfx_irq_interval_seconds", method="kernel") <= 0.06
    assert not [s for s in samples if s.labels.get("name") == "irqgen" and "total" not in s.name]


def test_gauges_are_in_base_units(parse):
    samples = parse(guests.run(
        "arm64", "perfx irqtop -d 99 -e instructions --format openmetrics irqgen 100 50000").stdout)
    assert value(samples, "perfx_irq_call_mean_seconds", name="irqgen") == pytest.approx(1e-4, 0.01)
    assert value(samples, "perfx_irq_claimed_ratio", name="irqgen") == 1
    assert value(samples, "perfx_irq_events_per_call", name="irqgen",
                 event="instructions") == pytest.approx(100000, 0.01)


def test_iommutop(parse):
    real, model = guests.run("x86_64-model", """
        perfx iommutop -d 0.25 -o out.prom dmagen 7 3 >&2; cat out.prom; echo ==
        iommumodel /tmp/sys; SYSFS_PATH=/tmp/sys perfx iommutop -n 1 --format openmetrics
        """).stdout.split("==\n")
    samples = parse(real)
    for name, expected in ("dma_maps", 7), ("dma_mapped_bytes", 7 * 512), ("faults", 3):
        assert value(samples, f"perfx_iommu_{name}_total", driver="irqgen") == expected
    # The host can stop QEMU in the middle of a turn.
    rates = sorted(sample.value / (int(sample.labels["device"][5:7], 16) - 0x40)
                   for sample in parse(model)
                   if sample.name == "perfx_iommu_transactions_per_second")
    assert len(rates) == 20 and rates[10] == pytest.approx(100000, rel=0.05)


@needs_root
def test_a_name_stays_a_label_s_text(parse, tmp_path):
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


def test_a_collector_never_sees_half_a_file(parse, perfx, tmp_path):
    path = tmp_path / "irq.prom"
    with started(perfx, "irqtop", "-d", "0.01", "-o", path):
        eventually(path.exists)
        subprocess.check_call([sys.executable, "-c", irq_bench.LOOPBACK])
        texts = {path.read_text() for _ in range(5000)}
        assert [name for name in os.listdir(tmp_path) if name.endswith(".prom")] == [path.name]
        assert path.stat().st_mode & 0o044
    assert len(texts) > 1 and all(text.endswith("# EOF\n") for text in texts)
    assert value(parse(path.read_text()), "perfx_irq_calls_total", name="NET_RX") > 0


@pytest.mark.parametrize("arguments,status,message", [
    (["-o", "/dev/stdout"], 2, "not a regular file"),
    (["-o", "/nonexistent/irq.prom"], 1, "cannot write /nonexistent/irq.prom: No such file"),
    (["--format", "json", "-o", "irq.prom"], 2, "--output is for --format openmetrics"),
    (["-o", "irq.prom", "--format", "text"], 2, "--output is for --format openmetrics")])
def test_a_bad_output_is_refused_before_measuring(arguments, status, message):
    assert message in run("irqtop", "-d", "1000", *arguments, status=status).err
