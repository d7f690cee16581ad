import sqlite3
import stat
import sys
from contextlib import closing

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_only_its_owner_can_read_the_base_folder(home, chronicle):
    home.claude_session("hello", "hi")
    chronicle("sync")
    modes = {path.is_dir(): stat.S_IMODE(path.stat().st_mode) for path in (home.base, *home.base.rglob("*"))}
    assert modes == {True: 0o700, False: 0o600}
    assert all(path.stat().st_mode & 0o077 == 0 for path in home.base.rglob("*"))


def test_another_programs_database_is_not_taken_over(home):
    home.base.mkdir()
    with closing(sqlite3.connect(home.base / "chronicle.db")) as db:
        db.execute("CREATE TABLE recipes (name)")
    before = (home.base / "chronicle.db").read_bytes()
    done = home.attempt("sync")
    assert (done.returncode, "doctor --repair" in done.stderr) == (1, True)
    assert (home.base / "chronicle.db").read_bytes() == before


def test_the_base_folder_is_the_variable_then_the_setting_then_the_default(home, chronicle):
    chronicle("sync")
    done = home.attempt("--chats-folder", "~/chosen", "list")
    assert str(home.base) in done.stderr  # It says where the earlier archive is.
    chronicle("sync", env={"CHRONICLE_BASE_DIR": "~/named"})
    assert not (home.path / "chosen/chronicle.db").exists()
    chronicle("sync", env={"CHRONICLE_BASE_DIR": ""})
    assert {path.parent.name for path in home.path.glob("*/chronicle.db")} == {".chronicle", "chosen", "named"}
