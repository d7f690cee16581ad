"""Make redirected standard streams behave on Windows as they do elsewhere."""

import io
import sys

from chronicle.errors import reporting_broken_pipe

TYPE_CHECKING = False  # A hook has no time to import `typing`.
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Redirected(io.FileIO):
    """A pipe, a file or NUL. Python gives a real console another class."""

    def isatty(self) -> bool:
        return False  # Windows would say that NUL is a terminal.

    def write(self, data: "ReadableBuffer", /) -> int:
        with reporting_broken_pipe():
            return super().write(data)


def replace_redirected_streams() -> None:
    for name, mode, buffered in (
        ("stdin", "r", io.BufferedReader),
        ("stdout", "w", io.BufferedWriter),
        ("stderr", "w", io.BufferedWriter),
    ):
        stream = getattr(sys, name)
        buffer = getattr(stream, "buffer", None)
        if type(getattr(buffer, "raw", buffer)) is io.FileIO:  # With PYTHONUNBUFFERED, the buffer is the raw file.
            raw = _Redirected(stream.fileno(), mode, closefd=False)
            setattr(sys, name, io.TextIOWrapper(buffered(raw), stream.encoding, stream.errors, line_buffering=True))
