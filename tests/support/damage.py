"""Spoiling an archive on purpose, and looking into its bytes."""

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
    """Noise over its root page, which is all of a small table and the way into a large one."""
    [(page,)] = sql(home, "SELECT rootpage FROM sqlite_schema WHERE name = ?", name)
    overwrite(home, (page - 1) * PAGE, Random(page).randbytes(PAGE))


def files_with(folder, text):
    """The files that hold the text in any letter case, plainly or in anything that unpacks."""
    return sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if text.lower() in path.name.lower()
        or (path.is_file() and any(text.lower().encode() in each.lower() for each in _contents(path.read_bytes())))
    )


def _contents(data):
    yield data
    if data.startswith(b"\x1f\x8b"):
        yield gzip.decompress(data)
    for frame in _FRAME.finditer(data):
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :])
