"""The sample histories under tests/cases: made up, with model-labelled expectations."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

CASES = Path(__file__).parent.parent / "cases"


def lay_out(sample, target):
    """Copy a sample. `X.sql` becomes the database `X`, and a folder `X.zip.d` becomes `X.zip`."""
    shutil.copytree(sample, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for script in list(target.rglob("*.sql")):
        with closing(sqlite3.connect(script.with_suffix(""))) as database:
            database.executescript(script.read_text("utf-8"))
        script.unlink()
    for folder in sorted(target.rglob("*.zip.d"), reverse=True):
        shutil.make_archive(str(folder).removesuffix(".zip.d"), "zip", folder)
        shutil.rmtree(folder)
