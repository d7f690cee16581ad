"""OpenClaw. `tests/cases` has what the real app wrote, with its database and before it."""

import json

import pytest
import zstandard

from chronicle.sources import registry
from support.cases import CASES, lay_out
from support.databases import CHAT, OTHER, Store
from support.parsing import as_lines, asides, dialogue, parse_found, texts, tools
from support.pi_sessions import call, records, reply, result, user

AGENT = ".openclaw/agents/main"
SCHEMA = """
    CREATE TABLE transcript_events (session_id, seq, event_json, created_at, PRIMARY KEY (session_id, seq));
    CREATE TABLE session_windows (session_id, session_key, previous_session_id, created_at, transcript_updated_at);
    CREATE TABLE session_nodes (session_key, current_session_id, label, display_name);
    CREATE TABLE session_transcript_cold_archives (session_id, archive_name, archive_sha256, archived_at, archive_blob);
"""
METADATA = '```json\n{"sender": "fennowick"}\n```\n\n'


class Agent(Store):
    def __init__(self, home, schema=SCHEMA):
        super().__init__(home.path / AGENT / "agent/openclaw-agent.sqlite", schema)

    def session(self, *entries, session=CHAT, previous=None, start=0):
        for seq, record in enumerate(records(*entries, session=session, start=start)):
            self.run("INSERT INTO transcript_events VALUES (?, ?, ?, 1)", session, seq, record)
        self.run("INSERT INTO session_windows VALUES (?, 'agent:main:main', ?, ?, 1)", session, previous, start)
        self.run("DELETE FROM session_nodes")
        self.run("INSERT INTO session_nodes VALUES ('agent:main:main', ?, NULL, 'telegram:g-17')", session)


def read(home, *entries):
    Agent(home).session(*entries)
    return parse_found("openclaw").only


def etags():
    app = registry.source("openclaw")
    return {item.part: item.etag for item in app.find(app.folders())}


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        (f"Sender (untrusted metadata):\n{METADATA}[Tue 2026-10-06 09:01 UTC] Mount it", ["Mount it"]),
        (f"Replied message (untrusted, for context):\n{METADATA}Mount it", ["Mount it"]),
        ("Recent chat: ⟦openclaw:ctx⟧\nAda: hi\nBob: ho\n\nMount it\n\nContext: ⟦openclaw:ctx⟧\na\n\nb", ["Mount it"]),
        ("Context:\n<active_memory_plugin>\nLikes tea\n</active_memory_plugin>\n\nMount it", ["Mount it"]),
        ("[Telegram Ada id:17 +2m 2026-02-01 09:01 UTC] Mount it\n[message_id: 4]", ["Mount it"]),
        ("System: [2026-02-01 09:00:00 UTC] Gateway connected.\nSystem: more\n\nMount it", ["Mount it"]),
        (
            "[media attached: /m/a.jpg (image/jpeg)]\nTo send an image back, prefer it.\nWhat is this?",
            ["What is this?"],
        ),
        (
            "[Chat messages since your last reply - for context]\nBob: ho\n\n[Current message - respond to this]\nHi",
            ["Hi"],
        ),
        (
            "[Queued messages while agent was busy]\n\n---\nQueued #1 (from Ada)\n"
            f"Conversation info (untrusted metadata):\n{METADATA}One\n\n---\nQueued #2\nTwo",
            ["One", "Two"],
        ),
        ('Use the "tidy" skill for this request.\n\nUser input:\nthe cart', ["/skill tidy the cart"]),
        (f"Sender (untrusted metadata):\n{METADATA}[Discord #shop 2026-02-01 09:01 UTC] fennowick: Go", ["Go"]),
        (f"Sender (untrusted metadata):\n{METADATA}error: no cart", ["error: no cart"]),
        ('Read it\n\n<file name="a.txt" mime="text/plain">\nOne\n\nTwo\n</file>', ["Read it"]),
        ("To send an image back, add a line.\n[Telegram Ada 2026-01-21T20:29Z] See?", ["See?"]),
        ("[Image]\nUser text:\n[Signal Ada 2026-02-01 09:01 UTC] Whose?\nDescription:\nA cat.\n\nGrey.", ["Whose?"]),
        ("[iMessage Ada 2026-02-01 09:01 UTC] Mount it", ["Mount it"]),
        ("[Audio]\nTranscript:\nMount it", ["Mount it"]),
        (
            "[Bootstrap pending]\nRead it.\n\nBOOTSTRAP.md contents for this turn:\n[BEGIN BOOTSTRAP.md]\nA\n\nB\n"
            "[END BOOTSTRAP.md]\n\nFollow the BOOTSTRAP.md file.\n\n[Tue 2026-10-06 09:01 UTC] Wake up",
            ["Wake up"],
        ),
        ("Mount it\n\n[Bootstrap truncation warning]\nSome were cut.\n- A.md", ["Mount it"]),
        ("Mount it\n\n[System: The bot lacks a permission.]", ["Mount it"]),
        (
            "[Startup context loaded by runtime]\nNotes follow.\n\n[Untrusted daily memory: a.md]\nBEGIN_QUOTED_NOTES\n"
            "Tea\n\nCake\nEND_QUOTED_NOTES\n\nA new session was started via /new or /reset.",
            [],
        ),
        ("Hello\n\nThe previous attempt gave no user-visible answer. Continue now.", []),
        ("[Retry after the previous model attempt failed]\n\nHello", []),
        ("[Retry after the previous model attempt failed]\n\nMount it", ["Mount it"]),
        ("Continue where you left off. The previous model attempt failed or timed out.", []),
        ("Hello\n\nThe previous assistant turn only described the plan. Act now.", []),
        ("Do it\n\nThe latest user message is a short approval to proceed. Start.", ["Do it"]),
        ("Hello", ["Hello"]),
        ("Continue where you left off.", ["Continue where you left off."]),
        ("An async command the user already approved has completed.\nDo not run it again.", []),
        ("An async command did not run.\nSay why.", []),
        ("Your previous response was only an acknowledgement and did not complete this cron task. Go.", []),
        ("[Queue overflow] Dropped 2 messages due to cap.\nSummary:\n- a", []),
        ("[Queue overflow] Dropped 1 message due to cap.\nSummary:\n- a\n\nNever push", ["Never push"]),
        (
            "[Queue overflow] Dropped 1 message due to cap.\n\n[Queued messages while agent was busy]\n\n"
            "---\nQueued #1\nOne\n\n---\nQueued #2\nTwo",
            ["One", "Two"],
        ),
        ("Continue pursuing the current goal. Note: use cents", ["use cents"]),
        (r'Pursue this goal exactly as written from this JSON string: "empty \/tmp"', ["empty /tmp"]),
        (r'Continue pursuing the current goal. Interpret this JSON string as the resume note: "in \/var"', ["in /var"]),
        ("A new session was started via /new or /reset.\n\nUser note for this reset turn (own):\nHi", ["Hi"]),
        ("[Signal Ada 2026-01-21T20:29Z] Why?\n\n[Replying to Bot id:4]\nIt failed.\n[/Replying]", ["Why?"]),
        (f"Conversation info (untrusted metadata):\n{METADATA}<media:image>", []),
        (
            "[Thread history - for context]\nBob: ho\n\nAda: hi\n\nSystem: [2026-02-01 09:00:00 UTC] Slack message\n\n"
            f"Conversation info (untrusted metadata):\n{METADATA}Mount it",
            ["Mount it"],
        ),
        (
            "[media attached: /m/a.jpg]\nTo send an image back, prefer it.\nSystem: [09:00:00] Up.\n\nSee?",
            ["See?"],
        ),
        ("[Tue 2026-10-06 09:01 UTC] [ERROR 2026-10-05 23:10] No cart", ["[ERROR 2026-10-05 23:10] No cart"]),
        ("[Tue 2026-10-06 09:01 UTC] [System] Your previous turn was interrupted by a restart.", []),
        ("System: [2026-01-22T22:00:09Z] Cron: Report\n\nTwo orders.\n\nRead HEARTBEAT.md if it exists.", []),
        ("Read HEARTBEAT.md if it exists. Then stop.", []),
        ("[Tue 2026-10-06 09:01 UTC] A new session was started via /new or /reset. Say hello.", []),
        ("Pre-compaction memory flush. Save notes.", []),
        ("[Inter-session message] isUser=false\nDone", []),
        ("[cron:ab-12 Report] Summarise the orders", []),
        ("[urgent] System: down\n\n```json\n{}\n```", ["[urgent] System: down\n\n```json\n{}\n```"]),
    ],
)
def test_only_what_a_person_wrote_is_a_prompt(home, sent, typed):
    assert dialogue(read(home, user("Hello"), user(sent)))[1:] == typed


def test_the_memory_plugins_dream_is_scripted(home):
    assert read(home, user("Write a dream diary entry from these memory fragments:\n\n- Tea"), reply("Tea.")).scripted


def test_a_result_that_the_app_made_up_for_a_lost_one_is_no_failure(home):
    made_up = result("[openclaw] missing tool result in session history; inserted one.", isError=True)
    chat = read(home, user("Build"), reply(call("exec", command="make")), made_up, user("And?"))
    assert (dialogue(chat), tools(chat)[0].outcome) == (["Build", "And?"], "unknown")


def test_a_session_of_heartbeats_alone_is_not_listed_but_its_tokens_count(home):
    Agent(home).session(user("[OpenClaw heartbeat poll]"), reply("HEARTBEAT_OK"))
    assert (home.conversations(), parse_found("openclaw").problems) == ([], [])
    assert home.json("usage")["totals"]["output"] == 70


def test_replies_that_nobody_was_sent_are_not_dialogue(home):
    failed = reply("[assistant turn failed before producing content]", stopReason="error")
    beats = [
        entry
        for text in ("HEARTBEAT_OK\n\nAll quiet.", "Nothing new. HEARTBEAT_OK", "The disk is full.")
        for entry in (user("[OpenClaw heartbeat poll]"), reply(text))
    ]
    chat = read(home, user("What do you say?"), failed, reply("I say HEARTBEAT_OK"), *beats)
    assert dialogue(chat) == ["What do you say?", "I say HEARTBEAT_OK", "The disk is full."]


def test_a_subagent_whose_task_is_in_its_system_prompt_has_no_prompt(home):
    chat = read(home, user("[Subagent Context] You are a subagent.\n\nBegin. See your role."), reply("Counted."))
    assert (dialogue(chat), chat.scripted) == (["Counted."], True)


def test_a_reply_reads_once_however_it_was_delivered(home):
    mirror = {"provider": "openclaw", "model": "delivery-mirror", "usage": {}}
    chat = read(
        home,
        user("Mount it"),
        reply("<final>[[reply_to_current]] Mounted.</final>"),
        reply("Mounted.", **mirror),
        reply(call("message", action="send", message="Checked too.")),
        reply("Checked too.", **mirror),
        reply("NO_REPLY"),
        reply("Restarted", **mirror),
    )
    assert (dialogue(chat), chat.model, chat.title) == (["Mount it", "Mounted.", "Checked too."], "shop-model", "")


@pytest.mark.parametrize(
    ("text", "details", "outcome"),
    [
        ("boom\n\n(Command exited with code 2)", {}, "failed"),
        ("log\n(Command exited with code 2)", {"exitCode": 0}, "ok"),
        ("{}", {"status": "error", "error": "exec denied: allowlist miss"}, "declined"),
        ("{}", {"status": "error", "error": "exec preflight: refusing to run it"}, "declined"),
        ("{}", {"status": "error", "error": "elevated is not available right now"}, "declined"),
        ("Command aborted by signal SIGTERM", {"status": "failed", "exitCode": None}, "unknown"),
        ("Approval required", {"status": "approval-pending"}, "unknown"),
        ("Still running", {"status": "running", "sessionId": "calm-reef"}, "unknown"),
    ],
)
def test_a_commands_outcome(home, text, details, outcome):
    assert tools(read(home, reply(call("exec", command="make")), result(text, details=details)))[0].outcome == outcome


def test_the_news_that_a_background_command_ended_gives_its_outcome(home):
    running = result("Still running", details={"status": "running", "sessionId": "calm-reef"})
    news = user("System: [2026-02-01 09:00:00 UTC] Exec failed (calm-ree, code 2) :: boom\n\nAnd?")
    chat = read(home, reply(call("exec", command="make")), running, news)
    assert (tools(chat)[0].outcome, dialogue(chat)) == ("failed", ["And?"])


def test_a_scripts_calls_are_kept(home):
    details = {"parentToolCallId": "c1", "toolCallId": "c1:1", "toolName": "exec", "input": {"command": "make"}}
    nested = {"role": "custom", "customType": "openclaw.nested-tool.v1"}
    nested["details"] = details | {"result": {"content": [{"text": "boom"}], "details": {"exitCode": 2}}}
    chat = read(home, reply(call("exec", code="run()")), {"message": nested}, result("Done"))
    assert [(tool.command, tool.outcome) for tool in tools(chat)] == [("", "ok"), ("make", "failed")]


def test_a_rewind_with_nothing_after_it_is_a_branch(home):
    chat = read(home, user("One"), reply("First"), user("Two"), {"type": "leaf", "targetId": "e2"})
    assert (dialogue(chat), asides(chat, "branch")) == (["One", "First"], ["Two"])


def test_a_rewind_under_a_new_id_changes_the_stored_conversation(home, chronicle):
    agent, turns = Agent(home), (user("One"), reply("First"), user("Two"))
    agent.session(*turns)
    chronicle("sync")
    agent.session(*turns, {"type": "leaf", "targetId": "e2"}, user("Three"), session=OTHER, previous=CHAT)
    [chat] = home.conversations()
    assert [message["text"] for message in home.messages(chat["id"])] == ["One", "First", "Three"]
    assert "openclaw chat --session agent:main:main" in chronicle("resume", chat["id"])


def test_entries_that_the_app_repeated_to_shorten_an_output_are_read_once(home):
    first = [result("Long output", timestamp=1), reply("Done", timestamp=2)]
    again = [result("Short", timestamp=1) | {"parentId": "e1"}, reply("Done", timestamp=2)]
    chat = read(home, reply(call("exec", command="make")), *first, *again)
    assert (asides(chat, "branch"), dialogue(chat), len(chat.usage)) == ([], ["Done"], 2)


def test_a_session_before_a_reset_has_no_resume_command(home):
    agent = Agent(home)
    agent.session(user("Yesterday"))
    agent.session(user("Today"), session=OTHER, previous=CHAT, start=9)
    app = registry.source("openclaw")
    keys = {
        dialogue(chat)[0]: app.resume_id(chat.external_id, str(agent.path))
        for chat in parse_found(app.name).conversations
    }
    assert keys == {"Yesterday": "", "Today": "agent:main:main"}


def test_turns_that_another_agent_ran_are_not_counted_again(home):
    home.codex_session("Mount it", "Mounted.", session=OTHER)
    chat = read(
        home,
        reply("By Claude Code", provider="claude-cli"),
        reply("By the user's Codex", idempotencyKey=f"codex-app-server:{OTHER}:t1:assistant"),
        reply("By its own Codex", idempotencyKey=f"codex-app-server:{CHAT}:t1:assistant", model="own"),
    )
    assert [each.model for each in chat.usage] == ["own"]


@pytest.mark.parametrize("place", ["blob", "file", "nowhere"])
def test_a_session_in_cold_storage_is_read_or_reported(home, place):
    rows = [{"kind": "event", "row": {"event_json": json.dumps(each)}} for each in records(user("Long ago"))]
    data = zstandard.compress(as_lines({"kind": "header"}, *rows, {"kind": "fts", "row": {}}).encode())
    insert = "INSERT INTO session_transcript_cold_archives VALUES (?, 'ab.jsonl.zst', 'ab', 1, ?)"
    Agent(home).run(insert, CHAT, data if place == "blob" else None)
    if place == "file":
        home.write(f"{AGENT}/sessions/cold/ab.jsonl.zst", data)
    found = parse_found("openclaw")
    expected = ([], 1) if place == "nowhere" else ([["Long ago"]], 0)
    assert (list(map(dialogue, found.conversations)), len(found.problems)) == expected


@pytest.mark.parametrize("damage", [None, "{", b"\x28\xb5\x2f\xfd junk", 7])
def test_a_damaged_row_is_reported_and_costs_only_itself(home, damage):
    agent = Agent(home)
    agent.session(user("One"), reply("Damaged"), user("Two"))
    agent.run("UPDATE transcript_events SET event_json = ? WHERE seq = 2", damage)
    found = parse_found("openclaw")
    assert (dialogue(found.conversations[0]), len(found.problems)) == (["One", "Two"], 1)


@pytest.mark.parametrize(
    "change",
    [
        f"INSERT INTO transcript_events VALUES ('{OTHER}', 2, '{{}}', 1)",
        f"UPDATE session_windows SET transcript_updated_at = 2 WHERE session_id = '{OTHER}'",
        "UPDATE session_nodes SET label = 'Disk'",
    ],
)
def test_a_change_to_one_session_leaves_the_others_unread(home, change):
    agent = Agent(home)
    agent.session(user("One"))
    agent.session(user("Two"), session=OTHER)
    before = etags()
    agent.run(change)
    assert [session for session, etag in etags().items() if etag != before[session]] == [OTHER]


@pytest.mark.parametrize(("tables", "problems"), [("auth_profile_store", 0), ("auth_profile_store transcript_v2", 1)])
def test_unknown_tables_are_reported_but_a_database_from_before_sessions_is_not(home, tables, problems):
    Agent(home, "".join(f"CREATE TABLE {table} (value);" for table in tables.split()))
    assert len(parse_found("openclaw").problems) == problems


def test_past_sessions_files_are_read_and_their_copies_are_not(home):
    def write(name, text, session):
        home.write(f"{AGENT}/{name}", zstandard.compress(as_lines(*records(user(text), session=session)).encode()))

    Agent(home).session(user("Migrated"))
    write(f"session-sqlite-import-archive/agent_main_main.{CHAT}.jsonl.imported-17", "Copy", CHAT)
    write(f"sessions/{OTHER}.jsonl.reset.2026-02-01T09-00-00.000Z.zst", "Before the reset", OTHER)
    write(f"sessions/{OTHER}.checkpoint.{CHAT}.jsonl", "Snapshot", OTHER)
    write(f"sessions/{OTHER}.trajectory.jsonl", "Trace", OTHER)
    assert list(map(dialogue, parse_found("openclaw").conversations)) == [["Migrated"], ["Before the reset"]]


def test_an_import_leaves_out_the_file_of_an_archive_that_the_database_has(home):
    Agent(home).session(user("One"))
    copy = home.write(f"{AGENT}/sessions/{CHAT}.jsonl.deleted.2026-02-01", as_lines(*records(user("One"))))
    assert registry.source("openclaw").detect(copy) == []


def test_the_index_of_the_files_gives_titles_subagents_and_the_key(home, chronicle):
    home.write(f"{AGENT}/sessions/{CHAT}.jsonl", as_lines(*records(user("Find the tax"))))
    home.write(f"{AGENT}/sessions/{OTHER}.jsonl", as_lines(*records(user("Look around"), session=OTHER)))
    key = "agent:main:whatsapp:direct:+15550100"
    chats = {key: {"sessionId": CHAT, "label": "Tax"}, "agent:main:subagent:1": {"sessionId": OTHER, "spawnedBy": key}}
    home.write(f"{AGENT}/sessions/sessions.json", chats)
    [chat] = home.conversations()
    assert (chat["title"], chat["message_count"]) == ("Tax", 1)
    assert key in chronicle("resume", chat["id"])


def test_an_archived_subagent_is_traced_to_the_session_that_started_it(home):
    lay_out(CASES / "openclaw-recorded/home", home.path)
    chats = parse_found("openclaw").conversations
    [subagent] = (chat for chat in chats if texts(chat, aside="subagent")[:1] == ["Look for the fee code"])
    assert subagent.external_id in [chat.external_id for chat in chats if "And the fee code" in dialogue(chat)]


def test_an_imported_file_is_told_from_pis_by_its_content(home):
    [recorded] = (CASES / "openclaw-files-recorded").rglob("*.jsonl")
    copy = home.write("Downloads/chat.jsonl", recorded.read_bytes())
    assert [app.name for app in registry.apps() if app.detect(copy)] == ["openclaw"]


def test_an_imported_file_that_has_no_header_is_still_openclaws(home):
    path = home.write(f"old/agents/main/sessions/{CHAT}.jsonl", as_lines(*records(user("Go"), reply("Done."))[2:]))
    home.run("import", str(path))
    assert [chat["source"] for chat in home.conversations()] == ["openclaw"]
