# SPDX-License-Identifier: GPL-2.0
"""`stat -I --baseline` on this machine's own kernel. The baseline's figures are set so far from
any real one that no test depends on how long a softirq takes."""

import csv
import json
import sys

import pytest
from lib.bench.irq_bench import LOOPBACK
from reading import run
from recorder import needs_root

COUNT = ("stat", "-I", "softirq:NET_RX", "-e", "cpu-clock")
LOAD = (sys.executable, "-c", LOOPBACK.replace("20000", "2000"))
TINY, HUGE = 0.02, 1e12


def counts(text):
    return [row for row in map(json.loads, text.splitlines()) if "counter-value" in row]


@pytest.fixture(scope="module")
def measured():
    [row] = counts(run(*COUNT, "-j", *LOAD).err)
    return row


@pytest.fixture
def baseline(tmp_path, measured):
    def write(per_call, **members):
        path = tmp_path / "before.json"
        path.write_text(json.dumps({**measured, "per-call": per_call, **members}) + "\n")
        return path
    return write


@needs_root
def test_a_captured_stderr_is_a_baseline_with_its_error(tmp_path):
    chatty = ("sh", "-c", 'printf "one\\n{two" >&2; exec "$@"', "sh", *LOAD)
    captured = run(*COUNT, "-j", "-r", "2", "--histogram", "--cost", *chatty).err
    (tmp_path / "before").write_text(captured)
    before = json.JSONDecoder().raw_decode(captured, captured.index('{"counter-value"'))[0]
    assert before["per-call-runs"] == 2 and before["per-call-variance"] >= 0

    [row] = counts(run(*COUNT, "-j", "--baseline", tmp_path / "before", *LOAD).err)
    assert row["baseline-per-call"] == before["per-call"]
    assert row["change"] == pytest.approx(100 * (row["per-call"] / before["per-call"] - 1),
                                          abs=0.011)
    # One run against two has sqrt(3) times their standard error, and t is 12.706.
    assert row["change-error"] == pytest.approx(12.706 * 3 ** 0.5 * before["per-call-variance"],
                                                abs=0.011)
    assert row["gate"] is None


@needs_root
@pytest.mark.parametrize("limit", ["5", "5%", "2.5"])
def test_a_rise_fails_and_is_named(baseline, limit):
    text = run(*COUNT, "--baseline", baseline(TINY), "--fail-above", limit, *LOAD, status=1).err
    assert "noise unknown, FAILS" in text
    assert text.splitlines()[-1].startswith(
        f"perfx: --fail-above {limit.rstrip('%')}% failed: the count per call rose for cpu-clock "
        "in NET_RX (+")


@needs_root
def test_a_fall_passes_and_csv_only_grows_at_the_end(baseline, measured):
    def fields(*options):
        lines = run(*COUNT, "-x,", *options, *LOAD).err.splitlines()
        [row] = csv.reader(line for line in lines if not line.startswith("#"))
        return row

    path = baseline(HUGE, **{"per-call-variance": 1, "per-call-runs": 3})
    assert fields("--baseline", path, "--fail-above", "0")[len(fields()):] == [
        "1000000000000.00", "-100.00", "8.61", "lower", measured["backend"], "pass"]


@needs_root
def test_the_status_of_a_workload_that_failed_wins(baseline):
    done = run(*COUNT, "--baseline", baseline(TINY), "--fail-above", "5",
               "sh", "-c", '"$@"; exit 7', "sh", *LOAD, status=7)
    assert "--fail-above 5% failed" in done.err


@needs_root
def test_strangers_are_named_as_text_and_fail_only_a_gate(baseline):
    path = baseline(HUGE, handler="x\033[2J")
    text = run(*COUNT, "--baseline", path, *LOAD).err
    assert "only the baseline has a figure: cpu-clock in x\\x1b[2J" in text
    assert "only this run has a figure: cpu-clock in NET_RX" in text and "\033" not in text
    assert "no row has a figure both" in run(*COUNT, "--baseline", path, "--fail-above", "5",
                                             *LOAD, status=1).err


@needs_root
def test_the_output_can_replace_its_baseline(baseline):
    path = baseline(HUGE, backend="another")
    done = run(*COUNT, "-j", "--baseline", path, "-o", path, *LOAD)
    [row] = counts(path.read_text())
    assert (row["baseline-per-call"], row["baseline-backend"]) == (HUGE, "another")
    assert "the baseline's method was another" in done.err


@pytest.mark.parametrize("content,cause", [
    (None, "No such file"), ("", "is empty"), ("1,,cycles\n", "no counts in JSON"),
    ('{"counter-value" : "1", "ev', "is damaged")])
def test_a_bad_baseline_is_refused_before_the_workload_runs(tmp_path, content, cause):
    path = tmp_path / "before"
    if content is not None:
        path.write_text(content)
    done = run(*COUNT, "--baseline", path, "-o", path, "touch", tmp_path / "ran", status=1)
    assert cause in done.err and "hint: " in done.err
    assert [file.read_text() for file in tmp_path.iterdir()] == [content] * (content is not None)


@pytest.mark.parametrize("arguments,cause", [
    ("-I all --fail-above 5", "needs a baseline"), ("--baseline f", "needs IRQs"),
    ("-I all --baseline=", "is empty"), ("-I all --baseline f -r 0", "no last run"),
    ("-I all --baseline f --interval-print 100", "not intervals"),
    *((f"-I all --baseline f --fail-above={bad}", "cannot be")
      for bad in ("", "%", "-1", "five", "5%%", "nan", "inf", "2,5"))])
def test_bad_usage(arguments, cause):
    assert cause in run("stat", *arguments.split(), "true", status=2).err
