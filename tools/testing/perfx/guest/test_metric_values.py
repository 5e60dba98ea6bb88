# SPDX-License-Identifier: GPL-2.0
"""The figures in irqtop's and iommutop's OpenMetrics, against workloads of known size."""

import guests
import pytest
from metrics import parse, value


@pytest.mark.slow
@pytest.mark.guest("arm64")
def test_a_handler_s_totals_outlast_its_idle_intervals():
    samples = parse(guests.run("arm64", """perfx irqtop -d 0.05 -e instructions -o irq.prom sh -c '
        irqgen 300 10000; sleep 0.2; irqgen 200 10000; sleep 0.2' >&2; cat irq.prom""").stdout)
    assert value(samples, "perfx_irq_calls_total", name="irqgen", kind="irq") == 500
    # An instruction takes a nanosecond, and the loop has two.
    assert value(samples, "perfx_irq_seconds_total", name="irqgen") == pytest.approx(
        500 * 20000e-9, rel=0.05)
    assert value(samples, "perfx_irq_interval_seconds", method="kernel") <= 0.06
    assert not [s for s in samples if s.labels.get("name") == "irqgen" and "total" not in s.name]


@pytest.mark.guest("arm64")
def test_gauges_are_in_base_units():
    samples = parse(guests.run(
        "arm64", "perfx irqtop -d 99 -e instructions --format openmetrics irqgen 100 50000").stdout)
    assert value(samples, "perfx_irq_call_mean_seconds", name="irqgen") == pytest.approx(1e-4, 0.01)
    assert value(samples, "perfx_irq_claimed_ratio", name="irqgen") == 1
    assert value(samples, "perfx_irq_events_per_call", name="irqgen",
                 event="instructions") == pytest.approx(100000, 0.01)


@pytest.mark.guest("x86_64-exact-model")
def test_iommutop():
    real, model = guests.run("x86_64-exact-model", """
        perfx iommutop -d 0.25 -o out.prom dmagen 7 3 >&2; cat out.prom; echo ==
        iommumodel /tmp/sys; SYSFS_PATH=/tmp/sys perfx iommutop -n 1 --format openmetrics
        """).stdout.split("==\n")
    samples = parse(real)
    for name, expected in ("dma_maps", 7), ("dma_mapped_bytes", 7 * 512), ("faults", 3):
        assert value(samples, f"perfx_iommu_{name}_total", driver="irqgen") == expected
    rates = sorted(sample.value / (int(sample.labels["device"][5:7], 16) - 0x40)
                   for sample in parse(model)
                   if sample.name == "perfx_iommu_transactions_per_second")
    assert rates == pytest.approx([100000] * 20, rel=0.02)
    samples = parse(model)
    assert value(samples, "perfx_iommu_device_info", known_as="nvme13", domain="DMA") == 1
    assert value(samples, "perfx_iommu_iotlb_miss_ratio",
                 device="0000:41:00.0") == pytest.approx(0.25, rel=0.02)
    assert value(samples, "perfx_iommu_invalidations_per_second",
                 iommu="ivhd0") == pytest.approx(20000, rel=0.02)
