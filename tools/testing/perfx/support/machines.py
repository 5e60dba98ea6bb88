# SPDX-License-Identifier: GPL-2.0
"""The modelled machines: each PMU's files in sysfs, its generic events and its counters.

Each function takes a kernel's version and two CPUs, and returns the PMUs in the order in which the
kernel tries them. A hybrid machine has one of the CPUs for each kind of core.
"""

from pmu_drivers import CACHE, HARDWARE, IBS_SWFILT, RAW, Amd, Arm, Ibs, Intel, Spe

# By their config.
GENERIC = ["cpu-cycles", "instructions", "cache-references", "cache-misses",
           "branch-instructions", "branch-misses", "bus-cycles", "stalled-cycles-frontend",
           "stalled-cycles-backend", "ref-cycles"]
L1_LOADS, L1_LOAD_MISSES = (CACHE, 0), (CACHE, 1 << 16)


def generic(*codes):
    return {(HARDWARE, config): code for config, code in enumerate(codes) if code}


def x86_files(events, aliases):
    codes = {GENERIC[config]: code for (kind, config), code in events.items() if kind == HARDWARE}
    return {"format/event": "config:0-7", "format/umask": "config:8-15", "format/inv": "config:23",
            "format/cmask": "config:24-31", "perf_event_mux_interval_ms": "4",
            **{f"events/{name}": f"event={code & 0xff:#x},umask={code >> 8:#x}"
               + ",ldlat=3" * (name == "mem-loads") for name, code in {**codes, **aliases}.items()}}


def intel(name, kind, kernel, aliases, **more):
    events = {**generic(0x3c, 0xc0, 0x4f2e, 0x412e, 0xc4, 0xc5, 0x13c, 0, 0, 0x300),
              L1_LOADS: 0x81d0}
    files = {**x86_files(events, aliases), "format/ldlat": "config1:0-15", "caps/max_precise": "3"}
    return Intel(name, kind, kernel, files, generic=events, **more)


def fixed(general):
    return ((0xffff, 0xc0, {"instructions", *range(general)}),
            (0xffff, 0x3c, {"cycles", *range(general)}), (0xffff, 0x300, {"ref-cycles"}))


TOPDOWN = {f"topdown-{name}": 0x8000 + 0x100 * number for number, name in enumerate(
    "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound".split())}


def golden_cove(name, kernel, cpus=None):
    aliases = {"mem-loads": 0x01cd, "mem-stores": 0x02cd, "mem-loads-aux": 0x8203, "slots": 0x0400,
               **TOPDOWN}
    first_four = [*(set(range(0x01, 0x90)) - {0x2e, 0x3c}), *range(0xd0, 0xe0)]
    return intel(
        name, RAW, kernel, aliases, cpus=cpus, general_counters=8, has_one_precise_counter=True,
        pebs_constraints=((0xff, 0xc0, range(1, 8)), (0xffff, 0x01cd, range(1, 8))),
        constraints=(*fixed(8), (0xffff, 0x0400, {"slots"}), (0xffff, 0x02cd, {0}),
                     *((0xffff, code, {metric}) for metric, code in TOPDOWN.items()),
                     *((0xff, code, range(4)) for code in first_four)))


def skylake(kernel, cpus):
    # It has four general counters while SMT is on.
    return [intel("cpu", RAW, kernel, {"mem-loads": 0x01cd, "mem-stores": 0x82d0},
                  general_counters=4, constraints=fixed(4), pebs_constraints=((0, 0, range(4)),))]


def sapphire_rapids(kernel, cpus):
    return [golden_cove("cpu", kernel)]


def alder_lake(kernel, cpus):
    # Here the topdown events are ordinary ones.
    aliases = {"mem-loads": 0x05d0, "mem-stores": 0x06d0, "topdown-retiring": 0xc2,
               "topdown-bad-spec": 0x73, "topdown-fe-bound": 0x71, "topdown-be-bound": 0x74}
    return [golden_cove("cpu_core", kernel, {cpus[0]}),
            intel("cpu_atom", 900, kernel, aliases, cpus={cpus[1]}, general_counters=6,
                  has_one_precise_counter=True, constraints=fixed(6),
                  pebs_constraints=((0xffff, 0x05d0, range(2)),))]


def zen(kernel, ibs_files):
    ibs = Ibs("ibs_op", 901, kernel, {"format/cnt_ctl": "config:19", **ibs_files})
    if kernel >= IBS_SWFILT:
        ibs.files["format/swfilt"] = "config2:0"
    events = {**generic(0x76, 0xc0, 0xff60, 0x0964, 0xc2, 0xc3, 0, 0xa9), L1_LOADS: 0x40}
    files = {**x86_files(events, {}), "format/event": "config:0-7,32-35", "caps/max_precise": "0"}
    return [Amd("cpu", RAW, kernel, files, generic=events, ibs=ibs), ibs]


def zen_3(kernel, cpus):
    return zen(kernel, {})


def zen_4(kernel, cpus):
    return zen(kernel, {"format/l3missonly": "config:16", "caps/zen4_ibs_extensions": "1"})


ARM_EVENTS = {"cpu_cycles": 0x11, "inst_retired": 0x08, "l1d_cache": 0x04, "l1d_cache_refill": 0x03,
              "br_retired": 0x21, "br_mis_pred": 0x10, "bus_cycles": 0x1d, "stall_frontend": 0x23,
              "stall_backend": 0x24}


def arm(name, kind, kernel, cpus):
    files = {"format/event": "config:0-15",
             **{f"events/{alias}": f"event={code:#06x}" for alias, code in ARM_EVENTS.items()}}
    events = {**generic(*ARM_EVENTS.values()), L1_LOADS: 0x04, L1_LOAD_MISSES: 0x03}
    return Arm(name, kind, kernel, files, set(cpus), events)


def graviton(kernel, cpus):
    """A whole machine. A virtual one shows no SPE."""
    terms = {"ts_enable": "config:0", "pa_enable": "config:1", "pct_enable": "config:2",
             "jitter": "config:16", "branch_filter": "config:32", "load_filter": "config:33",
             "store_filter": "config:34", "event_filter": "config1:0-63",
             "min_latency": "config2:0-11"}
    files = {"caps/min_interval": "1024",
             **{f"format/{term}": bits for term, bits in terms.items()}}
    return [arm("armv8_pmuv3_0", 900, kernel, cpus),
            Spe("arm_spe_0", 901, kernel, files, set(cpus))]


def big_little(kernel, cpus):
    return [arm("armv8_cortex_a55", 900, kernel, cpus[:1]),
            arm("armv8_cortex_a76", 901, kernel, cpus[1:])]


def x86_cpu(vendor, family, model):
    return f"cpu:type:x86,ven{vendor:04X}fam{family:04X}mod{model:04X}:feature:,0000"


ARM_CPU = "cpu:type:aarch64:feature:,0000"
# By the manual's name: the PMUs, and the CPU's modalias.
MACHINES = {
    "Skylake": (skylake, x86_cpu(0, 6, 0x55)),
    "Sapphire Rapids": (sapphire_rapids, x86_cpu(0, 6, 0x8f)),
    "Alder Lake": (alder_lake, x86_cpu(0, 6, 0x97)),
    "Zen 3": (zen_3, x86_cpu(2, 0x19, 0x01)),
    "Zen 4": (zen_4, x86_cpu(2, 0x19, 0x11)),
    "Graviton": (graviton, ARM_CPU),
    "big.LITTLE": (big_little, ARM_CPU),
}
