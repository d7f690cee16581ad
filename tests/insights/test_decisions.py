import pytest

from support.insights import summary_of


def decided(*steps):
    return [(each.message.turn, each.text) for each in summary_of(*steps).decisions]


@pytest.mark.parametrize(
    ("prompt", "decision"),
    [
        ("ok, let's go with Postgres", "go with Postgres"),
        ("We decided against GraphQL.", "We decided against GraphQL."),
        ("Decision: tabs, not spaces", "tabs, not spaces"),
        ("From now on every route gets a test.", "From now on every route gets a test."),
        ("SQLite it is.", "SQLite it is."),
    ],
)
def test_a_choice_is_a_decision(prompt, decision):
    assert decided(prompt, "Noted.") == [(1, decision)]


@pytest.mark.parametrize(
    "prompt",
    [
        "Should we go with Postgres?",
        "Maybe we'll use Postgres.",
        "If we decided on Postgres it would cost more.",
        "We haven't decided on a database.",
        "Load the row without checking whose it is.",
        "let's keep going with the refactor",
    ],
)
def test_an_option_that_is_only_considered_is_not_a_decision(prompt):
    assert decided(prompt, "Noted.") == []


def test_a_restated_decision_is_kept_in_the_version_with_the_reason():
    reply = "We'll use Redis for the queue, because sales overload the database."
    assert decided("Let's use Redis for the queue.", reply) == [(2, reply)]


def test_a_terse_answer_is_shown_with_its_question():
    assert decided("fix the cron", "Local time or UTC?", "UTC.") == [(3, "Local time or UTC? → UTC.")]


def test_an_answer_about_facts_is_not_a_decision():
    assert decided("it crashes", "Are you on Linux or macOS?", "Linux.") == []


def test_a_list_of_decisions_is_read_item_by_item():
    assert decided("Decisions:\n- Tabs\n- No ORM", "Noted.") == [(1, "Tabs"), (1, "No ORM")]


def test_accepted_advice_is_a_decision():
    assert decided("which ids?", "I'd use UUIDv7.", "sounds good") == [(3, "Agreed to: I'd use UUIDv7.")]
