import json
import os
import shutil

from support.exports import plain
from support.saved import move_in, stored, texts

TOOL = "maintain_storage"


def save(agent, name, *messages, **arguments):
    agent.call("manage_session_state", action="save", conversation_name=name, messages=plain(*messages), **arguments)


def test_compressed_chats_keep_their_names_and_every_message(home):
    move_in(home)
    long = [f"message {number}" for number in range(30)]
    home.write(
        ".chronicle/chats/long.json", {"title": "long", "messages": plain(*long), "saved_at": "2020-01-01T00:00:00Z"}
    )
    for path in [*home.base.glob("*.json"), *home.base.glob("chats/*.json")]:
        os.utime(path, (1.6e9, 1.6e9))
    before = home.conversations()
    with home.agent() as agent:
        assert agent.json(TOOL, op_type="compress", client="work")["compressed"] == []
        assert agent.json(TOOL, op_type="compress", days_old=None) == {
            "compressed": ["Coupon stacking.json", "Cart_total_bug.json", "Release_checklist.json", "long.json"],
            "skipped_recent": 4,
            "days_threshold": 30,
        }
        for name in ("long", "long.json", "long.json.gz"):
            assert texts(agent, name) == long
        assert texts(agent, "long.json.gz__part_1")[0] == long[0]
        save(agent, "long", *long, "more")
    assert len(stored(home.base / "chats/long.json.gz")["messages"]) == 31
    assert len(list(home.base.glob("chats/handoff_*.json"))) == 3
    assert {info["id"] for info in home.conversations()} == {info["id"] for info in before}


def test_deduplicate_compares_content_and_keeps_the_fuller_copy(home):
    move_in(home)
    shutil.copy(home.base / "chats/claude/chat_session_0.json", home.base / "chats/claude/chat_session_0_1.json")
    shutil.copy(
        home.base / "chats/handoff_1798178139_6b508241.json", home.base / "chats/handoff_1798178139_6b508241_1.json"
    )
    home.write("Downloads/log.md", "User: Why so slow?\nAssistant: The index.\n")
    with home.agent() as agent:
        save(agent, "a short", "Why so slow?", "The index.")
        save(agent, "b full", "Why so slow?", "The index.", "Thanks.")
        save(agent, "c other", "Why so slow?", "The cache.")
        agent.call("sync_workspace_data", source_type="local_path", payload="Downloads/log.md")
        agent.call("manage_session_state", action="update", file_name="a short", add_tags=["speed"])
        count = len(home.conversations())

        report = agent.json(TOOL, op_type="deduplicate")
        assert {pair["file"]: pair["duplicate_of"] for pair in report["duplicates"]} == {
            "a_short.json": "b_full.json",
            "log.json": "b_full.json",
            "chat_session_0_1.json": "chat_session_0.json",
        }
        assert (report["dry_run"], report["unique_count"], len(home.conversations())) == (True, 10, count)

        assert agent.json(TOOL, op_type="deduplicate", dry_run=False) == report | {"dry_run": False}
        assert agent.json(TOOL, op_type="deduplicate")["duplicates"] == []
    assert len(home.conversations()) == count - 2
    assert home.search("drenzaku")
    assert [info["title"] for info in home.conversations("--tag", "speed")] == ["b full"]


def test_configure_keeps_what_is_valid_and_the_files_other_keys(home):
    move_in(home)
    given = {
        "compression_days_threshold": 7,
        "auto_save_message_threshold": 0,
        "colour": "red",
        "client_paths": {"lab": "lab/notes"},
    }
    with home.agent() as agent:
        reply = agent.call(TOOL, op_type="configure", settings=json.dumps(given))
        assert "Updated compression_days_threshold, client_paths." in reply
        assert "'colour' is not a setting" in reply
        record = stored(home.base / "mcp_config.json")
        assert (record["auto_save_message_threshold"], "notes" in record, "colour" in record) == (4, True, False)
        assert agent.json(TOOL, op_type="compress")["days_threshold"] == 7
        save(agent, "trial", "hello", client="lab")
        assert (home.base / "lab/notes/trial.json").exists()
        assert texts(agent, "trial", client="lab") == ["hello"]

        assert "`configure` needs `settings`" in agent.error(TOOL, op_type="configure")
        for path in (
            "../out",
            "chats/../../out",
            "..\\out",
            str(home.path / "out"),
            "exports",
            "C:/out",
            "~/out",
            "aux",
        ):
            assert "inside the base" in agent.error(TOOL, op_type="configure", settings={"client_paths": {"x": path}})
        assert stored(home.base / "mcp_config.json") == record


def test_a_damaged_config_is_reported_and_left_unchanged_while_saving_still_works(home, agent):
    path = home.write(".chronicle/mcp_config.json", '{"client_paths": ')
    assert "has not changed it" in agent.error(TOOL, op_type="configure", settings={"compression_days_threshold": 7})
    reply = agent.call("manage_session_state", action="save", conversation_name="x", messages=plain("hello"))
    assert "Saved x.json" in reply
    assert str(path) in reply
    assert path.read_text("utf-8") == '{"client_paths": '

    home.write(path, {"client_paths": {"work": "../out"}})
    save(agent, "y", "hello", client="work")
    assert (home.base / "chats/work/y.json").exists()


def test_capabilities_and_stats(home):
    move_in(home)
    with home.agent() as agent:
        capabilities = agent.json(TOOL, op_type="capabilities")
        assert capabilities == json.loads(agent.ask("read_resource", "chronicle://capabilities").contents[0].text)
        assert (capabilities["server"], capabilities["client_paths"]["work"]) == ("Chronicle MCP", "team/notes")
        assert capabilities["total_tools"] == len(agent.ask("list_tools").tools)
        totals = agent.json(TOOL, op_type="stats")
        assert (totals["conversations"], totals["messages"], totals["problems"]) == (11, 28, [])
        assert agent.json(TOOL, op_type="stats", client="work")["conversations"] == 1


def test_a_long_list_is_cut_to_fit_and_says_so(home, agent):
    for number in range(200):
        home.write(f".chronicle/chats/{number}{'n' * 90}.json", plain("the same", "words"))
    reply = agent.call(TOOL, op_type="deduplicate")
    report = json.loads(reply)
    assert len(reply) <= 8000
    assert len(report["duplicates"]) + report["omitted"]["duplicates"] == 199


def test_the_three_tools_definitions_stay_small(agent):
    names = (TOOL, "manage_session_state", "sync_workspace_data")
    listed = [
        tool.model_dump(by_alias=True, exclude_none=True)
        for tool in agent.ask("list_tools").tools
        if tool.name in names
    ]
    assert len(listed) == 3
    assert len(json.dumps(listed, separators=(",", ":"))) < 4300
