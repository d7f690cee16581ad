import sys

import pytest

from support.transcripts import Call, Edit, Pause

WEEK = "2026-03-18"


def test_a_week_reads_as_a_status_report(home, chronicle):
    home.claude_session("why is search slow?", "It has no index.", start="2026-03-10T10:00:00Z")
    home.claude_session("why is the blog down?", "DNS.", start="2026-03-11T10:00:00Z", folder="/home/dev/blog")
    steps = [{"content": "Sum in cents", "status": "completed"}, {"content": "Migrate orders", "status": "pending"}]
    home.claude_session(
        "The cart total is off. Let's use integer cents.",
        Call("TodoWrite", {"todos": steps}),
        Edit("/home/dev/shop/cart.py", "a", "b"),
        "The cart total is now summed in cents.",
        title="Cart total",
    )
    cart = home.conversations()[0]["id"]
    text = chronicle("summary", WEEK)
    for expected in (
        "# Week of 16 to 22 March 2026",
        "1 conversation and 1 prompt on 1 day (the week before: 2 conversations and 2 prompts on 2 days).",
        "Nothing new in blog.",
        "## shop",
        "Topics: cart total",
        f"- **Cart total** (Fri, 1 step left, {cart}): The cart total is now summed in cents.",
        f"Decided:\n- Use integer cents. ({cart} [1])",
        f"Still open:\n- Migrate orders ({cart} [1.1])\n",
        "Changed 1 file: `cart.py`.",
    ):
        assert expected in text
    assert "search" not in text


def test_a_conversation_that_spans_weeks_is_reported_as_it_was_in_each(home):
    home.claude_session(
        "TODO: add the coupon table",
        Edit("/home/dev/shop/early.py", "a", "b"),
        "Started.",
        Pause(14 * 24 * 60),
        "carry on",
        Edit("/home/dev/shop/late.py", "a", "b"),
        "I added the coupon table.",
    )
    first, between, last = (home.json("summary", day)["projects"] for day in (WEEK, "2026-03-25", "2026-W14"))
    assert (first[0]["files"], between, last[0]["files"]) == (["early.py"], [], ["late.py"])
    assert [week[0]["conversations"][0]["todos"][0]["done"] for week in (first, last)] == [False, True]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no TZ variable of this form")
def test_weeks_are_in_local_time(home):
    home.claude_session("late on Sunday in London", "Yes.", start="2026-03-22T23:00:00Z")
    counts = [home.json("summary", WEEK, env={"TZ": zone})["activity"]["conversations"] for zone in ("UTC", "JST-9")]
    assert counts == [1, 0]


def test_scripted_runs_are_counted_separately(home):
    home.codex_session("audit the dependencies", "All clear.", scripted=True)
    week = home.json("summary", WEEK)
    assert (week["activity"]["conversations"], len(week["projects"][0]["scripted"])) == (0, 1)


def test_an_open_handoff_is_listed_but_not_counted_as_a_conversation(home, agent):
    agent.call(
        "save_handoff_receipt",
        obligations={"promise": "TODO: ship refunds"},
        work_state={},
        evidence={},
        invalidation={"next_safe_action": "Write the migration"},
    )
    assert "Next: Write the migration." in agent.call("compile_project_insights", insight_type="weekly_summary")
    assert home.json("summary")["activity"]["conversations"] == 0
    assert home.json("summary", "last")["other_handoffs"] == []
    assert home.json("insights", "todos", "--project", "*")["items"] == []


def test_an_empty_week_is_not_an_error_but_an_invalid_date_is(home, chronicle):
    assert "No conversations so far" in chronicle("summary")
    refused = home.attempt("summary", "soonish")
    assert (refused.returncode, "Can't read the date 'soonish'" in refused.stderr) == (2, True)
