"""Damaging an archive on purpose, and searching the bytes on disk."""

import gzip
import re
import sqlite3
from contextlib import closing, suppress
from random import Random

import zstandard

PAGE = 8192
_FRAME = re.compile(re.escape(zstandard.FRAME_HEADER))


def sql(home, statement, *values):
    with closing(sqlite3.connect(home.base / "chronicle.db", isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def overwrite(home, offset, content):
    with (home.base / "chronicle.db").open("r+b") as file:
        file.seek(offset)
        file.write(content)


def spoil_table(home, name):
    """Overwrite the table's root page with noise. That is all of a small table, but only the top of a large one."""
    [(page,)] = sql(home, "SELECT rootpage FROM sqlite_schema WHERE name = ?", name)
    overwrite(home, (page - 1) * PAGE, Random(page).randbytes(PAGE))


def files_with(folder, text):
    """List the files that contain the text in any letter case, also inside gzip or zstd data."""
    return sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if text.lower() in path.name.lower()
        or (path.is_file() and any(text.lower().encode() in data.lower() for data in _contents(path.read_bytes())))
    )


def _contents(data):
    yield data
    if data.startswith(b"\x1f\x8b"):
        yield gzip.decompress(data)
    for frame in _FRAME.finditer(data):
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :])
