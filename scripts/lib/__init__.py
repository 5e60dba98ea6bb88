# SPDX-License-Identifier: GPL-2.0
"""What the scripts share: kernel trees, sysroots and the guest."""
