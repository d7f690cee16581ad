import sys
from random import Random

import pytest

from support.transcripts import Call, Edit, Pause, Run

WEEK = "2026-03-18"


def commit(subject):
    return Run(f'git commit -am "{subject}"', f"[work 7d41c0e] {subject}\n 1 file changed")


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
    text = chronicle("summary", WEEK)
    for expected in (
        "# Week of 16 to 22 March 2026",
        "1 conversation and 1 prompt on 1 day (the week before: 2 conversations and 2 prompts on 2 days).",
        "Nothing new in blog.",
        "## shop",
        "1 conversation, 1 changed file.\n",
        "- Cart total (Fri): The cart total is now summed in cents\n",
        "### Decided\n\n- **Cart total**: “Let's use integer cents.”",
        "### Still open\n\n- **Cart total**: Migrate orders\n",
    ):
        assert expected in text
    assert "search" not in text


def test_ids_are_given_to_agents_and_on_request(home, chronicle, agent):
    home.claude_session("why is search slow?", "It has no index.")
    [conversation] = home.conversations()
    assert conversation["id"] not in chronicle("summary", WEEK)
    assert conversation["id"] in chronicle("summary", WEEK, "--ids")
    assert conversation["id"] in agent.call("compile_project_insights", insight_type="weekly_summary", week=WEEK)


def test_every_conversation_of_a_busy_week_is_in_the_markdown(home, chronicle):
    titles = [f"Translate chapter {number:02}" for number in range(25)]
    for title in titles:
        home.claude_session("go", Edit("/home/dev/shop/book.md", "a", "b"), "Applied.", title=title)
    text = chronicle("summary", WEEK)
    assert [title for title in titles if title not in text] == []
    assert "Applied" not in text


def test_a_branch_is_one_piece_of_work_told_by_its_commits(home, chronicle):
    branch = "ana/shop-12-coupon-codes"
    for hour, (prompt, subject) in enumerate(
        [
            ("Hi, start on SHOP-12", "feat(cart): add a coupon table"),
            ("go on", "Expire coupons"),
            ("merge from main", "Merge branch 'main'"),
        ]
    ):
        steps = prompt, Edit("/home/dev/shop/cart.py", "a", "b"), commit(subject), "Committed."
        home.claude_session(*steps, branch=branch, start=f"2026-03-20T1{hour}:00:00Z")
    lines = ["**Coupon codes (SHOP-12)** (Fri, 3 conversations)", "Add a coupon table", "Expire coupons\n"]
    assert "\n  - ".join(lines) in chronicle("summary", WEEK)


def test_a_pull_request_names_the_work_and_links_to_it(home, chronicle):
    url = "https://github.com/acme/shop/pull/7"
    home.claude_session("Hi", commit("Add a table"), Run("gh pr create --title 'Coupon codes'", url), "Opened.")
    assert f"### Main work\n\n- **Coupon codes** (Fri, [pull request 7]({url}))\n" in chronicle("summary", WEEK)


def test_a_conversation_that_stopped_at_a_plan_says_so_until_another_takes_it_up(home, chronicle):
    plan = "# Cache shipping quotes\n1. Add a table"
    proposal = Call("ExitPlanMode", {"plan": plan}, "The user doesn't want to proceed with this tool use.", True)
    draft = Edit("/home/dev/.claude/plans/draft.md", "", plan)
    home.claude_session("quotes are slow", "I have a complete understanding now.", draft, proposal, branch="quotes")
    assert "- Cache shipping quotes (Fri, planning only)\n" in chronicle("summary", WEEK)
    steps = f"Implement the following plan:\n\n{plan}", Edit("/home/dev/shop/quotes.py", "a", "b"), "Done."
    home.claude_session(*steps, branch="quotes", start="2026-03-20T12:00:00Z")
    assert chronicle("summary", WEEK).endswith("- Cache shipping quotes (Fri, 2 conversations)\n")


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


def test_any_mix_of_cues_gives_a_report_with_every_conversation_and_no_empty_item(home, chronicle):
    random = Random(1)
    pieces = [
        *("let's use", "Option A:", "1.", "2)", "B", "Decision:", "instead", "I've added", "now", "coupon table", "?"),
        *("Implement the following plan:", "\n# ", "\n## Approach\n", "\n", "\n- ", "|", "**", "`", ":", "。", " or "),
    ]

    def text():
        return " ".join(random.choices(pieces, k=random.randint(1, 9)))

    for _ in range(40):
        tools = [Edit("/home/dev/shop/a.py", "a", "b"), Call("ExitPlanMode", {"plan": text()}), commit("x")]
        steps = [random.choice(tools) if random.random() < 0.3 else text() for _ in range(8)]
        home.claude_session("start", *steps, branch=random.choice(["main", "a/", "x-1-", "20260101-", "a/b_c"]))
    report = chronicle("summary", WEEK, "--ids")
    assert [each["id"] for each in home.conversations("-n", 40) if each["id"] not in report] == []
    assert [line for line in report.split("\n") if line.strip() == "-" or "****" in line[:8]] == []
    assert all(each["text"] for each in home.json("insights", "brief", "--project", "*")["decisions"])
