# SPDX-License-Identifier: GPL-2.0
"""Applying the series to somebody's own Linux tree: all of it, or nothing."""

import os
import shlex
import shutil
import signal
from pathlib import Path
from typing import Mapping

from lib.series import linux, patches, port
from lib.steps import Failure

NEW, OLD = ".perfx-new", ".perfx-old"


def _install(tree: Path, files: Mapping[str, bytes]) -> None:
    """By renaming, so that a hard-linked copy of the tree is spared."""
    paths = {tree / name: content for name, content in files.items()}
    made: list[Path] = []
    replaced: list[Path] = []
    held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        for path, content in paths.items():
            for directory in reversed([p for p in path.parents if not p.exists()]):
                directory.mkdir()
                made.append(directory)
            Path(f"{path}{NEW}").write_bytes(content)
            if path.exists():
                shutil.copymode(path, f"{path}{NEW}")
                shutil.copy2(path, f"{path}{OLD}")
        for path in paths:
            os.replace(f"{path}{NEW}", path)
            replaced.append(path)
        made = []
    except OSError as error:
        for path in replaced:
            if os.path.exists(f"{path}{OLD}"):
                os.replace(f"{path}{OLD}", path)
            else:
                path.unlink()
        raise Failure(f"cannot write to {tree}: {error}", "the tree is as it was") from None
    finally:
        for leftover in (f"{path}{suffix}" for path in paths for suffix in (NEW, OLD)):
            if os.path.isfile(leftover):
                os.unlink(leftover)
        for directory in reversed(made):
            directory.rmdir()
        signal.pthread_sigmask(signal.SIG_SETMASK, held)


def patch(tree: Path) -> str:
    """Returns what the user has to do next."""
    linux.check_tree(tree)
    series = port.series_for(tree)
    if present := [path for patch in series for path in patch.new_files if (tree / path).exists()]:
        raise Failure(f"{tree} has the series already, or an older one: it has {present[0]}",
                      "to update it, start from a tree without the series")
    try:
        files = patches.overlay(tree, series)
    except Failure as failure:
        raise Failure(f"{failure}\n  {tree} is as it was") from None
    _install(tree, files)

    release = ".".join(map(str, linux.version(tree)))
    features = [symbol for patch in series if not patch.test_aid for symbol in patch.configs]
    return f"""Applied {len(series)} patches to Linux {release}. Next:

  cd {shlex.quote(str(tree))}
  test -e .config || cp /boot/config-$(uname -r) .config
  scripts/config -e PERF_EVENTS {' '.join(f'-e {symbol}' for symbol in features)}
  make olddefconfig

Documentation/tools/perfx/perfx-install.rst goes on from there to a booted machine."""
