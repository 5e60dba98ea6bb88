# SPDX-License-Identifier: GPL-2.0
"""Builds the libFuzzer targets of tools/perfx/fuzz/, and runs one after the other."""

import re
import resource
import sys
from pathlib import Path
from typing import Sequence

from lib.cache import BUILD, CACHE, REPO
from lib.steps import JOBS, Failure, Step, run_main

# The size of each one's largest input.
FUZZERS = {"spe": 1024, "events": 256, "code": 512, "stacks": 8192, "text": 2048,
           "jitdump": 2048, "recording": 16384}
# A large quarantine makes each fork slow.
ASAN_OPTIONS = "quarantine_size_mb=8:malloc_context_size=2"
# libtraceevent leaks on a damaged format, and libpci a few bytes for a device that it cannot name.
LEAKS_ARE_EXPECTED = ("recording", "text")


def build(directory: Path, names: Sequence[str]) -> None:
    with Step("building the fuzzers") as step:
        step.run([REPO / "scripts/install-deps", "fuzz"])
        step.run(["make", "configure", f"O={directory}", "FUZZ=1"], REPO)
        step.run(["cmake", "--build", directory / "objects", "--parallel", str(JOBS), "--target",
                  *(f"fuzz_{name}" for name in names)],
                 env={"CCACHE_BASEDIR": str(REPO), "CCACHE_DIR": str(CACHE / "ccache")})


def _cpu_minutes() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) / 60


def fuzz(directory: Path, name: str, minutes: float) -> str:
    """Goes on from the corpus that earlier runs left in @directory."""
    leaks = int(name not in LEAKS_ARE_EXPECTED)
    with Step(f"fuzzing {name}") as step:
        step.run([sys.executable, "-B", REPO / "tools/testing/perfx/support/fuzz_seeds.py", name,
                  str(FUZZERS[name])], directory)
        before = _cpu_minutes()
        try:
            # To libFuzzer, 0 seconds is no limit. Left alone, it would dwell on slow inputs.
            step.run([f"./fuzz_{name}", f"corpus/{name}", f"-artifact_prefix={name}-",
                      f"-max_total_time={max(1, round(minutes * 60))}", f"-max_len={FUZZERS[name]}",
                      "-timeout=30", "-malloc_limit_mb=512", f"-detect_leaks={leaks}",
                      "-entropic_scale_per_exec_time=1", "-close_fd_mask=3"], directory,
                     {"ASAN_OPTIONS": f"{ASAN_OPTIONS}:detect_leaks={leaks}"})
        except Failure as failure:
            raise Failure(f"{failure}\n  to repeat it: cd {directory}; ./fuzz_{name} "
                          f"{''.join(re.findall('Test unit written to (.*)', step.text())[-1:])}"
                          ) from None
        log = step.text()
    seeded = re.search(r"INITED cov: (\d+)", log)
    done = re.search(r"#(\d+)\s+DONE +cov: (\d+)", log)
    if not seeded or not done:
        raise Failure(f"fuzz_{name} ended without its figures:\n{log[-2000:]}")
    return (f"{name}: {int(done[1]):,} inputs in {minutes:g} minutes "
            f"({_cpu_minutes() - before:.1f} of CPU), no fault; {int(done[2]):,} edges covered, "
            f"{int(seeded[1]):,} at the start")


def run(minutes: float, names: Sequence[str] = (), directory: Path = BUILD / "fuzz") -> str:
    """@minutes is for each fuzzer."""
    if unknown := set(names) - set(FUZZERS):
        raise Failure(f"there is no fuzzer {min(unknown)}", f"choose among {', '.join(FUZZERS)}")
    names = names or list(FUZZERS)
    build(directory, names)
    return "\n".join(fuzz(directory, name, minutes) for name in names)


def _main() -> int:
    directory, minutes, *names = sys.argv[1:]
    print(run(float(minutes), names, Path(directory).resolve()))
    return 0


if __name__ == "__main__":
    run_main(_main)
