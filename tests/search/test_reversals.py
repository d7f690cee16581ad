import pytest

from chronicle.api.context import NO_FILTERS, Filters
from chronicle.api.search import search

DEBATE = (
    "Redis or Postgres for the job queue?",
    "Redis keeps the job queue off the database.",
    "Then Redis for the job queue.",
    "Decision: Redis runs the job queue.",
)
REVERSAL = "Change of plan: we're dropping Redis, the job queue stays in Postgres."


def remarks(history, query="redis job queue", filters=NO_FILTERS):
    hits = search(history.context(), query, filters=filters).hits
    return {hit.conversation.id: hit.remark for hit in hits}


@pytest.mark.parametrize("query", ["why did we choose redis for the job queue", "redis"])
def test_a_long_debate_points_to_its_reversal(each_app, query):
    debate, reversal = each_app.add(*DEBATE), each_app.add(f"{REVERSAL} Add receipts.", "Added.")
    found = remarks(each_app, query)
    assert found == {debate: f'Revisited on 2026-03-02 in {reversal} [1]: "{REVERSAL}"', reversal: ""}


def test_the_later_decision_comes_before_the_one_it_overruled(history):
    debate, reversal = history.add(*DEBATE * 3, title="Redis job queue"), history.add(REVERSAL, "Ok")
    hits = search(history.context(), "redis job queue").hits
    assert [hit.conversation.id for hit in hits] == [reversal, debate]
    assert hits[0].match.text == REVERSAL


def test_a_question_about_the_present_prefers_the_later_of_two_close_answers(history):
    earlier = history.add("Exports: set the page size for exports", "The page size for exports is 50.")
    later = history.add("Exports: raise the page size for exports", "The page size for exports is up to 200 rows.")
    context = history.context()
    assert search(context, "page size for exports").hits[0].conversation.id == earlier
    assert search(context, "What is the page size for exports these days?").hits[0].conversation.id == later


@pytest.mark.parametrize(
    "correction", ["No, a cache will go stale.", "That's wrong.", "Remove the cache from invoices."]
)
def test_a_users_correction_comes_before_what_it_corrected(history, correction):
    history.add("Make it faster", "I added a cache for invoices, so invoices load from the cache.", correction, "Done.")
    with history.home.agent() as agent:
        lines = agent.call("search_history", query="invoices cache").splitlines()
    assert lines[2] == f"  Later, [3] U: {correction}"
    assert lines[3].startswith("  [2] A: I added a cache")


@pytest.mark.parametrize(
    ("reply", "prompt"),
    [
        ("I added a cache for invoices.", "No problem, thanks."),
        ("I added a cache for invoices.", "Don't forget to commit the cache."),
        ("I added a cache for invoices.", "Actually that's great, ship it."),
        ("I added a cache for invoices. Shall I cache orders too?", "No, that cache is enough."),
    ],
)
def test_a_prompt_that_disputes_nothing_is_no_correction(history, reply, prompt):
    history.add("Make it faster", reply, prompt, "Done.")
    assert search(history.context(), "invoices cache").hits[0].correction is None


def test_the_later_decision_is_shown_with_what_came_of_it(history, agent):
    history.add(*DEBATE * 3, title="Redis job queue")
    history.add(REVERSAL, "Understood.", "Go on", "The job queue now runs on Postgres.")
    assert "The job queue now runs on Postgres." in agent.call("search_history", query="redis job queue")


@pytest.mark.parametrize(
    "messages",
    [
        ("Forget Redis. The queue goes in Postgres.", "Ok"),
        ("Don't use Redis for the queue.", "Ok"),
        ("Put the job queue in Postgres, not Redis.", "Ok"),
        ("Cut the bill", "I moved the job queue from Redis to Postgres."),
    ],
)
def test_a_reversal_is_found_in_other_words_and_outside_the_filters(history, messages):
    debate, reversal = history.add(*DEBATE), history.add(*messages, app="codex")
    assert reversal in remarks(history, filters=Filters(sources=("claude-code",)))[debate]


@pytest.mark.parametrize(
    ("messages", "details"),
    [
        (REVERSAL, {"folder": "/home/dev/blog"}),
        (REVERSAL, {"scripted": True}),
        ("Add a receipt job to the Redis queue.", {}),
        ("Should we drop Redis for the job queue?", {}),
        ("We are not dropping Redis for the job queue.", {}),
        ("We're dropping the old CSS reset.", {}),
        ("We're dropping the print job.", {}),
        ("Remove the debug prints from the Redis job queue.", {}),
        ("Remove the Redis job queue's logging.", {}),
        (("Explain it", "The Redis job queue no longer logs each poll, instead of being noisy."), {}),
        ("The plan:\n" + "- A step.\n" * 150 + "- Remove the old Redis job queue test.", {}),
    ],
)
def test_a_later_message_that_reverses_nothing_adds_no_remark(history, messages, details):
    debate = history.add(*DEBATE)
    history.add(*([messages, "Ok"] if isinstance(messages, str) else messages), **details)
    assert remarks(history)[debate] == ""


def test_an_earlier_conversation_reverses_nothing(history):
    history.add(REVERSAL, "Ok")
    debate = history.add(*DEBATE)
    assert remarks(history)[debate] == ""


def test_many_later_mentions_of_the_subject_do_not_hide_the_reversal(history):
    debate, reversal = history.add(*DEBATE * 5, title="Redis job queue"), history.add(REVERSAL, "Ok")
    for number in range(5):
        history.add(f"How long is job queue {number}, and what is it all for, in your view?", "Short.")
    assert reversal in remarks(history)[debate]
