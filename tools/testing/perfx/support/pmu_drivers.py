# SPDX-License-Identifier: GPL-2.0
"""What Linux's PMU drivers check at perf_event_open(), and which counters an event may use.

It follows kernel/events/core.c, arch/x86/events/ and drivers/perf/ of Linux 6.12 and 7.3. Where
older kernels differ, the version of the change is a constant below. machines.py has the tables.
A driver raises Refused, or returns the counters that the event may use.
"""

import ctypes
import dataclasses
from errno import EACCES, EINVAL, ENODATA, ENOENT, EOPNOTSUPP

HARDWARE, SOFTWARE, CACHE, RAW = 0, 1, 3, 4
SAMPLE_ADDR, SAMPLE_DATA_SRC, SAMPLE_PHYS_ADDR = 1 << 3, 1 << 15, 1 << 19
FORMAT_LOST = 1 << 4

LOST_COUNTS = (6, 0)
IBS_ADDRESSES = (6, 1)
IBS_THREADS = (6, 2)
ARM_EXTENDED_TYPE = (6, 6)
IBS_SWFILT = (6, 14)


class Attr(ctypes.Structure):
    _fields_ = [
        ("type", ctypes.c_uint32), ("size", ctypes.c_uint32),
        *((name, ctypes.c_uint64) for name in ("config", "period", "sample_type", "read_format")),
        *((name, ctypes.c_uint64, 1) for name in (
            "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv "
            "exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark").split()),
        ("precise", ctypes.c_uint64, 2),
        *((name, ctypes.c_uint64, 1) for name in (
            "mmap_data sample_id_all exclude_host exclude_guest").split()),
        ("other_flags", ctypes.c_uint64, 43),
        *((name, ctypes.c_uint64) for name in ("wakeup", "config1", "config2")),
        ("rest", ctypes.c_uint8 * 184)]


class Refused(Exception):
    def __init__(self, error):
        self.error = error


def refuse_if(condition, error):
    if condition:
        raise Refused(error)


@dataclasses.dataclass(eq=False)
class Event:
    attr: Attr
    pid: int
    cpu: int
    # The open events of the group that it joins, with the leader first.
    group: list
    is_privileged: bool
    # What the driver makes of it. A software event has none of these.
    pmu: "Pmu" = None
    code: int = None
    counters: frozenset = frozenset()
    # Where the software event that stands in for it is open.
    real_cpu: int = -1

    def fellows(self):
        return [other for other in self.group if other.pmu is self.pmu]


def fit(wishes):
    """Whether each of these sets can have a counter of its own."""
    holders = {}

    def place(index, tried):
        for counter in wishes[index] - tried:
            tried.add(counter)
            if counter not in holders or place(holders[counter], tried):
                holders[counter] = index
                return True
        return False

    return all(place(index, set()) for index in range(len(wishes)))


@dataclasses.dataclass(eq=False)
class Pmu:
    name: str
    type: int
    kernel: tuple
    # Its files in sysfs, other than its type and its CPUs.
    files: dict
    # None means all.
    cpus: set = None
    # From a generic event's type and config to the PMU's own number.
    generic: dict = dataclasses.field(default_factory=dict)
    general_counters: int = 0

    takes_extended_type = False
    # The NMI watchdog holds a counter for this event, all the time.
    watchdog = None

    def general(self):
        return frozenset(range(self.general_counters))

    def code_of(self, event, kind, config):
        refuse_if(self.cpus and event.cpu not in {-1, *self.cpus}, ENOENT)
        if kind == self.type:
            return config
        refuse_if((kind, config) not in self.generic, ENOENT)
        return self.generic[kind, config]

    def has_addresses(self, event):
        """Whether its samples have data addresses, which page faults then stand in for."""
        return False


@dataclasses.dataclass(eq=False)
class Intel(Pmu):
    # Rows of a mask, the code that it must leave, and the counters. The first match decides.
    constraints: tuple = ()
    pebs_constraints: tuple = ()
    # The highest precision is on the first counter only.
    has_one_precise_counter: bool = False

    takes_extended_type = True
    watchdog = frozenset({"cycles"})

    def init(self, event, kind, config):
        attr = event.attr
        event.code = code = self.code_of(event, kind, config)
        refuse_if(attr.precise and not attr.period, EINVAL)
        if kind == self.type and "events/slots" in self.files:
            self.check_topdown(event)
        if ("events/mem-loads-aux" in self.files and code & 0xffff == 0x01cd
                and attr.sample_type & SAMPLE_DATA_SRC):
            refuse_if(all(other.code != 0x8203 for other in event.group), ENODATA)

        rows = self.pebs_constraints * bool(attr.precise) + self.constraints
        counters = next((frozenset(allowed) for mask, value, allowed in rows
                         if code & mask == value), self.general())
        if attr.precise == 3 and self.has_one_precise_counter:
            return frozenset({"instructions"}) if code == 0xc0 else counters & {0}
        if attr.precise == 3 and code == 0x3c:
            # Skylake turns precise cycles into a form of INST_RETIRED.PREC_DIST.
            return frozenset({1})
        return counters

    @staticmethod
    def check_topdown(event):
        code = event.code & 0xffff
        is_metric = code in range(0x8000, 0x8800, 0x100)
        if is_metric or code == 0x0400:
            refuse_if(event.attr.config1 or event.attr.config2 or event.code != code, EINVAL)
        if is_metric:
            refuse_if(event.attr.period or not event.group, EINVAL)
            refuse_if(event.group[0].code != 0x0400 or event.group[0].attr.period, EINVAL)

    def has_addresses(self, event):
        return event.attr.precise > 0 and event.code & 0xff in (0xcd, 0xd0)


@dataclasses.dataclass(eq=False)
class Ibs(Pmu):
    general_counters: int = 1

    def init(self, event, kind, config):
        attr = event.attr
        refuse_if(kind != self.type, ENOENT)
        event.code = config
        refuse_if(config & ~0x7f9ffff, EINVAL)
        refuse_if(attr.exclude_guest or attr.exclude_host or attr.exclude_idle, EINVAL)
        if attr.exclude_user or attr.exclude_kernel or attr.exclude_hv:
            refuse_if(self.kernel < IBS_SWFILT or not attr.config2 & 1, EINVAL)
        refuse_if(not attr.period and not config & 0xffff, EINVAL)
        refuse_if(self.kernel >= IBS_SWFILT and not attr.freq and 0 < attr.period < 0x90, EINVAL)
        refuse_if(event.pid != -1 and self.kernel < IBS_THREADS, EINVAL)
        return self.general()

    def has_addresses(self, event):
        return self.kernel >= IBS_ADDRESSES and bool(event.attr.sample_type & SAMPLE_ADDR)


@dataclasses.dataclass(eq=False)
class Amd(Pmu):
    ibs: Ibs = None
    general_counters: int = 6

    watchdog = frozenset(range(6))

    def init(self, event, kind, config):
        event.code = self.code_of(event, kind, config)
        if not event.attr.precise:
            return self.general()
        refuse_if(event.attr.precise > 2, EOPNOTSUPP)
        forwarded = {(HARDWARE, 0): 0, (RAW, 0x76): 0, (RAW, 0xc1): 1 << 19}
        refuse_if((kind, config) not in forwarded,
                  EOPNOTSUPP if self.kernel < IBS_THREADS else ENOENT)
        event.pmu = self.ibs
        return self.ibs.init(event, self.ibs.type, forwarded[kind, config])


@dataclasses.dataclass(eq=False)
class Arm(Pmu):
    general_counters: int = 6

    @property
    def takes_extended_type(self):
        return self.kernel >= ARM_EXTENDED_TYPE

    def init(self, event, kind, config):
        # It takes any precision, and ignores it.
        event.code = self.code_of(event, self.type if kind == RAW else kind, config)
        refuse_if(event.attr.exclude_idle, EOPNOTSUPP)
        return self.general() | ({"cycles"} if event.code == 0x11 else set())


@dataclasses.dataclass(eq=False)
class Spe(Pmu):
    general_counters: int = 1

    def init(self, event, kind, config):
        event.code = self.code_of(event, kind, config)
        refuse_if(event.attr.exclude_idle, EOPNOTSUPP)
        refuse_if(event.attr.freq, EINVAL)
        # Physical addresses and physical timestamps.
        refuse_if(config & 0b110 and not event.is_privileged, EACCES)
        return self.general()


def find_driver(pmus, event):
    """As perf_init_event(): the PMU of that type, or else the first that knows the event."""
    kind, config = event.attr.type, event.attr.config
    named = 0
    if kind in (HARDWARE, CACHE):
        named, config = config >> 32, config & 0xffffffff
    candidates = [pmu for pmu in pmus if pmu.type == (named or kind)]
    if named and named != RAW:
        refuse_if(not any(pmu.takes_extended_type for pmu in candidates), ENOENT)
    for pmu in candidates or sorted(pmus, key=lambda pmu: pmu.type != RAW):
        try:
            event.pmu = pmu
            event.counters = pmu.init(event, kind, config)
            return
        except Refused as refusal:
            if candidates or refusal.error != ENOENT:
                raise
    raise Refused(ENOENT)


def judge(pmus, event, flags):
    """Fills in what the driver makes of the event. A user's perf_event_paranoid is 2."""
    attr = event.attr
    # These kernels lack perfx's patches.
    refuse_if(flags > 0xf, EINVAL)
    refuse_if(pmus[0].kernel < LOST_COUNTS and attr.read_format & FORMAT_LOST, EINVAL)
    if attr.type not in (HARDWARE, CACHE, RAW, *(pmu.type for pmu in pmus)):
        return
    if not event.is_privileged:
        refuse_if(not attr.exclude_kernel or attr.sample_type & SAMPLE_PHYS_ADDR, EACCES)
    find_driver(pmus, event)
    refuse_if(any(other.pmu not in (None, event.pmu) for other in event.group), EINVAL)
    refuse_if(not fit([other.counters for other in [*event.fellows(), event]]), EINVAL)
    refuse_if(event.pid == -1 and not event.is_privileged, EACCES)


def take_turns(events, cpus):
    """The names of the PMUs on which these events cannot all count at once."""
    crowded = set()
    for pmu in {event.pmu for event in events} - {None}:
        for cpu in pmu.cpus or cpus:
            wishes = [event.counters for event in events
                      if event.pmu is pmu and event.cpu in (-1, cpu)]
            if not fit(wishes + [pmu.watchdog] * bool(pmu.watchdog)):
                crowded.add(pmu.name)
    return crowded
