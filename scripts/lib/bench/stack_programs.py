# SPDX-License-Identifier: GPL-2.0
"""Real programs without frame pointers, for the benchmark of stacks."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from lib import cache, debian
from lib.bench.timing import SHARED
from lib.steps import Step, output

WORDS = SHARED / "workloads/words.cpp"
PYTHON = """
import decimal, json, re, sys, zlib
for n in range(int(sys.argv[1]) * 1000):
    text = json.dumps(json.loads(json.dumps([n, {"a": str(decimal.Decimal(n) / 7)}])))
    zlib.crc32(re.sub("[0-9]+", "x", text).encode())
"""
RUST = """
use std::collections::BTreeMap;
fn count(seed: u64) -> usize {
    let mut counts = BTreeMap::new();
    for i in 0..2_000_000u64 {
        *counts.entry(format!("k{}", (i * 2654435761 + seed) % 50000)).or_insert(0u64) += i;
    }
    counts.len()
}
fn main() {
    let other = std::thread::spawn(|| count(1));
    println!("{}", count(0) + other.join().unwrap());
}
"""
# Debian's redis-server is a link to that program of redis-tools, which installs no service.
REDIS = """
ln -sf "$(command -v redis-check-rdb)" redis-server
{ until [ -S redis.socket ]; do sleep 0.1; done
  redis-benchmark -s redis.socket -n 10000 -P 16 -q; redis-cli -s redis.socket shutdown nosave; } &
exec ./redis-server --port 0 --unixsocket redis.socket --save ''
"""


@dataclass(frozen=True)
class Workload:
    name: str
    # It runs in the directory where it was built.
    command: list[str]
    # For `record`.
    options: tuple[str, ...] = ()


def build(directory: Path) -> list[Workload]:
    (directory / "script.py").write_text(PYTHON)
    (directory / "counts.rs").write_text(RUST)
    workloads = [Workload("python3", ["/usr/bin/python3", "script.py", "150"]),
                 Workload("redis-server", ["sh", "-c", REDIS], ("--no-inherit",))]
    with Step("building the programs") as step:
        for name, compiler in ("GCC", "g++"), ("Clang", "clang++"):
            step.run([compiler, "-O2", "-g", WORDS, "-o", f"words-{name}"], cwd=directory)
            workloads.append(Workload(f"words, {name}", [f"./words-{name}", "100"]))
        if shutil.which("rustc"):
            step.run(["rustc", "-O", "-g", "counts.rs"], cwd=directory)
            workloads.append(Workload("Rust", ["./counts"]))
    return workloads


def java_with_dwarf() -> Path:
    """Debian's JVM, with the DWARF of libjvm.so beside it, where both tools look."""
    def download(into: Path) -> None:
        with Step("downloading a JVM and its DWARF") as step:
            debian.unpack(step, ["openjdk-17-jre-headless", "openjdk-17-dbg"],
                          output(["dpkg", "--print-architecture"]).strip(), into)
        library = next(into.glob("usr/lib/jvm/java-17-*/lib/server/libjvm.so"))
        notes = subprocess.check_output(["readelf", "-n", library], text=True)
        build_id = notes.split("Build ID: ")[1].split()[0]
        shutil.move(into / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug",
                    library.with_suffix(".debuginfo"))
        shutil.rmtree(into / "usr/lib/debug")

    return next(cache.entry("downloads", "jvm", download).glob("usr/lib/jvm/java-17-*/bin/java"))
