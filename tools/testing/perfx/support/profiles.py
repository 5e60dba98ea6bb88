# SPDX-License-Identifier: GPL-2.0
"""Reads the tool's profiles through the real pprof."""

import collections
import os
import re
import subprocess

from lib import debian
from reading import run


class Pprof:
    def __init__(self, directory):
        self.program = debian.program("golang-1.19-go", "usr/lib/go-*/pkg/tool/*/pprof")
        self.directory, self.count = directory, 0

    def of(self, *arguments, **options):
        done = run(*arguments, "--format", "pprof", **options)
        self.count += 1
        path = self.directory / f"{self.count}.pb.gz"
        path.write_bytes(done.stdout)
        return Profile(self, path, done)


class Profile:
    def __init__(self, tool, path, done):
        self.tool, self.path, self.done = tool, path, done

    def show(self, *options):
        done = subprocess.run([self.tool.program, "-nodefraction=0", *options, self.path],
                              capture_output=True, timeout=60,
                              env={"PATH": os.environ["PATH"], "HOME": str(self.tool.directory)})
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def types(self):
        return self.show("-raw").split("Samples:\n")[1].split("\n")[0].split()

    def top(self, *options):
        """Each function's own value, and that with its callees."""
        rows = re.findall(r"^ *(\d+)[a-z]* +\S+% +\S+% +(\d+)[a-z]* +\S+%  (.*)$",
                          self.show("-top", "-unit=ns", *options), re.M)
        return {name: (int(own), int(all)) for own, all, name in rows}

    def total(self, *options):
        return sum(own for own, _ in self.top(*options).values())

    def stacks(self, *options):
        """The values by their stacks, from the outermost caller on."""
        found = collections.Counter()
        for trace in re.split(r"^-+\+-+\n", self.show("-traces", *options), flags=re.M)[1:-1]:
            value, frames = re.search(r"^ *(\d+)[a-z]*   (.*)", trace, re.M | re.S).groups()
            found[";".join(line.strip() for line in frames.split("\n")[-2::-1])] += int(value)
        return found

    def labels(self, *options):
        """The values by each label's own."""
        found = {}
        for group in filter(str.strip, self.show("-tags", *options).split("\n\n")):
            key = re.match(r" *(\w+): Total", group)[1]
            rows = re.findall(r"^ *([\d.]+)[a-z]* \( *[\d.]+%\): (.*)$", group, re.M)
            found[key] = {name.removesuffix(key): float(value) for value, name in rows}
        return found
