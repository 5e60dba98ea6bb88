# SPDX-License-Identifier: GPL-2.0
"""Installing the tool: its man pages, and the Debian package."""
