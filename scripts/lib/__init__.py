# SPDX-License-Identifier: GPL-2.0
"""What the scripts share: the cache, long commands, architectures and Debian packages."""
