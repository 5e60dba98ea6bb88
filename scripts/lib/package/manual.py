# SPDX-License-Identifier: GPL-2.0
"""The man pages: the manual's text, with each command's options from its own table."""

import re
import tempfile
from pathlib import Path

from lib.cache import REPO
from lib.steps import output

PAGES = REPO / "Documentation/tools/perfx"


def version(tool: Path) -> str:
    return output([tool, "version"]).split()[-1]


def _escaped(text: str) -> str:
    return re.sub(r"([\\*`|_])", r"\\\1", text)


def _options(tool: Path, *command: str) -> str:
    operands, *rows = output([tool, "complete", "--table", *command]).splitlines()
    text = f"**perfx {' '.join(command)}** [*OPTION*]... {_escaped(operands)}\n\n"
    for letter, name, argument, meaning in (row.split("\t") for row in rows):
        forms = ", ".join([f"**-{letter}**"] * bool(letter) + [f"**--{name}**"] * bool(name))
        value = f" *{argument}*" if argument else ""
        text += f"  {forms}{value}\n    {_escaped(meaning)}\n\n"
    if operands.startswith("record|report"):
        text += "".join(_options(tool, *command, word) for word in operands.split()[0].split("|"))
    return text


def man_pages(tool: Path) -> dict[str, bytes]:
    """By their paths below the man directory. @tool has to run on this machine."""
    commands = re.findall(r"^  (\S+)", output([tool, "help"]), re.M)
    pages = {}
    for path in sorted(PAGES.glob("perfx*.rst")):
        text = path.read_text()
        [section] = re.findall(r"^:Manual section: (\d)$", text, re.M)
        text = text.replace(":Manual section:", f":Version: perfx {version(tool)}\n"
                            ":Manual group: perfx manual\n:Manual section:")
        if (command := path.stem.removeprefix("perfx-")) in commands:
            text += f"\nALL OPTIONS\n===========\n\n{_options(tool, command)}"
        with tempfile.NamedTemporaryFile("w", suffix=".rst") as source:
            source.write(text)
            source.flush()
            roff = output(["rst2man", "--halt=warning", source.name])
        # On a terminal, groff garbles a table that crosses one of its imaginary pages.
        pages[f"man{section}/{path.stem}.{section}"] = re.sub(
            r"^\.TH .*\n", r"\g<0>.if n .pl 9999v\n", roff, flags=re.M).encode()
    return pages
