# SPDX-License-Identifier: GPL-2.0
"""`make install`, `make deb`, the man pages and the shells' completion."""

import os
import re
import subprocess

import pytest
from lib.arch import ARCHES
from lib.cache import REPO
from lib.guest import machine
from lib.steps import output
from recorder import needs_root
from screen import terminal

# Two runs of make must not share the build directory at once.
pytestmark = pytest.mark.xdist_group("make")

MAIN_JOB = ("perfx record -e minor-faults -c 1 -o out.data ls / >/dev/null && "
            "perfx report -i out.data -s comm --format csv")


def make(*arguments):
    return output(["make", "-s", "-C", REPO, *arguments])


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("with space")
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/perfx")
    return stage / "opt/perfx"


def run_main_job(directory, programs):
    return output(["sh", "-c", MAIN_JOB], directory, env={"PATH": f"{programs}:/usr/bin:/bin"})


def test_the_installed_tool_works_anywhere(prefix, tmp_path):
    assert re.search(r"^minor-faults,100.0000,ls,", run_main_job(tmp_path, prefix / "bin"), re.M)


def test_uninstall_takes_only_what_was_installed(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/other").touch()
    make("install", f"PREFIX={tmp_path}")
    assert (tmp_path / "share/man/man7/perfx-install.7").stat().st_mode & 0o777 == 0o644
    make("uninstall", f"PREFIX={tmp_path}")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["other"]


@pytest.mark.parametrize("command", ["stat", "doctor", "irqtop", "mem record", "c2c report"])
def test_a_man_page_has_each_row_of_the_option_table(prefix, perfx, command):
    page = output(["man", "-M", prefix / "share/man", f"perfx-{command.split()[0]}"],
                  env={"MANWIDTH": "1000"})
    text = " ".join(page.partition("ALL OPTIONS")[2].partition(f"perfx {command} ")[2].split())
    rows = re.findall(r"^ +(-.*)", output([perfx, *command.split(), "--help"]), re.M)
    assert rows and not [row for row in rows if " ".join(row.split()) not in text]


def test_every_page_that_the_manual_names_is_installed(prefix):
    text = "".join(path.read_text() for path in (REPO / "Documentation/tools").rglob("*.rst"))
    named = set(re.findall(r"(perfx[\w-]*)\((\d)\)", text))
    assert len(named) > 15
    assert not [name for name, section in named
                if not (prefix / f"share/man/man{section}/{name}.{section}").exists()]


@pytest.mark.parametrize("arch", [
    pytest.param(arch, id=name,
                 marks=[] if arch.native else [pytest.mark.guest(name), pytest.mark.slow])
    for name, arch in ARCHES.items()])
def test_the_package(arch, tmp_path):
    package = make("deb", f"DEB={arch.debian}").splitlines()[-1]
    fields = output(["dpkg-deb", "--field", package, "Architecture", "Depends"])
    assert f"Architecture: {arch.debian}\n" in fields and "libdw1 (>=" in fields
    assert "libzydis4.0" in fields and "libvixl5" in fields and "libpfm4" in fields
    listing = output(["dpkg-deb", "--contents", package])
    assert {line.split()[1] for line in listing.splitlines()} == {"root/root"}
    for path in "man/man1/perfx-stat.1.gz", "zsh/vendor-completions/_perfx", "doc/perfx/copyright":
        assert f"./usr/share/{path}\n" in listing

    output(["dpkg-deb", "--extract", package, tmp_path])
    if arch.native:
        report = run_main_job(tmp_path, tmp_path / "usr/bin")
    else:
        report = machine.capture(machine.Guest(arch, share=tmp_path),
                                 f"PATH=/share/usr/bin:/bin; cd /tmp; {MAIN_JOB}").stdout
    assert re.search(r"^minor-faults,100.0000,ls,", report, re.M)


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request, prefix, tmp_path_factory):
    directory = tmp_path_factory.mktemp("shell")
    (directory / "some.data").touch()
    (directory / "sources").mkdir()
    start = {"bash": ". /usr/share/bash-completion/bash_completion",
             "zsh": f"fpath+=('{prefix}/share/zsh/site-functions'); autoload compinit; "
                    "compinit -Du"}
    with terminal(directory, "env", "-C", directory, f"PATH={prefix}/bin:{os.environ['PATH']}",
                  f"XDG_DATA_DIRS={prefix}/share:/usr/share", "HISTFILE=/dev/null", request.param,
                  "--norc" if request.param == "bash" else "-f", width=200) as screen:
        screen.press(f"{start[request.param]}; PS1='> '; clear", "Enter")
        screen.showing(lambda lines: lines[0] == ">")
        yield screen


def check_completion(shell, typed, completed):
    shell.press("C-u", "C-l", f"perfx {typed}", "Tab")
    shell.showing(lambda lines: lines[0].rstrip(" /") == f"> perfx {completed}")


@pytest.mark.parametrize("typed,completed", [
    ("irq", "irqtop"),
    ("--no-pager mem -t load rep", "--no-pager mem -t load report"),
    ("c2c report --coal", "c2c report --coalesce"),
    ("irqtop --format=op", "irqtop --format=openmetrics"),
    ("stat --backend tr", "stat --backend tracepoint"),
    ("report -s comm,phys_l", "report -s comm,phys_line"),
    ("script -F tid,phy", "script -F tid,phys_addr"),
    ("stat -ae cs,minor-f", "stat -ae cs,minor-faults"),
    ("stat -I softirq:NET_R", "stat -I softirq:NET_RX"),
    ("report -i som", "report -i some.data"),
    ("report --input=som", "report --input=some.data"),
    ("report --symfs so", "report --symfs sources"),
    ("record -e cs:u -o x dpkg-shlibd", "record -e cs:u -o x dpkg-shlibdeps"),
    ("stat -- cat som", "stat -- cat some.data"),
])
def test_completion(shell, typed, completed):
    check_completion(shell, typed, completed)


@needs_root
def test_completion_of_a_tracepoint(shell):
    check_completion(shell, "record -e irq:irq_handler_en", "record -e irq:irq_handler_entry")


@pytest.mark.parametrize("words", [["stat", "touch", "ran", ""], ["mem", "record", "touch", "ran"],
                                   ["c2c", "touch", "ran", "-"], ["--table", "stat", "touch"],
                                   ["record", "-o", "ran", "--"], ["complete", "stat", ""]])
def test_completing_runs_nothing(perfx, tmp_path, words):
    done = subprocess.run([perfx, "complete", *words], cwd=tmp_path, capture_output=True)
    assert done.returncode == (2 if "--table" in words else 0) and not list(tmp_path.iterdir())
