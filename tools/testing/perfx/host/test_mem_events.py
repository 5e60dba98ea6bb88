# SPDX-License-Identifier: GPL-2.0
"""The events of `mem record` on made-up machines, against those in upstream perf's tables.

perf picks a table by the machine that it runs on. So the tables are read from its source, and
its binary turns their text into attrs.
"""

import re
from pathlib import Path

import pytest
from modelled_machine import overlay
from reading import run
from test_against_perf import attrs, first_attempts, stat

INTEL = {"format/event": "config:0-7", "format/umask": "config:8-15",
         "format/ldlat": "config1:0-15", "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
         "events/mem-stores": "event=0xd0,umask=0x82"}
INTEL_AUX = {**INTEL, "events/mem-loads-aux": "event=0x03,umask=0x82",
             "events/mem-stores": "event=0xcd,umask=0x2"}
ATOM = {**INTEL, "events/mem-loads": "event=0xd0,umask=0x5,ldlat=3",
        "events/mem-stores": "event=0xd0,umask=0x6"}
POWER = {"format/event": "config:0-59", "format/pmcxsel": "config:0-7",
         "events/mem-loads": "event=0x35340401e0", "events/mem-stores": "event=0x353c0401e0"}
SPE = {"format/ts_enable": "config:0", "format/pa_enable": "config:1",
       "format/load_filter": "config:33", "format/store_filter": "config:34",
       "format/min_latency": "config2:0-11", "caps/min_interval": "1024"}
# Each PMU has its files, and the table that perf would give it. No type is a real PMU's.
MACHINES = {
    "skylake": {"cpu": (INTEL, "intel")},
    "sapphire": {"cpu": (INTEL_AUX, "intel_aux")},
    "alder": {"cpu_core": ({**INTEL_AUX, "cpus": "0"}, "intel_aux"),
              "cpu_atom": ({**ATOM, "cpus": "0"}, "intel")},
    "zen": {"cpu": ({"format/event": "config:0-7,32-35"}, None),
            "ibs_op": ({"format/cnt_ctl": "config:19"}, "amd")},
    "power": {"cpu": (POWER, "power")},
    "neoverse": {"armv8_pmuv3_0": ({"cpus": "0"}, None),
                 "arm_spe_0": ({**SPE, "cpumask": "0"}, "arm")},
    "two_spes": {f"arm_spe_{n}": ({**SPE, "cpumask": "0"}, "arm") for n in (0, 1)},
}
COMPARED = ("type", "config", "config1", "config2")


@pytest.fixture(scope="module")
def tables(source):
    """By name: the text for loads, for stores and for both, or "" where there is none."""
    text = "".join(path.read_text() for path in source.glob("tools/perf/arch/*/util/mem-events.c"))
    return {name: re.findall(r'E\(\S+,\s*(?:NULL|"(.*?)"),', rows) for name, rows
            in re.findall(r"perf_mem_events_(\w+)\[\w+\] = \{(.*?)\n\};", text, re.S)}


@pytest.fixture
def sysfs(machine, tmp_path):
    for number, (pmu, (files, _)) in enumerate(MACHINES[machine].items(), 900):
        for name, text in {"type": number, **files}.items():
            path = tmp_path / "bus/event_source/devices" / pmu / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    # The devices are this machine's, but for its CPU's model, which would decide about HITM.
    overlay(tmp_path / "devices", Path("/sys/devices"), {"system/cpu/modalias": ""})
    (tmp_path / "kernel").symlink_to("/sys/kernel")
    return {"SYSFS_PATH": str(tmp_path), "HOME": str(tmp_path)}


def dry_run(sysfs, *options, status=0):
    return run("mem", "record", "-vv", "--dry-run", *options, "true", env=sysfs, status=status,
               cwd=sysfs["HOME"]).err


def hardware_attrs(text):
    return [attr for attr in attrs(text) if attr.get("type", 0) >= 900]


def texts_of_perf(tables, machine, kinds, latency):
    for pmu, (_, table) in MACHINES[machine].items():
        load, store, both = tables[table] if table else ("", "", "")
        wanted = {"load": [load], "store": [store], "load,store": [both] if both else [load, store]}
        for text in filter(None, wanted[kinds]):
            yield text.replace("%s", pmu).replace("%u", str(latency))


@pytest.mark.parametrize("kinds", ["load", "store", "load,store"])
@pytest.mark.parametrize("machine", MACHINES)
def test_the_attrs_are_perfs(perf, tables, sysfs, machine, kinds):
    # perf ORs --ldlat into the 3 that the kernel's event has, so only such a value can agree.
    texts = list(texts_of_perf(tables, machine, kinds, 67))
    options = ["--phys-data", "-t", kinds] + ["--ldlat", 67] * any("=67" in t for t in texts)
    if not texts:
        assert "has no event for" in dry_run(sysfs, *options, status=1)
        return

    # `perf stat` stops at a leader that it cannot open, and leaves the precision of P at 0.
    theirs = []
    for text in texts:
        for member in re.findall(r"\w+/[^/]*/", text):
            [attr] = first_attempts(stat(perf, "-vv", "-e", member, "true", **sysfs))
            # perf's precise mem-loads-aux takes the only counter that mem-stores can use.
            is_precise = text.endswith("P") and "mem-loads-aux" not in member
            theirs.append([*map(attr.get, COMPARED), 3 if is_precise else None])
    ours = hardware_attrs(dry_run(sysfs, *options))
    assert [[*map(attr.get, COMPARED), attr.get("precise_ip")] for attr in ours] == theirs


@pytest.mark.parametrize("machine,field", [("skylake", "config1"), ("neoverse", "config2")])
def test_the_latency_is_perfs_default(source, sysfs, field):
    text = (source / "tools/perf/util/mem-events.c").read_text()
    [attr] = hardware_attrs(dry_run(sysfs, "-t", "load"))
    assert f"perf_mem_events__loads_ldlat = {attr[field]};" in text


@pytest.mark.parametrize("machine", ["neoverse"])
def test_spe_asks_for_physical_addresses_only_when_told(sysfs):
    [plain], [physical] = (hardware_attrs(dry_run(sysfs, *more)) for more in ([], ["--phys-data"]))
    assert physical["config"] - plain["config"] == 1 << 1


@pytest.mark.parametrize("machine,status,message", [
    ("skylake", 2, "up to 65535"), ("neoverse", 2, "up to 4095"),
    ("power", 1, "cannot filter"), ("zen", 1, "cannot filter")])
def test_a_latency_that_cannot_be_had(sysfs, status, message):
    assert message in dry_run(sysfs, "--ldlat", 65536, status=status)
