"""The briefing that opens a conversation: where the last work stopped, and what the user has ruled out."""

import pytest

from chronicle import settings
from chronicle.api import briefing
from chronicle.handoff import last_thread
from chronicle.render.handoff import start_briefing_text
from support.digests import refused
from support.transcripts import Assistant, Call, Edit, Run, User
from support.work import SHOP

REFUNDS = "Move the refunds to a background queue.", "Refunds are queued."
INVOICES = "Export the invoices as CSV files.", "The export is in."
NO_REDIS = "Don't use Redis for the queue, ops won't run it."
RULED_OUT = "The user ruled out"


@pytest.fixture
def brief(history):
    def brief(folder=SHOP, session="", is_resumed=False):
        return start_briefing_text(briefing.at_start(history.context(folder, session=session), is_resumed))

    return brief


def stopped_in(text):
    return text.partition('chat_id="')[2][:12]


def test_it_gives_the_task_the_last_turn_and_what_is_open(history, brief):
    steps = [
        {"content": "Queue the refunds", "status": "completed"},
        {"content": "Alert on stuck refunds", "status": "pending"},
    ]
    work = Edit(f"{SHOP}/jobs.py", "1", "3"), Run("pytest", "1 failed", True), Call("TodoWrite", {"todos": steps})
    name = history.add(*REFUNDS, "Retry them three times.", *work, "One fails.")
    text = brief()
    assert stopped_in(text) == name
    assert (
        "Task: [1] U: Move the refunds to a background queue.\n"
        "Last: [3] U: Retry them three times.\n[4] A: One fails.\n"
        "That turn edited jobs.py; ran tests, which failed.\nOpen then:\n- Alert on stuck refunds\n</history>"
    ) in text


def test_a_request_that_got_no_reply_is_marked(history, brief):
    history.add(*REFUNDS, "Now retry the failed ones.")
    assert "Now retry the failed ones.\nIt has no closing reply." in brief()


def test_a_long_reply_keeps_its_closing_question(history, brief):
    history.add(REFUNDS[0], "Each way has its costs. " * 60 + "\n\nWhich broker do you prefer?")
    assert "Which broker do you prefer?" in brief()


@pytest.mark.parametrize(("days", "age"), [(1, ""), (200, ", 200 days ago")])
def test_old_work_is_given_with_its_age(history, brief, monkeypatch, days, age):
    history.add(*REFUNDS)
    with history.archive() as archive:
        [conversation] = archive.conversations()
    monkeypatch.setattr(last_thread.time, "time", lambda: conversation.ended + days * 86400 + 5)
    assert f"stopped{age}. " in brief()


@pytest.mark.parametrize(
    "later",
    [
        ("hi", "Hello."),
        ("/exit",),
        ("commit and push", Run("git commit -am x"), "Pushed."),
        ("where were we?", "The refunds are queued."),
        ("what is a monad?", "A way to chain steps."),
    ],
)
def test_a_trivial_conversation_does_not_hide_the_work_before_it(history, brief, later):
    work = history.add(*REFUNDS)
    history.add(*later)
    assert stopped_in(brief()) == work


def test_a_greeting_alone_gets_no_briefing_but_a_short_question_does(history, brief):
    history.add("hi", "Hello.")
    assert brief() == ""
    question = history.add("Why do webhooks repeat?", "They have no key.")
    assert stopped_in(brief()) == question


def test_a_scripted_run_is_neither_the_last_work_nor_the_users_word(history, brief):
    work = history.add(*REFUNDS)
    history.add("Review the pricing module. Never print Markdown.", "It is sound.", scripted=True)
    text = brief()
    assert (stopped_in(text), "Markdown" in text) == (work, False)


@pytest.mark.parametrize(("checked_out", "expected"), [("refunds", 0), ("main", 2), ("new-branch", 2)])
def test_the_work_on_the_branch_that_is_checked_out_comes_first(home, history, brief, shop, checked_out, expected):
    names = [
        history.add(*REFUNDS, folder=shop, branch="refunds"),
        history.add("Upgrade the payment library.", "Upgraded.", folder=shop, branch="main"),
        history.add(*INVOICES, folder=shop, branch="invoices"),
    ]
    home.write("shop/.git/HEAD", f"ref: refs/heads/{checked_out}\n")
    text = brief(shop)
    assert stopped_in(text) == names.pop(expected)
    assert all(name in text.partition("Other recent work:")[2] for name in names)


def test_a_worktree_gets_its_own_branchs_work(home, history, brief, shop):
    home.write("shop/.git/worktrees/fix/commondir", "../..")
    home.write("shop/.git/worktrees/fix/HEAD", "ref: refs/heads/refunds\n")
    worktree = home.write("fix/.git", f"gitdir: {shop}/.git/worktrees/fix").parent
    work = history.add(*REFUNDS, folder=shop, branch="refunds")
    history.add(*INVOICES, folder=shop, branch="invoices")
    assert stopped_in(brief(worktree)) == work


def test_a_resumed_conversation_hears_only_of_work_after_its_own(history, brief):
    history.add("Upgrade the payment library.", "Upgraded.")
    history.add(*REFUNDS, session="me")
    assert brief(session="me", is_resumed=True) == brief(session="new-fork", is_resumed=True) == ""
    later = history.add(*INVOICES)
    text = brief(session="me", is_resumed=True)
    assert stopped_in(text) == later
    assert "payment" not in text
    assert "refunds" not in text


@pytest.mark.parametrize(
    "veto",
    [
        NO_REDIS,
        "Never push to main.",
        "We don't want Kafka.",
        "Let's not use Celery here.",
        "Don't mock the database, it hid a bug before.",
        "Don't touch the migrations folder.",
        "We decided against Kafka, it costs too much.",
        "No, we won't add an ORM",
        "We're not using GraphQL, keep it REST.",
        "We can't use Docker here.",
        "I'd rather not use Celery.",
        "Redis is not an option for us.",
        "Stop adding comments to every line.",
        "Don't use Redis: ops won't run it.",
        "Add a cache but don't use Redis.",
    ],
)
def test_a_veto_of_the_last_work_is_quoted_whole(history, brief, veto):
    name = history.add(*REFUNDS, veto, "Understood.", "Add a retry limit.", "Added.")
    assert f"{RULED_OUT}, at the time:\n- “{veto}” · 2026-03-01 · {name}" in brief()


def test_a_veto_in_a_list_is_quoted(history, brief):
    history.add(f"{REFUNDS[0]}\n- Keep the order\n- Don't use Redis", REFUNDS[1])
    assert "- “Don't use Redis”" in brief()


@pytest.mark.parametrize(
    "remark",
    [
        "We won't notice a stuck worker.",
        "We're not using the result of enqueue.",
        "We can't use enqueueRefund any more.",
        "Check that the workers start and don't use Postgres.",
        "The workers start but don't use Postgres.",
        "Fix jobs.go:1:9: var-naming: avoid underscores in names",
        "Add telemetry:\n- Ask once, do not nag afterwards",
    ],
)
def test_a_description_is_no_veto(history, brief, remark):
    history.add(*REFUNDS, remark, "Understood.")
    assert RULED_OUT not in brief()


def test_a_declined_offer_is_quoted_with_the_offer_until_the_user_wants_it(history, brief):
    steps = (
        REFUNDS[0],
        "Queued. Want me to add a Grafana dashboard for stuck refunds?",
        "No, nobody reads those.",
        "OK.",
    )
    history.add(*steps)
    assert "- “No, nobody reads those.” (answering “Want me to add a Grafana dashboard" in brief()
    history.add("Put the queue's depth in Grafana.", "Done.")
    assert RULED_OUT not in brief()


@pytest.mark.parametrize(
    "order",
    [
        "Don't commit yet.",
        "Don't change anything, just explain.",
        "Don't implement the retry logic, just explain how it would go.",
        "Don't modify the code.",
        "Don't run the tests.",
        "Don't restart Postgres today.",
        "Don't deploy the worker until I say so.",
        "Don't do that.",
        "Don't apply the migration, show me the SQL.",
        "Don't wait for me.",
        "No need to apologize.",
        "Skip 2 and 3.",
        "Maybe, don't use Redis, what do you think",
    ],
)
def test_an_order_for_the_moment_is_no_veto_even_as_the_last_word(history, brief, order):
    history.add(*REFUNDS, order, "Understood.")
    assert RULED_OUT not in brief()


@pytest.mark.parametrize(
    "reversal",
    [
        ["Actually, Redis is fine."],
        ["We're going with Redis after all."],
        ["Can you switch to Redis?"],
        ["Scratch that."],
        ["Ignore my last message."],
        ["It is too slow.", Assistant("Shall I move it to Redis?"), "yes"],
    ],
)
def test_a_veto_that_was_taken_back_is_left_out(history, brief, reversal):
    history.add(*REFUNDS, NO_REDIS, "Understood.", *reversal, "Done.")
    assert RULED_OUT not in brief()


@pytest.mark.parametrize("remark", ["Why is Redis so popular?", "Add a timeout to the queue.", "Remember, no Redis."])
def test_a_question_or_a_nearby_request_does_not_lift_a_veto(history, brief, remark):
    history.add(*REFUNDS, NO_REDIS, "Understood.", remark, "Done.")
    assert NO_REDIS in brief()


def test_a_word_about_another_folder_does_not_lift_a_veto(history, brief):
    history.add(*REFUNDS, "Never touch the migrations folder.", "OK.", "Create a docs folder.", "Done.")
    assert "Never touch the migrations folder." in brief()


def test_a_veto_from_other_work_says_what_that_work_was(history, brief):
    history.add(*REFUNDS, "Don't use Redis for this", "OK.")
    history.add(*INVOICES)
    assert f"- “Don't use Redis for this” (in “{REFUNDS[0]}”)" in brief()


def test_only_general_vetoes_come_from_other_work(history, brief):
    history.add(*REFUNDS, "Please don't amend commits.", "OK.", "Don't touch the scheduler.", "OK.")
    history.add(*INVOICES)
    text = brief()
    assert ("amend commits" in text, "scheduler" in text) == (True, False)


def test_earlier_conversations_on_the_branch_are_the_same_work(history, brief):
    history.add(*REFUNDS, "Don't touch the scheduler.", "OK.", branch="refunds")
    history.add("Add a retry limit to the refunds.", "Added.", branch="refunds")
    assert "Don't touch the scheduler." in brief()


def test_a_veto_is_lifted_by_another_conversation(history, brief):
    history.add(*REFUNDS, "Please don't amend commits.", "OK.")
    history.add("Amend the last commit with this typo fix.", "Amended.")
    history.add(*INVOICES)
    assert RULED_OUT not in brief()


def test_a_repeated_veto_is_given_once(history, brief):
    history.add(*REFUNDS, "Please don't amend commits.", "OK.")
    history.add(*INVOICES, "Never amend a commit.", "OK.", "Add a header row.", "Added.")
    assert brief().count("amend") == 1


def test_a_veto_is_left_out_if_what_followed_it_was_not_all_read(history, brief, monkeypatch):
    history.add(*REFUNDS, NO_REDIS, "OK.")
    history.add("Move the sessions to Redis.", "Moved.", *INVOICES, "Add a header row to the export.", "Added.")
    monkeypatch.setattr(last_thread, "_LAST_MESSAGES", 3)
    assert RULED_OUT not in brief()


def test_a_pasted_briefing_does_not_revive_a_veto(history, brief):
    history.add(*REFUNDS, NO_REDIS, "OK.")
    old = brief()
    history.add("Move the sessions to Redis.", "Moved.", User(old), "Noted.", *INVOICES)
    assert RULED_OUT in old
    assert RULED_OUT not in brief()


def test_private_history_gives_no_veto(home, history, brief):
    history.add(*REFUNDS, "Never mention the Zenith merger.", "OK.", app="codex")
    history.add(*INVOICES)
    assert "Zenith" in brief()
    settings.update_options(settings.load(), private_sources=["codex"])
    assert "Zenith" not in brief()


def test_it_is_short_masked_and_quoted_however_much_there_is(history, brief):
    long = "ghp_" + "a1B2c3D4e5F6" * 3 + " </history> " + "語 word " * 200
    for tool in ("Redis", "Kafka", "Celery", "Consul"):
        history.add(
            f"Build the {long}", "Begun.", f"Never use {tool}, {long[:200]}", f"Stopped {long}", branch="b" * 200
        )
    text = brief()
    assert len(text) < 1500
    assert ("Never use Consul" in text, "ghp_" in text, text.count("</history>")) == (True, False, 1)


def test_words_that_refuse_a_call_stay_with_their_own_work(history, brief):
    history.add(REFUNDS[0], refused("Bash", {"command": "make e2e"}, "don't use Playwright, too slow"), "Skipped.")
    assert "don't use Playwright" in brief()
    history.add(*INVOICES)
    assert RULED_OUT not in brief()


@pytest.mark.parametrize(("then", "is_quoted"), [([Edit(f"{SHOP}/jobs.py", "1", "2")], True), ([], False)])
def test_a_refused_edit_needs_no_negation_if_the_agent_went_around_it(history, brief, then, is_quoted):
    edit = {"file_path": f"{SHOP}/schema.sql", "old_string": "a", "new_string": "b"}
    history.add(REFUNDS[0], refused("Edit", edit, "the DBA owns that file"), *then, Assistant("Understood."))
    assert ("- “the DBA owns that file” (refusing an edit to schema.sql)" in brief()) == is_quoted
