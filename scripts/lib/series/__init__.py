# SPDX-License-Identifier: GPL-2.0
"""The patch series: applying, porting, checking and mailing it."""
