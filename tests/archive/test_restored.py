"""What the archive makes of a transcript that `resume --restore` wrote."""

import json
from pathlib import Path

import pytest

from chronicle.archive import upgrade
from chronicle.ingest import segments
from support.reopening import WORK, App, content, everything, texts
from support.transcripts import Run

SECRET = "ghp_" + "k9Qw3Zr7Lm2Xv8Tb5Nc1Hd6Jf4Sg0Pa7Ye3U"


@pytest.fixture(params=["claude-code", "codex"])
def app(home, request):
    return App(home, request.param)


def test_a_restore_changes_nothing_in_the_archive(home, app):
    name = app.archived(*WORK, f"The token is {SECRET}", "Noted.")
    home.run("tag", name, "billing")
    before = everything(home, name)

    home.run("resume", name, "--restore")

    assert everything(home, name) == before
    assert len(home.conversations()) == 1


def test_later_turns_follow_the_originals_even_if_they_repeat_them(home, app):
    name = app.archived()
    before = everything(home, name)["messages"]
    written = home.json("resume", name, "--restore")

    for day in (1, 2):
        app.go_on(written, "yes", "Done.", start=f"2031-01-0{day}T10:00:00Z")
        after = everything(home, name)["messages"]

    assert after[: len(before)] == before
    assert [each["text"] for each in after[len(before) :]] == ["yes", "Done.", "yes", "Done."]


def test_a_newer_release_reads_a_restored_transcript_to_the_same_result(home, app, monkeypatch):
    name = app.archived()
    app.go_on(home.json("resume", name, "--restore"), "Ship it.", Run("make", "ok"), "Shipped.")
    before = everything(home, name)

    monkeypatch.setattr(upgrade, "RULES_VERSION", upgrade.RULES_VERSION + 1)

    assert everything(home, name) == before


def test_a_restored_transcript_that_grows_large_keeps_the_originals(home, app, monkeypatch):
    monkeypatch.setattr(segments, "MIN_ITEM_BYTES", 1)
    monkeypatch.setattr(segments, "SEGMENT_BYTES", 500)
    name = app.archived()
    before = everything(home, name)["messages"]

    app.go_on(home.json("resume", name, "--restore"), *(f"Turn {number}." for number in range(20)))

    after = everything(home, name)["messages"]
    assert (after[: len(before)], len(after)) == (before, len(before) + 20)


def test_a_new_archive_takes_the_dialogue_from_a_restored_transcript(home, app, tmp_path):
    name = app.archived()
    dialogue = texts(home, name)
    app.go_on(home.json("resume", name, "--restore"), "Ship it.", "Shipped.")

    home.env["CHRONICLE_BASE_DIR"] = str(tmp_path / "new")

    assert texts(home, name) == [*dialogue, "Ship it.", "Shipped."]


def test_a_new_archive_that_reads_a_subagent_first_still_takes_the_dialogue(home, tmp_path):
    codex = App(home, "codex")
    name = codex.archived()
    dialogue = texts(home, name)
    home.run("resume", name, "--restore")
    child = home.codex_session("Look for the key.", "Found none.", folder=codex.folder)
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": codex.path.stem[-36:]}}}
    child.write_text(child.read_text("utf-8").replace('"cli"', json.dumps(spawned)), "utf-8")

    home.env["CHRONICLE_BASE_DIR"] = str(tmp_path / "new")
    home.run("import", child)

    assert texts(home, name) == dialogue


@pytest.mark.parametrize("later", [[], ["Ship it.", "Shipped."]])
@pytest.mark.parametrize("kind", ["backup", "export", "transcript"])
def test_originals_replace_the_copy_that_a_new_archive_read_first(home, app, tmp_path, kind, later):
    name = app.archived(deleted=False)
    saved = {"backup": tmp_path / "old.zip", "transcript": app.path.rename(tmp_path / app.path.name)}
    saved["export"] = home.write("old.json", home.run("export", name, "--json"))
    home.run("backup", saved["backup"])
    app.go_on(home.json("resume", name, "--restore"), *later)
    whole = everything(home, name)["messages"]
    home.env["CHRONICLE_BASE_DIR"] = str(tmp_path / "new")
    home.run("tag", name, "billing")

    home.run("import", saved[kind])

    after = everything(home, name)
    assert (after["messages"], after["tags"]) == (whole, ["billing"])


@pytest.mark.parametrize("backup_first", [True, False])
def test_the_copy_supplies_the_turns_that_an_old_backup_lacks(home, app, tmp_path, backup_first):
    name = app.archived(deleted=False)
    home.run("backup", tmp_path / "old.zip")
    kept = {"path": app.path, "session_id": app.path.stem[-36:]}
    app.go_on(kept, "Add a test.", "Added.", start="2026-03-21T10:00:00Z")
    whole = texts(home, name, "--all")
    app.path.unlink()
    written = home.json("resume", name, "--restore")
    home.env["CHRONICLE_BASE_DIR"] = str(tmp_path / "new")

    for command in [("sync",), ("import", tmp_path / "old.zip")][:: -1 if backup_first else 1]:
        home.run(*command)
    app.go_on(written, "Ship it.", "Shipped.")

    assert texts(home, name, "--all") == [*whole, "Ship it.", "Shipped."]


def test_a_file_that_has_lost_its_start_does_not_replace_the_copy(home, tmp_path):
    claude = App(home, "claude-code")
    name = claude.archived()
    written = home.json("resume", name, "--restore")
    home.env["CHRONICLE_BASE_DIR"] = str(tmp_path / "new")
    before = texts(home, name, "--all")

    Path(written["path"]).write_bytes(b"")
    claude.go_on(written, "Ship it.", "Shipped.")

    assert set(texts(home, name, "--all")) >= set(before)


def test_going_back_to_a_copied_prompt_abandons_the_originals_from_there_on(home, app):
    name = app.archived("Add a fee.", "Added.", "Use floats.", Run("pytest", "1 failed"), "It broke.")
    written = home.json("resume", name, "--restore")

    app.go_back(written, "Use floats.", "Use cents.", "Done.")

    assert texts(home, name) == ["Add a fee.", "Added.", "Use cents.", "Done."]
    abandoned = [each["text"] for each in home.messages(name, "--all") if each["aside"] == "branch"]
    assert abandoned == ["Use floats.", "pytest", "1 failed", "It broke."]


def test_a_pruned_last_message_does_not_come_back_from_the_copy(home, app):
    name = app.archived(*WORK, f"The vault's key is {SECRET}")
    written = home.json("resume", name, "--restore")
    home.run("prune", "--match", SECRET, "--only-messages", "--yes")

    app.go_on(written, "Ship it.", "Shipped.")

    assert texts(home, name)[-3:] == ["Done.", "Ship it.", "Shipped."]


def test_pruned_messages_stay_out(home, app):
    name = app.archived(*WORK, "The vault is brenmoor.", "Noted.", "The safe is quillon.", "Noted too.")
    home.run("prune", "--match", "brenmoor", "--only-messages", "--yes")
    written = home.json("resume", name, "--restore")
    assert "brenmoor" not in content(written)

    home.run("prune", "--match", "quillon", "--only-messages", "--yes")
    app.go_on(written, "Ship it.", "Shipped.")

    assert texts(home, name)[-4:] == ["Noted.", "Noted too.", "Ship it.", "Shipped."]
    assert "quillon" not in json.dumps(everything(home, name))


def test_a_restored_rollout_is_not_taken_for_the_base_of_an_older_fork(home):
    codex = App(home, "codex")
    name = codex.archived(deleted=False)
    fork = home.codex_session("Try a queue.", "Tried.", folder=codex.folder, start="2026-03-21T10:00:00Z")
    codex.build_on(fork, codex.path.stem[-36:])
    before = texts(home, fork.stem[-36:])
    codex.path.unlink()

    home.run("resume", name, "--restore")
    codex.go_on({"path": fork, "session_id": ""}, "Ship it.", "Shipped.")

    assert texts(home, fork.stem[-36:]) == [*before, "Ship it.", "Shipped."]
