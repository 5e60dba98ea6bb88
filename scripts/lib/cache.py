# SPDX-License-Identifier: GPL-2.0
"""Where things live, and the content-keyed cache outside the checkout."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Callable, Iterator, Union

REPO = Path(__file__).resolve().parents[2]
BUILD = REPO / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "perfx"
# FRESH=1 runs every check again, even one that has passed on the same input.
FRESH = os.environ.get("FRESH") == "1"
PATIENCE_SECONDS = 10


def key(*parts: Union[str, bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        digest.update(b"%d:%s" % (len(data), data))
    return digest.hexdigest()[:16]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Exclude other processes that work on @path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        notice = threading.Timer(PATIENCE_SECONDS, print, [f"waiting for another build of {path}"],
                                 {"file": sys.stderr})
        notice.start()
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
        finally:
            notice.cancel()
        yield


def entry(kind: str, name: str, fill: Callable[[Path], None]) -> Path:
    """The directory that @fill writes, once. It appears whole or not at all."""
    path = CACHE / kind / name
    if not path.exists():
        with locked(path):
            if not path.exists():
                partial = Path(f"{path}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                fill(partial)
                partial.rename(path)
    return path


def text(kind: str, name: str, make: Callable[[], str]) -> str:
    """The text that @make returns, which is called once."""
    def fill(into: Path) -> None:
        (into / "text").write_text(make())

    return (entry(kind, name, fill) / "text").read_text()
