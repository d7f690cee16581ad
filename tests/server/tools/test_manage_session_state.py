import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.agent import connect
from support.exports import chatgpt, claude_ai, plain
from support.home import COMMAND
from support.saved import make_private, move_in, stored, texts

TOOL = "manage_session_state"


def save(agent, name, *messages, **arguments):
    return agent.call(TOOL, action="save", conversation_name=name, messages=plain(*messages), **arguments)


def merge(agent, name, *messages, **arguments):
    return agent.call(TOOL, action="merge", file_name=name, new_messages=plain(*messages), **arguments)


def test_a_saved_chat_is_a_file_in_the_format_of_1_6_2_and_searchable_at_once(home, agent):
    assert not agent.search("vexmorin")
    assert "Cart_total_bug.json" in save(agent, "Cart total bug", "Is vexmorin wrong?", "Yes.", force_save=True)
    record = stored(home.base / "chats/Cart_total_bug.json")
    assert record["messages"] == plain("Is vexmorin wrong?", "Yes.")
    assert (record["title"], record["project"], record["saved_at"][-1]) == ("Cart total bug", str(home.path), "Z")
    [hit] = agent.search("vexmorin")
    assert (hit["source"], hit["external_id"], hit["project"]) == ("saved", record["id"], str(home.path))
    for name in ("Cart_total_bug", "Cart_total_bug.json", "Cart total bug", "Cart_total_bug__part_1.json"):
        assert texts(agent, name) == ["Is vexmorin wrong?", "Yes."]


@pytest.mark.process(commands=["serve"])
@pytest.mark.skipif(os.name == "nt", reason="the server is started through a POSIX shell")
def test_registered_and_short_sessions_survive_a_kill(home):
    starter = home.write("start", f'#!/bin/sh\necho $$ > pid\nexec "{COMMAND}" "$@"\n')
    starter.chmod(0o700)
    with connect(str(starter), home.env, home.path) as agent:
        for name in ("marlowick", "tessandor"):
            agent.call(TOOL, action="register_auto_save", conversation_name=name, messages=plain(name))
        save(agent, "short", "pellucine")
        os.kill(int((home.path / "pid").read_text()), signal.SIGKILL)
    assert {each["title"] for each in home.conversations()} == {"marlowick", "tessandor", "short"}


def test_a_session_may_be_registered_empty_and_grow(home, agent):
    assert "No session is pending" in agent.call(TOOL, action="trigger_auto_save")
    for messages in ([], ["one"], ["one", "two"]):
        agent.call(TOOL, action="register_auto_save", conversation_name="today", messages=plain(*messages))
        assert home.json("sync")["problems"] == []
    reply = agent.call(TOOL, action="trigger_auto_save")
    assert "today.json" in reply
    assert "2 messages" in reply
    assert "No session is pending" in agent.call(TOOL, action="trigger_auto_save")
    assert [each["message_count"] for each in home.conversations()] == [2]


def test_a_server_reports_only_the_session_that_was_registered_with_it(home, agent):
    agent.call(TOOL, action="register_auto_save", conversation_name="today", messages=plain("one"))
    with home.agent() as other:
        assert "No session is pending" in other.call(TOOL, action="trigger_auto_save")
    assert "today.json" in agent.call(TOOL, action="trigger_auto_save")


def test_saving_a_name_again_destroys_nothing(agent):
    save(agent, "plan", "alpharin", "b", "c")
    assert "unchanged" in save(agent, "plan", "alpharin", "b")
    assert "plan_1.json" in save(agent, "plan", "betarin")
    assert "plan_1.json" in save(agent, "plan", "betarin", "grown")
    assert texts(agent, "plan.json") == ["alpharin", "b", "c"]
    assert texts(agent, "plan_1.json") == ["betarin", "grown"]

    save(agent, "draft", "gammarin")
    save(agent, "draft", "deltarin", "ok")
    assert texts(agent, "draft.json") == ["deltarin", "ok"]
    assert agent.search("gammarin")


def test_two_names_never_overwrite_each_other(home, agent):
    names = ["x" * 50 + "one", "x" * 50 + "two", "a b", "a/b", "A_B", "認" * 120, "handoff_1_0123abcd", "mcp_config"]
    for name in names * 2:
        save(agent, name, "the same words", "ok")
    assert sorted(each["title"] for each in home.conversations()) == sorted(names)


def test_no_name_or_label_leaves_the_base_folder(home, agent):
    before = set(home.path.parent.rglob("*"))
    for number, name in enumerate(
        ["../../up", "..", str(home.path / "abs"), "..\\up", "CON", "nul.txt", "a\0b", "\ud7ff."]
    ):
        save(agent, name, f"text {number}", client=name)
    for chat in home.conversations():
        agent.call(TOOL, action="export_markdown", file_name=chat["id"])
    created = set(home.path.parent.rglob("*")) - before
    assert all(path.is_relative_to(home.base) for path in created)
    assert not {"con", "nul"} & {path.name.lower().partition(".")[0] for path in created}
    assert len(home.conversations()) == 8


def test_an_error_names_the_missing_argument_and_the_action(agent):
    for action, arguments, named in [
        ("save", {"messages": []}, "conversation_name"),
        ("register_auto_save", {"conversation_name": "x"}, "messages"),
        ("merge", {"file_name": "x"}, "new_messages"),
        ("merge", {"messages": plain("x")}, "file_name"),
        ("export_markdown", {}, "file_name"),
        ("delete", {"confirm": True}, "file_name"),
        ("update", {"file_name": "x"}, "add_tags"),
    ]:
        assert f"`{action}` needs `{named}`" in agent.error(TOOL, action=action, **arguments)
    assert "No message has any text" in agent.error(TOOL, action="save", conversation_name="x", messages=[{"say": 1}])


def test_a_merge_keeps_repeats_and_skips_what_is_sent_again(agent):
    save(agent, "deploy", "yes", "ok", "yes", "ok")
    merge(agent, "deploy", "Shall we go on?", "ok")
    assert "Merged 0 new messages" in merge(agent, "deploy", "Shall we go on?", "ok")
    whole = ["yes", "ok", "yes", "ok", "Shall we go on?", "ok", "yes"]
    assert "Merged 1 new message " in agent.call(
        TOOL, action="merge", conversation_name="deploy", messages=plain(*whole)
    )
    assert texts(agent, "deploy") == whole


@pytest.mark.process(commands=["serve"])
def test_merges_from_several_servers_are_all_kept(home):
    def write(writer):
        with home.agent() as agent:
            for number in range(12):
                merge(agent, "log", f"note {writer} {number}")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(2)))
    assert len(stored(home.base / "chats/log.json")["messages"]) == 24
    assert [each["message_count"] for each in home.conversations()] == [24]


def test_a_merge_into_any_file_of_1_6_2_keeps_its_id_and_shows_what_it_added(home):
    move_in(home)
    home.write(".chronicle/chats/bare.json", plain("a bare list", "ok"))
    home.write(".chronicle/chats/odd.json.gz", {"title": "odd", "messages": plain("plain under gz"), "saved_at": None})
    ids = {each["id"] for each in home.conversations()}
    names = [
        "Old_search_outage.json",
        "Tax rounding_ cents or floats_",
        "chat_session_0.json",
        "Stand-up",
        "Coupon stacking.json",
        "bare",
        "odd.json.gz",
    ]
    with home.agent() as agent:
        for name in names:
            before = texts(agent, name)
            merge(agent, name, "One more thing.")
            assert texts(agent, name) == [*before, "One more thing."]
    assert stored(home.base / "chats/Old_search_outage.json.gz")["messages"][-1]["content"] == "One more thing."
    for path in home.base.glob("chronicle.db*"):
        path.unlink()
    assert {each["id"] for each in home.conversations()} == ids
    assert len(home.search('"One more thing"')) == len(names)


def test_a_chat_with_no_file_of_its_own_can_be_merged_into(home, agent):
    agent.call("sync_workspace_data", source_type="raw_content", payload=claude_ai("Labels", "Too long?", "Wrap."))
    save(agent, "lost", "kept by the archive")
    (home.base / "chats/lost.json").unlink()
    for name, before in [("Labels.json", ["Too long?", "Wrap."]), ("lost.json", ["kept by the archive"])]:
        merge(agent, name, "first")
        merge(agent, name, "second")
        assert texts(agent, name) == [*before, "first", "second"]
    assert len(home.conversations()) == 2


def test_receipts_and_other_apps_history_are_never_merged_into(home):
    move_in(home)
    transcript = home.claude_session("hello", "hi")
    home.run("sync")
    with home.agent() as agent:
        for name, reason in [("handoff_1798178139_6b508241.json", "receipt"), (transcript.stem, "claude-code")]:
            assert reason in agent.error(TOOL, action="merge", file_name=name, new_messages=plain("more"))


def test_a_deleted_conversation_stays_deleted_and_an_apps_file_is_untouched(home):
    move_in(home)
    transcript = home.claude_session("about quillomar", "ok")
    with home.agent() as agent:
        assert "confirm=true" in agent.call(TOOL, action="delete", file_name="Cart_total_bug.json")
        assert agent.search("vexmorin")
        for name in ("Cart_total_bug.json", "Old_search_outage", transcript.stem):
            agent.call(TOOL, action="delete", file_name=name, confirm=True)
        assert not (home.base / "chats/Cart_total_bug.json").exists()
        assert (home.base / "exports/Cart_total_bug.md").exists()
        with transcript.open("a", encoding="utf-8") as grown:
            grown.write("\n")
        assert not home.search("vexmorin quorbalt quillomar")
        save(agent, "Cart total bug", "vexmorin again")
        assert texts(agent, "Cart_total_bug.json") == ["vexmorin again"]


def test_delete_removes_only_the_chat_that_is_named(home, agent):
    save(agent, "X", "the first")
    save(agent, "X__part_2", "the second")
    agent.call(TOOL, action="delete", file_name="X__part_2.json", confirm=True)
    agent.error(TOOL, action="delete", file_name="X__part_2.json", confirm=True)
    [kept] = home.conversations()
    assert kept["id"] in agent.error(TOOL, action="delete", file_name=kept["id"][:2], confirm=True)
    assert "nothing-so" in agent.error(TOOL, action="delete", file_name="nothing-so", confirm=True)

    home.write(".chronicle/chats/all.json", [chatgpt("Fares", "ferry fares"), chatgpt("Maps", "harbour maps")])
    agent.call(TOOL, action="delete", file_name="Fares", confirm=True)
    assert stored(home.base / "chats/all.json") == [chatgpt("Maps", "harbour maps")]


def test_an_export_is_masked_markdown_that_replaces_only_an_earlier_export_of_the_same_chat(home, agent):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    mine = home.write(".chronicle/exports/keys.md", "My own notes.")
    save(agent, "keys", f"Use {token}", "Done.")
    for _ in range(2):
        assert "keys_1.md" in agent.call(TOOL, action="export_markdown", file_name="keys.json")
    text = (home.base / "exports/keys_1.md").read_text("utf-8")
    assert text.startswith("# keys\n")
    assert text.endswith("## Assistant\n\nDone.\n")
    assert token not in text
    assert mine.read_text("utf-8") == "My own notes."


def test_watch_folder_continues_from_the_state_of_1_6_2_and_across_restarts(home):
    move_in(home)
    with home.agent() as agent:
        assert agent.json(TOOL, action="watch_folder")["new_files"] == []
        save(agent, "fresh", "hello")
        merge(agent, "Cart_total_bug", "And again.")
        (home.base / "chats/Release_checklist.json").unlink()
    with home.agent() as agent:
        assert agent.json(TOOL, action="watch_folder") == {
            "new_files": ["fresh.json"],
            "modified_files": ["Cart_total_bug.json"],
            "deleted_files": ["Release_checklist.json"],
            "total_tracked": 6,
        }
        assert agent.json(TOOL, action="watch_folder", client="wrok")["total_tracked"] == 0
        agent.ask("call_tool", "get_chat_logs", {"client": "wrok"})
    assert not (home.base / "chats/wrok").exists()


def test_update_records_each_change_and_applies_nothing_of_an_invalid_one(home, agent):
    save(agent, "tax", "Round down.", "Done.")
    agent.call(TOOL, action="update", file_name="tax", add_tags=["billing", "#Urgent"], type="bug", note="triage")
    agent.call(TOOL, action="update", file_name="tax", remove_tags=["urgent"], title="Tax rounding")
    for conflict in (
        {"add_tags": ["a"], "remove_tags": ["A"]},
        {"tags": ["a"], "add_tags": ["b"]},
        {"message": 9, "text": "x"},
        {"text": "x"},
    ):
        agent.error(TOOL, action="update", file_name="tax", title="Lost", **conflict)
    save(agent, "tax", "Round down.", "Done.", "Thanks.")
    [hit] = agent.search("round", tag=["billing"], type="bug")
    assert (hit["title"], hit["tags"]) == ("Tax rounding", ["billing"])
    changes = [(each["field"], each["after"], each["note"]) for each in home.json("tag", "tax")["changes"]]
    assert changes == [
        ("tags", "billing, Urgent", "triage"),
        ("type", "bug", "triage"),
        ("tags", "billing", ""),
        ("title", "Tax rounding", ""),
    ]
    agent.call(TOOL, action="update", file_name="Tax rounding", tags=[])
    assert not agent.search("round", tag=["billing"])


def test_a_correction_reaches_the_file_and_keeps_the_id_and_the_earlier_text(home):
    move_in(home)
    home.write(".chronicle/chats/yes.json", plain("yes", "ok", "yes", "ok, and more"))
    transcript = home.claude_session("hello", "hi")
    ids = {each["id"] for each in home.conversations()}
    with home.agent() as agent:
        for name, number, text in [
            ("Cart_total_bug", 1, "Two cents."),
            ("chat_session_0", 2, "Wrap"),
            ("yes", 1, "no"),
            ("yes", 4, "ok"),
        ]:
            expected = texts(agent, name)
            earlier, expected[number - 1] = expected[number - 1], text
            agent.call(TOOL, action="update", file_name=name, message=number, text=text)
            assert home.json("tag", name)["changes"][-1]["before"] == earlier
            assert [each["text"] for each in home.messages(name, "--all")] == expected
        assert "own history" in agent.error(TOOL, action="update", file_name=transcript.stem, message=1, text="x")
    assert stored(home.base / "chats/Cart_total_bug.json")["messages"][0] == {"role": "user", "content": "Two cents."}
    assert {each["id"] for each in home.conversations()} == ids


def test_an_agent_cannot_touch_a_private_projects_chat(home):
    secret = home.write("secret/x", "").parent
    make_private(home, folders=[secret])
    with home.agent(cwd=secret) as insider, home.agent() as agent:
        save(insider, "plan", "zathrum")
        save(insider, "zathrum deal", "zathrum")
        insider.call(TOOL, action="watch_folder")
        insider.call(TOOL, action="delete", file_name="zathrum deal", confirm=True)
        original = (home.base / "chats/plan.json").read_bytes()
        assert agent.json(TOOL, action="watch_folder") == {
            "new_files": [],
            "modified_files": [],
            "deleted_files": [],
            "total_tracked": 0,
        }
        for name in ("plan.json", insider.search("zathrum")[0]["id"]):
            for action in ("export_markdown", "delete", "update"):
                assert "No conversation" in agent.error(TOOL, action=action, file_name=name, confirm=True, title="t")
        assert agent.json("maintain_storage", op_type="compress", days_old=0)["compressed"] == []
        merge(agent, "plan.json", "zathrum")
        save(agent, "plan", "zathrum", "and more")
        assert agent.json("maintain_storage", op_type="deduplicate", dry_run=False)["duplicates"] == []
        assert (home.base / "chats/plan.json").read_bytes() == original
        assert [hit["project"] for hit in agent.search("zathrum")] == [str(home.path)]


def test_a_damaged_chat_is_reported_and_never_overwritten(home, agent):
    damaged = home.write(".chronicle/chats/notes.json", '{"title": "notes", "messages": [{"role": "us')
    assert "notes_1.json" in save(agent, "notes", "new")
    assert "notes_1.json" in merge(agent, "notes", "more")
    assert damaged.read_text("utf-8").endswith('"us')
    assert [each["path"] for each in home.json("sync")["problems"]] == [str(damaged)]


def test_a_name_means_this_projects_chat_and_private_messages_stay_out_of_a_shared_one(home, agent):
    blog, secret = (home.write(f"{name}/x", "").parent for name in ("blog", "secret"))
    make_private(home, folders=[secret])
    save(agent, "log", "at home")
    with home.agent(cwd=blog) as blogger, home.agent(cwd=secret) as insider:
        assert "log_1.json" in save(blogger, "log", "at the blog", "ok")
        merge(blogger, "log", "more")
        assert "private" in insider.error(TOOL, action="merge", file_name="log", new_messages=plain("zathrum"))
    assert texts(agent, "log.json") == ["at home"]
    assert texts(agent, "log_1.json") == ["at the blog", "ok", "more"]
