import pytest

CHAT = [{"role": "user", "content": "where is the ferry timetable?"}, {"role": "assistant", "content": "On the pier."}]


def test_a_dry_run_reports_what_a_real_one_does(home):
    path = home.write("chat.json", CHAT)
    dry = home.json("import", path, "--dry-run")
    assert home.conversations() == []
    assert home.json("import", path) == dry | {"dry_run": False}
    assert (dry["added"], dry["messages"], dry["sources"]) == (1, 2, {"generic": 1})
    assert home.json("import", path)["unchanged"] == 1


@pytest.mark.parametrize("content", ["just some notes\n", "[]", "", '{"name": "package"}', b"\x89PNG\r\n\x1a\n\0\0"])
def test_a_file_that_is_not_history_is_refused_by_name(home, content):
    done = home.attempt("import", home.write("thing.json", content))
    assert (done.returncode, done.stdout) == (1, "")
    assert "thing.json" in done.stderr
    assert "ChatGPT" in done.stderr


def test_one_bad_path_fails_the_command_but_not_the_others(home):
    (home.path / "empty").mkdir()
    done = home.attempt("import", "missing.zip", "empty", home.write("chat.json", CHAT))
    assert done.returncode == 1
    assert ("missing.zip" in done.stderr, "empty" in done.stderr) == (True, True)
    assert len(home.conversations()) == 1


def test_a_folder_may_contain_any_apps_history(home, chronicle):
    home.claude_session("one", "a")
    home.codex_session("two", "b")
    home.write("old/chat.json", CHAT)
    for app in (".claude", ".codex"):
        (home.path / app).rename(home.path / "old" / app)
    assert home.json("import", "old")["sources"] == {"claude-code": 1, "codex": 1, "generic": 1}


def test_a_markdown_export_keeps_its_identity_and_never_replaces_the_original(home, chronicle):
    key = "ghp_" + "Zq7Lm2Xv9Rt4" * 3
    home.claude_session(f"use {key}", "Done.")
    [conversation] = home.conversations()
    exported = home.write("chat.md", chronicle("export", conversation["id"]))
    assert home.json("import", exported)["added"] == 0
    assert [message["text"] for message in home.messages(conversation["id"], "--all", "--raw")] == [
        f"use {key}",
        "Done.",
    ]
    elsewhere = {"CHRONICLE_BASE_DIR": str(home.path / "elsewhere")}
    chronicle("import", exported, env=elsewhere)
    assert [listed["id"] for listed in home.json("list", "--no-sync", env=elsewhere)["conversations"]] == [
        conversation["id"]
    ]


def test_a_log_saved_from_a_terminal_loses_no_turn_to_its_colours(home, chronicle):
    chronicle("import", home.write("log.txt", "\x1b[1;32mUser:\x1b[0m tabs?\n\x1b[35mAssistant:\x1b[0m Yes.\n"))
    assert [(message["role"], message["text"]) for message in home.messages("latest")] == [
        ("user", "tabs?"),
        ("assistant", "Yes."),
    ]
