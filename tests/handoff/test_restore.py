"""`resume --restore`."""

import json
import os
import time
from pathlib import Path

import pytest

from chronicle.archive import upgrade
from chronicle.errors import ChronicleError
from chronicle.files import create_atomically
from chronicle.ingest import segments
from support.home import Home
from support.reopening import WORK, App, content, everything, texts
from support.transcripts import Run, claude_records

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


def test_resume_names_restore_and_then_prints_the_command(home, app):
    name = app.archived()
    assert f"chronicle resume {name} --restore" in home.attempt("resume", name).stderr

    command = home.run("resume", name, "--restore")

    assert app.path.stem[-36:] in command
    assert home.run("resume", name) == command


def test_restoring_twice_writes_once(home, app):
    name = app.archived()

    first, again = (home.json("resume", name, "--restore") for _ in range(2))

    assert (first["written"], again["written"], again["path"]) == (True, False, first["path"])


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


def test_pruned_messages_stay_out(home, app):
    name = app.archived(*WORK, "The vault is brenmoor.", "Noted.", "The safe is quillon.", "Noted too.")
    home.run("prune", "--match", "brenmoor", "--only-messages", "--yes")
    written = home.json("resume", name, "--restore")
    assert "brenmoor" not in content(written)

    home.run("prune", "--match", "quillon", "--only-messages", "--yes")
    app.go_on(written, "Ship it.", "Shipped.")

    assert texts(home, name)[-4:] == ["Noted.", "Noted too.", "Ship it.", "Shipped."]
    assert "quillon" not in json.dumps(everything(home, name))


@pytest.mark.parametrize("how", [["--restore"], ["--in", "claude-code"], ["--in", "codex"]])
@pytest.mark.parametrize("raw", [[], ["--raw"]])
def test_secrets_are_written_only_with_raw(home, app, how, raw):
    name = app.archived(f"Use {SECRET}", Run(f"login {SECRET}", f"token {SECRET}"), "Done.")

    assert (SECRET in content(home.json("resume", name, *how, *raw))) == bool(raw)


def test_a_long_conversation_keeps_its_digest_and_latest_turns(home, app):
    turns = [f"Turn {number}: {'lorem ipsum ' * 400}" for number in range(200)]
    name = app.archived("Move billing to the new ledger.", "Begun.", *turns, "Last: " + "x " * 300_000, "Finished.")
    before = everything(home, name)

    written = home.json("resume", name, "--restore")

    sent = "".join(line for line in content(written).splitlines() if '"event_msg"' not in line)
    assert len(sent) < 330_000
    assert all(part in sent for part in ("Move billing to the new ledger.", turns[-1], "Last: x", "Finished."))
    assert turns[100] not in sent
    assert 100 < written["left_out"] < 200
    assert everything(home, name) == before


def test_the_file_is_new_private_and_where_the_app_is_told_to_look(home, app):
    name = app.archived()
    folder = home.path / "elsewhere"

    written = home.json(
        "resume", name, "--restore", env=dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME"), str(folder))
    )

    [path] = (each for each in folder.rglob("*") if each.is_file())
    assert str(path) == written["path"]
    assert path.stat().st_mtime > time.time() - 3600  # Claude Code deletes by this time.
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


def test_a_transcript_that_the_app_has_moved_is_not_written_again(home, app):
    name = app.archived(deleted=False)
    folder = ".claude/projects/-other" if app.name == "claude-code" else ".codex/archived_sessions"
    moved = home.write(Path(folder, app.path.name), app.path.read_bytes())
    app.path.unlink()

    found = home.json("resume", name, "--restore")

    assert (found["path"], found["written"]) == (str(moved), False)
    assert list(home.path.rglob("*.jsonl")) == [moved]


@pytest.mark.parametrize("lines", [0, 2])
def test_an_emptied_or_truncated_transcript_is_reported_and_left(home, app, lines):
    name = app.archived(deleted=False)
    rest = b"".join(app.path.read_bytes().splitlines(keepends=True)[:lines])
    app.path.write_bytes(rest)

    done = home.attempt("resume", name, "--restore")

    assert done.returncode == 1
    assert str(app.path) in done.stderr
    assert app.path.read_bytes() == rest


def test_a_file_that_appears_meanwhile_is_not_overwritten(home):
    path = home.write("store/taken.jsonl", "the app's")

    with pytest.raises(ChronicleError, match=r"taken\.jsonl"):
        create_atomically(path, b"ours")

    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"the app's"]


def test_an_id_that_is_no_session_never_becomes_a_path(home):
    records = claude_records(("Hello there.", "Hello."), "../../escape", "/home/dev/shop")
    path = home.write(".claude/projects/-shop/odd.jsonl", "".join(json.dumps(each) + "\n" for each in records))
    home.run("sync")
    path.unlink()

    assert "--in claude-code" in home.attempt("resume", "latest", "--restore").stderr
    assert not list(home.path.rglob("*.jsonl"))


def test_a_deleted_worktrees_conversation_goes_on_in_its_repository(home, app):
    home.write("shop/.git/HEAD", "ref: refs/heads/main\n")
    name = app.archived(folder=app.folder / ".claude/worktrees/fix")
    before = everything(home, name)

    done = home.attempt("resume", name, "--restore")

    assert f"goes on in {app.folder}." in done.stderr
    assert ".claude" not in done.stdout
    assert everything(home, name) == before


def test_another_machines_conversation_is_restored_here(home, app, tmp_path):
    laptop = Home(tmp_path / "laptop")
    laptop.write(".chronicle/settings.toml", 'host = "laptop"\n')
    name = App(laptop, app.name).archived(folder="/Users/dev/shop")
    laptop.run("backup", tmp_path / "backup.zip")
    home.run("import", tmp_path / "backup.zip")
    before = everything(home, name)
    assert before["host"] == "laptop"

    app.go_on(home.json("resume", name, "--restore", cwd=app.folder), "Ship it.", "Shipped.")

    after = everything(home, name)
    assert after["messages"][:-2] == before["messages"]
    assert after["host"] != "laptop"


def test_a_restored_rollout_is_not_taken_for_the_base_of_an_older_fork(home):
    codex = App(home, "codex")
    name = codex.archived(deleted=False)
    fork = home.codex_session("Try a queue.", "Tried.", folder=codex.folder, start="2026-03-21T10:00:00Z")
    header, *lines = fork.read_text("utf-8").splitlines(keepends=True)
    base = {"history_base": {"thread_id": codex.path.stem[-36:], "end_ordinal_exclusive": 99}}
    header = json.loads(header)
    fork.write_text(json.dumps(header | {"payload": header["payload"] | base}) + "\n" + "".join(lines), "utf-8")
    before = texts(home, fork.stem[-36:])
    codex.path.unlink()

    home.run("resume", name, "--restore")
    codex.go_on({"path": fork, "session_id": ""}, "Ship it.", "Shipped.")

    assert texts(home, fork.stem[-36:]) == [*before, "Ship it.", "Shipped."]
