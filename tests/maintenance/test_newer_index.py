"""A newer release's index is read-only, so a job that would change it must stop before it touches any file."""

import pytest

from support.damage import spoil_table, sql
from support.exports import plain

REFUSAL = "A newer Chronicle has indexed this archive"


@pytest.fixture
def newer_archive(home, chronicle):
    """A saved chat and a backup with other settings. Then a newer release indexes the archive."""
    home.write(".chronicle/chats/plan.json", {"messages": plain("what is the plan?", "Ship it.")})
    home.write(".chronicle/settings.toml", 'host = "laptop"\nprivate_sources = ["codex"]\n')
    chronicle("backup", "copy.zip")
    home.write(".chronicle/settings.toml", 'host = "laptop"\n')
    chronicle("sync")
    sql(home, "UPDATE meta SET value = '999' WHERE key = 'index_version'")


def contents(home):
    files = (path for path in home.base.rglob("*") if path.is_file() and path.parent.name != "locks")
    return {path: path.read_bytes() for path in files if not path.name.endswith(("-wal", "-shm"))}


@pytest.mark.parametrize(
    "command",
    [
        ["prune", "plan", "--yes", "--no-sync"],
        ["prune", "--match", "ship", "--only-messages", "--yes", "--no-sync"],
        ["import", "copy.zip"],
    ],
)
def test_prune_and_restore_are_refused(home, newer_archive, command):
    before = contents(home)
    done = home.attempt(*command)
    assert (done.returncode, REFUSAL in done.stderr) == (1, True)
    assert contents(home) == before


def test_an_agents_delete_is_refused(home, newer_archive, agent):
    assert REFUSAL in agent.error("manage_session_state", action="delete", file_name="plan", confirm=True)
    assert (home.base / "chats/plan.json").exists()


def test_a_repair_does_not_salvage_it_into_an_older_index(home, newer_archive):
    spoil_table(home, "blocks")
    before = contents(home)
    assert REFUSAL in home.attempt("doctor", "--repair").stderr
    assert contents(home) == before
