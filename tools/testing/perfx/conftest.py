# SPDX-License-Identifier: GPL-2.0
import concurrent.futures
import os

import pytest
from browser import Browser
from lib import cache, linux, userland
from lib.steps import JOBS
from profiles import Pprof


@pytest.fixture(scope="session")
def source():
    return linux.source()


@pytest.fixture(scope="session")
def perfx():
    return cache.BUILD / "perfx"


@pytest.fixture(scope="session")
def perf(source):
    return userland.upstream_perf(source)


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


def pytest_configure():
    os.environ["LC_ALL"] = "C"


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
