# SPDX-License-Identifier: GPL-2.0
"""What the tests of the recorder share."""

import contextlib
import os
import re
import subprocess
import time

import pytest
from build import PERFX
from reading import report, run

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

WORKLOAD = """
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>
// Each call is exactly `pages` page faults.
extern "C" __attribute__((noinline)) void touch(long pages) {
    auto* at = (volatile char*)mmap(0, pages * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void*)at, pages * 4096, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++) at[i * 4096] = 1;
    munmap((void*)at, pages * 4096);
}
extern "C" __attribute__((noinline)) void outer(long pages) { touch(pages); asm(""); }
// The arguments are steps: a number of pages, or one of these words.
int main(int count, char** words) {
    touch(0);
    for (int i = 1; i < count; i++) {
        const std::string step = words[i];
        if (step == "say") printf("%d\\n", getpid()), fflush(stdout);
        else if (step == "wait") getchar();
        else if (step == "name") pthread_setname_np(pthread_self(), words[++i]);
        else if (step == "thread") std::thread(outer, atol(words[++i])).join();
        else if (step == "idlers") for (int n = atoi(words[++i]); n--;) std::thread(pause).detach();
        else if (step == "forever") for (;;) outer(100);
        else outer(atol(words[i]));
    }
}
"""
FAULTS = ("-e", "minor-faults", "-c", "1")


def record(directory, *arguments, **options):
    return run("record", *arguments, cwd=directory, **options)


def touches(path=None, *filters, **options):
    tables = report("-s", "sym", "--no-children", *["-i", path] * bool(path), *filters,
                    **options)["tables"]
    return sum(row["samples"] for table in tables[:1] for row in table["rows"]
               if row["sym"] == "touch")


def upstream(perf, directory, *arguments, **options):
    done = run(*arguments, program=perf, cwd=directory, **options)
    assert not re.search("(?i)warning|fail|error|invalid|corrupt", done.err), done.err
    return done.out


def samples_said(done):
    return int(re.search(r"\((\d+) samples", done.err)[1])


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes for its streams, which does not outlive the block."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, start_new_session=True,
                          **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def recording(directory, *arguments, env=None):
    return started(PERFX, "record", *arguments, cwd=directory,
                   env={**os.environ, **(env or {})})


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
