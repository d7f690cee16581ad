"""`resume --in`."""

import json
import os
import subprocess

import pytest

from support.reopening import App, content, texts


@pytest.fixture(params=["claude-code", "codex"])
def app(home, request):
    return App(home, request.param)


@pytest.mark.parametrize("target", ["claude-code", "codex"])
def test_a_continuation_joins_the_thread_and_repeats_nothing(home, app, target):
    name = app.archived(deleted=False)
    written = home.json("resume", name, "--in", target)
    assert [each["thread"] for each in home.conversations()] == [name, name]

    App(home, target).go_on(written, "Ship it.", "Shipped.")

    assert texts(home, written["session_id"], "--all") == [f"Continues conversation {name}", "Ship it.", "Shipped."]
    assert {hit["id"] for hit in home.search("webhooks idempotency")} == {name}


def test_an_unused_continuation_leaves_the_digest_as_it_was(home, app):
    name = app.archived()

    home.run("resume", name, "--in", "codex")

    digest = home.json("handoff", "latest")
    digest = digest.get("digest", digest)
    assert (digest["stopped_in"], digest["last_reply"]["excerpt"]) == (name, "Done.")


def test_asking_twice_gives_one_continuation_until_it_is_used_or_pruned(home, app):
    name = app.archived()
    first, again = (home.json("resume", name, "--in", app.name) for _ in range(2))
    assert (again["path"], again["written"], again["left_out"]) == (first["path"], False, None)

    app.go_on(first, "Ship it.", "Shipped.")
    second = home.json("resume", name, "--in", app.name)
    home.run("prune", second["session_id"], "--yes")
    third = home.json("resume", name, "--in", app.name)

    assert len({each["session_id"] for each in (first, second, third)}) == 3


def test_a_used_continuation_is_not_written_again_if_it_is_private(home):
    name = App(home, "claude-code").archived()
    home.run("private", "codex")
    first = home.json("resume", name, "--in", "codex")
    App(home, "codex").go_on(first, "Ship it.", "Shipped.")
    home.run("sync")
    os.unlink(first["path"])

    assert home.json("resume", name, "--in", "codex")["session_id"] != first["session_id"]


def test_a_refusal_does_not_say_where_the_work_goes_on(home):
    name = App(home, "codex").archived(folder=home.path / "gone")
    home.run("private", "codex")

    assert home.attempt("resume", name, "--in", "claude-code").stderr.startswith("Error:")


def test_going_back_to_the_first_app_brings_both_conversations(home):
    codex = App(home, "codex")
    there = home.json("resume", App(home, "claude-code").archived(), "--in", "codex")
    codex.go_on(there, "Ship it.", "Shipped.")

    back = content(home.json("resume", there["session_id"], "--in", "claude"))

    prompts = [each["message"]["content"] for each in map(json.loads, back.splitlines()) if each["type"] == "user"]
    assert [each for each in prompts[1:] if isinstance(each, str)] == ["Why do webhooks repeat?", "yes", "Ship it."]


def test_the_demo_stays_out_of_the_apps(home):
    done = home.attempt("--demo", "resume", "latest", "--in", "codex")

    assert "made up" in done.stderr
    assert not (home.path / ".codex").exists()


def test_private_history_is_not_given_to_another_agent(home):
    name = App(home, "codex").archived()
    home.run("private", "codex")

    done = home.attempt("resume", name, "--in", "claude-code")

    assert (done.returncode, "is private" in done.stderr) == (1, True)
    assert home.json("resume", name, "--restore")["written"]


@pytest.mark.skipif(os.name == "nt", reason="On Windows the prompt is printed for pasting.")
def test_a_prompt_stays_text_in_a_shell(home, app):
    name = app.archived("Run $(touch a) `touch b` '; touch c; ' \"$HOME\" for me.", "No.")
    program = home.write("bin/gemini", '#!/bin/sh\nprintf %s "$2"\n')
    program.chmod(0o755)
    found = home.json("resume", name, "--in", "gemini")

    got = subprocess.check_output(["/bin/sh", "-c", found["command"]], env={"PATH": f"{program.parent}:{os.defpath}"})

    assert got.decode() == found["prompt"]
    assert "$(touch a)" in found["prompt"]
    assert not list(app.folder.iterdir())


def test_a_pasted_prompt_is_not_the_users_words_but_what_follows_it_is(home, app):
    name = app.archived()
    prompt = home.run("resume", name, "--in", "cursor")

    new = home.claude_session(f"{prompt}\nStart with the tests.", "Will do.", start="2031-01-01T10:00:00Z").stem

    assert texts(home, new) == [f"Continues conversation {name}", "Start with the tests.", "Will do."]
    assert home.json("show", new)["thread"] == name


@pytest.mark.parametrize("flags", [["--in", "emacs"], ["--in", ""], ["--in", "saved"], ["--in", "codex", "--restore"]])
def test_bad_options_are_refused(home, flags):
    done = home.attempt("resume", App(home, "codex").archived(), *flags)

    assert (done.returncode, "Use one" in done.stderr) == (2, True)
