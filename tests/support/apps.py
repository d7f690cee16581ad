"""A stand-in for an app's command, which records how it was started."""

import json
import os
import sys

_PROGRAM = """
import json, os, sys
with open({record!r}, "w") as file:
    json.dump({{"arguments": sys.argv[1:], "folder": os.getcwd(), "pwd": os.environ.get("PWD")}}, file)
{then}
"""


class FakeApp:
    def __init__(self, home, name, then="", folder="bin"):
        """`then` is Python code to run last. On Windows the command is a `.cmd` file, as npm installs it."""
        self._record = home.path / folder / f"{name}.json"
        script = home.write(f"{folder}/{name}-main.py", _PROGRAM.format(record=str(self._record), then=then))
        if os.name == "nt":
            home.write(f"{folder}/{name}.cmd", f'@"{sys.executable}" "{script}" %*\r\n')
        else:
            home.write(f"{folder}/{name}", f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"\n').chmod(0o700)
        self.env = {"PATH": str(script.parent)}

    @property
    def started(self):
        return json.loads(self._record.read_text()) if self._record.exists() else None
