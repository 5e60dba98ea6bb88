# SPDX-License-Identifier: GPL-2.0
"""iommutop and `stat --device`, on the model of the counters.

The guest's time passes by instructions, so the host cannot stop it in the middle of a turn.
"""

import json

import guests
import pytest

# As tools/testing/guest/iommumodel has them, for its first device.
RATES = {"transactions_per_s": 100000, "iotlb_hits_per_s": 75000, "iotlb_misses_per_s": 25000,
         "walks_per_s": 50000, "remaps_per_s": 1000}
ON_THE_MODEL = """
iommumodel /tmp/sys; export SYSFS_PATH=/tmp/sys
traffic=/sys/module/amd_iommu_pc_model/parameters/traffic
perfx iommutop --format json -n 5; echo ==
perfx stat -x, -e amd_iommu/mem_trans_total/ --interval-print 300 --interval-count 4 2>&1; echo ==
perfx stat -x, -e amd_iommu/csource=1/ --device 41:00.0,0000:42:00.0 sh -c "
  echo burst 1 0x4100 1 7 >$traffic; echo burst 0 0x4200 1 30 >$traffic
  echo burst 0 0x4100 1 500 >$traffic; echo burst 0 0x4400 1 9000 >$traffic" 2>&1; echo ==
perfx stat -o /dev/null -e $(yes amd_iommu_0/csource=1/D | head -n 4 | xargs | tr ' ' ,) \
  perfx iommutop --format json -n 3 -d 0.7; echo ==
echo rate 1 0x9900 5 5000000 >$traffic; perfx iommutop --format json -n 1; echo ==
su nobody -c 'PATH=/usr/bin SYSFS_PATH=/tmp/sys perfx iommutop --format json -n 1 -d 0.1'
"""
both_drivers = pytest.mark.parametrize(
    "guest", guests.each("x86_64-exact-model", "x86_64-stock-exact-model"))


@pytest.fixture(scope="module")
def model():
    parts = {}

    def part(guest, number):
        if guest not in parts:
            parts[guest] = guests.run(guest, ON_THE_MODEL).stdout.split("==\n")
        return parts[guest][number].splitlines()

    return part


def number_of(device):
    return int(device["device"][5:7], 16) - 0x40


@both_drivers
def test_twenty_devices_on_two_iommus_of_eight_counters(model, guest):
    frames = [json.loads(line) for line in model(guest, 0)]
    assert [number_of(device) for device in frames[0]["devices"]][:3] == [20, 19, 18]
    for number in range(1, 21):
        rows = [row for frame in frames for row in frame["devices"] if number_of(row) == number]
        for name, rate in RATES.items():
            found = [row[name] for row in rows]
            assert found == pytest.approx([number * rate] * 5, rel=0.02), (number, name)
        # Sixty figures take turns on seven counters, in nine batches. A second has twenty turns, so
        # a batch gets two or three of them, and a ninth of the time in the long run.
        seen = [row["measured_percent"] for row in rows]
        assert 9.5 < min(seen) and max(seen) < 15.5 and 10 < sum(seen) / 5 < 12.5
        assert rows[0]["iommu"] == f"ivhd{number % 2}" and rows[0]["group"] == number

    for index, total in enumerate((110 * 100000, 100 * 100000)):
        iommus = [frame["iommus"][index] for frame in frames]
        assert iommus[0]["counters"] == 8
        for name in ("transactions_per_s", "sum_of_devices_per_s"):
            assert [iommu[name] for iommu in iommus] == pytest.approx([total] * 5, rel=0.02)


@both_drivers
def test_stat_sums_every_iommu_in_each_interval(model, guest):
    rows = [line.split(",") for line in model(guest, 1)]
    assert len(rows) == 4
    assert sum(int(row[1]) for row in rows) == pytest.approx(210 * 100000 * float(rows[-1][0]),
                                                             rel=0.02)


@both_drivers
def test_stat_counts_a_device_on_its_own_iommu(model, guest):
    assert [line.split(",")[:3:2] for line in model(guest, 2)] == [
        ["7", "amd_iommu/csource=1/@0000:41:00.0"], ["30", "amd_iommu/csource=1/@0000:42:00.0"]]


@both_drivers
def test_somebody_else_holds_half_of_the_counters(model, guest):
    last = json.loads(model(guest, 3)[-1])
    assert all(row["transactions_per_s"] for row in last["devices"])


@both_drivers
def test_traffic_that_no_row_has_is_pointed_out(model, guest):
    notes = json.loads(model(guest, 4)[0])["notes"]
    assert [note for note in notes if note.startswith("Warning: ivhd1 counted")]


@both_drivers
def test_without_permission(model, guest):
    frame = json.loads(model(guest, 5)[0])
    assert len(frame["devices"]) == 20 and frame["devices"][0]["faults"] is None
    assert frame["notes"][0].startswith("No counters: no permission")
