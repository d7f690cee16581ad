import json
import os
import re

import pytest

from support.snapshot import snapshot

if os.name != "nt":
    from support.terminal import CLEAR_LINE, DOWN, ENTER, SPACE, UP, Terminal

on_a_terminal = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")


@pytest.fixture(autouse=True)
def _a_machine_with_claude_code(home):
    home.env["PATH"] = os.defpath  # So that only the apps in this home folder are detected.
    home.claude_session("why does checkout time out?", "The pool is too small.")


@pytest.fixture
def export(home):
    messages = [{"uuid": "m1", "sender": "human", "text": "plan my zanzibar trip"}]
    return home.write("My Files/conversations.json", [{"uuid": "c1", "name": "Trip", "chat_messages": messages}])


def has_entry(home, name):
    return "chronicle" in json.loads((home.path / name).read_bytes())["mcpServers"]


def test_yes_sets_up_every_app_found_and_indexes(home, chronicle):
    (home.path / ".kiro").mkdir()
    before = snapshot(home)
    printed = chronicle("setup", "--yes")
    assert set(snapshot(home)) - set(before) >= {
        ".claude.json",
        ".claude/settings.json",
        ".claude/skills/chronicle-recall/SKILL.md",
        ".kiro/settings/mcp.json",
    }
    assert not (home.path / ".cursor").exists()
    assert home.search("checkout", "--no-sync")
    assert "why does checkout time out" in printed

    chronicle("remove", "--all")
    assert snapshot(home) == before


def test_yes_can_leave_out_the_hooks_and_the_skill(home, chronicle):
    before = snapshot(home)
    chronicle("setup", "--yes", "--no-hooks", "--no-skill")
    assert set(snapshot(home)) - set(before) == {".claude.json", ".chronicle_settings.json"}


def test_an_app_with_two_settings_files_gets_one_tick(home, chronicle):
    for folder in (".codeium/windsurf", ".config/devin", "AppData/Roaming/devin"):
        (home.path / folder).mkdir(parents=True)
    assert re.search(r"Windsurf +✓ server +✓ skill", chronicle("setup", "--yes"))


def test_a_damaged_client_file_does_not_stop_the_other_steps(home):
    home.write(".claude.json", "{ broken")
    (home.path / ".cursor").mkdir()
    done = home.attempt("setup", "--yes")
    assert done.returncode == 1
    assert '"mcpServers"' in done.stdout
    assert has_entry(home, ".cursor/mcp.json")
    assert home.search("checkout", "--no-sync")


def test_the_piped_answers_of_1_6_2_still_work(home, chronicle, export):
    chronicle("setup", stdin=f"{export}\n~/memory\n1, 4,10\npear/mcp.json\n")
    assert all(has_entry(home, name) for name in (".cursor/mcp.json", ".claude.json", "pear/mcp.json"))
    assert not (home.path / ".claude/settings.json").exists()
    assert (home.path / "memory/chronicle.db").exists()
    assert home.search("zanzibar")


def test_bad_piped_answers_are_reported_and_the_rest_are_applied(home):
    done = home.attempt("setup", stdin="gone.zip\n\n7,1\n")
    assert done.returncode == 1
    assert "gone.zip" in done.stderr
    assert "can't run a local server" in done.stderr
    assert has_entry(home, ".cursor/mcp.json")


def test_choosing_another_folder_says_where_the_old_archive_stays(home, chronicle):
    chronicle("sync")
    assert f"stays in {home.base}" in home.attempt("setup", stdin="\n~/memory\n\n").stderr


def test_with_no_terminal_and_no_answers_it_points_to_yes(home):
    done = home.attempt("setup")
    assert done.returncode == 2
    assert "--yes" in done.stderr


@pytest.mark.process(commands=[])
@on_a_terminal
def test_the_wizard_from_start_to_end(home, export):
    with Terminal(home) as terminal:
        terminal.answer("Drag it here", "gone.zip", ENTER)
        assert terminal.shows("Claude Code")
        terminal.answer("no such file", CLEAR_LINE, str(export).replace(" ", "\\ "), " ", ENTER)
        terminal.answer("Keep Claude.ai chats private", "y", ENTER)
        terminal.answer("Folder for the archive", f"'{export}'", ENTER)
        terminal.answer("is a file, not a folder", CLEAR_LINE, "~/memory", ENTER)
        terminal.answer("● Claude Code", DOWN, DOWN, SPACE, UP, UP, UP, SPACE, ENTER)
        terminal.answer("The app's name", "kirro", ENTER)
        terminal.answer("Did you mean kiro?", CLEAR_LINE, "pear/mcp.json", ENTER)
        terminal.answer("One more?", ENTER)
        terminal.answer("Add hooks", "y", ENTER)
        terminal.answer("at every prompt", "y", ENTER)
        terminal.answer("recall skill", "n", ENTER)
        terminal.answer("Go ahead?", ENTER)
        assert terminal.finish() == 0
        assert terminal.shows("2 conversations")

    assert all(has_entry(home, name) for name in (".claude.json", ".cursor/mcp.json", "pear/mcp.json"))
    assert (home.path / ".cursor/hooks.json").exists()
    assert b"UserPromptSubmit" in (home.path / ".claude/settings.json").read_bytes()
    assert not (home.path / ".cursor/skills").exists()
    assert not home.base.exists()
    assert home.search("zanzibar")
    with home.agent() as agent:
        assert agent.search("checkout")
        assert not agent.search("zanzibar")


@pytest.mark.process(commands=[])
@on_a_terminal
@pytest.mark.parametrize("refusal", ["\x03", "n\r"])
def test_nothing_changes_before_the_confirmation(home, export, refusal):
    before = snapshot(home)
    with Terminal(home, "setup", "--hooks", "--skill") as terminal:
        terminal.answer("Drag it here", export.as_uri(), ENTER)
        terminal.answer("private", "y", ENTER)
        terminal.answer("Folder for the archive", "~/memory", ENTER)
        terminal.answer("Which apps", ENTER)
        terminal.answer("Go ahead?", refusal)
        assert terminal.finish() != 0
        assert terminal.shows("Nothing was changed")
    assert snapshot(home) == before
    assert not home.base.exists()


@pytest.mark.process(commands=[])
@on_a_terminal
def test_an_archive_is_not_left_behind_without_asking(home, chronicle):
    chronicle("sync")
    with Terminal(home, "setup", "--no-hooks", "--no-skill") as terminal:
        terminal.answer("Drag it here", ENTER)
        terminal.answer("Folder for the archive", "~/memory", ENTER)
        terminal.answer("already holds an archive", ENTER)
        terminal.answer("Which apps", ENTER)
        terminal.answer("Go ahead?", ENTER)
        assert terminal.finish() == 0
    assert not (home.path / "memory").exists()
