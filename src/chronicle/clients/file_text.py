"""Decode another program's file so that, after an edit, everything else in it encodes to the same bytes."""

import sys

from chronicle.text.encoding import detect_encoding

_OTHER_BYTE_ORDER = "be" if sys.byteorder == "little" else "le"


class FileText:
    def __init__(self, content: bytes) -> None:
        self._content = content
        detected = detect_encoding(content)
        # Clients read no legacy codec, so what we add must be UTF-8. Stray bytes and a UTF-8 mark pass through as is.
        self._codec = detected if detected.startswith(("utf-16", "utf-32")) else "utf-8"
        self.text = content.decode(self._codec, "surrogateescape")

    def encode(self, edited: str) -> bytes:
        """Encode an edited version of the text in the file's encoding."""
        if self._content.startswith("".encode(self._codec)):
            return edited.encode(self._codec, "surrogateescape")
        # Python's `utf-16` and `utf-32` read either byte order but write only this machine's, and the file differs.
        return f"\ufeff{edited}".encode(f"{self._codec}-{_OTHER_BYTE_ORDER}")
