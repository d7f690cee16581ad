import json
from pathlib import Path

import pytest

from support.transcripts import Call, Run, User

PLAN = "# Split rates by postcode\n\nOne flat rate loses money on island deliveries, so add zones."
PROPOSAL = Call("ExitPlanMode", {"plan": PLAN})
CARRY_OUT = f"Implement the following plan:\n\n{PLAN}"
RECEIPT = {"obligations": {"promise": "Zones"}, "work_state": {}, "evidence": {}, "invalidation": {}}


def on_day(home, day, *steps, **details):
    return home.claude_session(*steps, start=f"2026-03-{day:02}T10:00:00Z", title=f"Day {day}", **details)


def threads(home):
    """The titles in each thread."""
    found = {}
    for conversation in home.conversations():
        found.setdefault(conversation["thread"], []).append(conversation["title"])
    return sorted(map(sorted, found.values()))


def test_a_plan_and_its_carrying_out_join_whichever_arrives_first(home):
    on_day(home, 2, CARRY_OUT, "Done.")
    on_day(
        home, 3, "Implement the following plan:\n\n# Split rates by postcode\n\nThis is quite another plan.", "Done."
    )
    assert threads(home) == [["Day 2"], ["Day 3"]]
    on_day(home, 1, "Shipping is too cheap.", PROPOSAL)
    assert threads(home) == [["Day 1", "Day 2"], ["Day 3"]]


def test_a_plan_in_a_reply_joins_only_a_conversation_that_carries_it_out(home):
    home.codex_session("Shipping is too cheap.", PLAN)
    home.codex_session("Say that again.", PLAN, start="2026-03-21T10:00:00Z")
    assert len(threads(home)) == 2
    home.codex_session(f"Implement the plan.\n\n{PLAN}", "Done.", start="2026-03-22T10:00:00Z")
    assert threads(home) == [["Say that again.", "Shipping is too cheap.", "Split rates by postcode"]]


def test_the_same_plan_in_another_project_is_another_thread(home):
    on_day(home, 1, "Shipping is too cheap.", PROPOSAL)
    on_day(home, 2, CARRY_OUT, "Done.", folder="/home/dev/blog")
    on_day(home, 3, CARRY_OUT, "Done.", folder="/home/dev/shop/.worktrees/zones")
    assert threads(home) == [["Day 1", "Day 3"], ["Day 2"]]


def test_an_edited_plan_is_joined_by_the_transcript_that_it_names(home):
    first = on_day(home, 1, "Shipping is too cheap.", PROPOSAL)
    pointer = f"If you need specific details from before exiting plan mode (like code), read it at: {first}"
    on_day(home, 2, f"Implement the following plan:\n\n# Zones\n\nRewritten.\n\n{pointer}", "Done.")
    assert threads(home) == [["Day 1", "Day 2"]]


@pytest.mark.parametrize(("name", "count"), [("2026-03-01-zones.md", 1), ("plan.md", 2)])
def test_a_plan_file_joins_its_writer_and_reader_if_its_name_is_distinctive(home, name, count):
    on_day(home, 1, "Plan the zones.", Call("Write", {"file_path": f"docs/plans/{name}", "content": PLAN}))
    home.codex_session(f"Build docs/plans/{name}", "Built.", start="2026-03-02T10:00:00Z")
    assert len(threads(home)) == count


@pytest.mark.parametrize("pointer", ["requestSessionId", "sessionId", "forkedFrom"])
def test_a_fork_comes_after_its_parent_even_if_it_ends_first(home, pointer):
    parent = on_day(home, 1, "Which cache?", "Redis.", "For how long?", "Ten minutes.", "Why?", "Prices change.")
    fork = on_day(home, 1, "Which cache?", "Redis.", "Could it be in memory?", "Yes.")
    records = list(map(json.loads, fork.read_text("utf-8").splitlines()))
    records[1][pointer] = {"sessionId": parent.stem} if pointer == "forkedFrom" else parent.stem
    fork.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")

    shown = home.json("show", parent.stem)
    assert (shown["thread"], shown["previous"]) == (shown["id"], None)
    assert shown["next"]["id"] == home.json("show", fork.stem)["id"]


def test_a_copied_opening_joins_a_fork_but_a_repeated_one_does_not(home):
    on_day(home, 1, "Which cache?", "Redis.", "For how long?")
    on_day(home, 1, "Which cache?", "Redis.", "Could it be in memory?")
    on_day(home, 2, "Which cache?", "Redis.")
    assert threads(home) == [["Day 1", "Day 1"], ["Day 2"]]


@pytest.mark.parametrize("way", ["tool", "json", "command", "paste"])
def test_a_conversation_that_starts_from_a_digest_continues_it(home, agent, way):
    name = on_day(home, 1, "Add zones.", "Half done.").stem
    arguments = {"chat_id": "latest", "view_type": "handoff", "project": "shop"} | (
        {"format": "json"} if way == "json" else {}
    )
    call = Call("mcp__chronicle__get_chat_logs", arguments, agent.call("get_chat_logs", **arguments))
    digest = home.run("handoff", name)
    opening = {"command": ("Carry on.", Run("chronicle handoff", digest)), "paste": (digest,)}.get(
        way, ("Carry on.", call)
    )
    on_day(home, 2, *opening, "Finished.")
    on_day(home, 3, "Fix the logo.", "Fixed.", "Now the font.", "Fixed.", "What was that other work?", call, "Zones.")
    assert threads(home) == [["Day 1", "Day 2"], ["Day 3"]]


def test_a_digest_that_was_fetched_out_of_habit_joins_nothing(home):
    fetch = Run("chronicle handoff", home.run("handoff", on_day(home, 1, "Add zones.", "Half done.").stem))
    on_day(home, 2, "Fix the logo.", fetch, "Fixed.")
    on_day(home, 3, User("/clear"), User("/model opus"), User("Finish the zones."), fetch, "Finished.")
    assert threads(home) == [["Day 1", "Day 3"], ["Day 2"]]


def test_a_receipt_joins_only_the_conversation_that_takes_it_up(home, agent):
    saved = Call("mcp__chronicle__save_handoff_receipt", RECEIPT, agent.call("save_handoff_receipt", **RECEIPT))
    status = Call("mcp__chronicle__get_handoff_status", {}, agent.call("get_handoff_status"))
    closing = RECEIPT | {"supersedes": json.loads(status.output)["blocked_by_receipt"]}
    on_day(home, 1, "Add zones.", saved)
    on_day(home, 2, "Fix the logo.", status, "Fixed.")
    on_day(home, 3, "Pick up where we left off.", status, "Nearly there.")
    on_day(home, 4, "Finish the zones.", Call(saved.name, closing, "Saved."))
    assert ["Day 1", "Day 3", "Day 4"] in threads(home)


@pytest.fixture
def three(home):
    """A thread of three, the second of which read a file outside the project. Returns their ids."""
    second_plan = "# Show the zone at checkout\n\nBuyers should see why their delivery costs more."
    on_day(home, 1, "Shipping is too cheap.", PROPOSAL)
    on_day(
        home,
        2,
        CARRY_OUT,
        Call("Read", {"file_path": "/home/dev/secret/a"}),
        Call("ExitPlanMode", {"plan": second_plan}),
    )
    on_day(home, 3, f"Implement the following plan:\n\n{second_plan}", "Done.")
    return [conversation["id"] for conversation in home.conversations()][::-1]


def test_show_and_the_digest_name_the_ones_before_and_after(home, agent, three):
    first, middle, last = three
    replies = [
        agent.call("get_chat_logs", chat_id=middle, view_type=view) for view in ("content", "summary", "handoff")
    ]
    for text in (home.run("show", middle), home.run("handoff", middle), *replies):
        assert f"Before it in this thread: {first} · 2026-03-01 · Day 1" in text
        assert f"After it in this thread: {last} · 2026-03-03 · Day 3" in text
    assert home.json("handoff", last)["previous"] == {"id": middle, "title": "Day 2"}
    assert {hit["thread"] for hit in home.search("plan")} == {first}


def test_a_private_member_is_not_named_to_an_agent(home, three):
    home.run("private", "/home/dev/secret")
    with home.agent() as agent:
        reply = agent.call("get_chat_logs", chat_id=three[0], view_type="handoff")
    assert three[2] in reply
    assert three[1] not in reply
    assert "Day 2" not in reply


def test_a_pruned_conversation_leaves_its_thread(home, three):
    home.run("prune", three[0], "--yes")
    assert {conversation["thread"] for conversation in home.conversations()} == {three[1]}


def test_a_thread_survives_an_export(home, three):
    first = on_day(home, 4, "Shipping is too dear.", "Yes.")
    path = on_day(home, 5, "Go on.", "Done.")
    path.write_text(
        path.read_text("utf-8").replace(f'"sessionId": "{path.stem}"', f'"sessionId": "{first.stem}"', 1), "utf-8"
    )
    before = threads(home)
    exported = home.write("all.json", home.run("export", "--json", "--raw"))
    for file in (*Path(home.path, ".claude").rglob("*.jsonl"), *home.base.glob("chronicle.db*")):
        file.unlink()
    home.run("import", exported)
    assert threads(home) == before == [["Day 1", "Day 2", "Day 3"], ["Day 4", "Day 5"]]
