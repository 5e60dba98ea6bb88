# SPDX-License-Identifier: GPL-2.0
"""Building the guests' kernels and programs, and booting them in QEMU."""
