"""A full disk or a read-only folder gets a clear error, and nothing that was stored is lost."""

import os
import shutil
import subprocess
from random import Random

import pytest

from support.damage import spoil_table
from support.home import COMMAND
from support.transcripts import Run

pytestmark = pytest.mark.process(commands=[])

resource = pytest.importorskip("resource", reason="it needs POSIX limits and permissions")


def attempt(home, *args, prefix=(), **options):
    done = subprocess.run([*prefix, COMMAND, *args], env=home.env, capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr
    return done


def on_a_full_disk(home, *args):
    """No file may grow past 100 KB, which is less than an empty archive."""
    return attempt(home, *args, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))


def as_a_user(home, *args):
    """Run the command so that file permissions apply, even if the tests run as root."""
    if os.geteuid():
        return attempt(home, *args)
    if not shutil.which("setpriv"):
        pytest.skip("root ignores permissions, and setpriv is not installed to drop that privilege")
    return attempt(home, *args, prefix=[shutil.which("setpriv"), "--bounding-set=-dac_override,-dac_read_search"])


@pytest.fixture
def stored(home, chronicle):
    """One conversation that only the archive has, and a large one that is not archived yet."""
    transcript = home.claude_session("the only copy", "Kept.")
    chronicle("sync")
    transcript.unlink()
    home.claude_session("dump it", Run("dump", Random(1).randbytes(200_000).hex()), "Dumped.")


@pytest.mark.parametrize("command", [["sync"], ["backup", "copy.zip", "--no-sync"], ["doctor", "--repair"]])
def test_a_full_disk_is_reported_and_loses_nothing(home, stored, command):
    done = on_a_full_disk(home, *command)
    assert (done.returncode, "free space" in done.stdout + done.stderr) == (1, True), done.stderr
    assert sorted(info["title"] for info in home.conversations()) == ["dump it", "the only copy"]
    assert not [*home.path.glob("copy.zip"), *home.path.rglob(".tmp_chronicle_*")]


def test_a_repair_that_runs_out_of_space_leaves_the_damaged_archive_for_the_next(home, chronicle, stored):
    spoil_table(home, "passage_index_data")
    before = (home.base / "chronicle.db").read_bytes()
    assert "free space" in on_a_full_disk(home, "doctor", "--repair").stderr
    assert [path.read_bytes() for path in home.base.glob("*.db")] == [before]
    chronicle("doctor", "--repair")
    assert home.search("only copy")


@pytest.mark.parametrize("command", [["sync"], ["prune", "--since", "2020-01-01", "--yes"], ["doctor"]])
def test_a_read_only_folder_is_reported_and_loses_nothing(home, stored, command):
    home.base.chmod(0o500)
    done = as_a_user(home, *command)
    home.base.chmod(0o700)
    assert (done.returncode, "permissions" in done.stdout + done.stderr) == (1, True), done.stderr
    assert home.search("only copy")


def test_doctor_reports_a_history_folder_that_it_may_not_open(home):
    forbidden = home.claude_session("hello", "Hi.").parent
    forbidden.chmod(0)
    output = as_a_user(home, "doctor").stdout
    forbidden.chmod(0o700)
    assert str(forbidden) in output
    assert "permission to read" in output
