# SPDX-License-Identifier: GPL-2.0
"""Booting the guest and running one command in it.

The command's stdout and stderr each have a virtio port, and the kernel has the serial line.
The guest ends both ports with a random marker and the exit status, so that nothing is cut off.
"""

import os
import re
import secrets
import select
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Optional

from lib import cache
from lib.arch import Arch
from lib.guest import initramfs, kernel
from lib.series import linux
from lib.steps import Failure, missing, output

MAX_CPUS = 8
MEMORY_MB = 1024
KERNEL_COMPLAINT = re.compile(r"^(WARNING:|BUG:|Oops|Internal error:|Kernel panic|Call [Tt]race:"
                              r"|rcu: INFO:|INFO: task .* blocked).*", re.M)
REQUESTED_OOPS = re.compile(r"^irqgen: oopsing on request$.*?^---\[ end trace", re.M | re.S)


@dataclass(frozen=True)
class Guest:
    arch: Arch
    flavour: str = "patched"
    base: str = linux.BASES[0]
    cpus: int = 1
    share: Optional[Path] = None
    # Each CPU is a NUMA node, with its part of the memory.
    numa: bool = False
    kernel_options: str = ""
    # Time passes by instructions, as it always does on arm64, so the host's load cannot show in it.
    exact: bool = False
    with_tool: bool = True
    # Without it, arm64's PMU only counts, as on some boards.
    pmu_interrupt: bool = True


class _Port:
    """Copies one of the guest's streams to @sink, up to the marker."""

    def __init__(self, sink: IO[bytes], marker: bytes) -> None:
        self.ours, self.theirs = socket.socketpair()
        self.sink = sink
        self.marker = marker
        self.held = b""
        self.status: Optional[int] = None
        self.open = True

    def fileno(self) -> int:
        return self.ours.fileno()

    def pump(self) -> None:
        chunk = self.ours.recv(1 << 16)
        data = self.held + chunk
        ready = data.find(self.marker)
        if ready >= 0 and data.endswith(b"\n"):
            self.status = int(data[ready + len(self.marker):])
        elif ready < 0:
            # Hold back what may be the start of the marker.
            ready = len(data) - max(n for n in range(len(self.marker))
                                    if data.endswith(self.marker[:n]))
        self.open = bool(chunk) and self.status is None
        self.sink.write(data[:ready])
        self.sink.flush()
        self.held = data[ready:]


def _qemu_command(guest: Guest, image: Path, work: Path, ports: list[_Port],
                  interactive: bool) -> list[str]:
    def escaped(path: Path) -> str:
        return str(path).replace(",", ",,")

    arch = guest.arch
    log = escaped(work / "console")
    command = [f"qemu-system-{arch.machine}", *arch.qemu.split(), "-nodefaults", "-no-reboot",
               "-display", "none", "-nic", "none", "-m", str(MEMORY_MB), "-smp", str(guest.cpus),
               "-kernel", str(image), "-initrd", str(work / "initramfs"), "-append",
               f"console={arch.console} panic=-1 oops=panic printk.time=0 "
               f"loglevel={5 if interactive else 7} {arch.kernel_options} {guest.kernel_options}",
               "-chardev", f"stdio,id=console,signal=off,logfile={log}" if interactive
               else f"file,id=console,path={log}", "-serial", "chardev:console",
               "-device", "edu", "-device", "virtio-serial-pci,max_ports=3,vectors=2"]
    for node in range(guest.cpus if guest.numa else 0):
        command += ["-object", f"memory-backend-ram,id=node{node},size={MEMORY_MB // guest.cpus}M",
                    "-numa", f"node,memdev=node{node},cpus={node}"]
    if arch.exact or guest.exact:
        # Skipping idle time would make a waiting shell spin the host's CPU.
        command += ["-icount", f"shift=0,sleep={'on' if interactive else 'off'}"]
    for number, port in enumerate(ports, 1):
        command += ["-chardev", f"socket,id=port{number},fd={port.theirs.fileno()}",
                    "-device", f"virtserialport,chardev=port{number},nr={number}"]
    if guest.share:
        command += ["-virtfs", f"local,path={escaped(guest.share)},mount_tag=share,"
                    "security_model=none,multidevs=remap"]
    return command


def _without_pmu_interrupt(command: list[str], work: Path) -> list[str]:
    """The options that give @command's machine its own device tree, less that property."""
    tree = work / "machine.dtb"
    machine = command[:command.index("-kernel")]
    output([*machine, "-machine", f"dumpdtb={tree}"])
    output(["fdtput", "--delete", tree, "/pmu", "interrupts"])
    return ["-dtb", str(tree)]


def _relay(ports: list[_Port], timeout: Optional[float]) -> bool:
    """False if the time ran out."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while waiting := [port for port in ports if port.open]:
        left = None if deadline is None else deadline - time.monotonic()
        if left is not None and left <= 0:
            return False
        for port in select.select(waiting, [], [], left)[0]:
            port.pump()
    return True


def run(guest: Guest, command: Optional[str], stdout: IO[bytes], stderr: IO[bytes],
        timeout: Optional[float]) -> int:
    """The exit status of @command, or without one, of a shell on this terminal."""
    source = linux.source(guest.base)
    image = kernel.image(source, guest.arch, guest.flavour)
    files = dict(initramfs.contents(source, guest.arch, guest.with_tool))
    files["guest/marker"] = marker = b"\x1e" + secrets.token_hex(16).encode()
    if command is not None:
        files["guest/command"] = os.fsencode(command)
    if guest.share:
        files["guest/share"] = b""

    with tempfile.TemporaryDirectory(prefix="perfx-guest-") as scratch:
        work = Path(scratch)
        (work / "initramfs").write_bytes(initramfs.archive(files))
        (work / "console").touch()
        ports = [_Port(stdout, marker), _Port(stderr, marker)]
        arguments = _qemu_command(guest, image, work, ports, command is None)
        if not guest.pmu_interrupt:
            arguments += _without_pmu_interrupt(arguments, work)
        try:
            with open(work / "qemu", "wb") as qemu_log:
                # setpriv: QEMU must not outlive us, even if we are killed.
                qemu = subprocess.Popen(
                    ["setpriv", "--pdeathsig", "TERM", *arguments], stderr=qemu_log,
                    stdin=None if command is None else subprocess.DEVNULL,
                    pass_fds=[port.theirs.fileno() for port in ports])
        except FileNotFoundError:
            raise missing(["setpriv"]) from None
        try:
            for port in ports:
                port.theirs.close()
            in_time = _relay(ports, timeout)
        finally:
            qemu.terminate()
            qemu.wait()
            for port in ports:
                port.ours.close()

        log = (work / "console").read_text(errors="replace")
        if complaint := KERNEL_COMPLAINT.search(REQUESTED_OOPS.sub("", log)):
            raise Failure(f"the kernel complained: {complaint[0]}\n{log}")
        if not in_time:
            raise Failure(f"timed out after {timeout:g} seconds; the kernel's log:\n{log}",
                          "allow more with --timeout")
        if ports[0].status is None:
            raise Failure(f"the guest stopped early:\n{log}{(work / 'qemu').read_text()}",
                          "" if log else "is QEMU installed? Run `make deps`")
        return ports[0].status


def digest(guest: Guest) -> str:
    """Changes whenever anything that this guest boots or runs on does."""
    source = linux.source(guest.base)
    return cache.key(repr(guest), str(kernel.image(source, guest.arch, guest.flavour)),
                     initramfs.archive(initramfs.contents(source, guest.arch, guest.with_tool)),
                     output([f"qemu-system-{guest.arch.machine}", "--version"]),
                     Path(__file__).read_bytes())


def capture(guest: Guest, command: str, timeout: float = 600) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        status = run(guest, command, stdout, stderr, timeout)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read().decode(errors="replace"),
                                           stderr.read().decode(errors="replace"))
