# SPDX-License-Identifier: GPL-2.0
"""Fixtures, the choice of one part's tests, and the summary."""

import collections
import concurrent.futures
import json
import os
import tempfile
from pathlib import Path

import guests
import pytest
import reuse
from browser import Browser
from build import PART, PERFX
from lib.guest import kernel, userland
from lib.series import linux
from lib.steps import JOBS
from profiles import Pprof
from reading import Program
from recorder import WORKLOAD

# These run again under each sanitizer.
SANITIZED = ("read/", "host/", "project/test_unit.py")


@pytest.fixture(scope="session")
def source():
    return linux.source()


@pytest.fixture(scope="session")
def perfx():
    return PERFX


@pytest.fixture(scope="session")
def perf(source):
    return userland.upstream_perf(source)


@pytest.fixture(scope="session")
def work(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("work") / "work", WORKLOAD, "-pthread").path


@pytest.fixture(scope="session")
def pprof(tmp_path_factory):
    return Pprof(tmp_path_factory.mktemp("profiles"))


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as one:
        yield one


@pytest.fixture(scope="session")
def pool():
    with concurrent.futures.ThreadPoolExecutor(JOBS) as executor:
        yield executor
        executor.shutdown(cancel_futures=True)


@pytest.fixture(scope="session", autouse=True)
def own_build_id_cache(tmp_path_factory):
    os.environ["PERF_BUILDID_DIR"] = str(tmp_path_factory.mktemp("build-ids"))


@pytest.fixture(scope="session")
def sanitizer_logs():
    """Where the sanitizers report, so that a test that expects a failure cannot hide a finding."""
    with tempfile.TemporaryDirectory() as directory:
        # Some tests run the tool as nobody.
        os.chmod(directory, 0o777)
        # The tool itself catches the faults of libtraceevent.
        common = f"log_path={directory}/log:handle_segv=0:handle_sigbus=0:handle_sigfpe=0"
        # That library leaks on a damaged format, and libpci where udev has no hardware database.
        Path(directory, "suppressed").write_text("leak:libtraceevent\nleak:udev_new\n")
        os.environ.update(ASAN_OPTIONS=common, TSAN_OPTIONS=common, UBSAN_OPTIONS=common,
                          LSAN_OPTIONS=f"suppressions={directory}/suppressed:print_suppressions=0")
        yield Path(directory)


@pytest.fixture(autouse=bool(PART.sanitizers))
def no_sanitizer_finding(sanitizer_logs):
    yield
    logs = {path: path.read_text(errors="replace") for path in sanitizer_logs.glob("log.*")}
    for path in logs:
        path.unlink()
    assert not any(logs.values()), "\n".join(logs.values())


def guests_of(item):
    return [name for mark in item.iter_markers("guest") for name in mark.args]


@pytest.fixture(scope="session", autouse=True)
def only_this_part_s_kernels(request):
    """A test that lacks its guest mark would otherwise make `make test` build another kernel."""
    allowed = {guests.kernel_of(guests.named(name))[:2]
               for item in request.session.items for name in guests_of(item)}
    image = kernel.image

    def checked(source, arch, flavour):
        assert (arch.name, flavour) in allowed, "mark the test with the guests that it boots"
        return image(source, arch, flavour)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel, "image", checked)
        yield


def is_in_this_part(item):
    if not PART.sanitizers:
        part = guests.part_of(guests_of(item))
        is_slow = part.name == "quick" and item.get_closest_marker("slow")
        return PART.name == ("slow" if is_slow else part.name)
    return (str(item.path.relative_to(Path(__file__).parent)).startswith(SANITIZED)
            and not guests_of(item)
            and not any(mark.kwargs.get("part", PART.name) == PART.name
                        for mark in item.iter_markers("unsanitized")))


def pytest_addoption(parser):
    parser.addoption("--summary", type=Path, help="write the number of each outcome to this file")


def pytest_configure():
    os.environ.update(LC_ALL="C", PERF_CONFIG="/dev/null")
    # No test may reach the servers that the user has named.
    for name in [name for name in os.environ if name.startswith("DEBUGINFOD_")]:
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_in_this_part(item)])
    # The guests take longest, so they start first.
    items[:] = sorted(filter(is_in_this_part, items), key=lambda item: not guests_of(item))
    # Tests that share a boot have to run in one process.
    for item in items:
        if (names := guests_of(item)) and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("+".join([item.path.stem, *names])))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item):
    while reuse.NOTES:
        item.user_properties.append(("reused", reuse.NOTES.pop()))


def pytest_terminal_summary(terminalreporter, config):
    stats = terminalreporter.stats
    counts = {outcome: len(stats.get(outcome, [])) for outcome in ("passed", "failed", "skipped")}
    counts["failed"] += len(stats.get("error", []))
    if config.option.summary:
        config.option.summary.write_text(json.dumps(counts))
    reused = collections.Counter(
        what for outcome in counts for report in stats.get(outcome, [])
        for name, what in getattr(report, "user_properties", []) if name == "reused")
    if reused:
        terminalreporter.section("reused from the cache; FRESH=1 runs them again")
        for what, count in sorted(reused.items()):
            terminalreporter.line(what + f" ({count} results)" * (count > 1))
