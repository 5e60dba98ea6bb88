# SPDX-License-Identifier: GPL-2.0
"""iommutop on a made-up sysfs."""

import csv
import json
import shutil

import pytest
from build import PERFX
from reading import run
from recorder import started
from screen import terminal


class Sysfs:
    def __init__(self, root):
        self.root = root
        (root / "bus/pci/devices").mkdir(parents=True)
        (root / "class/iommu/dmar0").mkdir(parents=True)
        (root / "devices/system").mkdir(parents=True)
        (root / "devices/system/cpu").symlink_to("/sys/devices/system/cpu")
        self.env = {"SYSFS_PATH": str(root)}

    def add(self, path, kind=0x020000, port_type=None, driver="e1000e", may_read=True):
        """@path is of bus numbers and slots, from the root down."""
        device = self.root.joinpath("devices/pci0000:00", *(f"0000:{p}" for p in path.split("/")))
        device.mkdir(parents=True)
        config = bytearray(256)
        if port_type is not None:
            config[6], config[0x34] = 0x10, 0x40
            config[0x40:0x42], config[0x50:0x53] = (0x01, 0x50), (0x10, 0, port_type << 4 | 2)
            (device / "max_link_speed").touch()
        (device / "config").write_bytes(config if may_read else config[:64])
        for name, value in (("class", kind), ("vendor", 0x8086), ("device", 0x10d3)):
            (device / name).write_text(f"{value:#x}\n")
        (device / "driver").symlink_to(f"../drivers/{driver}")
        (device / "iommu").symlink_to("../dmar0")
        (self.root / "bus/pci/devices" / device.name).symlink_to(device)
        return device

    def frame(self, *options):
        return json.loads(run("iommutop", "--format", "json", "-n1", "-d", "10ms", *options,
                              env=self.env).out)


@pytest.fixture
def sysfs(tmp_path):
    return Sysfs(tmp_path / "sys")


@pytest.mark.parametrize("may_read", [True, False])
def test_requester_ids_behind_bridges(sysfs, may_read):
    endpoint, root_port, to_pci, bridge = 0, 4, 7, 0x060400
    for path, kind, port_type in (
            ("00:01.0", bridge, root_port), ("00:01.0/01:00.1", 0x020000, endpoint),
            ("00:02.0", bridge, root_port), ("00:02.0/02:00.0", bridge, to_pci),
            ("00:02.0/02:00.0/03:04.0", 0x020000, None), ("00:02.0/02:00.0/03:05.0", bridge, None),
            ("00:02.0/02:00.0/03:05.0/04:01.0", 0x020000, None),
            ("00:1e.0", bridge, None), ("00:1e.0/05:02.0", 0x020000, None)):
        sysfs.add(path, kind, port_type, may_read=may_read)
    assert {row["device"]: row["requester_id"] for row in sysfs.frame()["devices"]} == {
        "0000:01:00.1": 0x0101, "0000:03:04.0": 0x0300, "0000:04:01.0": 0x0300,
        "0000:05:02.0": 0x00f0}


def test_another_vendor_s_faults_are_unknown_and_never_0(sysfs):
    sysfs.add("00:01.0")
    frame = sysfs.frame()
    [row] = frame["devices"]
    assert row["faults"] is None and row["transactions_per_s"] is None and "82574L" in row["name"]
    assert frame["notes"][0].startswith("No counters: only those of AMD")
    shutil.rmtree(sysfs.root / "class/iommu")
    assert sysfs.frame()["notes"][0].startswith("No IOMMU")


def test_sorting_and_matching(sysfs):
    for slot, driver in enumerate(("nvme", "ahci", "xhci_hcd")):
        sysfs.add(f"00:0{slot}.0", driver=driver)

    def drivers(*options):
        return [row["driver"] for row in sysfs.frame(*options)["devices"]]

    assert drivers("-s", "DRIVER") == ["ahci", "nvme", "xhci_hcd"]
    assert drivers("-r", "--sort", "driver", "--match", "HCI") == ["xhci_hcd", "ahci"]
    assert drivers("--match", "*ci") == ["ahci"]
    assert "did you mean driver" in run("iommutop", "-s", "drivr", env=sysfs.env, status=2).err


def test_devices_are_shown_and_chosen_by_the_names_that_people_know(sysfs):
    for slot, paths in enumerate((["nvme/nvme3/nvme3n1"], ["net/eth0", "infiniband/mlx5_0"],
                                  ["virtio2/block/vda"], ["drm/card1", "drm/renderD128"],
                                  ["usb1", "power", "hostile"])):
        device = sysfs.add(f"00:0{slot}.0")
        for path in paths:
            (device / path).mkdir(parents=True)

    def names(*options):
        return [row["known_as"] for row in sysfs.frame("-s", "device", *options)["devices"]]

    assert names() == [["nvme3"], ["mlx5_0", "eth0"], ["vda"], ["card1"], ["usb1"]]
    assert names("--device", "eth0,00:03.0", "--device", "vda") == names()[1:4]
    assert names("--match", "NVME3") == [["nvme3"]]
    for argument, message in ("nvme4", "did you mean nvme3"), (",", "empty"), ("00:09.0", "no PCI"):
        assert message in run("iommutop", "--device", argument, env=sysfs.env, status=2).err


def test_csv_gains_columns_only_at_its_end(sysfs):
    (sysfs.add("00:01.0") / "net/eth0").mkdir(parents=True)
    text = run("iommutop", "-n1", "-d0.01", "--format", "csv", env=sysfs.env).out
    heading, row = text.splitlines()
    assert heading == (
        "time,interval,device,name,driver,iommu,group,transactions_per_s,iotlb_hits_per_s,"
        "iotlb_misses_per_s,walks_per_s,remaps_per_s,measured_percent,dma_maps_per_s,dma_maps,"
        "dma_unmaps_per_s,dma_unmaps,dma_bytes_per_s,dma_bytes,faults,"
        "known_as,domain,iotlb_miss_percent,iotlb_huge_percent,dma_bytes_per_map")
    assert row.endswith(",eth0,,,,")


def test_a_name_stays_text(sysfs):
    sysfs.add("00:01.0", driver='=x,"\x1b[31m')
    options = ("iommutop", "-n1", "-d0.01")
    [row] = csv.DictReader(run(*options, "--format", "csv", env=sysfs.env).out.splitlines())
    assert row["driver"] == "'=x,\"\\x1b[31m" and "\x1b" not in run(*options, env=sysfs.env).out


@pytest.mark.parametrize("arguments", ["-d 0", "-d x", "-d -1", "-n 0", "--format xml"])
def test_bad_options(arguments):
    assert "hint:" in run("iommutop", *arguments.split(), status=2).err


def test_devices_come_and_go(sysfs):
    sysfs.add("00:01.0")
    with started(PERFX, "iommutop", "--format", "json", "-d", "0.05",
                 env=sysfs.env) as process:
        def wait_for(*devices):
            assert any([row["device"] for row in json.loads(line)["devices"]] == list(devices)
                       for line, _ in zip(process.stdout, range(400)))

        wait_for("0000:00:01.0")
        sysfs.add("00:02.0")
        wait_for("0000:00:01.0", "0000:00:02.0")
        (sysfs.root / "bus/pci/devices/0000:00:01.0").unlink()
        wait_for("0000:00:02.0")


def test_the_live_screen(sysfs, tmp_path):
    for slot in range(30):
        sysfs.add(f"00:{slot:02x}.0", driver=f"driver{slot}")
    with terminal(tmp_path, "env", f"SYSFS_PATH={sysfs.root}", PERFX, "iommutop", "-d",
                  "0.1", "-s", "device") as screen:
        def devices(lines):
            return [line[:12] for line in lines if line.startswith("0000:")]

        assert "Gigabit Network" not in "".join(screen.showing("0000:00:00.0"))
        screen.resize(160, 40)
        screen.showing(lambda lines: len(devices(lines)) == 30 and "Gigabit Network" in lines[5])
        screen.press("r")
        screen.showing(lambda lines: devices(lines)[:1] == ["0000:00:1d.0"])
        screen.press("/", "DRIVER1x", "BSpace", "7", "Enter")
        screen.showing(lambda lines: devices(lines) == ["0000:00:11.0"])
        screen.press("Enter")
        screen.showing("Requester id: 0x0088")
        screen.press("x", "h")
        screen.showing("reverse the order")

        screen.press("x", "/", "Enter", "Space")
        screen.showing("PAUSED")
        sysfs.add("00:1f.0")
        run("iommutop", "-n3", "-d0.1", env=sysfs.env)
        assert len(devices(screen.lines())) == 30
        screen.press("Space")
        screen.showing(lambda lines: len(devices(lines)) == 31)
        screen.resize(5, 2)
        screen.resize(80, 24)
        screen.press("q")
        screen.showing("ended with 0")
