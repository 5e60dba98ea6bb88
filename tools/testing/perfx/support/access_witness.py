# SPDX-License-Identifier: GPL-2.0
"""A witness for the addresses that perfx works out of sampled registers.

A program is single-stepped, and each step becomes a sample with the registers after it. The truth
is which instruction really ran, and what objdump's text of it gives with the registers before it.
So it shares neither perfx's decoders nor its search for the instruction before.
"""

import collections
import re
import struct
import subprocess
from pathlib import Path

import perf_data

Step = collections.namedtuple("Step", "follows thread_pointer registers code stack")
LAYOUT = struct.Struct("<QQ33Q16s512s")
SHAPES = Path(__file__).with_name("access_shapes.c")
MASK = 2**64 - 1
# By the highest four bits of a sample's data source.
FINDINGS = {1: "exact", 2: "next", 3: "inferred", 4: "inferred"}


class X86:
    machine, sampled, count, pc = "x86_64", 0xff03ff, 18, 8
    objdump = ["x86_64-linux-gnu-objdump", "-mi386:x86-64", "--insn-width=16"]
    # No instruction goes on past this many no-ops, whatever its bytes are.
    filler = b"\x90" * 16
    names = ("ax bx cx dx si di bp sp ip flags".split() + [str(n) for n in range(8, 16)])
    operand = re.compile(r"(?:%([a-z]s):)?(-?0x[0-9a-f]+)?(?:\((%\w+)?(?:,(%\w+),(\d))?\))?")

    def value(self, name, step):
        if name in (None, "%riz"):
            return 0
        whole = step.registers[self.names.index(name[2:].rstrip("d") if name[2].isdigit()
                                                else name[2:])]
        return whole & 0xffffffff if name[1] == "e" or name.endswith("d") else whole

    def addresses(self, text, length, step):
        words = [word for word in text.split("#")[0].split()
                 if not re.fullmatch(r"rep\w*|lock|notrack|bnd|data16|cs|rex[.\w]*", word)]
        name, operands = words[0], "".join(words[1:])
        sp, found = step.registers[7], set()
        if re.match("lea[wlq]?$|nop|prefetch", name):
            return found
        found |= {sp - 8} if re.match("push|call", name) else set()
        found |= {sp} if re.match("pop[wq]?$|popf|ret", name) else set()
        found |= {step.registers[6]} if name == "leave" else set()
        if re.match("j|call|loop", name) and "*" not in operands:
            return found
        for part in re.findall(r"(?:\([^)]*\)|[^,(])+", re.sub(r"\*|\{[^}]*\}", "", operands)):
            match = self.operand.fullmatch(part)
            if not match or re.search("%[xyz]mm", part):
                continue
            segment, displacement, base, index, scale = match.groups()
            found.add((int(displacement or "0", 16) + self.value(base, step)
                       + self.value(index, step) * int(scale or 1) + length * (base == "%rip")
                       + step.thread_pointer * (segment == "fs")) & MASK)
        return found


class Arm64:
    machine, sampled, count, pc = "aarch64", 2**33 - 1, 33, 32
    objdump = ["aarch64-linux-gnu-objdump", "-maarch64"]
    filler = bytes.fromhex("1f2003d5") * 4

    def value(self, name, step):
        if name.startswith("#"):
            return int(name[1:], 0)
        whole = 0 if name[1:] == "zr" else step.registers[31 if name == "sp" else int(name[1:])]
        return whole & 0xffffffff if name[0] == "w" else whole

    def addresses(self, text, length, step):
        if match := re.match(r"dc\s+zva, (\w+)", text):
            return {self.value(match[1], step)}
        match = re.search(r"\[((?:x\d+|sp)[^]]*)\]", text)
        if text.startswith("prf") or not match:
            return set()
        base, offset, how = (match[1].split(", ") + ["#0", ""])[:3]
        index = self.value(offset, step)
        index -= (index >> 31 << 32) * how.startswith("sxtw")
        shift = int(how.split("#")[1]) if "#" in how and "," not in offset and how != "#0" else 0
        return {(self.value(base, step) + (index << shift)) & MASK}


def steps_in(start):
    return [Step(values[0], values[1], values[2:35], *values[35:])
            for values in LAYOUT.iter_unpack(Path(f"{start}.steps").read_bytes())]


def texts_of(start, steps, isa):
    """By its address, each instruction's text and length."""
    code = {step.registers[isa.pc]: step.code for step in steps}
    Path(f"{start}.code").write_bytes(b"".join(each + isa.filler for each in code.values()))
    listing = subprocess.check_output([*isa.objdump, "-Dzbbinary", f"{start}.code"], text=True)
    texts = {int(at, 16): (text.strip(), len(data.replace(" ", "")) // 2) for at, data, text
             in re.findall(r"(?m)^ *([0-9a-f]*0):\t([^\t]*)\t(.*)$", listing)}
    return {address: texts[32 * i] for i, address in enumerate(code)}


def recording_of(start, steps, isa, path_of):
    """As `perf record --user-regs` would write it. A sample's period is its step's number."""
    recording = perf_data.Recording(perf_data.Event(
        "cpu-clock", perf_data.USUAL | perf_data.REGS_USER | perf_data.STACK_USER, type=1,
        registers=isa.sampled))
    recording.features[6] = recording.string(isa.machine)
    for line in Path(f"{start}.maps").read_text().splitlines():
        span, rights, offset, _, _, *path = line.split()
        first, end = (int(number, 16) for number in span.split("-"))
        if "x" in rights and path and path[0].startswith("/"):
            recording.mmap(10, first, end - first, path_of(path[0]), int(offset, 16))
    for number, step in enumerate(steps):
        if number > 1 and step.follows and steps[number - 1].follows:
            recording.sample(step.registers[isa.pc], period=number, stack=step.stack,
                             registers=step.registers[:isa.count])
    Path(f"{start}.data").write_bytes(recording.file())
    return f"{start}.data"


def judge(perfx, start, isa, path_of=str):
    """Counts perfx's answers by their kind and whether they are right, and lists the wrong exact
    ones. `accesses` counts the steps that touched memory, but for calls and returns."""
    steps = steps_in(start)
    texts = texts_of(start, steps, isa)

    def truth(number):
        step = steps[number]
        return isa.addresses(*texts[step.registers[isa.pc]], step)

    def ran(number):
        return texts[steps[number].registers[isa.pc]][0]

    dump = subprocess.run([perfx, "mem", "report", "-D", "-x", ",", "-i",
                           recording_of(start, steps, isa, path_of)], text=True, check=True,
                          capture_output=True).stdout
    counts, wrong = collections.Counter(), []
    for line in dump.splitlines()[1:]:
        ip, address, number, source = (int(word, 0) for word in line.split(",")[2:6])
        kind = FINDINGS.get(source >> 60, "unresolved")
        # The access is the step before. It can also be the comparison before a branch, or a
        # repeated string operation that is under way.
        candidates = [number - 1] + [number - 2] * ran(number - 1).startswith("j")
        candidates += [number] * ran(number).startswith("rep")
        own = [at for at in candidates if steps[at].registers[isa.pc] == ip]
        if kind == "next" and own:
            # It can be the next round's copy of the instruction, in a loop that was unrolled.
            own = [at for at in range(number, min(number + 200, len(steps)))
                   if ran(at) == ran(own[0])][:1]
        is_right = any(address in truth(at) for at in own)
        counts[kind if kind == "unresolved" else (kind, is_right)] += 1
        if kind == "exact" and not is_right:
            wrong.append(f"{ip:#x} at {address:#x}, after `{ran(number - 2)}; {ran(number - 1)}` "
                         f"and before `{ran(number)}`")
    counts["accesses"] = sum(
        1 for number in range(1, len(steps) - 1) if steps[number].follows
        and steps[number + 1].follows and not re.match("call|ret", ran(number)) and truth(number))
    return counts, wrong
