# SPDX-License-Identifier: GPL-2.0
"""How much the reading commands recover from a damaged recording, beside upstream perf."""

from pathlib import Path

from lib.bench import damage
from lib.bench.timing import SHARED, verdict

DAMAGE_TRIALS = 100


def show(perfx: Path, perf: Path) -> None:
    if not SHARED.is_dir():
        print(f"\nRecovery is measured on the recordings in {SHARED}.")
        return
    paths = damage.recordings(SHARED)
    ours = damage.recovery(perfx, paths, DAMAGE_TRIALS)
    print(f"\nOne zeroed block of {damage.BLOCK} bytes, {DAMAGE_TRIALS} times in each of "
          f"{len(paths)} real recordings\n")
    print(f"  perfx recovers {ours.recovered} of {ours.untouched} untouched samples, and prints "
          f"{ours.altered} altered ones. Target: 99%: "
          f"{verdict(ours.recovered >= 0.99 * ours.untouched)}")
    theirs = damage.recovery(perf, paths, DAMAGE_TRIALS // 20)
    print(f"  perf recovers {theirs.recovered / theirs.untouched:.1%}, in fewer trials.")
