# SPDX-License-Identifier: GPL-2.0
"""arm64 stacks: made in the guest, and read on this machine."""

import array
from pathlib import Path

import guests
import pytest
from lib.arch import ARCHES
from stepping import chains_in, compiled, recording_of, steps_of, wrong_chains

pytestmark = pytest.mark.guest("arm64-stock")

MACHINE = "aarch64"
GCC = f"{ARCHES['arm64'].cross_compile}gcc"
BUILDS = {"gcc": (GCC, "-mbranch-protection=standard"),
          "omit": (GCC, "-fomit-frame-pointer"),
          "clang": ("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld")}


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    directory = tmp_path_factory.mktemp("arm64")
    compiled("stepper", directory / "stepper", GCC)
    compiled("known_stacks", directory / "known", GCC, "-fomit-frame-pointer", "-pthread")
    compiled("known_stacks", directory / "framed", GCC, "-pthread")
    for name, command in BUILDS.items():
        compiled("frame_shapes", directory / name, *command)
    done = guests.run("arm64-stock", f"""set -e; export HOME=/tmp
        for name in {' '.join(BUILDS)}; do ./stepper ./$name; done
        cp $(grep -ho '/.*\\.so.*' gcc.maps | sort -u) .
        perfx record -q -g -c 50000 -e cycles:u -o known.data ./known 3 plain signal thread
        perfx record -q --call-graph fp -c 50000 -e cycles:u -o framed.data ./framed 3 plain
        perfx archive -i known.data -o known.tar; perfx archive -i framed.data -o framed.tar
        """, share=directory)
    assert done.returncode == 0, done.stdout + done.stderr
    return directory


def here(share):
    return lambda path: str(share / Path(path).name)


@pytest.mark.parametrize("build", BUILDS)
def test_every_instruction_has_its_true_stack(share, build):
    steps = steps_of(share / build)
    chains = chains_in(recording_of(share / build, MACHINE, steps, here(share)))
    assert wrong_chains(chains, steps, MACHINE)[:2] == []


def test_signed_return_addresses(share):
    """The guest's kernel signs nothing, so the signatures are put in here."""
    def signed(step):
        calls = {caller + 1 for caller in step.callers if caller % 4 == 3}
        return step._replace(stack=array.array("Q", (
            word | 0x5b << 48 if word in calls else word for word in step.stack)))

    steps = [signed(step) for step in steps_of(share / "gcc")]
    assert any(word >> 48 == 0x5b for word in steps[-1].stack)
    chains = chains_in(recording_of(share / "gcc", MACHINE, steps, here(share)))
    assert wrong_chains(chains, steps, MACHINE)[:2] == []


def names_in(archive):
    return [[name for _, name in chain] for chain in chains_in(archive)]


def test_record_unwinds_without_frame_pointers(share):
    chains = names_in(share / "known.tar")
    spinning = [chain for chain in chains if chain[0] == "spin"]
    assert len(spinning) > 100 and all(chain[1:3] == ["middle", "outer"] for chain in spinning)
    assert sum("on_signal" in chain and chain[-1] == "_start" for chain in spinning) > 30
    assert not [chain for chain in chains if chain[-1].startswith("[unfinished")]


def test_frame_pointers_get_a_leafs_caller_from_the_link_register(share):
    spinning = [chain for chain in names_in(share / "framed.tar") if chain[0] == "spin"]
    assert len(spinning) > 30
    assert all(chain[:4] == ["spin", "middle", "outer", "main"] for chain in spinning)
