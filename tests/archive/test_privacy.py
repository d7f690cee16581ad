"""What leaves the archive is masked, and private history stays where it belongs."""

import json

from support.transcripts import Call, Edit, Run

KEY = "sk-ant-api03-" + "Zq7Lm2Xv9Rt4" * 6


def everything_an_agent_can_ask(agent, word):
    methods = ("semantic", "keyword", "grep", "fix", "commands", "blame")
    offered = agent.ask("list_tools").tools[0].input_schema["properties"]["method"]["enum"]
    replies = [agent.call("search_history", query=word, method=method) for method in methods if method in offered]
    replies.append(agent.call("search_history", method="date_range", start_date="2020-01-01"))
    replies.append(agent.call("get_chat_logs", format="json"))
    replies.append(agent.ask("read_resource", "chronicle://chats").contents[0].text)
    return "\n".join(replies)


def test_a_private_folder_is_seen_only_from_inside(home):
    client = home.path / "clients/acme"
    (client / "src").mkdir(parents=True)
    home.claude_session("quillomar merger plan", Run("make quillomar", "vantrosk"), "ok", folder=client, title="Hush")
    home.claude_session("tidy up", Edit(client / "deal.md", "a", "quillomar"), "ok", folder=home.path, title="Hush too")
    home.claude_session("public plan", "ok", folder=home.path / "clients/acme-two")
    home.write(".chronicle/settings.toml", 'private_folders = ["~/clients/acme"]\n')
    hidden = home.search("merger")[0]["id"]

    with home.agent() as outsider:
        seen = everything_an_agent_can_ask(outsider, "quillomar")
        assert "public plan" in seen
        assert not any(secret in seen for secret in ("Hush", hidden, "merger"))
        assert outsider.search("plan", project=str(client)) == []
        assert "No conversation" in outsider.error("get_chat_logs", chat_id=hidden)
        # Neither silence about a word, nor a suggested spelling, may show that it exists.
        assert "Found nowhere: merger, vantrosk" in outsider.call("search_history", query="plan merger vantrosk")
        assert "merger" not in outsider.call("search_history", query="merget")
    with home.agent(cwd=client / "src") as insider:
        assert insider.search("merger")[0]["id"] == hidden


def test_a_private_source_is_hidden_from_every_agent(home):
    home.codex_session("my diagnosis", "I see.")
    home.write(".chronicle/settings.toml", 'private_sources = ["Codex"]\n')
    assert len(home.search("diagnosis")) == 1
    with home.agent() as agent:
        assert agent.search("diagnosis") == agent.search("diagnosis", source=["codex"]) == []


def test_damaged_privacy_settings_withhold_history_rather_than_show_it(home, chronicle):
    home.codex_session("my diagnosis", "I see.")
    chronicle("sync")
    settings = home.write(".chronicle/settings.toml", 'private_sources = ["codex"\n')
    with home.agent() as agent:
        assert str(settings) in agent.error("search_history", query="diagnosis")
    done = home.attempt("search", "diagnosis")
    assert ("diagnosis" in done.stdout, str(settings) in done.stderr) == (True, True)


def test_no_part_of_a_secret_leaves_and_only_raw_shows_it(home, chronicle):
    prompt = f"{'deploy now please, ' * 3}with {KEY} today"
    home.claude_session(prompt, Run(f"deploy --key {KEY}", f"Error: deploy refused {KEY}", failed=True), "Deployed.")
    with home.agent() as agent:
        seen = everything_an_agent_can_ask(agent, "deploy")
        for length in (70, 80, 0):
            seen += agent.call(
                "get_chat_logs", chat_id=agent.search("deploy")[0]["id"], max_msg_len=length, include=["tools"]
            )
        # Right and wrong guesses at it get the same answer.
        for method, guess in [
            ("grep", "sk-ant-api03-{}q7|REDACTED"),
            ("keyword", "api03-{}q7"),
            ("semantic", "deploy {}q7"),
        ]:
            right, wrong = (agent.search(guess.format(letter), method=method) for letter in "ZY")
            assert [hit["snippet"] for hit in right] == [hit["snippet"] for hit in wrong]
        assert agent.search(KEY) == []
    seen += chronicle("show", "latest", "--all") + json.dumps(home.messages("latest", "--all")) + chronicle("list")
    assert "[REDACTED]" in seen
    assert "Zq7L" not in seen
    assert KEY in chronicle("show", "latest", "--raw")


def test_any_spelling_of_a_private_path_hides_the_conversation(home):
    for tool, path in (("Read", "~/acme/deal.md"), ("Read", home.path / "acme"), ("Read", "../acme/deal.md")):
        home.claude_session("look", Call(tool, {"file_path": str(path)}, "quillomar"), "ok", folder=home.path / "shop")
    home.write(".chronicle/settings.toml", 'private_folders = ["~/acme"]\n')
    assert len(home.search("quillomar")) == 3
    with home.agent() as agent:
        assert agent.search("quillomar") == []


def test_a_secret_in_a_saved_chats_name_stays_out_of_its_file_name(agent):
    name, messages = "db password: Xk29fLq81zzPw", ["[1, 2]", "ok"]
    seen = agent.call("manage_session_state", action="save", conversation_name=name, messages=messages, force_save=True)
    seen += agent.call("get_chat_logs")
    assert ("db_password" in seen, "Xk29" in seen) == (True, False)


def test_an_agent_cannot_import_a_backup_to_bypass_its_privacy_rules(home, chronicle, agent):
    chronicle("backup", "copy.zip")
    assert "backup" in agent.error("sync_workspace_data", source_type="local_path", payload=str(home.path / "copy.zip"))
