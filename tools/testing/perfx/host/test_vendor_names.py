# SPDX-License-Identifier: GPL-2.0
"""A vendor's name means what it means to perf.

The oracles are perf's own generator, jevents.py, which is imported from Linux's source, and
Debian's perf. The machines are made up, through SYSFS_PATH and PERF_CPUID.
"""

import collections
import csv
import importlib
import json
import os
import re
import subprocess

import pytest
from lib.cache import REPO
from reading import run

SKYLAKE_X, SAPPHIRE_RAPIDS, ALDER_LAKE = (
    f"GenuineIntel-6-{model}-4" for model in ("55", "8F", "97"))
ZEN4 = "AuthenticAMD-25-11-1"
WORDS = "config", "config1", "config2", "config3"
INTEL = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "any": "config:21",
         "inv": "config:23", "cmask": "config:24-31", "offcore_rsp": "config1:0-63"}
# A term's word, first bit and width. Those that one event can have together lie apart, except that
# an uncore filter's config1 and occ_sel overlap other terms, as they do in the real drivers.
ROOMY = {"event": (0, 0, 16), "cmask": (0, 16, 8), "edge": (0, 24, 1), "inv": (0, 25, 1),
         "any": (0, 26, 1), "ch_mask": (0, 27, 16), "fc_mask": (0, 43, 4), "rdwrmask": (0, 47, 2),
         "enallcores": (0, 49, 1), "enallslices": (0, 50, 1), "sliceid": (0, 51, 3),
         "threadmask": (0, 54, 8), "offcore_rsp": (1, 0, 64), "ldlat": (1, 4, 16),
         "frontend": (1, 8, 32), "umask": (2, 0, 64), "occ_sel": (2, 6, 2), "eventid": (3, 0, 16),
         "type": (3, 16, 16), "filter_opc": (3, 32, 10), "filter_nc": (3, 42, 1),
         "filter_tid": (3, 43, 9), "filter_state": (3, 52, 10)}
ROOMY_FORMATS = {term: f"{WORDS[word]}:{first}-{first + width - 1}"
                 for term, (word, first, width) in ROOMY.items()}


def machine(root, pmus, cpuid=None, midrs=()):
    """Its environment. A PMU is its formats and its other files; no real PMU has these types."""
    files = {"devices/system/cpu/online": "0", "devices/system/cpu/possible": "0"}
    for cpu, midr in enumerate(midrs):
        files[f"devices/system/cpu/cpu{cpu}/regs/identification/midr_el1"] = f"{midr:#018x}"
    for number, (pmu, (formats, others)) in enumerate(pmus.items()):
        own = {"type": 900 + number, **others,
               **{f"format/{term}": bits for term, bits in formats.items()}}
        files |= {f"bus/event_source/devices/{pmu}/{name}": text for name, text in own.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return {"SYSFS_PATH": str(root), **({"PERF_CPUID": cpuid} if cpuid else {})}


def shown_attrs(text):
    """Each event that -v printed, with the fields of its attr that are not 0."""
    return [(name, {field: int(value, 0) for field, value in map(str.split, block.splitlines())})
            for name, block in re.findall(r"^(\S+):\n((?:  \w+ +\w+\n)+)", text, re.M)]


def encodings(names, env):
    options = [word for at in range(0, len(names), 500)
               for word in ("-e", ",".join(names[at:at + 500]))]
    done = run("stat", "-v", *options, "true", env=env, status=None)
    assert shown_attrs(done.err), done.err
    return [(name, attr["type"], *(attr.get(word, 0) for word in WORDS))
            for name, attr in shown_attrs(done.err)]


@pytest.fixture(scope="module")
def lists(source):
    return source / "tools/perf/pmu-events/arch"


@pytest.fixture(scope="module")
def perfs_events(lists):
    """From a directory to its events, as perf's build makes them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(lists.parent)
        patch.setattr("sys.dont_write_bytecode", True)
        jevents = importlib.import_module("jevents")
    jevents.preprocess_arch_std_files(lists / "arm64")

    def events_in(directory):
        entries = [entry for path in directory.glob("*.json") if "metricgroups" not in path.name
                   for entry in json.loads(path.read_text())]
        events = [jevents.JsonEvent(entry) for entry in entries
                  if "EventName" in entry or "ArchStdEvent" in entry]
        return [event for event in events if event.name]
    return events_in


def terms_of(event):
    return dict(term.strip().split("=") for term in event.event.split(","))


def words_of(event):
    words = [0] * 4
    for term, value in terms_of(event).items():
        if term != "period":
            word, first, _ = (WORDS.index(term), 0, 64) if term in WORDS else ROOMY[term]
            words[word] |= int(value, 0) << first
    return words


def check_every_name(root, events, cpuid=None, identifier=None):
    """On a machine with one PMU for each unit. Returns how many events that was."""
    pmus, types = {}, {}
    for unit in sorted({event.pmu for event in events}):
        types[unit] = 900 + len(pmus)
        if unit == "default_core" or "cpu_" in unit:
            name = "cpu" if unit == "default_core" else unit.removeprefix("uncore_")
            pmus[name] = ROOMY_FORMATS, {"cpus": 0}
        else:
            name = (unit if re.search(r"_\d$", unit) else unit.replace(",", "3_") + "7"
                    if "," in unit else f"{unit}_7")
            pmus[name] = ROOMY_FORMATS, {"cpumask": 0, "identifier": identifier or "none"}
    # A few lack their register's value, and perf cannot parse those.
    events = [event for event in events if "=None" not in event.event]
    found = encodings(sorted({event.name for event in events}), machine(root, pmus, cpuid))
    # On a hybrid machine a name is shown as "cpu_core/name/".
    assert sorted((name.strip("/").split("/")[-1], *rest) for name, *rest in found) == sorted(
        (event.name, types[unit], *words_of(event)) for event in events
        # The unit uncore_cbox_0 is also a box of the unit uncore_cbox.
        for unit in (event.pmu, f"{event.pmu}_0") if unit in types)
    return len(events)


def models_of(arch):
    rows = csv.reader((arch / "mapfile.csv").read_text().splitlines()[1:])
    return [(row[0], row[2]) for row in rows if row and not row[0].startswith("#")]


@pytest.mark.unsanitized("it takes long, and the other tests here run the same code")
def test_every_name_of_every_x86_cpu(lists, perfs_events, tmp_path):
    models = [(re.compile(f"({pattern.replace('[:xdigit:]', '0-9A-F')})(-.)?"), directory)
              for pattern, directory in models_of(lists / "x86")]
    families = {pattern.rsplit("-", 1)[0] for pattern, _ in models_of(lists / "x86")
                for pattern in re.findall(r"^\w+-\d+-", pattern)}
    # The last id of each model, as an earlier line of the map may also match the first ones.
    ids = {}
    for cpuid in (f"{family}-{model:X}-{stepping}" for family in sorted(families)
                  for model in range(256) for stepping in (0, 7)):
        ids[next((name for pattern, name in models if pattern.fullmatch(cpuid)), None)] = cpuid
    assert set(ids) - {None} == {name for _, name in models}
    assert sum(check_every_name(tmp_path / name, perfs_events(lists / "x86" / name), ids[name])
               for name in ids if name) > 40000


def test_every_name_of_every_arm64_cpu(lists, perfs_events, tmp_path):
    assert sum(check_every_name(tmp_path / midr, perfs_events(lists / "arm64" / name),
                                f"{int(midr, 16) | 0x300001:#018x}")
               for midr, name in models_of(lists / "arm64")) > 3000


def test_every_name_of_the_pmus_that_identify_themselves(lists, perfs_events, tmp_path):
    by_model = collections.defaultdict(list)
    for directory in (lists / "arm64").rglob("sys"):
        for event in perfs_events(directory):
            by_model[event.compat].append(event)
    assert len(by_model) > 5
    for number, (pattern, events) in enumerate(by_model.items()):
        identifier = "43c02" if "43c" in pattern else pattern
        assert re.fullmatch(pattern, identifier)
        check_every_name(tmp_path / str(number), events, "none", identifier)


def test_the_cpu_at_hand_is_recognized(tmp_path):
    info = dict(re.findall(r"^(.*?)\s*: (.*)$", open("/proc/cpuinfo").read(), re.M))
    if "vendor_id" not in info:
        pytest.skip("the id of an arm64 CPU comes from sysfs, which is made up here")
    env = machine(tmp_path, {"cpu": (INTEL, {})})
    cpuid = "{vendor_id}-{cpu family}-{0:X}-{1:X}".format(
        int(info["model"]), int(info["stepping"]), **info)
    assert (run("list", "vendor", env=env, status=None).out
            == run("list", "vendor", env=env | {"PERF_CPUID": cpuid}, status=None).out)


def test_each_kind_of_arm_core_has_its_own_names(tmp_path):
    formats = {"event": "config:0-15"}
    env = machine(tmp_path, {"armv8_cortex_a53": (formats, {"cpus": 0}),
                             "armv8_cortex_a76": (formats, {"cpus": 1})},
                  midrs=(0x410fd034, 0x414fd0b1))
    assert [event[:3] for event in encodings(["ext_mem_req", "ld_spec", "br_cond"], env)] == [
        ("ext_mem_req", 900, 0xc0), ("ld_spec", 901, 0x70), ("br_cond", 900, 0xc9)]


# The codes are those of Intel's and AMD's manuals.
@pytest.mark.parametrize("cpuid,libpfm,name,config", [
    (SAPPHIRE_RAPIDS, "spr", "topdown.bad_spec_slots", 0x04a4),
    (SAPPHIRE_RAPIDS, "spr", "TOPDOWN:BAD_SPEC_SLOTS:u", 0x04a4),
    (SAPPHIRE_RAPIDS, "spr", "cpu/topdown.bad_spec_slots,cmask=2/", 0x020004a4),
    (SAPPHIRE_RAPIDS, "spr", "INST_RETIRED.ANY", 0xc0),
    (ZEN4, "amd64_fam19h_zen4", "ls_dispatch.store_dispatch", 0x0229)])
def test_perfs_meaning_wins_over_libpfm4s(cpuid, libpfm, name, config, tmp_path):
    env = machine(tmp_path, {"cpu": (INTEL, {})}, cpuid) | {"LIBPFM_FORCE_PMU": libpfm}
    assert encodings([name], env) == [(name, 900, config, 0, 0, 0)]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 has only this host's tables")
def test_libpfm4_supplies_what_perf_lacks(tmp_path):
    env = machine(tmp_path, {"cpu": (INTEL, {"type": 4})}, SAPPHIRE_RAPIDS) | {
        "LIBPFM_FORCE_PMU": "spr"}
    found = encodings(["spr::TOPDOWN:BAD_SPEC_SLOTS", "UOPS_ISSUED:ANY:c=3",
                       "unhalted_core_cycles"], env)
    assert [event[2] & 0xff00ffff for event in found] == [0x04a4, 0x030001ae, 0x3c]


def six_boxes(root, files=None, formats=INTEL):
    boxes = {f"uncore_imc_{box}": (formats, {"cpumask": 0, "alias": f"uncore_type_6_{box}",
                                             **(files or {})}) for box in range(6)}
    return machine(root, {**boxes, "uncore_imc_free_running_0": (formats, {"cpumask": 0}),
                          "cpu": (INTEL, {})}, SKYLAKE_X)


@pytest.mark.parametrize("name,boxes", [
    ("unc_m_cas_count.rd", range(6)), ("uncore_imc/unc_m_cas_count.rd/", range(6)),
    ("imc/event=4,umask=3/", range(6)), ("uncore_imc_4/unc_m_cas_count.rd/", [4]),
    ("uncore_type_6_2/event=4,umask=3/", [2]), ("LLC_MISSES:MEM_READ", range(6))])
def test_an_uncore_name_opens_every_box(name, boxes, tmp_path):
    assert encodings([name], six_boxes(tmp_path)) == [
        (name, 900 + box, 0x304, 0, 0, 0) for box in boxes]


def test_debians_perf_opens_the_same_boxes(tmp_path):
    env = six_boxes(tmp_path)
    (tmp_path / "devices/system/cpu/present").write_text("0\n")
    said = run("stat", "-vv", "-e", "unc_m_cas_count.rd", "true", program="/usr/bin/perf", env=env,
               status=None).err
    theirs = {(int(kind), int(config, 0)) for kind, config in re.findall(
        r"^  type +(9\d\d)\b.*\n  size.*\n  config +(\w+)", said, re.M)}
    assert len(theirs) == 6
    assert {event[1:3] for event in encodings(["unc_m_cas_count.rd"], env)} == theirs


@pytest.mark.skipif(os.geteuid() != 0, reason="counting a whole CPU needs root")
def test_the_boxes_are_added_up_and_scaled(tmp_path):
    """Each box is the software PMU, and with a config of 0 it counts the time that it runs."""
    env = six_boxes(tmp_path, {"type": 1}, {"event": "config2:0-7", "umask": "config2:8-15"})
    [row] = csv.reader(run("stat", "-x,", "-e", "llc_misses.mem_read", "sleep", ".05",
                           env=env).err.splitlines())
    assert row[1:3] == ["Bytes", "llc_misses.mem_read"]
    # Each box runs for at least the sleep, and each nanosecond is 64 bytes.
    assert float(row[0]) >= 6 * 64 * 50e6 and float(row[0]) % 64 == 0


def test_a_hybrid_name_goes_to_each_core_with_its_own_code(tmp_path):
    env = machine(tmp_path, {"cpu_atom": (INTEL, {"cpus": 0}), "cpu_core": (INTEL, {"cpus": 0})},
                  ALDER_LAKE)
    assert [event[:3] for event in encodings(["topdown_fe_bound.all", "baclears.any"], env)] == [
        ("topdown_fe_bound.all", 900, 0x71),
        ("cpu_atom/baclears.any/", 900, 0x1e6), ("cpu_core/baclears.any/", 901, 0x160)]


def test_a_name_brings_its_period_unless_another_is_chosen(lists, perfs_events, tmp_path):
    """The software PMU stands in, so that the events open. It ignores config2."""
    formats = dict.fromkeys(ROOMY, "config2:0-63")
    env = machine(tmp_path, {"cpu": (formats, {"type": 1})}, SAPPHIRE_RAPIDS)

    def rates(*options):
        said = run("record", "-v", "-N", "-o", tmp_path / "data", *options, "true", env=env).err
        return {name: (attr.get("freq", 0), attr["sample_period"])
                for name, attr in shown_attrs(said) if name != "dummy:u"}

    periods = {event.name: (0, int(terms_of(event)["period"], 0))
               for event in perfs_events(lists / "x86/sapphirerapids")
               if event.pmu == "default_core" and event.name.startswith(("inst_", "br_", "mem_l"))}
    assert len(set(periods.values())) > 3 and rates("-e", ",".join(periods)) == periods
    for options, rate in ((["-c", 70000], (0, 70000)), (["-F", 99], (1, 99))):
        assert rates("-e", "inst_retired.any", *options) == {"inst_retired.any": rate}
    assert list(rates("-e", "inst_retired.any/freq=50/").values()) == [(1, 50)]


def test_the_list_has_each_name_once(lists, perfs_events, tmp_path):
    listing = run("list", "vendor", env=six_boxes(tmp_path)).out.splitlines()
    names = [line.split()[0] for line in listing if not line.endswith("(libpfm4)")]
    assert sorted(names) == sorted(
        event.name for event in perfs_events(lists / "x86/skylakex")
        if event.pmu in ("default_core", "uncore_imc") and not event.deprecated)
    assert any("unc_m_cas_count.rd " in line and "DRAM Read CAS" in line for line in listing)


@pytest.mark.parametrize("pmus,name,cause", [
    ({}, "inst_retired.any", "no CPU PMU"),
    ({"cpu": (INTEL, {})}, "unc_m_cas_count.rd", "the PMU imc, which this machine does not have"),
    ({"cpu": (INTEL, {})}, "frontend_retired.l2_miss", "needs frontend=0x13"),
    ({"cpu": (INTEL, {})}, "inst_retired.anyy", "did you mean inst_retired.any")])
def test_a_name_that_cannot_be_counted_says_why(pmus, name, cause, tmp_path):
    done = run("stat", "-e", name, "true", env=machine(tmp_path, pmus, SKYLAKE_X), status=None)
    assert done.returncode != 0 and cause in done.err


def test_the_tables_follow_the_tree_that_is_named(tmp_path):
    arch = tmp_path / "linux/tools/perf/pmu-events/arch"
    for name in "x86", "arm64":
        (arch / name / "model").mkdir(parents=True)
        (arch / name / "mapfile.csv").write_text(f"heading\n{name}-id,v1,model,core\n")

    def generate(tree="linux"):
        return subprocess.run([REPO / "scripts/event-tables", tmp_path / "tables.cpp"], text=True,
                              capture_output=True, env={**os.environ, "LINUX": tmp_path / tree,
                                                        "XDG_CACHE_HOME": tmp_path / "cache"})

    def state():
        assert generate().returncode == 0
        return (tmp_path / "tables.cpp").stat().st_mtime_ns, (tmp_path / "tables.bin").read_bytes()

    empty = state()
    assert state() == empty
    (arch / "x86/model/new.json").write_text('[{"EventName": "NEW", "EventCode": "1"}]')
    assert b"x86-id" in state()[1] and b"x86-id" not in empty[1]
    assert "lacks the event lists" in generate("elsewhere").stderr
