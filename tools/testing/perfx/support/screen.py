# SPDX-License-Identifier: GPL-2.0
"""A live screen in a real terminal, which tmux provides."""

import contextlib
import shlex
import subprocess

from recorder import eventually


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments):
        return subprocess.check_output(
            ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments], encoding="utf-8")

    def lines(self):
        return self.tmux("capture-pane", "-p").splitlines()

    def showing(self, condition):
        """Its lines, once they hold that text or pass that test."""
        test = condition if callable(condition) else lambda lines: condition in "\n".join(lines)
        return eventually(lambda: (lines := self.lines()) and test(lines) and lines)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", str(width), "-y", str(height))


@contextlib.contextmanager
def terminal(directory, *command, width=80, height=24):
    screen = Terminal(directory / "tmux")
    screen.tmux("new-session", "-d", "-x", str(width), "-y", str(height),
                f"trap : INT; {shlex.join(map(str, command))}; echo ended with $?; sleep 100")
    try:
        yield screen
    finally:
        screen.tmux("kill-server")
