import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.model import NumberedMessage
from chronicle.progress.todos import find_todos
from chronicle.sources.kit.tools import ToolCalls
from chronicle.text.statements import statements
from support.insights import archive_of, summary_of


def todos(*steps):
    return {todo.text: todo.done for todo in summary_of(*steps).todos}


def plan(**steps):
    return ToolCalls().call("TodoWrite", {"todos": [{"content": k, "status": v} for k, v in steps.items()]})


@pytest.mark.parametrize(
    ("prompt", "item"),
    [
        ("TODO: rotate the signing key", "rotate the signing key"),
        ("**Action item:** rotate the signing key", "rotate the signing key"),
        ("- [ ] Rotate the signing key", "Rotate the signing key"),
        ("1. Fix the signing key", "Fix the signing key"),
        ("ok, we still need to rotate the signing key.", "rotate the signing key."),
        ("Don’t forget to rotate the signing key.", "rotate the signing key."),
        ("Can you remind me to rotate the signing key?", "rotate the signing key"),
        ("I'll rotate the signing key tomorrow", "I'll rotate the signing key tomorrow"),
        ("## 🚀 Next steps\n- Signing key rotation\n  - see the wiki", "Signing key rotation"),
        ("What's left:\n1. Signing key rotation", "Signing key rotation"),
        ("The signing key is old. Let's do that later.", "The signing key is old. Let's do that later."),
    ],
)
def test_a_todo_is_found_however_it_is_phrased(prompt, item):
    assert todos(prompt, "Noted.") == {item: False}


@pytest.mark.parametrize(
    "reply",
    [
        "```python\n# TODO: validate the cart\n- [ ] validate the cart\n```",
        "```\nTODO: validate the cart",
        "    # TODO: validate the cart",
        "src/cart.py:12: TODO: validate the cart",
        "total(cart)  // TODO: we still need to validate the cart",
        "> We still need to validate the cart",
        'The banner now says "Don\'t forget to save your cart".',
        "The todo list component renders each action item.",
        "Let me know if you want me to add caching later.",
        "Do we still need to validate the cart?",
        "There is nothing left to do in the cart.",
        "Next steps: none.",
        "I need to check the cart first.",
        "There are two options:\n1. Add a cart cache\n2. Remove the cart query",
        "- [ ] I have read the contributing guide",
        "- ✅ Added the cart cache",
    ],
)
def test_code_quotations_and_boilerplate_are_not_todos(reply):
    assert todos("look at the cart", reply) == {}


def test_work_that_the_agent_cannot_do_is_a_todo():
    assert len(todos("fix both", "I can't reach billing, so someone needs to change it there.")) == 1


def test_instructions_are_not_todos():
    assert todos("how do I set up hooks?", "1. Install pre-commit\n2. Create its config file") == {}


def test_only_the_item_that_was_reported_is_done():
    found = summary_of(
        "1. Add a retry to the uploader\n2. Update the billing docs",
        "I added a retry to the uploader, but I haven't updated the billing docs.",
    ).todos
    assert [(todo.message.turn, todo.done) for todo in found] == [(1, True), (1, False)]
    assert found[0].done_in[1].turn == 2


def test_one_report_can_finish_a_whole_list():
    assert all(todos("1. Add a retry\n2. Update the docs", "Both are done.").values())


def test_done_in_reply_to_another_request_does_not_finish_a_list():
    assert not any(todos("- [ ] Add a retry", "Noted.", "rename the module", "Done.").values())


def test_a_box_ticked_later_is_the_same_item():
    assert todos("- [ ] Add a retry limit", "- [x] Add a retry limit") == {"Add a retry limit": True}


def test_an_echo_is_not_a_second_item():
    assert len(todos("remind me to write the payload docs", "TODO: document the payloads.")) == 1


def test_a_cancelled_todo_is_dropped():
    assert todos("TODO: port the legacy importer", "Noted.", "never mind the legacy importer", "OK.") == {}


def test_a_plan_counts_in_its_final_state():
    first = plan(Parse="pending", Guess="pending", Print="pending")
    last = plan(Parse="completed", Print="in_progress", Paint="cancelled")
    assert todos("write a parser", first, last, "Halfway.") == {"Parse": True, "Print": False}


def test_a_rejected_plan_changes_nothing():
    rejected = plan(Rewrite="pending")
    rejected.tool.outcome = "failed"
    assert todos("write a parser", plan(Parse="pending"), rejected, "Stopped.") == {"Parse": False}


def test_clines_checklist_is_a_plan_and_its_finished_steps_are_kept():
    first = ToolCalls().call("read_file", {"path": "a.py", "task_progress": "- [x] Parse\n- [ ] Guess"})
    last = ToolCalls().call("write_to_file", {"path": "a.py", "content": "pass", "task_progress": "- [ ] Print"})
    assert todos("write a parser", first, last, "Halfway.") == {"Parse": True, "Print": False}
    assert summary_of("write a parser", first, last, "Halfway.").files == ["a.py"]


def test_tasks_made_one_by_one_are_followed_by_number():
    calls = [ToolCalls().call("TaskCreate", {"subject": name}) for name in ("Parse dates", "Print dates")]
    finished = ToolCalls().call("TaskUpdate", {"taskId": "2", "status": "completed"})
    assert todos("go", *calls, finished, "Halfway.") == {"Parse dates": False, "Print dates": True}


def test_a_subagent_can_tick_its_parents_task():
    finished = ToolCalls().call("TaskUpdate", {"taskId": "1", "status": "completed"})
    finished.aside = "subagent"
    task = ToolCalls().call("TaskCreate", {"subject": "Parse dates"})
    assert todos("go", task, finished, "Delegated.") == {"Parse dates": True}


@pytest.mark.parametrize(("folder", "done"), [("/home/dev/shop", True), ("", False)])
def test_a_later_conversation_in_the_project_can_finish_a_todo(folder, done):
    noted, finished = ["TODO: add a bundle size budget", "Noted."], ["CI please", "I added the bundle size budget."]
    with archive_of(noted, finished, folder=folder) as archive:
        assert [todo.done for todo in find_todos(archive, archive.conversations())] == [done]


@given(st.lists(st.sampled_from([*'`*#-:.?"İ。\n\t\r ', "```", "[x] ", "1. ", "TODO", "word", "    "])).map("".join))
def test_any_text_gives_statements_whose_wording_lines_up(text):
    for statement in statements(NumberedMessage("user", text)):
        assert len(statement.wording) == len(statement.text) > 0
