# SPDX-License-Identifier: GPL-2.0
"""`record --allocations`, on a program that prints which object each of its faults is in."""

import collections
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from build import PERFX
from reading import lines, report, run
from recorder import go_on, needs_root, record, recording, upstream

SOURCE = Path(__file__).parents[1] / "support/known_objects.cpp"
# The probes are few, and this buffer holds all the program's other faults too.
FAULTS = ("-e", "page-faults:u", "-c", "1", "--allocations", "--no-cost")
ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}


def compile_text(target, text, *flags):
    subprocess.run(["gcc", "-O2", "-g", "-xc", "-", *flags, "-o", target], input=text.encode(),
                   check=True)
    return target


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    path = tmp_path_factory.mktemp("known") / "known"
    subprocess.check_call(["g++", "-std=c++17", "-O1", "-g", "-w", "-fno-builtin",
                           "-fomit-frame-pointer", "-pthread", SOURCE, "-o", path])
    for name in "first", "later":
        compile_text(f"{path}.{name}", f"void *malloc(unsigned long); char *{name}(void) "
                     "{ char *made = malloc(48); *made = 0; return made; }", "-shared", "-fPIC")
    return path


def preloading(allocator):
    return {"LD_PRELOAD": ALLOCATORS[allocator]} if ALLOCATORS[allocator] else {}


def expected(output):
    rows = []
    for pid, address, size, offset, function, line in map(str.split, output.splitlines()):
        rows.append((pid, address, "N/A", "N/A", "[no", "allocation]") if function == "none"
                    else (pid, address, size, offset, function, line))
    assert rows
    return rows


def found(directory, **options):
    rows = map(str.split, lines("pid,addr,ip,sym,alloc_size,alloc_offset,alloc_site", "-S", "probe",
                                cwd=directory, **options))
    # An inlined function of C++ has its parameters.
    return [(*row[:2], *row[-4:-2], row[-2].split("(")[0], row[-1].split(":")[-1]) for row in rows]


# The sanitizers' own allocator would come after the one that is preloaded into the recorder.
@pytest.mark.unsanitized
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_sample_has_its_object(tmp_path, known, allocator):
    steps = ["from_c", "from_cxx", "from_mmap", "across_threads", "across_forks", "across_plugins",
             "from_coroutine", "after_free", *["from_mallocx"] * (allocator == "jemalloc"),
             "across_execs"]
    done = record(tmp_path, *FAULTS, known, *steps, env=preloading(allocator))
    assert found(tmp_path) == expected(done.out)
    assert "allocations" not in done.err


def test_stacks_that_start_alike_are_told_apart(tmp_path, known):
    record(tmp_path, *FAULTS, known, "by_two_paths")
    table = report("-S", "probe", "-s", "alloc_offset,alloc_stack", cwd=tmp_path)["tables"][0]
    rows = table["rows"]
    stacks = {row["alloc_offset"]: [frame.split()[0] for frame in row["alloc_stack"]]
              for row in rows}
    assert [row["samples"] for row in rows] == [3, 3]
    assert stacks[1][:4] == ["shared_maker", "by_left", "by_two_paths", "main"]
    assert stacks[2][:4] == ["shared_maker", "by_right", "by_two_paths", "main"]
    assert stacks[1][-1] == "_start"


def test_no_sample_gets_another_site_while_addresses_are_reused(tmp_path, known):
    run("mem", "record", "--allocations", "--no-cost", known, "in_turns", cwd=tmp_path)
    sites = collections.defaultdict(set)
    for row in report("-s", "sym,alloc_function,alloc_offset", cwd=tmp_path)["tables"][0]["rows"]:
        if row["sym"].startswith("use_") and not row["alloc_function"].startswith("["):
            sites[row["sym"]].add(row["alloc_function"])
    assert sites and all(made == {"make_" + user[4:]} for user, made in sites.items())


@pytest.mark.unsanitized
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_the_program_behaves_as_without(tmp_path, known, allocator):
    env = preloading(allocator)
    assert (record(tmp_path, *FAULTS, known, "manners", env=env).out
            == run("manners", program=known, env=env, cwd=tmp_path).out)


@pytest.mark.parametrize("options", ["-z", "-o -"])
def test_perf_reads_it_and_it_stays_small(tmp_path, known, perf, options):
    done = record(tmp_path, *FAULTS, *options.split(), known, "many", "leaf")
    if options == "-o -":
        (tmp_path / "perf.data").write_bytes(done.stdout)
    printed = [line for line in (done.err if options == "-o -" else done.out).splitlines()
               if " leaf " in line]
    assert found(tmp_path) == expected(printed[0])
    assert (tmp_path / "perf.data").stat().st_size < 500_000
    assert " probe" in upstream(perf, tmp_path, "script", "-i", "perf.data", "-F", "ip,sym")


def test_a_binary_that_only_allocates_keeps_its_names(tmp_path):
    # A watchpoint takes the only sample, and that is in the program.
    library = compile_text(tmp_path / "libmaker.so", """#include <sys/mman.h>
        char *make(void) { return (char *)mmap((void *)0x70000000, 4096, 3,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) + 8; }
        """, "-shared", "-fPIC")
    program = compile_text(tmp_path / "user", "char *make(void); int main(void) "
                           "{ *(volatile char *)make() = 1; }", "-xnone", library)
    done = record(tmp_path, "-e", "mem:0x70000008:w:u", "-c", "1", "--allocations", "--no-cost",
                  program, status=None)
    if done.returncode != 0 and "mem:0x70000008" in done.err:
        pytest.skip("this machine has no watchpoints")
    library.unlink()
    assert lines("alloc_offset,alloc_site", cwd=tmp_path) == ["8 make <stdin>:2"]


@needs_root
def test_a_change_of_user_is_silent_but_for_the_warning(tmp_path):
    done = record(tmp_path, *FAULTS, "setpriv", "--reuid", "65534", "/usr/bin/true")
    assert "/usr/bin/true are not tracked" in done.err and "LD_PRELOAD" not in done.err


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_the_program_outlives_the_recorder(tmp_path, known, how):
    with recording(tmp_path, *FAULTS, known, "await_line", "many", "across_execs") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(how)
        go_on(recorder)
        assert [recorder.stdout.readline().split()[4] for _ in range(5)] == [
            "leaf", "leaf", "leaf", "across_execs", "leaf"]
        recorder.send_signal(signal.SIGCONT)
        errors = recorder.stderr.read()
    assert "preload" not in errors.lower()
    if how == signal.SIGSTOP:
        assert "the recorder stopped reading the logs" in errors


OWN_MALLOC = """
static char arena[1 << 20];
static unsigned long used;
void *malloc(unsigned long size) { return arena + (used += size / 16 * 16 + 16); }
void free(void *object) {}
int main(void) { return 7; }
"""


@pytest.mark.parametrize("source, flag, cause", [
    ("int main(void) { return 7; }", "-static", "statically linked"),
    (OWN_MALLOC, "-rdynamic", "has its own malloc()")], ids=["static", "own"])
def test_a_program_that_cannot_be_tracked_runs_with_a_warning(tmp_path, source, flag, cause):
    program = compile_text(tmp_path / "program", source, flag)
    assert cause in record(tmp_path, *FAULTS, program, status=7).err
    assert cause in record(tmp_path, *FAULTS, "sh", "-c", f"{program}; exit", status=7).err
    sites = set(lines("alloc_site", "--comms", "program", cwd=tmp_path))
    assert sites == {"[not tracked]" if flag == "-static" else "[no allocation]"}


def test_a_running_process_is_refused(tmp_path):
    assert "needs a command" in record(tmp_path, *FAULTS, "-p", os.getpid(), status=2).err


@needs_root
def test_an_unprivileged_user_leaves_nothing_behind(known):
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        programs = [shutil.copy(path, directory) for path in (PERFX, known)]
        done = subprocess.run([programs[0], "record", "-N", *FAULTS, programs[1], "from_c"],
                              user=65534, group=65534, extra_groups=[], cwd=directory, text=True,
                              capture_output=True, env={**os.environ, "TMPDIR": directory})
        if "perf_event_paranoid" in done.stderr and done.returncode != 0:
            pytest.skip("this kernel lets no unprivileged user record")
        assert sorted(os.listdir(directory)) == ["known", "perf.data", "perfx"]
        os.chown(f"{directory}/perf.data", 0, 0)
        assert found(directory) == expected(done.stdout)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    path = tmp_path_factory.mktemp("awkward") / "awkward"
    subprocess.check_call(["gcc", "-O1", "-g", "-fno-builtin", "-pthread",
                           SOURCE.with_name("awkward_allocations.c"), "-o", path])
    return path


@pytest.mark.parametrize("step, sites, cause", [
    ("mapping_handler", {"map": 200}, None),
    ("failed_unmapping", {"map": 1}, None),
    ("coroutines", {"second_task": 1}, None),
    ("small_stack", {"second_task": 1}, None),
    ("exec_at", {"second_task": 1}, None),
    ("deep_binding", {"[not tracked]": 1}, "RTLD_DEEPBIND"),
    ("sandbox", {"[not tracked]": 1}, "seccomp"),
    ("address_limit", {"[not tracked]": 1}, "no room to map a log")])
def test_an_awkward_program_gets_true_sites_or_a_warning(tmp_path, awkward, step, sites, cause):
    done = record(tmp_path, *FAULTS, awkward, step, env={"MALLOC_ARENA_MAX": "1"})
    assert done.out == "ok"
    assert cause in done.err if cause else "allocations" not in done.err
    rows = report("-S", "probe", "-s", "alloc_function", cwd=tmp_path)["tables"][0]["rows"]
    assert {row["alloc_function"]: row["samples"] for row in rows} == sites


def test_dlopen_still_searches_the_paths_of_its_caller(tmp_path):
    compile_text(tmp_path / "libnear.so", "int near;", "-shared", "-fPIC")
    program = compile_text(tmp_path / "program", """void *dlopen(const char *, int);
        int main(void) { return dlopen("libnear.so", 1) ? 7 : 1; }
        """, f"-Wl,--enable-new-dtags,-rpath,{tmp_path}")
    assert record(tmp_path, *FAULTS, program, status=None).returncode == 7


def test_a_child_that_a_handler_forks_lives(tmp_path, awkward):
    assert record(tmp_path, *FAULTS, awkward, "forking_handler").out == "ok"


def test_a_library_constructor_does_not_leak_the_preload(tmp_path):
    library = compile_text(tmp_path / "libearly.so", """int system(const char *);
        __attribute__((constructor)) void early(void) { system("echo ${LD_PRELOAD-unset}"); }
        """, "-shared", "-fPIC")
    program = compile_text(tmp_path / "program", "int main(void) {}", "-xnone",
                           "-Wl,--no-as-needed", library)
    assert record(tmp_path, *FAULTS, program).out == "unset\n"


def test_the_library_has_names_too(tmp_path, known):
    record(tmp_path, *FAULTS, known, "from_c")
    rows = report("-s", "dso,sym", cwd=tmp_path)["tables"][0]["rows"]
    names = [row["sym"] for row in rows if "perfx-allocations" in row["dso"]]
    assert names and not any(name.startswith("0x") for name in names)


@pytest.mark.unsanitized("a sanitizer takes more memory than the limit")
def test_tracking_ends_before_the_recorder_takes_too_much_memory(tmp_path):
    program = compile_text(tmp_path / "leak", """void *malloc(unsigned long), *volatile kept;
        int usleep(unsigned);
        int main(void) { for (int i = 0; i < 4000000; i++) kept = malloc(8); usleep(500000); }""")
    done = run("-c", f"ulimit -m 50000; {PERFX} record -e minor-faults --allocations {program}",
               program="bash", cwd=tmp_path)
    assert "took more than 48 MiB" in done.err and "[not tracked]" in done.err
