import json
import os
import shutil

import pytest

from support.cases import CASES, lay_out
from support.exports import plain
from support.saved import make_private, move_in, stored, texts

TOOL = "sync_workspace_data"


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def sample(name):
    return stored(CASES / "chronicle-1.6.2-home/.chronicle/chats" / name)


def test_pasted_chats_of_every_shape_become_saved_chats(home, agent):
    chat = plain("Why is the cache cold?", "Nothing warms it.")
    markdown = "## User\nWhy is the cache cold?\n\n## Assistant\nNothing warms it.\n"
    for number, payload in enumerate([chat, {"messages": chat}, json.dumps(chat), jsonl(*chat), markdown]):
        reply = agent.call(TOOL, source_type="raw_content", payload=payload, title=f"Cold {number}", source_dir=None)
        assert f"Cold_{number}.json" in reply
        assert "2 messages" in reply
        assert texts(agent, f"Cold_{number}.json") == ["Why is the cache cold?", "Nothing warms it."]
        assert {"title", "messages", "imported_at"} <= stored(home.base / f"chats/Cold_{number}.json").keys()
    assert "imported_chat_" in agent.call(TOOL, source_type="raw_content", payload=chat)


def test_pasted_tool_calls_and_reasoning_are_kept(home, agent):
    call = {"id": "c1", "function": {"name": "bash", "arguments": json.dumps({"command": "make zorbel"})}}
    payload = [
        {"role": "user", "content": "Build it."},
        {"role": "assistant", "reasoning": "Try make.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "built"},
    ]
    agent.call(TOOL, source_type="raw_content", payload=payload, title="build")
    messages = home.messages("build", "--all")
    assert [each["kind"] for each in messages] == ["text", "thinking", "tool_call", "tool_result"]
    assert messages[2]["tool"]["command"] == "make zorbel"


def test_a_claude_conversation_and_a_whole_chatgpt_export_are_imported_in_full(home, agent):
    assert "2 messages" in agent.call(TOOL, source_type="raw_content", payload=sample("claude/chat_session_0.json"))
    export = [
        sample("chatgpt/Tax rounding_ cents or floats_.json"),
        stored(CASES / "chronicle-1.6.2-home/.chronicle/Coupon stacking.json"),
    ]
    home.write("Downloads/conversations.json", export)
    reply = agent.call(TOOL, source_type="local_path", payload="~/Downloads/conversations.json")
    assert "2 conversations, 8 messages" in reply
    assert [agent.search(word)[0]["source"] for word in ("drenzaku", "plimvorn")] == ["claude-ai", "chatgpt"]


def test_a_file_imported_twice_or_by_the_command_line_too_is_one_conversation(home, agent):
    path = home.write("notes/retry.jsonl", jsonl(*plain("Why retry?", "The link drops.")))
    assert "Imported retry.json" in agent.call(
        TOOL, source_type="local_path", payload="notes/retry.jsonl", client="work"
    )
    assert "Already archived: retry.json" in agent.call(
        TOOL, source_type="local_path", payload=str(path), client="work"
    )
    home.run("import", path)
    assert len(home.conversations()) == 1
    assert texts(agent, "retry.json", client="work") == ["Why retry?", "The link drops."]


def test_what_is_not_a_chat_is_refused_with_the_reason(home, agent):
    home.write("list.txt", "eggs\nmilk\n")
    assert "no conversation found" in agent.error(TOOL, source_type="local_path", payload="list.txt")
    assert "no conversation found" in agent.error(TOOL, source_type="raw_content", payload={"messages": []})
    assert "no such file" in agent.error(TOOL, source_type="local_path", payload="gone.json")
    assert "must be a path" in agent.error(TOOL, source_type="local_path", payload=plain("hi"))
    for source_type in ("raw_content", "local_path"):
        assert f"`{source_type}` needs `payload`" in agent.error(TOOL, source_type=source_type)
    for source_type in ("agent_transcripts", "cursor_agent_transcripts"):
        assert "source_dir" in agent.error(TOOL, source_type=source_type)
    assert not home.conversations()


def test_transcripts_of_any_app_are_imported_and_updated_when_they_grow(home, agent):
    cursor = [
        {"role": each["role"], "message": {"content": [{"type": "text", "text": each["content"]}]}}
        for each in plain("Fix the quarnex", "Done.", "And the tests", "Green.")
    ]
    home.write("logs/cursor.jsonl", jsonl(*cursor[:2]))
    home.write("logs/cut.jsonl", jsonl(*plain("What of the velmor?", "It is fine.")) + '{"role": "us')
    home.write("logs/readme.md", "Nothing here.")
    shutil.move(home.claude_session("Fix the tromble", "Fixed."), home.path / "logs/claude.jsonl")

    first = agent.json(TOOL, source_type="agent_transcripts", source_dir="logs", client="team")
    assert first["total_scanned"] == 4
    assert {each["dest"] for each in first["imported"]} == {"team_cursor.json", "team_cut.json", "team_claude.json"}
    assert "readme.md" in [each["file"] for each in first["errors"]]
    assert all(agent.search(word, client="team") for word in ("quarnex", "velmor", "tromble"))

    home.write("logs/cursor.jsonl", jsonl(*cursor))
    second = agent.json(TOOL, source_type="agent_transcripts", payload="logs", client="team")
    assert {"file": "cut.jsonl", "status": "skipped_exists"} in second["imported"]
    assert {"file": "cursor.jsonl", "status": "imported", "dest": "team_cursor.json"} in second["imported"]
    assert len(texts(agent, "team_cursor.json")) == 4


def test_only_the_newest_transcripts_are_read(home, agent):
    for age, name in enumerate(["new", "old"]):
        os.utime(home.write(f"logs/{name}.json", plain(name, "ok")), (2e9 - age,) * 2)
    reply = agent.json(TOOL, source_type="agent_transcripts", source_dir="logs", limit=1)
    assert [each["file"] for each in reply["imported"]] == ["new.json"]


def test_a_transcript_that_1_6_2_copied_is_continued_not_duplicated(home):
    move_in(home)
    earlier = sample("cursor/cursor_checkout-retry.json")["messages"]
    home.write(".cursor-transcripts/checkout-retry.json", [*earlier, *plain("It works now.")])
    with home.agent() as agent:
        reply = agent.json(TOOL, source_type="cursor_agent_transcripts")
        assert reply["imported"][0]["dest"] == "cursor_checkout-retry.json"
        assert len(agent.search("murzafel")) == 1
        assert texts(agent, "cursor_checkout-retry.json")[-1] == "It works now."


def test_cursors_own_transcripts_are_found_and_not_duplicated(home):
    lay_out(CASES / "cursor-transcript-jsonl/home", home.path)
    before = home.conversations()
    with home.agent() as agent:
        reply = agent.json(TOOL, source_type="cursor_agent_transcripts")
    assert reply["imported"]
    assert [each["id"] for each in home.conversations()] == [each["id"] for each in before]


def test_the_source_folder_is_the_argument_then_the_setting_then_the_variable(home):
    move_in(home)  # Its settings contain the default folder for cline, which nobody chose.
    for name in ("argument", "setting", "variable"):
        home.write(f"{name}/{name}.json", plain(name, "ok"))

    with home.agent(env={"TRANSCRIPTS_DIR": "~/variable"}) as agent:

        def read(**arguments):
            return agent.json(TOOL, source_type="agent_transcripts", client="cline", **arguments)["imported"][0]["file"]

        assert read() == "variable.json"
        home.write(".chronicle/mcp_config.json", {"transcripts_dirs": {"cline": "~/setting"}})
        assert read() == "setting.json"
        assert read(source_dir="argument") == "argument.json"


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
def test_importing_never_reveals_private_history(home):
    secret = home.path / "secret"
    log = home.write("secret/log.md", "User: the plan is zathrum\nAssistant: noted\n")
    codex = home.codex_session("the key is zathrum", "noted")
    claude = home.claude_session("the deal is zathrum", "noted", folder=secret)
    shutil.copy(claude, home.write("open/copy.jsonl", ""))
    (home.path / "open/link.md").symlink_to(log)
    make_private(home, folders=[secret], sources=["codex"])
    home.run("sync")
    relocated = {"chronicle": 1, "source": "claude-code", "external_id": claude.stem, "folder": "/elsewhere"}
    relocated["messages"] = [{"role": "user", "text": text} for text in "abc"]

    with home.agent(cwd=secret) as insider:
        insider.call(TOOL, source_type="local_path", payload="log.md")
        assert len(insider.search("zathrum")) == 2
    with home.agent() as agent:
        for path in (log, codex, claude, "open/copy.jsonl", "open/link.md"):
            assert "private" in agent.error(TOOL, source_type="local_path", payload=str(path))
        assert "private" in agent.error(TOOL, source_type="agent_transcripts", source_dir=str(secret))
        assert not agent.json(TOOL, source_type="agent_transcripts", source_dir="open")["imported"]
        assert "private" in agent.error(TOOL, source_type="raw_content", payload=relocated)
        agent.error(TOOL, source_type="local_path", payload="~")
        assert not agent.search("zathrum")
