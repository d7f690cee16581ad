"""What `resume --restore` writes, and when it refuses."""

import json
import os
import time
import uuid
from pathlib import Path

import pytest

from chronicle.errors import ChronicleError
from chronicle.files import create_atomically
from support.home import Home
from support.reopening import App, content, everything
from support.transcripts import Run, claude_records

SECRET = "ghp_" + "k9Qw3Zr7Lm2Xv8Tb5Nc1Hd6Jf4Sg0Pa7Ye3U"


@pytest.fixture(params=["claude-code", "codex"])
def app(home, request):
    return App(home, request.param)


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


@pytest.mark.parametrize("how", [["--restore"], ["--in", "claude-code"], ["--in", "codex"]])
@pytest.mark.parametrize("raw", [[], ["--raw"]])
def test_secrets_are_written_only_with_raw(home, app, how, raw):
    name = app.archived(f"Use {SECRET}", Run(f"login {SECRET}", f"token {SECRET}"), "Done.")

    assert (SECRET in content(home.json("resume", name, *how, *raw))) == bool(raw)


@pytest.mark.parametrize(("text", "flags", "says"), [(SECRET, [], True), (SECRET, ["--raw"], False), ("it", [], False)])
def test_a_restore_says_if_it_masked_a_secret(home, text, flags, says):
    name = App(home, "codex").archived(f"Use {text}", "Done.")

    assert ("with --raw" in home.attempt("resume", name, "--restore", *flags).stderr) == says


def test_a_private_conversation_is_restored_with_its_own_digest(home):
    codex = App(home, "codex")
    name = codex.archived()
    App(home, "claude-code").go_on(home.json("resume", name, "--in", "claude-code"), "Paint the shed.", "Painted.")
    home.run("private", "codex")

    opening = content(home.json("resume", name, "--restore")).splitlines()[1]

    assert "There was no idempotency key." in opening


def test_a_private_conversation_whose_folder_is_gone_stays_out_of_other_projects(home, app):
    private = home.write("clients/README", "").parent
    name = app.archived(folder=private / "acme")
    home.run("private", private)

    done = home.attempt("resume", name, "--restore", cwd=app.folder)

    assert (done.returncode, "is private" in done.stderr) == (1, True)
    assert home.json("resume", name, "--restore", cwd=private)["written"]


@pytest.mark.parametrize("line", ["40213,0.7714,3\n", "Zm9vQ2x8Kd0RtY7pLq\n", "🧾🦀🛒 "])
def test_text_that_takes_many_tokens_is_cut_sooner(home, line):
    """Of such text, 240 KB are 140,000 to 170,000 tokens."""
    name = App(home, "claude-code").archived(line * (240_000 // len(line.encode())), "Read.")

    assert len(content(home.json("resume", name, "--restore")).encode()) < 100_000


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


def test_a_rollout_whose_base_is_gone_is_reported(home):
    codex = App(home, "codex")
    name = codex.archived(deleted=False)
    codex.build_on(codex.path, str(uuid.uuid4()))

    done = home.attempt("resume", name, "--restore")

    assert (done.returncode, "lacks some" in done.stderr) == (1, True)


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
