# SPDX-License-Identifier: GPL-2.0
"""Upstream perf is the oracle: the same events give the same attrs, and the same formats."""

import json
import os
import re
import subprocess

import pytest

CORE_FORMATS = {"event": "config:0-7,32-35", "umask": "config:8-15", "edge": "config:18",
                "cmask": "config:24-31", "ldlat": "config1:0-15", "far": "config3:4-7"}
CORE_EVENTS = {"mem-loads": "event=0xcd,umask=0x1,ldlat=3", "slots": "event=0x00,umask=0x4"}
UNCORE = {"cpumask": "0", "format/event": "config:0-7", "format/umask": "config:8-15",
          "events/cas_count_read": "event=0x04,umask=0x03", "events/cas_count_read.unit": "MiB",
          "events/cas_count_read.scale": "6.103515625e-5"}
CORE = {**{f"format/{name}": text for name, text in CORE_FORMATS.items()},
        **{f"events/{name}": text for name, text in CORE_EVENTS.items()}}
# The types are those of no real PMU, so that nothing is really counted.
MACHINES = {
    "server": {"cpu": {"type": "4", **CORE}, "uncore_imc_0": {"type": "900", **UNCORE},
               "uncore_imc_1": {"type": "901", **UNCORE}},
    "hybrid": {"cpu_core": {"type": "4", "cpus": "0", **CORE},
               "cpu_atom": {"type": "910", "cpus": "0", **CORE}},
}
EVENTS = {
    "server": """
        cycles cpu-cycles instructions:u branches:k branch-misses:uk cache-misses:h ref-cycles:G
        cache-references:H bus-cycles:I idle-cycles-frontend stalled-cycles-backend:D cycles:pp
        cycles:e cycles:uG cpu-clock task-clock faults minor-faults major-faults cs migrations
        alignment-faults emulation-faults cgroup-switches dummy cycles/period=1000/
        L1-dcache-load-misses L1-icache-prefetches LLC-store-misses dTLB-loads iTLB-load-misses
        branch-loads node-prefetch-misses l1d-miss L2-write-access Data-TLB-misses-store
        r1a8 r1a8:u cpu/r1a8/ cpu/r0x1a8/ cpu/config=0x1234,config1=5,config2=6/ cpu//
        cpu/event=0x3c,umask=1/ cpu/event=0x1c0,edge,cmask=010/k
        cpu/mem-loads/ cpu/mem-loads,cmask=3/ cpu/edge,mem-loads/ cpu/MEM-LOADS/ mem-loads
        mem-loads:u mem-loads/cmask=9/ cpu/event=mem-loads/ cpu/event=1,name=mine/
        cpu/instructions/ cpu/L1-dcache-loads/
        uncore_imc_1/cas_count_read/ uncore_imc/cas_count_read/ imc/event=1/ uncore_imc_*/event=2/
        cas_count_read
        mem:0x1000 mem:0x1000/8:w mem:4096:x mem:0x1000/2:rw:u mem:0x1000/name=mine/
        cycles,instructions {cpu-clock,faults}:u {cpu-clock:k,faults}:u g{cs,faults},cpu-clock
    """,
    "hybrid": "cpu_atom/event=0x3c/ cpu_core/mem-loads/u mem-loads",
}
FIELDS = ("type config config1 config2 config3 bp_type pinned exclusive exclude_user "
          "exclude_kernel exclude_hv exclude_idle exclude_host exclude_guest precise_ip").split()


@pytest.fixture(scope="module")
def sysfs(tmp_path_factory):
    roots = {}
    for machine, pmus in MACHINES.items():
        root = roots[machine] = tmp_path_factory.mktemp(machine)
        for pmu, files in pmus.items():
            for name, text in files.items():
                path = root / "bus/event_source/devices" / pmu / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text + "\n")
        (root / "devices").symlink_to("/sys/devices")
        (root / "kernel").symlink_to("/sys/kernel")
    return roots


def stat(tool, *arguments, **environment):
    return subprocess.run([tool, "stat", *arguments], capture_output=True, text=True,
                          env={**os.environ, **environment}).stderr


def attrs(text):
    """The attrs that -v printed. perf names some fields by their unions, and leaves out zeroes."""
    found = []
    for block in re.findall(r"^  type .*\n(?:  [a-z{].*\n)*", text, re.M):
        values = {name: int(value, 0) for name, value
                  in re.findall(r"^  (?:\{.*, )?(\w+)(?: \})? +(0x\w+|\d+)", block, re.M)}
        found.append({name: values[name] for name in FIELDS if values.get(name)})
    return found


def first_attempts(text):
    """perf probes the PMUs first, prints an attr for each retry, and then the outcome."""
    text = text.rpartition("Control descriptor is not initialized")[2]
    attempts = re.split(r"^(?=perf_event_attr:)", text, flags=re.M)
    retry = re.compile("switching off|decreasing precise|trying to fall back")
    return [attrs(attempt)[0] for before, attempt in zip(attempts, attempts[1:])
            if not retry.search(before)]


@pytest.mark.parametrize("machine,event", [(machine, event) for machine, events in EVENTS.items()
                                           for event in events.split()])
def test_an_event_gets_the_attr_that_perf_gives_it(perfx, perf, sysfs, machine, event):
    environment = {"SYSFS_PATH": str(sysfs[machine])}
    theirs = first_attempts(stat(perf, "-vv", "-e", event, "true", **environment))
    ours = attrs(stat(perfx, "-v", "-e", event, "true", **environment))
    assert theirs and sorted(ours, key=str) == sorted(theirs, key=str)


# perf would OR the two values of ldlat, and does not print config3.
@pytest.mark.parametrize("event,field,value", [("cpu/mem-loads,ldlat=30/", "config1", 30),
                                               ("cpu/ldlat=30,mem-loads/", "config1", 30),
                                               ("cpu/far=9/", "config3", 9 << 4)])
def test_a_term_has_the_value_given(perfx, sysfs, event, field, value):
    [attr] = attrs(stat(perfx, "-v", "-e", event, "true", SYSFS_PATH=str(sysfs["server"])))
    assert attr[field] == value


def test_a_generic_event_goes_to_each_kind_of_core(perfx, sysfs):
    # perf asks the real kernel before it does this. The layout is that of <linux/perf_event.h>.
    text = stat(perfx, "-v", "-e", "instructions", "true", SYSFS_PATH=str(sysfs["hybrid"]))
    assert [attr["config"] for attr in attrs(text)] == [910 << 32 | 1, 4 << 32 | 1]
    assert "cpu_atom/instructions/:" in text and "cpu_core/instructions/:" in text
    text = stat(perfx, "-v", "-e", "r1a8", "true", SYSFS_PATH=str(sysfs["hybrid"]))
    assert [(attr["type"], attr["config"]) for attr in attrs(text)] == [(910, 0x1a8), (4, 0x1a8)]


# The codes are those of Intel's Skylake event list.
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 has only this host's tables")
@pytest.mark.parametrize("event,code", [("inst_retired.any_p", 0x00c0),
                                        ("UOPS_ISSUED:ANY:u", 0x010e),
                                        ("skl::MEM_LOAD_RETIRED:L1_MISS", 0x08d1)])
def test_vendor_names(perfx, sysfs, event, code):
    text = stat(perfx, "-v", "-e", event, "true", SYSFS_PATH=str(sysfs["server"]),
                LIBPFM_FORCE_PMU="skl", PERF_CPUID="GenuineIntel-6-5E-3")
    [attr] = attrs(text)
    assert (attr["type"], attr["config"] & 0xffff) == (4, code)
    assert attr.get("exclude_kernel", 0) == event.endswith(":u")


def shape(text):
    """Which columns hold what, without the figures."""
    text = re.sub(r"[KMG]?/sec *", "/sec", text)
    # With -A, perf 6.12 adds the PMU to the name.
    text = re.sub(r" \[software\](?= )", lambda m: " " * len(m[0]), text).replace(" [software]", "")
    text = re.sub(r" *\d+(\.\d+)?", lambda m: f"<{len(m[1] or '')}>", text)
    return [line.rstrip() for line in text.splitlines()]


@pytest.mark.parametrize("options", ["", "-x,", "-x, -r 2", "-x; -a -A", "-a -A", "-C 0",
                                     "-x, --interval-print 1000", "--interval-print 1000"])
def test_the_layout_is_perfs(perfx, perf, options):
    if os.geteuid():
        pytest.skip("needs root")
    arguments = [*options.split(), "-e", "task-clock,faults", "sleep", "0.01"]
    ours, theirs = stat(perfx, *arguments), stat(perf, *arguments)
    assert shape(ours) == shape(theirs)
    assert ours.startswith(" ") == theirs.startswith(" ")


@pytest.mark.parametrize("options", ["", "-r 2", "--interval-print 1000"])
def test_json_has_perfs_members(perfx, perf, options):
    def members(tool):
        text = stat(tool, "-j", *options.split(), "-e", "task-clock,faults", "sleep", "0.01")
        return [[(name, type(value)) for name, value in json.loads(line).items()]
                for line in text.splitlines()]

    assert members(perfx) == members(perf) != []
