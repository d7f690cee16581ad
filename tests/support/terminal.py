"""The installed command in a real pseudo-terminal, and the screen that a user would see. Not available on Windows."""

import time
from contextlib import suppress

import pexpect
import pyte

from support.home import COMMAND

ENTER, SPACE, UP, DOWN, CLEAR_LINE = "\r", " ", "\x1b[A", "\x1b[B", "\x15"


class Terminal:
    def __init__(self, home, *args, env=None, cwd=None, rows=70, columns=100):
        env = home.env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | (env or {})
        self._child = pexpect.spawn(
            COMMAND, [*map(str, args)], env=env, cwd=cwd or home.path, dimensions=(rows, columns), encoding="utf-8"
        )
        self.screen = pyte.Screen(columns, rows)
        self.screen.write_process_input = self._child.send  # Prompts ask where the cursor is.
        self._stream = pyte.Stream(self.screen)
        self.written = ""  # All that the command wrote, with its escape sequences.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.close(force=True)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def shows(self, words):
        """Whether the screen shows these words, however the lines wrap."""
        return "".join(words.split()) in "".join(self.text.replace("│", "").split())

    def wait_for(self, words):
        self._read_until(lambda: self.shows(words))
        assert self.shows(words), f"Ended without showing {words!r}:\n{self.text}"
        while self._read():  # Let it finish drawing.
            pass

    def answer(self, question, *keys):
        self.wait_for(question)
        self.press(*keys)

    def press(self, *keys):
        self._child.send("".join(keys))

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        self.screen.reset()
        self._child.setwinsize(rows, columns)

    def finish(self):
        """Wait for the command to end, and return its exit status."""
        self._read_until(lambda: False)
        self._child.close()
        return self._child.exitstatus

    def _read(self):
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            text = self._child.read_nonblocking(65536, timeout=0.1)
            self.written += text
            self._stream.feed(text)
            return True
        return False

    def _read_until(self, done):
        deadline = time.monotonic() + 90
        while not done() and not self._child.eof():
            assert time.monotonic() < deadline, f"Still waiting, with this on the screen:\n{self.text}"
            self._read()
