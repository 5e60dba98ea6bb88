# SPDX-License-Identifier: GPL-2.0
"""Runs the real tool as if on one of machines.py.

The tool reads the machine's sysfs through SYSFS_PATH. driver_shim.c sends each perf_event_open()
here, to be judged by pmu_drivers.py. What the driver takes is opened as a software event of this
machine: a clock, or if its samples have data addresses, every page fault. So a recording has real
threads, times and addresses, and no real counts.
"""

import os
import socket
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

import pmu_drivers as drivers
from machines import MACHINES

CPUS = sorted(os.sched_getaffinity(0))[:2]
NOBODY = 65534
CALL = struct.Struct("5q")
CPU_CLOCK, MINOR_FAULTS, DUMMY = 0, 5, 9


def build_shim(directory):
    subprocess.check_call(["gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-o",
                           directory / "shim.so", Path(__file__).with_name("driver_shim.c")])
    return directory / "shim.so"


def overlay(directory, real, files):
    """Fills `directory` with `files`, and with links to all else that `real` has."""
    directory.mkdir()
    for name in {path.split("/")[0] for path in files} - set(files):
        overlay(directory / name, real / name,
                {path[len(name) + 1:]: text for path, text in files.items()
                 if path.startswith(name + "/")})
    for name in {*files, *(os.listdir(real) if real.is_dir() else [])}:
        if name in files and "/" not in name:
            (directory / name).write_text(f"{files[name]}\n")
        elif "/" not in name and not (directory / name).exists():
            (directory / name).symlink_to(real / name)


def write_sysfs(root, pmus, modalias):
    overlay(root, Path("/sys"), {"devices/system/cpu/modalias": modalias,
                                 "devices/system/cpu/online": ",".join(map(str, CPUS))})
    files = {}
    for pmu in pmus:
        own = {"type": pmu.type, **pmu.files}
        if pmu.cpus:
            own["cpumask" if isinstance(pmu, drivers.Spe) else "cpus"] = ",".join(
                map(str, sorted(pmu.cpus)))
        files.update({f"event_source/devices/{pmu.name}/{name}": own[name] for name in own})
    (root / "bus").unlink()
    overlay(root / "bus", root / "nothing", files)
    for name in "software", "tracepoint", "breakpoint", "kprobe", "uprobe":
        if (real := Path("/sys/bus/event_source/devices", name)).exists():
            (root / "bus/event_source/devices" / name).symlink_to(real)


def stand_in(event):
    """The software event, and its CPU."""
    attr = drivers.Attr.from_buffer_copy(event.attr)
    cpu = event.group[0].real_cpu if event.group else event.cpu
    if event.pmu is None:
        return attr, cpu
    attr.type = drivers.SOFTWARE
    attr.config, attr.config1, attr.config2, attr.precise = CPU_CLOCK, 0, 0, 0
    if isinstance(event.pmu, drivers.Spe):
        attr.config = DUMMY
    elif event.pmu.has_addresses(event):
        attr.config, attr.period, attr.freq = MINOR_FAULTS, 1, 0
    # An event that follows a thread counts only while that is on its kind of core. One that may
    # share a thread's buffer has to do without that.
    is_alone = not event.group and (event.pid == 0 or not attr.period)
    if cpu == -1 and is_alone and len(event.pmu.cpus or CPUS) == 1:
        [cpu] = event.pmu.cpus
    return attr, cpu


class ModelledMachine:
    def __init__(self, name, version, shim, program):
        make_pmus, modalias = MACHINES[name]
        self.pmus = make_pmus(tuple(map(int, version.split("."))), CPUS)
        self.shim, self.program = shim, program
        self.directory = tempfile.TemporaryDirectory()
        self.root = Path(self.directory.name)
        self.root.chmod(0o755)
        write_sysfs(self.root / "sys", self.pmus, modalias)
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(self.root / "model"))
        (self.root / "model").chmod(0o666)
        self.listener.listen()
        # By process and descriptor.
        self.events = {}
        self.log = []
        self.opened = []
        self.at_start = []
        self.server = threading.Thread(target=self.serve)
        self.server.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.server.join()
        self.directory.cleanup()

    def serve(self):
        with self.listener:
            while True:
                try:
                    connection, _ = self.listener.accept()
                except OSError:
                    return
                with connection:
                    self.answer(connection)

    def open_events(self):
        def is_open(process, fd):
            try:
                return "perf_event" in os.readlink(f"/proc/{process}/fd/{fd}")
            except OSError:
                return False

        self.events = {key: event for key, event in self.events.items() if is_open(*key)}
        return self.events

    def answer(self, connection):
        process, user, _ = struct.unpack(
            "3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        message = connection.recv(1024)
        if len(message) == 1:
            self.at_start = self.at_start or [event for event in self.open_events().values()
                                              if event.pmu]
            connection.send(message)
            return

        _, pid, cpu, leader, flags = CALL.unpack_from(message)
        group = []
        if leader >= 0:
            first = self.events[process, leader]
            group = [first, *(other for other in self.open_events().values()
                              if other.group[:1] == [first])]
        event = drivers.Event(drivers.Attr.from_buffer_copy(message, CALL.size), pid, cpu, group,
                              user == 0)
        try:
            drivers.judge(self.pmus, event, flags)
        except drivers.Refused as refusal:
            self.note(event, os.strerror(refusal.error))
            connection.send(CALL.pack(refusal.error, 0, 0, 0, 0) + bytes(event.attr))
            return
        attr, event.real_cpu = stand_in(event)
        connection.send(CALL.pack(0, pid, event.real_cpu, leader, flags) + bytes(attr))
        [fd] = struct.unpack("q", reply := connection.recv(8))
        self.note(event, f"descriptor {fd}")
        if fd >= 0:
            self.events[process, fd] = event
            self.opened.append(event)
        connection.send(reply)

    def note(self, event, outcome):
        attr = event.attr
        fields = " ".join(f"{name}={getattr(attr, name):#x}" for name, *_ in attr._fields_
                          if name.startswith(("type", "config", "period", "precise", "exclude"))
                          and getattr(attr, name))
        if event.pmu or not outcome.startswith("descriptor"):
            self.log.append(f"pid {event.pid} cpu {event.cpu} after {len(event.group)}: "
                            f"{fields}: {outcome}")

    def run(self, *arguments, status=0, as_user=False, cpus=CPUS):
        """Adds `events`, those on a PMU when the workload started, and `crowded` PMUs."""
        self.events, self.log, self.opened, self.at_start = {}, [], [], []
        home = Path(tempfile.mkdtemp(dir=self.root))
        home.chmod(0o777)
        # ASan insists on being the first library, though it need not be.
        asan = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        done = subprocess.run(
            ["taskset", "-c", ",".join(map(str, cpus)), self.program, *map(str, arguments)],
            cwd=home, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120,
            env={**os.environ, "DRIVER_MODEL": str(self.root / "model"), "HOME": str(home),
                 "SYSFS_PATH": str(self.root / "sys"), "PERF_BUILDID_DIR": str(home / "ids"),
                 "ASAN_OPTIONS": asan, "LD_PRELOAD": str(self.shim)},
            **(dict(user=NOBODY, group=NOBODY, extra_groups=[]) if as_user else {}))
        assert status is None or done.returncode == status, "\n".join([done.stderr, *self.log])
        done.recording = home / "perf.data"
        done.events = self.at_start
        done.crowded = drivers.take_turns(self.at_start, CPUS)
        return done
