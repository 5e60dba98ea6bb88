# SPDX-License-Identifier: GPL-2.0
"""arm64's data addresses from registers. QEMU shows no stalls, so only addresses are checked."""

import csv
from pathlib import Path

import access_witness
import guests
import pytest
from build import PERFX
from lib.arch import ARCHES
from stepping import compiled

pytestmark = pytest.mark.guest("arm64")

GCC = f"{ARCHES['arm64'].cross_compile}gcc"


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    directory = tmp_path_factory.mktemp("accesses")
    compiled("burst_stepper", directory / "stepper", GCC)
    compiled("access_shapes", directory / "shapes", GCC, "-pthread")
    done = guests.run("arm64", """set -e; export HOME=/tmp
        ./stepper shapes 1 6000 0 ./shapes stepped
        cp $(grep -ho '/.*\\.so.*' shapes.maps | sort -u) .
        report="perfx mem report -i /tmp/data --format csv -s"
        perfx mem record -q -U -F 10000 -o /tmp/data sh -c 'sleep 0.1 | ./shapes jit' >/dev/null
        $report symbol_daddr,access,certainty >jit.csv
        perfx mem record -q -K -p -e cpu-clock -F 20000 -o /tmp/data \\
            dd if=/dev/zero of=/dev/null bs=1 count=20000
        $report data_kind,certainty,phys_page >kernel.csv
        """, share=directory)
    assert done.returncode == 0, done.stdout + done.stderr
    return directory


def rows_in(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_addresses_against_single_stepping(share):
    counts, wrong = access_witness.judge(PERFX, share / "shapes", access_witness.Arm64(),
                                         lambda path: str(share / Path(path).name))
    assert len(wrong) <= counts["exact", True] / 1000, wrong
    assert counts["exact", True] > 0.8 * counts["accesses"] > 800
    assert counts["next", True] >= 90 and counts["next", False] < 10


def test_code_that_no_file_has(share):
    [row] = [row for row in rows_in(share / "jit.csv") if row["access"] == "atomic 4"
             and int(row["samples"]) > 10]
    assert row["symbol_daddr"].startswith("count") and row["certainty"] == "exact"


def test_the_kernel_s_code_is_read_from_its_memory(share):
    """This kernel has a task's stack and its other structures in the direct map."""
    exact = [row for row in rows_in(share / "kernel.csv") if row["certainty"] == "exact"]
    assert sum(int(row["samples"]) for row in exact if row["data_kind"] == "direct map") > 20
    assert "" not in {row["data_kind"] for row in exact}
    assert all(row["phys_page"] for row in exact if row["data_kind"] == "direct map")
