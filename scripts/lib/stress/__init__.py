# SPDX-License-Identifier: GPL-2.0
"""The parts of `make stress` and `make fuzz`."""
