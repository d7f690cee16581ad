"""Keeping recalled text from acting on a terminal or on the frame around it."""

import re

from chronicle.text.encoding import well_formed

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Control characters other than tab and line feed, and the marks that reorder text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def uncoloured(text: str) -> str:
    return _COLOURS.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", well_formed(uncoloured(text)).replace("\r\n", "\n").replace("\r", "\n"))
