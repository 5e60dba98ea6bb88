# SPDX-License-Identifier: GPL-2.0
"""Reads OpenMetrics through promtool and the reference parser."""

import subprocess

from lib import debian
from prometheus_client.openmetrics.parser import text_string_to_metric_families


def parse(text):
    checked = subprocess.run([debian.program("prometheus", "usr/bin/promtool"), "check", "metrics"],
                             input=text, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def value(samples, metric, **labels):
    [found] = [sample.value for sample in samples
               if sample.name == metric and labels.items() <= sample.labels.items()]
    return found
