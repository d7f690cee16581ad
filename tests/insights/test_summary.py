from chronicle.model import Message, ToolCall
from support.insights import summary_of


def edit(path, outcome="ok"):
    return Message("assistant", path, kind="tool_call", tool=ToolCall("Edit", outcome=outcome, writes=(path,)))


def test_the_outcome_is_the_report_on_the_work_and_not_the_last_reply():
    summary = summary_of(
        *("hi", "Hello.", "the cart total is off by a cent"),
        edit("/home/dev/shop/src/cart.py"),
        edit("/home/dev/shop/src/locked.py", "failed"),
        "Perfect! Totals are now summed in cents.\n\nWould you like me to add tests?",
        *("commit it", "Committed as 7d41c0e."),
    )
    assert summary.request.text == "the cart total is off by a cent"
    assert [(each.message.turn, each.text) for each in summary.outcomes] == [(4, "Totals are now summed in cents.")]
    assert summary.files == ["src/cart.py"]


def test_the_outcomes_of_a_long_conversation_are_its_largest_pieces_of_work_and_its_last():
    sizes = {"login": 3, "typo": 1, "search": 2, "colour": 1}
    steps = [step for name, n in sizes.items() for step in (f"fix {name}", *[edit(name)] * n, f"Fixed {name}.")]
    assert [each.text for each in summary_of(*steps).outcomes] == ["Fixed login.", "Fixed search.", "Fixed colour."]


def test_a_changed_file_is_found_from_the_folder_that_its_tool_ran_in():
    call = edit("cart.py")
    call.tool.folder = "api"
    assert summary_of("fix the total", call, "Fixed.").files == ["api/cart.py"]
