# SPDX-License-Identifier: GPL-2.0
"""Slow checks that have passed on the same input are not run again, and the summary says so."""

from lib import cache

# What the running test has reused. conftest.py moves it to the test's report.
NOTES = []


def remembered(what, key, check, is_good=lambda result: True):
    """The text that @check returns. It is kept unless @check raises, or @is_good refuses it."""
    path = cache.CACHE / "checks" / key
    with cache.locked(path):
        if path.exists() and not cache.FRESH:
            NOTES.append(what)
            return path.read_text()
        path.unlink(missing_ok=True)
        result = check() or ""
        if is_good(result):
            path.with_suffix(".partial").write_text(result)
            path.with_suffix(".partial").rename(path)
        return result
