# SPDX-License-Identifier: GPL-2.0
"""-p on a process that is busy starting threads."""

import os

import pytest
from build import PERFX
from reading import Program, run, tally
from recorder import go_on, needs_root, started

pytestmark = needs_root

# It starts threads from two threads until a line comes. After another, each makes one call.
SPAWNER = """
#include <atomic>
#include <cstdio>
#include <semaphore.h>
#include <thread>
#include <unistd.h>
int main() {
    static sem_t go, done;
    static std::atomic<int> count, has_stopped;
    const auto spawn = [] {
        for (; !has_stopped && count < 4000; usleep(200))
            count++, std::thread([] { sem_wait(&go), getppid(), sem_post(&done); }).detach();
    };
    std::thread first(spawn), second(spawn);
    while (count < 100) usleep(1000);
    printf("%d\\n", getpid()), fflush(stdout), getchar();
    has_stopped = true, first.join(), second.join();
    for (int i = 0; i < count; i++) sem_post(&go), sem_wait(&done);
    printf("%d\\n", count.load()), fflush(stdout), getchar();
}"""


@pytest.fixture(scope="module")
def spawner(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("spawner") / "spawner", SPAWNER, "-pthread").path


@pytest.mark.parametrize("command", ["stat -x,", "record"])
def test_every_thread_is_measured_once(command, spawner, tmp_path):
    with started(spawner) as target, started(
            PERFX, *command.split(), "-o", "out", "-e", "syscalls:sys_enter_getppid", "-p",
            target.stdout.readline().strip(), "sh", "-c", "echo on; read _", cwd=tmp_path) as tool:
        tool.stdout.readline()
        assert "TracerPid:\t0\n" in open(f"/proc/{target.pid}/status").read()
        go_on(target)
        threads = int(target.stdout.readline())
        go_on(tool)
        assert tool.wait(60) == 0
    if command == "record":
        assert tally("comm", "-i", tmp_path / "out") == {"spawner": threads}
    else:
        assert (tmp_path / "out").read_text().splitlines()[-1].startswith(f"{threads},")


@pytest.mark.parametrize("command,each", [("record", os.cpu_count()), ("stat --cost", 1)])
def test_it_takes_one_descriptor_for_each_counter(command, each, work, tmp_path):
    with started(work, "idlers", 199, "say", "wait") as target:
        done = run(f"--nofile={200 * each + 40}", PERFX, *command.split(), "-e", "cpu-clock", "-p",
                   target.stdout.readline().strip(), "true", program="prlimit", cwd=tmp_path)
    assert "cost" in done.err
