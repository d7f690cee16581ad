import json
import shutil
import tomllib
import zipfile

import pytest

from support.damage import files_with
from support.exports import plain
from support.home import Home
from support.saved import move_in, stored

WORD = "zqxjvkwombat"


@pytest.fixture
def laptop(home, tmp_path):
    """A second machine."""
    home.write(".chronicle/settings.toml", 'host = "old"\n')
    other = Home(tmp_path.resolve() / "laptop")
    other.write(".chronicle/settings.toml", 'host = "new" # mine\nprivate_sources = ["claude-ai"]\n')
    return other


def export_by_id(home):
    return {record["id"]: record for record in home.json("export", "--raw")}


def save(agent, name, *texts):
    agent.call("manage_session_state", action="save", conversation_name=name, messages=plain(*texts))


def test_a_restore_brings_everything_except_the_old_host_name(home, laptop, chronicle):
    session = home.claude_session("why the timeout?", "The pool.").stem
    home.codex_session("the merger plan", "Noted.", folder=home.path / "client")
    home.write(
        ".chronicle/settings.toml", 'host = "old"\nprivate_folders = ["~/client"]\nprivate_sources = ["chatgpt"]'
    )
    home.write(".chronicle/mcp_config.json", {"compression_days_threshold": 90})
    home.write(".chronicle/knowledge/shop/pool.md", "Keep the pool large.")
    with home.agent() as agent:
        save(agent, "notes", "remember this", "I will.")
        agent.call("manage_session_state", action="update", file_name=session, add_tags=["db"], title="Timeouts")
        parts = {"obligations": {"promise": "ship"}, "work_state": {}, "evidence": {}, "invalidation": {}}
        agent.call("save_handoff_receipt", **parts)
        chronicle("backup", "copy.zip")
    laptop.run("import", home.path / "copy.zip")

    def messages_and_annotations(machine):
        return {id_: (record["messages"], record["annotations"]) for id_, record in export_by_id(machine).items()}

    assert messages_and_annotations(laptop) == messages_and_annotations(home)
    assert export_by_id(laptop)[home.json("show", session)["id"]]["host"] == "old"
    for file in (*home.base.glob("chats/*.json"), home.base / "knowledge/shop/pool.md"):
        assert (laptop.base / file.relative_to(home.base)).read_bytes() == file.read_bytes()
    assert stored(laptop.base / "mcp_config.json") == {"compression_days_threshold": 90}
    options = tomllib.loads((laptop.base / "settings.toml").read_text(encoding="utf-8"))
    assert (options["host"], options["private_sources"]) == ("new", ["claude-ai", "chatgpt"])
    laptop.codex_session("more on the merger", "Noted.", folder=laptop.path / "client")
    assert len(laptop.search("merger")) == 2
    with laptop.agent() as agent:
        assert agent.search("merger") == []
    again = laptop.json("import", home.path / "copy.zip")
    assert (again["added"], again["updated"]) == (0, 0)
    assert len(list(laptop.base.glob("chats/*.json"))) == 2


def test_a_restore_applies_the_backups_deletions(home, laptop, chronicle):
    whole = home.claude_session(f"all about {WORD}", "Yes.")
    home.claude_session("Log me in", "Hi.", f"my key is {WORD}")
    shutil.copytree(home.path / ".claude", laptop.path / ".claude")
    laptop.run("sync")
    chronicle("prune", whole.stem, "--yes")
    chronicle("prune", "--match", WORD, "--only-messages", "--yes")
    chronicle("backup", "copy.zip")
    assert laptop.json("import", home.path / "copy.zip", "--dry-run")["deleted"] == 2
    assert files_with(laptop.base, WORD)
    laptop.run("import", home.path / "copy.zip")
    assert [(info["title"], info["message_count"]) for info in laptop.conversations()] == [("Log me in", 2)]
    assert files_with(laptop.base, WORD) == []


def test_an_old_backup_keeps_later_work_and_brings_back_what_was_pruned(home, chronicle, agent):
    session = "11111111-1111-4111-8111-111111111111"
    home.claude_session("start", "First try.", session=session)
    mistake = home.codex_session("precious", "Indeed.")
    save(agent, "notes", "one", "two")
    chronicle("backup", "copy.zip")
    home.claude_session("start", "Second try.", "go on", session=session)
    save(agent, "notes", "one", "two", "three")
    chronicle("prune", "--source", "codex", "--yes")
    mistake.unlink()
    assert "1 deleted here came back" in home.attempt("import", "copy.zip").stderr
    assert [message["text"] for message in home.messages(session)] == ["start", "Second try.", "go on"]
    assert len(stored(home.base / "chats/notes.json")["messages"]) == len(home.messages("notes")) == 3
    assert home.search("precious")


def test_two_saved_chats_with_one_file_name_both_stay_and_keep_their_ids(home, laptop, chronicle):
    for machine in (home, laptop):
        machine.write(
            ".chronicle/chats/notes.json", {"saved_at": "2026-03-20", "messages": plain(machine.path.name, "ok")}
        )
    ids = export_by_id(home).keys() | export_by_id(laptop).keys()
    chronicle("backup", "copy.zip")
    for _ in range(2):
        laptop.run("import", home.path / "copy.zip")
    assert export_by_id(laptop).keys() == ids
    assert len(list(laptop.base.glob("chats/*.json"))) == len(ids) == 2


def test_a_base_folder_imports_like_a_backup_and_is_not_changed(home, laptop, chronicle):
    move_in(home)
    ids = export_by_id(home).keys()
    before = {path: path.read_bytes() for path in home.base.rglob("*") if path.is_file()}
    laptop.run("import", home.base)
    assert export_by_id(laptop).keys() == ids
    assert {path: path.read_bytes() for path in home.base.rglob("*") if path.is_file()} == before


def test_a_backup_replaces_an_earlier_one_and_no_other_file(home, chronicle):
    thesis = home.write("thesis.zip", "years of work")
    assert "not a Chronicle backup" in home.attempt("backup", thesis).stderr
    assert thesis.read_bytes() == b"years of work"
    chronicle("backup", "copy.zip")
    home.claude_session("hello", "Hi.")
    assert home.json("backup", "copy.zip")["conversations"] == 1


def test_a_backup_that_is_truncated_too_new_or_writes_outside_its_folder_is_refused(home, laptop, chronicle):
    home.claude_session("hello", "Hi.")
    chronicle("backup", "copy.zip")
    good = home.path / "copy.zip"
    assert "damaged" in laptop.attempt("import", home.write("cut.zip", good.read_bytes()[:-200])).stderr
    for change, reason in (({"format": 99}, "newer Chronicle"), ({"files": {"../../out": 1}}, "outside its folder")):
        with zipfile.ZipFile(good) as source, zipfile.ZipFile(home.path / "odd.zip", "w") as odd:
            odd.writestr("chronicle-backup.json", json.dumps(json.loads(source.read("chronicle-backup.json")) | change))
            odd.writestr("chronicle.db", source.read("chronicle.db"))
            odd.writestr("../../out", "text")
        done = laptop.attempt("import", home.path / "odd.zip")
        assert (done.returncode, reason in done.stderr) == (1, True)
    assert laptop.conversations() == []
    assert not (laptop.path / "out").exists()
