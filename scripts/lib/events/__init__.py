# SPDX-License-Identifier: GPL-2.0
"""The vendors' event names, from Linux's tools/perf/pmu-events to the tool's binary."""
