# SPDX-License-Identifier: GPL-2.0
"""`doctor --test` on this machine: its checks pass, and each fails if its truth is falsified."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from build import PERFX
from reading import run
from recorder import eventually, needs_root, started

TEST = ("doctor", "--format", "json", "--test")


def checks_of(done):
    return json.loads(done.out)["checks"]


def wrong_figures(checks):
    return {(check["name"], figure["name"]): figure
            for check in checks for figure in check["figures"] if not figure["holds"]}


def in_namespaces(setup, *arguments, **options):
    done = run("-mu", "sh", "-ec", f'{setup}; exec "$0" "$@"', PERFX, *arguments,
               program="unshare", status=None, **options)
    if "unshare:" in done.err:
        pytest.skip("needs mount and UTS namespaces")
    return done


@pytest.fixture(scope="module")
def falsely(tmp_path_factory):
    library = tmp_path_factory.mktemp("false") / "false_kernel.so"
    subprocess.check_call(["cc", "-shared", "-fPIC", "-o", library,
                           Path(__file__).parents[1] / "support/false_kernel.c"])
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return lambda falsehood: {"LD_PRELOAD": str(library), "FALSEHOOD": falsehood,
                              "ASAN_OPTIONS": sanitizer}


@needs_root
def test_it_passes_here_and_leaves_nothing_behind(tmp_path):
    places = {name: str(tmp_path) for name in ("HOME", "TMPDIR", "PERF_BUILDID_DIR")}
    done = run(*TEST, cwd=tmp_path, env=places, status=None)
    assert done.returncode == 0, done.out
    assert done.err == "" and not list(tmp_path.iterdir())

    report = json.loads(done.out)
    assert report["kernel"] == os.uname().release
    cpuinfo = Path("/proc/cpuinfo").read_text()
    if model := re.search(r"model name\s*: (.*)", cpuinfo) if "vendor_id" in cpuinfo else None:
        assert report["cpu"].startswith(model[1].strip())
        assert (report["hypervisor"] != "none") == (" hypervisor" in cpuinfo)

    checks = report["checks"]
    assert {check["name"] for check in checks if check["status"] == "passed"} >= {
        "page-faults", "cpu-time", "handler-calls", "data-addresses", "physical-addresses"}
    assert {check["name"] for check in checks} >= {"instructions", "branches", "data-levels",
                                                   "iommu-rows"}
    for check in checks:
        assert (check["status"] == "skipped") == bool(check["reason"]) == (not check["figures"])


@needs_root
@pytest.mark.parametrize("falsehood,group,check,figure", [
    ("kept-pages", "counts", "page-faults", "page faults"),
    ("fast-clock", "counts", "cpu-time", "microseconds of task-clock"),
    ("next-frame", "memory", "physical-addresses", "right in small pages"),
    ("early-touch", "memory", "data-addresses", "small pages with a sample")])
def test_a_false_truth_fails_its_check_alone(falsely, falsehood, group, check, figure):
    checks = checks_of(run(*TEST, group, env=falsely(falsehood), status=None))
    if falsehood == "early-touch" and checks[0]["method"] != "page faults":
        pytest.skip("this machine samples loads and stores")
    assert (check, figure) in wrong_figures(checks)
    assert {each["name"] for each in checks if each["status"] == "failed"} == {check}


@needs_root
def test_every_method_disagrees_with_a_proc_that_stands_still(tmp_path):
    done = in_namespaces("for name in softirqs interrupts; do cat /proc/$name >$name; "
                         "mount --bind $name /proc/$name; done", *TEST, "handlers", cwd=tmp_path)
    ran = [check for check in checks_of(done) if check["status"] != "skipped"]
    assert ran and done.returncode == 1
    for check in ran:
        # The check takes the busiest source of each kind, which need not be its own NET_RX.
        calls = [figure for figure in check["figures"] if figure["name"].startswith("calls of ")]
        assert calls and all(not each["holds"] and each["least"] == 0 for each in calls), check
        assert max(each["measured"] for each in calls) >= 100


@needs_root
def test_hardware_that_gives_no_addresses_fails(falsely, tmp_path):
    """This IBS is the kernel's CPU clock under another name."""
    pmus = tmp_path / "bus/event_source/devices"
    (pmus / "ibs_op").mkdir(parents=True)
    (pmus / "ibs_op/type").write_text("900\n")
    (tmp_path / "devices").symlink_to("/sys/devices")
    done = run("doctor", "--test", "memory", status=1,
               env={"SYSFS_PATH": str(tmp_path), **falsely("clock-as-pmu")})
    assert re.findall(r"^FAILED +(\w+ \w+).* \(AMD IBS", done.out, re.M) == [
        "Data addresses", "Cache levels", "Physical addresses"]
    assert "WRONG: samples of flushed loads: 0, expected at least 20\n" in done.out
    assert done.out.endswith("\n0 passed, 3 failed, 0 skipped\n")


@needs_root
def test_a_user_gets_reasons_and_is_not_named():
    with tempfile.TemporaryDirectory() as directory:
        shutil.chown(directory, "nobody")
        done = in_namespaces(
            f"hostname db7.example.org; cp $0 {directory}; cd {directory}; "
            'exec setpriv --reuid=nobody --clear-groups ./perfx "$@"', "doctor", "--test")
        assert os.listdir(directory) == ["perfx"]
    assert done.returncode == 0, done.out + done.err
    assert re.search(r"^passed +Handlers' calls", done.out, re.M)
    assert re.search(r"^skipped +Physical addresses.*\n +\w", done.out, re.M)
    assert not re.search(rf"db7|nobody|65534|{directory}", done.out)


def commands_in(session):
    """A zombie has no command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if os.getsid(int(path.parent.name)) == session:
                found.append(path.read_text().replace("\0", " ").strip())
    return list(filter(None, found))


@needs_root
def test_a_signal_ends_the_command_and_its_workload(falsely):
    with started(PERFX, *TEST, "counts", env={**os.environ, **falsely("hang")}) as doctor:
        eventually(lambda: "/proc/self/exe test-workload faults 20000" in commands_in(doctor.pid))
        doctor.terminate()
        assert doctor.wait() == -signal.SIGTERM
        eventually(lambda: not commands_in(doctor.pid))


def test_bad_usage():
    assert "choose all, counts" in run("doctor", "--test=cache", status=2).err
    assert "doctor --test" in run("test-workload", "loop", "1", status=2).err
