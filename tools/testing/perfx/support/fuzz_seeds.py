# SPDX-License-Identifier: GPL-2.0
"""fuzz_seeds.py FUZZER LARGEST: write its first inputs to corpus/FUZZER, and what it needs."""

import itertools
import random
import struct
import subprocess
import sys
from pathlib import Path

import allocation_data
import frame_data
import jitdump_data
import perf_data
import spe_data
import timed_data

# fuzz/recording.cpp picks a command by the input's size.
COMMANDS = 20
SHARED = Path(__file__).resolve().parents[5] / "shared"


def with_spe(order):
    rng = random.Random(1)
    recording = spe_data.SpeRecording(midrs={0: spe_data.N1, 1: spe_data.HIP12}, order=order)
    recording.comm(10, "traced")
    recording.mmap(10, 0, 1 << 47, "/dev/shm/all", shared=True, inode=(1, 2, 3, 0))
    recording.switch(2 * 10**9 + 5, (10, 10), (10, 11))
    for cpu in 0, 1:
        recording.trace(b"".join(
            spe_data.in_any_shape(rng, spe_data.random_fields(rng, 2 * 10**9 + i)
                                  | ({"tid": None} if i % 3 else {"phys": 0x1000 + 8 * cpu}))
            for i in range(20)), cpu)
    return recording


def recordings():
    for order in "<>":
        for kind in (None, perf_data.COMPRESSED, perf_data.COMPRESSED2):
            recording = perf_data.with_every_field(order, simd=True)
            if kind:
                recording.compress(kind)
            yield from (recording.file(), recording.pipe(), recording.file(finished=False))
        for has_index in (True, False):
            yield frame_data.in_frames(perf_data.with_shared_pages(order), 3, has_index).file()
        yield with_spe(order).compress().file()
        yield perf_data.with_shared_pages(order).file()
        yield from (made.file() for made in timed_data.small_recordings(order))
        yield allocation_data.with_every_span(order).file()
        yield jitdump_data.with_a_stored_dump(order).file()
        yield from (with_spe(order).file(), with_spe(order).pipe())
    for path in sorted(SHARED.glob("recordings/*/*")):
        if path.read_bytes().startswith(b"PERFILE2"):
            yield path.read_bytes()


def recording(largest):
    for seed in recordings():
        yield from (seed[:largest - COMMANDS] + bytes(extra) for extra in range(COMMANDS))


def spe(largest):
    rng = random.Random(1)
    for count in (1, 2, 3, 5, 10, 20, 70):
        for _ in range(8):
            fields = [spe_data.random_fields(rng, rng.choice((None, n))) for n in range(count)]
            # 0x21 0x00 aligns what follows.
            yield b"".join(spe_data.in_any_shape(rng, each) + b"\x21\0\0\0"[:rng.choice((0, 0, 4))]
                           for each in fields)[:largest]


def core(kind, cpus):
    return {"type": kind, "cpus": cpus, "format/event": "config:0-7,32-35",
            "format/umask": "config:8-15", "format/edge": "config:18",
            "format/ldlat": "config1:0-15", "events/cpu-cycles": "event=0x3c",
            "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", "events/slots": "event=0,umask=?",
            "format/odd": "config9:1", "events/broken": "event=,"}


def uncore(kind):
    return {"type": kind, "cpumask": "0,4", "format/event": "config:0-7",
            "format/devid": "config2:0-63", "events/reads": "event=4", "events/reads.unit": "MiB",
            "events/reads.scale": "6.1e-5", "events/reads.snapshot": "1"}


def spe_pmu(kind, cpus):
    return {"type": kind, "cpumask": cpus, "caps/min_interval": "1024",
            "format/ts_enable": "config:0", "format/pa_enable": "config:1",
            "format/load_filter": "config:33", "format/min_latency": "config2:0-11"}


PMUS = {"software": {"type": "1"}, "cpu_core": core("4", "0-3"), "cpu_atom": core("10", "4-7"),
        "uncore_imc_0": uncore("20"), "uncore_imc_1": uncore("21"), "amd_iommu_0": uncore("22"),
        "arm_spe_0": spe_pmu("30", "0-3"), "arm_spe_1": spe_pmu("31", "4-7")}
TRACEPOINTS = ("sched/sched_switch", "sched/sched_wakeup", "irq/irq_handler_entry",
               "ftrace/function")
EVENTS = """
    cycles cycles:ukhpp instructions:GH,branches:I,cs:DeW r1a8 r0x1a8:P L1-dcache-load-misses
    dTLB-stores:k duration_time,user_time,system_time cpu-clock/period=1000,name='a,b'/u
    {cycles,instructions}:S name{cs,cpu_core/cpu-cycles/,cpu_atom/r3c/,duration_time}:Wk
    cpu_core/event=0x1c0,umask=1,edge,ldlat=30/ppp cpu_*/mem-loads,freq=99/ cpu_core/slots,umask=4/
    cpu_core/event=cycles,config1=5/ cpu_atom/odd=1/ cpu_core/broken/ mem-loads/ldlat=9/ reads
    imc/reads/ {uncore_imc/event=1/,imc_0/reads/,cs} amd_iommu/devid=0xffffffffffffffff/
    arm_spe// arm_spe_0/load_filter=1,min_latency=9,period=5000/k sched:sched_switch sched:*:u
    *:*entry/call-graph=fp,max-stack=8/ ftrace:function/call-graph="fp,4"/ sched:sched_swich
    mem:0x1000 mem:0x1000/8:rw:u mem:4096:x/name=here/k cs/overwrite/ cs:R cylces cpu/event=1/
"""


def events(largest):
    files = {f"bus/event_source/devices/{pmu}/{name}": text
             for pmu, own in PMUS.items() for name, text in own.items()}
    files |= {f"kernel/tracing/events/{name}/id": str(n) for n, name in enumerate(TRACEPOINTS)}
    for name, text in files.items():
        Path("sysfs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("sysfs", name).write_text(text + "\n")
    return [text.encode() for text in EVENTS.split()]


INTERRUPTS = """\
           CPU0       CPU2
  0:         21          0   IO-APIC   2-edge      timer
  9:          0 4294967295   IO-APIC   9-fasteoi   acpi, ACPI:Ged
 34:      10234         77   PCI-MSIX-0000:00:03.0   1-edge      nvme0q1, 1-0048
NMI:          1          2   Non-maskable interrupts
LOC:     123456     654321   Local timer interrupts
IPI1:         5          6       Function call interrupts
ERR:          0
"""
SOFTIRQS = "    CPU0   CPU2\n     HI:   1   0\n  TIMER:   500   600\n NET_TX:   0   3\n"
CPUINFO = ("processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\n"
           "model name\t: A CPU\nstepping\t: 1\n\nprocessor\t: 1\n")
MEMINFO = "MemTotal:  24680448 kB\nMemFree:  1000 kB\nVmallocTotal:  4 kB\n"
ZONEINFO = "".join(f"Node {node}, zone   Normal\n  pages free     1\n        spanned  {pages}\n"
                   f"  start_pfn:           {start}\n"
                   for node, start, pages in ((0, 1, 4095), (0, 4096, 1044480), (1, 1044000, 9999)))
MAPS = """\
55d0c0a00000-55d0c0a21000 r-xp 00002000 fe:01 1234       /usr/bin/a b (deleted)
7f0000000000-7f0000004000 rw-s 00000000 00:18 7          /dev/shm/queue
7f0000010000-7f0000020000 rw-p 00000000 00:00 0
7f0000020000-7f0000030000 rw-p 00000000 00:00 0          [anon:arena]
"""
STATUS = "Name:\tirq/34-nvme\nTgid:\t7\nNSpid:\t7\t1\n"
KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81000040 t start
ffffffff81000080 W $x
ffffffff82000000 D jiffies
ffffffffc0001000 t ext4_read\t[ext4]
ffffffffc0001800 d ext4_ops\t[ext4]
ffffffffc0002000 t bpf_prog_6deef7357e7b4530\t[bpf]
ffffffffc0003000 T xfs_read\t[xfs]
"""
MODULES = "ext4 8192 1 - Live 0xffffffffc0001000 (E)\nxfs 4096 0 a,b, Live 0xffffffffc0003000\n"
NOTES = struct.pack("<III4s20s", 4, 20, 3, b"GNU", b"a" * 20)
KCORE = struct.pack("<32xQ14xHH6x", 64, 56, 3) + b"".join(
    struct.pack("<I12xQQ8xQ8x", 1, address, physical, size) for address, physical, size in (
        (0xffffffff81000000, 0, 1 << 24), (1 << 63, 2**64 - 1, 4096), (3 << 62, 2**64 - 1, 8192)))
# The files of each subject, in the order that fuzz/text.cpp gives.
TEXTS = [
    *(("interrupts", argument, INTERRUPTS, SOFTIRQS, "IPI", "3,0,4", "1") for argument in (
        "0-9,34:", "nvme*,ACPI:Ged,1-0048", "thread:irq/34-nvme,softirq:timer,LOC,vector:all",
        "all,IPI1", "nvme", "NMI")),
    ("lists", "0-3,8,10 - 12\n", "config1:0-7,32-35\n"),
    ("pmus", "4", "0-3", "config:0-7", "config:8-15", "config1:0-15", "event=0xcd,umask=1,ldlat=3",
     "2.5e-3", "MiB", "3", "8", "30", "0-3", "config:0", "config:1", "1024", "100000"),
    ("pmus", "4", "0-3", "config:0-7,32-35", "config:8-15", "", "event=?", "", "", "0"),
    *(("machine", info, MEMINFO, "0-1", "0-3", "0-1", "0x00000000410fd0c0", "0", "1", "0", "0-1",
       "0,1", "1", "32K") for info in (CPUINFO, "cpu\t: POWER9\n")),
    ("zones", ZONEINFO, "8000000"),
    ("processes", MAPS, STATUS, "7 (irq/34-a) b) S 2 0 0", "irq/34-nvme", "0 0 4294967295", "-1"),
    ("kernel", KALLSYMS, MODULES, "kernel/fs/ext4/ext-4.ko.xz: kernel/jbd2.ko\n/lib/x.ko:\n",
     MEMINFO, "6.12.0", NOTES, KCORE),
    ("jit", "1000 40 LazyCompile:*f a.js:1\n0x1020 0x100 g\r\n2000 0 h\n1000 8 reused\n", STATUS),
    ("devices", "pci@00:03.0", "0-7", "3", "0x1234", "0x11e8", "0x060400", "11", "-1"),
    ("tracepoints", b"\x02\0\x06\0\x03\0ab\0", "77", "name: entry\n", "field: u64 timestamp;",
     "# compressed entry header", '0xffffffff82000000 : "text"\n'),
]


def text(largest):
    for subject, *files in TEXTS:
        yield f"{subject}\n".encode() + b"\f".join(
            each if isinstance(each, bytes) else each.encode() for each in files)


# A function with a frame and a branch, and a PLT's head, for x86-64 and then for arm64.
CODE = ("55 4889e5 53 4883ec18 85ff 7405 e8eeffffff 488b5df8 c9 c3", "ff3502100000 ff2504100000",
        "3f2303d5 fd7bbea9 fd030091 400000b4 fcffff97 fd7bc2a8 bf2303d5 c0035fd6",
        "f07bbfa9 10000090 110a40f9 10420091 20021fd6")


def code(largest):
    return [bytes.fromhex(each) for each in CODE]


CALLS = """
__attribute__((noinline)) long leaf(long *n) { return *(volatile long *)n * 3; }
long realigned(long n) { _Alignas(64) long a[2], b[n]; return leaf(a) + leaf(b); }
long _start(long n) { return n ? realigned(n) + leaf(&n) : 0; }
"""


def stacks(largest):
    """Registers, a stack of addresses of code and of itself, and a small program."""
    rng, stack = random.Random(1), 0x7000
    for triplet, flags in itertools.product(("x86_64-linux-gnu", "aarch64-linux-gnu"), (
            "-O0", "-O2", "-O2 -g -gz -fno-asynchronous-unwind-tables -fno-unwind-tables")):
        subprocess.run([f"{triplet}-gcc", *flags.split(), "-nostdlib", "-static", "-xc", "-",
                        "-Wl,-n,--eh-frame-hdr,--build-id=none", "-o", "seed"],
                       input=CALLS, text=True, check=True)
        image = Path("seed").read_bytes()
        # The code follows the program headers.
        code = 0x10000 + 64 + 56 * image[56] + 15 & -16
        registers = [stack + 32] * 33
        registers[7], registers[31], registers[8], registers[32] = stack, stack, code, code
        registers[30] = code + 40
        words = [code + rng.randrange(160) if i % 2 else stack + 8 * i + 16 for i in range(64)]
        yield struct.pack("<97Q", *registers, *words) + image


def jitdump(largest):
    return (jitdump_data.with_every_record(order).data for order in "<>")


def main(fuzzer, largest):
    seeds = {"recording": recording, "spe": spe, "events": events, "text": text,
             "code": code, "stacks": stacks, "jitdump": jitdump}[fuzzer]
    corpus = Path("corpus", fuzzer)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(int(largest))):
        (corpus / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
