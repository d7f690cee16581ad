import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from chronicle.errors import UnreadableError
from chronicle.sources.kit.sqlite import database_item, read_database
from support.databases import Store

_WRITER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
for statement in sys.stdin:
    database.execute(statement)
    print("done", flush=True)
"""


@contextmanager
def app_running(path):
    """Open the database in another process, which fails rather than wait for a lock."""
    command = [sys.executable, "-c", _WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as app:

        def execute(statement):
            print(statement, file=app.stdin, flush=True)
            assert app.stdout.readline() == "done\n"

        yield execute


def store(home, mode="WAL"):
    schema = f"PRAGMA journal_mode = {mode}; CREATE TABLE notes (text); INSERT INTO notes VALUES ('old')"
    return Store(home.path / "app #1 100%?".replace("?", "?" * (os.name != "nt")) / "app.db", schema).path


def notes(database):
    return [text for (text,) in database.execute("SELECT text FROM notes")]


def files_beside(path):
    return {file.name: file.read_bytes() for file in path.parent.iterdir()}


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_a_closed_database_is_left_exactly_as_it_was(home, mode):
    path = store(home, mode)
    before = files_beside(path)
    assert read_database(path, notes) == ["old"]
    assert files_beside(path) == before


@pytest.mark.process
def test_rows_in_the_wal_are_read_and_change_the_etag_but_uncommitted_ones_are_not(home):
    path = store(home)
    etag = database_item(path).etag
    with app_running(path) as execute:
        for statement in ("INSERT INTO notes VALUES ('new')", "BEGIN", "INSERT INTO notes VALUES ('unsure')"):
            execute(statement)
        assert read_database(path, notes) == ["old", "new"]
        assert database_item(path).etag != etag


@pytest.mark.process
@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_the_app_can_write_during_a_read_which_still_sees_one_state(home, mode):
    path = store(home, mode)
    with app_running(path) as execute:
        execute("INSERT INTO notes VALUES ('new')")
        writes = ["INSERT INTO notes VALUES (zeroblob(9000))"] * 4

        def twice(database):
            first = notes(database)
            if writes:
                execute(writes.pop())
            return first, notes(database)

        first, second = read_database(path, twice)
    assert first == second
    assert len(first) == (2 if mode == "WAL" else 6)  # Without a WAL, the read is repeated.


@pytest.mark.process
@pytest.mark.parametrize("endings", [("", "-wal", "-shm"), ("", "-wal")])
def test_a_wal_left_behind_is_read_in_a_folder_that_cannot_be_written(home, monkeypatch, endings):
    path, copy = store(home), home.path / "backup/app.db"
    copy.parent.mkdir()
    with app_running(path) as execute:
        execute("INSERT INTO notes VALUES ('new')")
        for ending in endings:
            shutil.copy(f"{path}{ending}", f"{copy}{ending}")
    before = files_beside(copy)
    monkeypatch.setattr(os, "access", lambda *_: False)  # Real permissions would not stop a root user.
    assert read_database(copy, notes) == ["old", "new"]
    assert files_beside(copy) == before


def test_a_file_that_was_truncated_still_gives_its_early_tables(home):
    path = store(home)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("CREATE TABLE late (data); INSERT INTO late VALUES (zeroblob(50000))")
    os.truncate(path, 20_000)
    assert read_database(path, notes) == ["old"]


def test_a_file_that_is_not_a_database_is_reported(home):
    with pytest.raises(UnreadableError, match="not a database"):
        read_database(home.write("app.db", "words " * 100), notes)
