import pytest

from chronicle.model import Message, ToolCall
from support.insights import summary_of


def edit(path, outcome="ok"):
    return Message("assistant", path, kind="tool_call", tool=ToolCall("Edit", outcome=outcome, writes=(path,)))


def outcomes(*steps):
    return [(each.kind, each.text) for each in summary_of(*steps).outcomes]


def test_the_outcome_is_the_report_on_the_work_and_not_the_last_reply():
    summary = summary_of(
        *("hi", "Hello.", "the cart total is off by a cent"),
        edit("/home/dev/shop/src/cart.py"),
        edit("/home/dev/shop/src/locked.py", "failed"),
        "Perfect! All tests pass. Totals are now summed in cents.\n\nWould you like me to add tests?",
        *("commit it", "Committed as 7d41c0e."),
    )
    assert summary.request.text == "the cart total is off by a cent"
    assert [(each.message.turn, each.text) for each in summary.outcomes] == [(4, "Totals are now summed in cents.")]
    assert summary.files == ["src/cart.py"]


@pytest.mark.parametrize(
    "reply", ["Applied.", "All tests pass and lint is clean.", "Now I understand the coupon flow."]
)
def test_a_reply_without_news_is_no_outcome(reply):
    assert outcomes("round coupon discounts down", edit("cart.py"), reply) == []


def test_commentary_before_a_tool_call_is_no_outcome_and_the_request_says_where_work_stopped():
    steps = "can you round coupon discounts down?", "Added rounding to the coupon table.", *[edit("cart.py")] * 3
    assert outcomes(*steps) == [("unfinished", "Round coupon discounts down")]


def test_a_report_on_a_small_part_of_the_edits_is_left_out():
    sizes = {"login form": 5, "footer year": 1, "search ranking": 4}
    steps = [step for name, n in sizes.items() for step in (f"fix {name}", *[edit(name)] * n, f"Fixed the {name}.")]
    assert outcomes(*steps) == [("report", "Fixed the login form."), ("report", "Fixed the search ranking.")]


def test_a_question_is_summarized_by_the_start_of_its_answer():
    answer = "Good question. The planner ignores a partial index behind a bound parameter, so it scans the table."
    assert outcomes("why is the index unused?", answer) == [("answer", answer.removeprefix("Good question. "))]


def test_a_changed_file_is_found_from_the_folder_that_its_tool_ran_in():
    call = edit("cart.py")
    call.tool.folder = "api"
    assert summary_of("fix the total", call, "Fixed.").files == ["api/cart.py"]
