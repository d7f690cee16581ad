import pytest

from chronicle.model import Message, ToolCall
from support.insights import account_of


def decided(*steps):
    return [(each.message.turn, each.text) for each in account_of(*steps).decisions]


def edit(path, outcome="ok"):
    return Message("assistant", path, kind="tool_call", tool=ToolCall("Edit", outcome=outcome, writes=(path,)))


@pytest.mark.parametrize(
    ("said", "decision"),
    [
        ("ok, let's go with Postgres", "go with Postgres"),
        ("We decided against GraphQL.", "We decided against GraphQL."),
        ("Decision: tabs, not spaces", "tabs, not spaces"),
        ("From now on every route gets a test.", "From now on every route gets a test."),
        ("SQLite it is.", "SQLite it is."),
    ],
)
def test_a_choice_is_a_decision(said, decision):
    assert decided(said, "Noted.") == [(1, decision)]


@pytest.mark.parametrize(
    "said",
    [
        "Should we go with Postgres?",
        "Maybe we'll use Postgres.",
        "If we decided on Postgres it would cost more.",
        "We haven't decided on a database.",
        "Load the row without checking whose it is.",
        "let's keep going with the refactor",
    ],
)
def test_what_is_only_weighed_is_no_decision(said):
    assert decided(said, "Noted.") == []


def test_of_a_decision_and_its_echo_the_one_with_the_reason_is_kept():
    reply = "We'll use Redis for the queue, because sales overload the database."
    assert decided("Let's use Redis for the queue.", reply) == [(2, reply)]


def test_a_terse_answer_is_shown_with_its_question():
    assert decided("fix the cron", "Local time or UTC?", "UTC.") == [(3, "Local time or UTC? → UTC.")]


def test_an_answer_about_facts_is_no_decision():
    assert decided("it crashes", "Are you on Linux or macOS?", "Linux.") == []


def test_a_list_of_decisions_is_read_item_by_item():
    assert decided("Decisions:\n- Tabs\n- No ORM", "Noted.") == [(1, "Tabs"), (1, "No ORM")]


def test_accepted_advice_is_a_decision():
    assert decided("which ids?", "I'd use UUIDv7.", "sounds good") == [(3, "Agreed to: I'd use UUIDv7.")]


def test_the_outcome_is_the_report_of_the_work_and_not_the_last_word():
    account = account_of(
        *("hi", "Hello.", "the cart total is off by a cent"),
        edit("/home/dev/shop/src/cart.py"),
        edit("/home/dev/shop/src/locked.py", "failed"),
        "Perfect! Totals are now summed in cents.\n\nWould you like me to add tests?",
        *("commit it", "Committed as 7d41c0e."),
    )
    assert account.request.text == "the cart total is off by a cent"
    assert [(each.message.turn, each.text) for each in account.outcomes] == [(4, "Totals are now summed in cents.")]
    assert account.files == ["src/cart.py"]


def test_a_long_conversation_is_told_by_its_largest_pieces_of_work_and_its_last():
    sizes = {"login": 3, "typo": 1, "search": 2, "colour": 1}
    steps = [step for name, n in sizes.items() for step in (f"fix {name}", *[edit(name)] * n, f"Fixed {name}.")]
    assert [each.text for each in account_of(*steps).outcomes] == ["Fixed login.", "Fixed search.", "Fixed colour."]
