import sqlite3
from contextlib import closing

from support.transcripts import Run


def test_scores_do_not_depend_on_how_often_a_conversation_was_synced(home, tmp_path):
    home.claude_session("Run the build.", Run("make", "the quokka cache is cold"), "Done.")
    steps = []
    for number in range(12):
        steps += [f"Question {number} about the quokka service.", f"Answer {number}."]
        home.claude_session(*steps, session="11111111-1111-4111-8111-111111111111")
        home.run("sync")
    for subject in ("billing", "exports", "logins"):
        home.claude_session(f"Tell me about {subject}.", "Later.")

    after_many_syncs = home.search("quokka")
    after_one_sync = home.search("quokka", env={"CHRONICLE_BASE_DIR": str(tmp_path / "fresh")})

    assert len(after_one_sync) == 2
    assert [hit["score"] for hit in after_many_syncs] == [hit["score"] for hit in after_one_sync]


def _mark_index_as_newer(home):
    with closing(sqlite3.connect(home.base / "chronicle.db")) as db, db:
        db.execute("UPDATE meta SET value = '1000.1.1.2' WHERE key = 'index_version'")


def _index_state(home):
    with closing(sqlite3.connect(home.base / "chronicle.db")) as db:
        version = db.execute("SELECT value FROM meta WHERE key = 'index_version'").fetchone()
        return version, db.execute("SELECT * FROM passages").fetchall()


def test_a_newer_releases_index_is_read_as_it_is(home, chronicle):
    home.claude_session("Why is the pool empty?", "It leaks.")
    chronicle("sync")
    _mark_index_as_newer(home)
    before = _index_state(home)

    assert len(home.search("pool")) == 1
    assert _index_state(home) == before


def test_a_newer_releases_index_is_not_written_to(home, chronicle):
    name = home.claude_session("Why is the pool empty?", "It leaks.").stem
    chronicle("sync")
    _mark_index_as_newer(home)
    before = _index_state(home)
    home.claude_session("And the other pool?", "It is fine.")

    for command in (["sync"], ["tag", name, "--title", "Leaks"], ["doctor", "--repair"]):
        refused = home.attempt(*command)
        assert refused.returncode == 1
        assert "Upgrade Chronicle" in refused.stderr
    search = home.attempt("search", "pool")
    assert "It leaks." in search.stdout
    assert "Upgrade Chronicle" in search.stderr
    assert _index_state(home) == before
