# SPDX-License-Identifier: GPL-2.0
"""The examples on the page of the IRQ-bound events' ABI compile, and do what it says."""

import re

import guests
import pytest
from lib.arch import ARCHES
from lib.cache import REPO
from lib.steps import output

PAGE = (REPO / "Documentation/admin-guide/perf/irq-events.rst").read_text()
HEADERS = ("stdint.h", "stdio.h", "stdlib.h", "unistd.h", "sys/ioctl.h", "sys/syscall.h",
           "linux/perf_event.h", "linux/perf_irq.h")
MAIN = """
int main(int argc, char **argv)
{
    int irq = atoi(argv[argc - 1]), cpu = 0;
    __u64 cycles_in_handler;
    %s
    return select_driver(fd, irq) || system("irqgen --softirq 0 --thread 0 7 1000") ||
           print_rows(fd);
}
"""


@pytest.mark.guest("arm64")
def test_the_examples_count_a_driver_s_three_parts(tmp_path):
    indented = r"\n\n((?:\t.*\n|\n)+)"
    opening = re.search("for every hard IRQ::" + indented, PAGE)[1]
    functions = re.findall(r"\.\. code-block:: c" + indented, PAGE)
    (tmp_path / "example.c").write_text(
        "".join(f"#include <{name}>\n" for name in HEADERS) + "".join(functions) + MAIN % opening)
    output([f"{ARCHES['arm64'].cross_compile}gcc", "-Wall", "-Wextra", "-Werror",
            f"-I{REPO}/include/uapi", "example.c", "-o", "example"], tmp_path)

    done = guests.run("arm64", "irq=$(awk '/irqgen/ { print $1 + 0 }' /proc/interrupts); "
                      "echo $irq; ./example $irq", share=tmp_path, with_tool=False)
    assert done.returncode == 0, done
    irq = int(done.stdout.split()[0])
    rows = {int(source, 16): (int(calls), int(count)) for source, calls, count in re.findall(
        r"source (\w+): (\d+) calls, (\d+) counted", done.stdout)}
    tasklet, thread = 1 << 24 | 6, 2 << 24 | irq
    assert [rows[source][0] for source in (irq, tasklet, thread)] == [7, 7, 7]
    assert rows[irq][1] >= 7 * 2 * 1000
