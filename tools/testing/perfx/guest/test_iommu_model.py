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
parameters=/sys/module/amd_iommu_pc_model/parameters; traffic=$parameters/traffic
perfx iommutop --format json -n 5; echo ==
perfx stat -x, -e amd_iommu/mem_trans_total/ --interval-print 300 --interval-count 4 2>&1; echo ==
perfx stat -x, -e amd_iommu/csource=1/ --device 41:00.0,0000:42:00.0 sh -c "
  echo burst 1 0x4100 1 7 >$traffic; echo burst 0 0x4200 1 30 >$traffic
  echo burst 0 0x4100 1 500 >$traffic; echo burst 0 0x4400 1 9000 >$traffic" 2>&1; echo ==
perfx stat -o /dev/null -e $(yes amd_iommu_0/csource=1/D | head -n 4 | xargs | tr ' ' ,) \
  perfx iommutop --format json -n 3 -d 0.7; echo ==
echo rate 1 0x9900 5 5000000 >$traffic; perfx iommutop --format json -n 1; echo ==
su nobody -c 'PATH=/usr/bin SYSFS_PATH=/tmp/sys perfx iommutop --format json -n 1 -d 0.1'; echo ==
perfx iommutop --format json -n 1 -d 0.2 --device nvme13; echo ==
perfx stat -o /dev/null -e $(yes amd_iommu_0/csource=1/ | head -n 4 | xargs | tr ' ' ,) \
  perfx iommutop --format json -n 1 -d 0.2 --device nvme13,nvme0; echo ==
perfx stat -o /dev/null -e $(yes amd_iommu_0/csource=1/D | head -n 8 | xargs | tr ' ' ,) \
  perfx iommutop --format json -n 1 -d 0.2 --device nvme13; echo ==
echo 'ffffffff81000000 T blk_rq_dma_map_iter_start' >/tmp/symbols
mount --bind /tmp/symbols /proc/kallsyms
for format in json text; do perfx iommutop --format $format -n 1 -d 0.1 --device nvme0,eth0; done
umount /proc/kallsyms; echo ==
rm /tmp/sys/kernel; mkdir -p /tmp/sys/kernel/tracing/events
perfx iommutop --format json -n 1 -d 0.3 --device nvme13,nvme1
"""
# In the last two parts, the IOMMUs are idle while the mask is tried.
WITH_THE_OTHER_MASK = """
parameters=/sys/module/amd_iommu_pc_model/parameters; traffic=$parameters/traffic
echo 1 >$parameters/mask_ignores; iommumodel /tmp/sys; export SYSFS_PATH=/tmp/sys
perfx iommutop --format json -n 1 -d 0.5; echo ==
perfx stat -x, -e amd_iommu/csource=1/ --device nvme0 sh -c "
  echo burst 1 0x4100 1 7 >$traffic; echo burst 1 0x4300 1 500 >$traffic" 2>&1; echo ==
for n in $(seq 20); do echo rate $((n % 2)) $(((0x40 + n) << 8)) 5 0 >$traffic; done
perfx stat -x, -e amd_iommu/csource=1/ --device nvme0 true 2>&1; echo ==
perfx iommutop --format json -n 4 -d 0.2 --device nvme0 | { read -r first; echo "$first"
  echo rate 1 0x4100 5 100000 >$traffic; echo rate 1 0x4300 5 300000 >$traffic; cat; }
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


@pytest.fixture(scope="module")
def other_mask():
    output = guests.run("x86_64-exact-model", WITH_THE_OTHER_MASK).stdout
    return [part.splitlines() for part in output.split("==\n")]


def number_of(device):
    return int(device["device"][5:7], 16) - 0x40


@both_drivers
def test_twenty_devices_on_two_iommus_of_eight_counters(model, guest):
    frames = [json.loads(line) for line in model(guest, 0)]
    assert [number_of(device) for device in frames[0]["devices"]][:3] == [20, 19, 18]
    for number in range(1, 21):
        rows = [row for frame in frames for row in frame["devices"] if number_of(row) == number]
        for name, rate in RATES.items():
            # A figure can be the sum of two counters, and each counts only whole events.
            assert [row[name] for row in rows] == [
                pytest.approx(number * rate, rel=0.02, abs=2 / (row["measured_percent"] / 100))
                for row in rows], (number, name)
        # 81 events take turns on seven counters, in twelve batches. A second has 24 turns, so a
        # batch gets two of them, or one where the switches have taken time.
        seen = [row["measured_percent"] for row in rows]
        assert 4 < min(seen) and max(seen) < 10 and 7 < sum(seen) / 5 < 8.7
        assert rows[0]["iommu"] == f"ivhd{number % 2}" and rows[0]["group"] == number

    for index, total in enumerate((110 * 100000, 100 * 100000)):
        iommus = [frame["iommus"][index] for frame in frames]
        assert iommus[0]["counters"] == 8
        for name in ("transactions_per_s", "sum_of_devices_per_s"):
            assert [iommu[name] for iommu in iommus] == pytest.approx([total] * 5, rel=0.02)


@both_drivers
def test_ratios_names_and_domains(model, guest):
    frame = json.loads(model(guest, 0)[0])
    rows = {number_of(row): row for row in frame["devices"]}
    for number, row in rows.items():
        assert row["iotlb_miss_percent"] == pytest.approx(25, abs=0.5)
        assert row["iotlb_huge_percent"] == pytest.approx({15: 100, 18: 0}.get(number, 20), abs=0.5)
        assert row["domain"] == {15: "VFIO", 18: "VFIO", 20: "DMA"}.get(number, "DMA-FQ")
        assert row["remarks"] == ["small_pages"] * (number == 18) and not row["dma_is_partial"]
    assert [rows[number]["known_as"] for number in (1, 3, 18)] == [["nvme0"], ["eth0"], []]
    [note] = frame["notes"]
    assert note.startswith("0000:52:00.0: Small pages") and "with huge pages" in note
    for iommu, rate in zip(frame["iommus"], (20000, 100)):
        assert iommu["invalidations_per_s"] == pytest.approx(rate, abs=max(rate / 50, 30))
        assert iommu["devid_mask"] == "compares"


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


@pytest.mark.parametrize("guest", guests.each("x86_64-exact-model"))
def test_the_mended_driver_tells_how_many_are_held(model, guest):
    first = json.loads(model(guest, 3)[0])
    assert [iommu["counters_held_by_others"] for iommu in first["iommus"]][:2] == [4, 0]
    assert [note[:47] for note in first["notes"] if "Another" in note] == [
        "Another process holds 4 of ivhd0's 8 counters, "]


@both_drivers
def test_somebody_else_takes_turns_or_holds_all(model, guest):
    shared, held = (json.loads(model(guest, part)[0]) for part in (7, 8))
    assert [iommu["takes_turns_with_others"] for iommu in shared["iommus"]] == [True, False]
    [note] = shared["notes"]
    assert note.startswith("Another process takes turns on ivhd0's counters")
    assert shared["devices"][0]["transactions_per_s"] == pytest.approx(2000000, rel=0.05)
    assert held["notes"] == ["Another process holds all of ivhd0's counters."]
    assert held["devices"][0]["transactions_per_s"] is None


@both_drivers
def test_one_device_has_the_counters_all_the_time(model, guest):
    frame = json.loads(model(guest, 6)[0])
    [row] = frame["devices"]
    assert 95 < row["measured_percent"] <= 100 and not frame["notes"]
    assert {name: row[name] / 20 for name in RATES} == pytest.approx(RATES, rel=0.02)


@both_drivers
def test_nvme_s_linked_mappings_are_said_to_be_missing(model, guest):
    first, *text = model(guest, 9)
    assert {row["driver"]: row["dma_is_partial"] for row in json.loads(first)["devices"]} == {
        "nvme": True, "mlx5_core": False}
    assert [line.count(">0") for line in text if line.startswith("0000:")] == [0, 3]
    assert [line for line in text if line.startswith("nvme0: ") and "dma_iova_link()" in line]


@both_drivers
def test_strict_invalidation_is_found_without_tracepoints(model, guest):
    frame = json.loads(model(guest, 10)[0])
    assert [row["remarks"] for row in frame["devices"]] == [["strict_invalidation"], []]
    assert frame["notes"][0].startswith("nvme13: Strict") and "iommu.strict=0" in frame["notes"][0]


@pytest.mark.guest("x86_64-exact-model")
def test_a_mask_that_ignores_its_bits(other_mask):
    frame = json.loads(other_mask[0][0])
    assert [row["transactions_per_s"] / number_of(row) for row in frame["devices"]] == (
        pytest.approx([100000] * 20, rel=0.02))
    assert frame["iommus"][0]["devid_mask"] == "ignores"
    assert [line.split(",")[0] for line in other_mask[1]] == ["7"]


@pytest.mark.guest("x86_64-exact-model")
def test_an_idle_machine_s_first_traffic_settles_the_mask(other_mask):
    assert "--device is untried" in "".join(other_mask[2])
    frames = [json.loads(line) for line in other_mask[3]]
    assert [frame["iommus"][0]["devid_mask"] for frame in frames] == [
        None, None, "ignores", "ignores"]
    rate = pytest.approx(100000, rel=0.02)
    assert [frame["devices"][0]["transactions_per_s"] for frame in frames] == [0, None, rate, rate]
    assert "the other way round" in frames[1]["notes"][0]


@both_drivers
def test_traffic_that_no_row_has_is_pointed_out(model, guest):
    notes = json.loads(model(guest, 4)[0])["notes"]
    assert [note for note in notes if note.startswith("Warning: ivhd1 counted")]


@both_drivers
def test_without_permission(model, guest):
    frame = json.loads(model(guest, 5)[0])
    assert len(frame["devices"]) == 20 and frame["devices"][0]["faults"] is None
    assert frame["notes"][0].startswith("No counters: no permission")
