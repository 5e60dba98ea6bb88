# SPDX-License-Identifier: GPL-2.0
"""Random calls on the ABI, on the debug kernel with four CPUs: see abistress.c.

The guest's own checks catch warnings and hangs. This adds leaks, and exactness afterwards.
"""

import re
import tempfile
import threading
from pathlib import Path

from lib.arch import Arch
from lib.guest import machine
from lib.steps import Failure

CPUS = 4
# A short run first, so that what is allocated once is not taken for a leak.
WARM_UP_SECONDS = 20
# For the boot, the calls that are under way, and the selftests.
GRACE_SECONDS = 900
# The objects by which a cache can differ between two idle moments.
SLAB_NOISE = 32
SELFTESTS = ("irq_abi", "irq_count", "overhead_totals")

# Shrinking a cache takes its objects out of KASAN's quarantine. Areas of vmalloc space are freed
# lazily, so only those in use are counted.
SCRIPT = f"""
set -e
memory() {{
    sleep 5; echo 3 >/proc/sys/vm/drop_caches; sleep 1
    for cache in /sys/kernel/slab/*/shrink; do echo 1 >$cache; done
    sleep 1; grep -v ^vmap_area /proc/slabinfo >$1
    echo vmalloc $(grep -vc unpurged /proc/vmallocinfo) >>$1
}}
run() {{ touch start-$1; abistress $1 stop-$1 >calls; }}
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
run 0; memory before
run $SEED; memory after
for cpu in /sys/devices/system/cpu/cpu[1-9]; do echo 0 >$cpu/online; done
for test in {' '.join(SELFTESTS)}; do $test >>selftests 2>&1 || true; done
"""


def _stop_runs(share: Path, seconds_of: dict[int, float], over: threading.Event) -> None:
    """By this machine's clock: the arm64 guest's counts instructions."""
    for seed, seconds in seconds_of.items():
        while not (share / f"start-{seed}").exists():
            if over.wait(0.2):
                return
        over.wait(seconds)
        (share / f"stop-{seed}").touch()


def _numbers(path: Path, column: int) -> dict[str, int]:
    rows = (line.split() for line in path.read_text().splitlines())
    return {row[0]: int(row[column]) for row in rows if row[1].isdigit()}


def leaks(before: dict[str, int], after: dict[str, int]) -> dict[str, int]:
    """No event at all may stay behind."""
    growth = {name: count - before.get(name, 0) for name, count in after.items()}
    return {name: more for name, more in growth.items()
            if more > (0 if name == "perf_event" else SLAB_NOISE)}


def run(arch: Arch, minutes: float, seed: int) -> str:
    with tempfile.TemporaryDirectory() as directory:
        share, over = Path(directory), threading.Event()
        timer = threading.Thread(target=_stop_runs,
                                 args=(share, {0: WARM_UP_SECONDS, seed: 60 * minutes}, over))
        timer.start()
        try:
            # With red zones no CPU keeps a slab to itself, whose objects would all count as used.
            guest = machine.Guest(arch, "debug", cpus=CPUS, share=share,
                                  kernel_options="slab_debug=Z")
            done = machine.capture(guest, f"SEED={seed}{SCRIPT}",
                                   timeout=WARM_UP_SECONDS + 60 * minutes + GRACE_SECONDS)
        finally:
            over.set()
            timer.join()
        if done.returncode:
            raise Failure(f"the stress on {arch.name} failed:\n{done.stdout}{done.stderr}")
        made, succeeded = _numbers(share / "calls", 1), _numbers(share / "calls", 2)
        before, after = _numbers(share / "before", 1), _numbers(share / "after", 1)
        selftests = (share / "selftests").read_text()

    if idle := [name for name, count in succeeded.items() if not count]:
        raise Failure(f"on {arch.name}, these never succeeded: {', '.join(idle)}", "give it longer")
    if leaked := leaks(before, after):
        raise Failure(f"on {arch.name} with seed {seed}, these objects leaked: {leaked}")
    passed = re.findall(r"^ok \d+ \S+$", selftests, re.M)
    if len(re.findall(r"^# PASSED", selftests, re.M)) != len(SELFTESTS) or not passed:
        raise Failure(f"on {arch.name}, the selftests fail after the stress:\n{selftests}")

    around = {name: succeeded.pop(name) for name in ("storm", "interrupts", "hotplug", "rebind")}
    opened = sum(succeeded[name] for name in ("open_bound", "open_plain", "join_group"))
    most = max(count - before.get(name, 0) for name, count in after.items())
    return (f"{arch.name}, {minutes:g} minutes, seed {seed}: "
            f"{sum(made[name] for name in succeeded):,} calls, {opened:,} events, "
            f"{around['interrupts']:,} interrupts, {around['hotplug']:,} hotplugs, "
            f"{around['rebind']:,} unbinds.\n"
            f"  No warning; no slab cache grew by more than {most} objects; "
            f"{len(passed)} selftests pass afterwards.")
