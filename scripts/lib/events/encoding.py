# SPDX-License-Identifier: GPL-2.0
"""What one entry of Linux's JSON files means to perf: its PMU, and its terms."""

from typing import Mapping, NamedTuple, Optional

Entry = Mapping[str, str]

# A unit is its PMU's name in lower case, except for these.
PMU_OF_UNIT = {"CBO": "cbox", "SBO": "sbox", "QPI LL": "qpi", "UPI LL": "upi", "iMPH-U": "arb",
               "L3PMC": "amd_l3", "DFPMC": "amd_df", "UMCPMC": "amd_umc"}
TERM_OF_FIELD = {"UMask": "umask", "CounterMask": "cmask", "Invert": "inv", "EdgeDetect": "edge",
                 "AnyThread": "any", "PortMask": "ch_mask", "FCMask": "fc_mask", "NodeType": "type",
                 "RdWrMask": "rdwrmask", "SliceId": "sliceid", "ThreadMask": "threadmask",
                 "EnAllCores": "enallcores", "EnAllSlices": "enallslices",
                 "SampleAfterValue": "period"}
TERM_OF_MSR = {0x3f6: "ldlat", 0x3f7: "frontend",
               **dict.fromkeys((0x1a6, 0x1a7, *range(0x3e0, 0x3e4)), "offcore_rsp")}
# Intel lists these under their fixed counters. perf gives them codes that any counter takes, or
# for the reference cycles the kernel's own.
FIXED_COUNTER_TERMS = {"inst_retired.any": "event=0xc0", "inst_retired.any_p": "event=0xc0",
                       "cpu_clk_unhalted.core": "event=0x3c",
                       "cpu_clk_unhalted.thread": "event=0x3c",
                       "cpu_clk_unhalted.thread_any": "event=0x3c,any=1",
                       "cpu_clk_unhalted.ref": "event=0,umask=3"}
FIXED_COUNTER_PERIOD = 2000003


class Event(NamedTuple):
    """The fields are in the order of a table's columns."""

    name: str
    terms: str
    # A factor and its unit, as in "64Bytes".
    scale: str
    deprecated: str
    description: str


def pmu_of(entry: Entry) -> str:
    """Empty for the CPU's own PMU, whatever that is called."""
    unit = entry.get("Unit", "")
    return PMU_OF_UNIT.get(unit, unit.lower())


def _number(entry: Entry, field: str) -> int:
    """Of alternatives, such as "0xB7,0xBB", perf takes the first. The kernel tries the others."""
    return int(entry.get(field, "0").split(",")[0], 0)


def _terms(entry: Entry) -> Optional[str]:
    """None if the event needs a register that has no known term."""
    if "ConfigCode" in entry:
        terms = [f"config={_number(entry, 'ConfigCode'):#x}"]
    elif "EventidCode" in entry:
        terms = [f"eventid={_number(entry, 'EventidCode'):#x}"]
    else:
        terms = [f"event={_number(entry, 'EventCode') | _number(entry, 'ExtSel') << 8:#x}"]
    terms += [f"{term}={value:#x}" for field, term in TERM_OF_FIELD.items()
              if (value := _number(entry, field))]
    if "Filter" in entry:
        terms.append(entry["Filter"].replace(" ", ""))
    if msr := _number(entry, "MSRIndex"):
        if msr not in TERM_OF_MSR:
            return None
        # As in sysfs, a question mark leaves the value to the user.
        terms.append(f"{TERM_OF_MSR[msr]}={entry.get('MSRValue', '?')}")
    return ",".join(terms)


def event_of(entry: Entry, standard: Mapping[str, Entry]) -> Optional[Event]:
    """None for a metric. @standard has the architecture's own events, by lower-case name."""
    base = standard.get(entry.get("ArchStdEvent", "").lower(), {})

    def field(key: str) -> str:
        return entry.get(key, "") or base.get(key, "")

    name = field("EventName").lower()
    if name in FIXED_COUNTER_TERMS:
        terms: Optional[str] = f"{FIXED_COUNTER_TERMS[name]},period={FIXED_COUNTER_PERIOD}"
    else:
        terms = _terms(base or entry)
    if not name or not terms:
        return None
    description = " ".join((field("BriefDescription") or field("PublicDescription")).split())
    return Event(name, terms, field("ScaleUnit"), "1" * (field("Deprecated") == "1"), description)
