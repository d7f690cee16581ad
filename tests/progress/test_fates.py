"""What becomes of noted work. The n-th conversation of a test is on March n, from 10:00 UTC."""

import pytest

from chronicle.api import insights
from support.repository import Repository, needs_git
from support.transcripts import Assistant, Call, Edit, Run, User

CART, BLOG = Edit("cart.py", "a", "b"), Edit("blog.py", "a", "b")
FILE_TICKET = Call("mcp__tracker__create_issue", {"title": "Waive fees for staff"}, '{"identifier": "SHOP-12"}')
PLAN = """Implement the following plan:

# Speed up the cart

## Verification

1. Run `make lint` - no errors
2. Run `make test` - all pass
3. Run `make test-e2e` - all pass"""


def plan(**steps):
    return Call("TodoWrite", {"todos": [{"content": text, "status": status} for text, status in steps.items()]})


@pytest.fixture
def todos(history):
    """The to-dos of one conversation, and whether each is done."""
    return lambda name: {todo.text: todo.done for todo in insights.todos(history.context(), [name]).items}


# Work that was due at once


def test_the_steps_of_a_fix_that_went_ahead_are_not_open(history, todos):
    name = history.add("1. Remove the duplicate\n2. Update the callers", CART, "There is one helper now.")
    assert todos(name) == {}


@pytest.mark.parametrize(("reply", "found"), [("It is fast.", {}), ("I can't get it to work.", {"Cache": False})])
def test_a_step_left_in_progress_is_open_only_if_the_agent_was_stuck(history, todos, reply, found):
    assert todos(history.add("Speed up the cart.", plan(Cache="in_progress"), CART, reply)) == found


@pytest.mark.parametrize(
    ("edit", "branch", "found"),
    [
        (BLOG, "blog", {"Cache": False}),
        (BLOG, "cart", {}),
        (CART, "blog", {}),
    ],
)
def test_a_plan_is_stale_once_work_goes_on_in_its_branch_or_files(history, todos, edit, branch, found):
    name = history.add("Speed up the cart.", CART, plan(Cache="pending"), branch="cart")
    history.add("Carry on.", edit, "Changed.", branch=branch)
    assert todos(name) == found


@needs_git
def test_a_plan_is_stale_once_its_files_are_committed_to(history, todos):
    repository = Repository(history.home.path / "shop")
    repository.commit("Start", "02-01T10:00", cart="a")
    name = history.add("Speed up the cart.", CART, plan(Cache="pending"), folder=repository.path)
    assert todos(name) == {"Cache": False}
    repository.commit("Finish by hand", "03-02T10:00", cart="c")
    assert todos(name) == {}


UNDER_WAY = "Limit the API.", CART, plan(Bucket="completed", Router="in_progress", Readme="pending")


@pytest.mark.parametrize(
    ("steps", "is_open"),
    [
        ((User("stop, commit it"), Run("git commit -am WIP", "[main 1a2b3c4] WIP"), "Committed."), True),
        ((User("Bump the crate version."), Edit("Cargo.toml", "1", "2"), "Bumped."), True),
        ((BLOG, Assistant("I ran out of time, so the readme remains.")), True),
        ((User("go on"), BLOG, "Changed."), False),
        ((User("Shorten the usage section."), Edit("README.md", "a", "b"), "Shortened."), False),
    ],
)
def test_a_list_that_the_agent_keeps_outlasts_commits_and_errands(history, todos, steps, is_open):
    assert ("Readme" in todos(history.add(*UNDER_WAY, *steps))) == is_open


@needs_git
def test_a_commit_of_unfinished_work_finishes_no_step(history, todos):
    repository = Repository(history.home.path / "shop")
    name = history.add(*UNDER_WAY, folder=repository.path)
    repository.commit("WIP, tests still red", "03-02T10:00", cart="b")
    assert todos(name) == {"Bucket": True, "Router": False, "Readme": False}


@pytest.mark.parametrize(
    "steps",
    [
        ("To reproduce:\n1. Create an account\n2. Add two items", "The total is cached."),
        ("1. Create an account\n2. Add two items\nWhy is the total wrong?", "It is cached."),
        ("Write a release checklist.", "- [ ] Bump the version\n- [ ] Tag the commit"),
        ("Review it.", "I'd call this ready, with the double parse as a follow-up."),
        ("Why is the ledger slow?", "It scans. Want me to make that change?"),
    ],
)
def test_descriptions_verdicts_and_unnamed_offers_are_not_work(history, todos, steps):
    assert todos(history.add(*steps)) == {}


def test_only_the_plans_test_command_that_never_ran_is_open(history, todos):
    name = history.add(PLAN, CART, Run("make test 2>&1 | tail", "9 passed"), "Faster.")
    assert todos(name) == {"Run `make test-e2e`, as the plan says to": False}
    history.add("Check the checkout.", Run("make test-e2e", "3 passed"), "Fine.")
    assert todos(name) == {}


# Tickets


@pytest.mark.parametrize(
    ("call", "key"),
    [
        (FILE_TICKET, "SHOP-12"),
        (Run("gh issue create -t 'Waive fees for staff' -b Later", "https://git.example.com/dev/shop/issues/7"), "#7"),
    ],
)
def test_a_filed_ticket_stands_for_the_talk_around_it(history, todos, call, key):
    name = history.add("let's do staff discounts later", call, "Filed.")
    assert todos(name) == {f"Waive fees for staff (filed as {key})": False}


def test_a_ticket_that_could_not_be_filed_is_not_one(history, todos):
    assert todos(history.add("File it.", FILE_TICKET._replace(failed=True), "It failed.")) == {}


def test_a_closed_ticket_is_done(history, todos):
    name = history.add("File it.", FILE_TICKET, "Filed.")
    close = Call("mcp__tracker__update_issue", {"id": "SHOP-12", "state": "Cancelled"}, "{}")
    history.add("Tidy the backlog.", close, "Cancelled SHOP-12.")
    assert list(todos(name).values()) == [True]


@pytest.mark.parametrize(
    ("prompt", "branch", "is_open"),
    [("Do SHOP-12.", "main", False), ("Go.", "ana/shop-12-staff", False), ("Do SHOP-123.", "ana/shop-123", True)],
)
def test_a_ticket_that_someone_took_up_is_not_open(history, todos, prompt, branch, is_open):
    name = history.add("File it.", FILE_TICKET, "Filed.")
    history.add(prompt, "Looking.", branch=branch)
    assert bool(todos(name)) == is_open


def test_a_ticket_that_is_only_looked_at_stays_open(history, todos):
    name = history.add("File it.", FILE_TICKET, "Filed.")
    history.add("Explain fees.", "They are flat.", "have a look at SHOP-12", "It is related.")
    assert list(todos(name).values()) == [False]


@needs_git
@pytest.mark.parametrize(("code", "count"), [("pass", 1), ("class FeeWaiver: pass", 0)])
def test_talk_of_a_ticket_does_not_end_it_while_git_lacks_its_code(history, todos, code, count):
    repository = Repository(history.home.path / "shop")
    repository.commit("Start", "02-01T10:00", fee="a")
    ticket = FILE_TICKET._replace(arguments={"title": "Introduce FeeWaiver for staff"})
    name = history.add("File it.", ticket, "Filed.", folder=repository.path)
    history.add("A FeeWaiver for staff would help here.", CART, "Changed.", folder=repository.path)
    repository.commit("Tidy", "03-03T10:00", fee=code)
    assert len(todos(name)) == count


# Work that was put off


@needs_git
@pytest.mark.parametrize(
    "steps",
    [
        (Call("Read", {"file_path": "fee.py"}, "a"), "Should I add a ledger index, or shard the table?"),
        ("Known issue: `fee.py` prints the wrong error.",),
        ("Known issue: `old_rate` is printed twice.",),
        (Edit("fee.py", "a", "b"), "Manual steps:\n1. Create the signing key"),
    ],
)
def test_a_commit_to_the_code_in_question_ends_it_whatever_its_subject(history, todos, steps):
    repository = Repository(history.home.path / "shop")
    repository.commit("Start", "02-01T10:00", fee="old_rate")
    name = history.add("Review it.", *steps, folder=repository.path)
    repository.commit("Elsewhere", "03-02T10:00", blog="b")
    assert len(todos(name)) == 1
    repository.commit("Tidy", "03-03T10:00", fee="rate")
    assert todos(name) == {}


@needs_git
def test_a_follow_up_to_work_that_was_thrown_away_is_not_open(history, todos):
    repository = Repository(history.home.path / "shop")
    repository.commit("Start", "02-01T10:00", fee="a")
    (shim := repository.path / "shim.py").write_text("b", "utf-8")
    name = history.add("Add a shim.", Edit(shim, "", "b"), "TODO: accept a timeout parameter", folder=repository.path)
    assert len(todos(name)) == 1
    shim.unlink()
    assert todos(name) == {}


def test_a_designs_future_work_is_open_and_the_reply_does_not_repeat_it(history, todos):
    design = "# Fees\n\n## Future tasks (not in this PR)\n\n- Task 7: Refund fees in bulk"
    write = Call("Write", {"file_path": "docs/fees.md", "content": design})
    name = history.add("Design fees.", write, "The other tasks are deferred to a follow-up.")
    assert todos(name) == {"Refund fees in bulk": False}


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Exports skip refunds. That's worth fixing separately.", None),
        ("| Finding | Action |\n|---|---|\n| Cache exchange rates | Deferred |", "Cache exchange rates: Deferred"),
        ("Manual steps:\n1. Create the signing key", "Create the signing key"),
    ],
)
def test_what_the_agent_put_off_outlasts_other_work(history, todos, reply, text):
    assert todos(history.add("Review it.", reply, "Speed up the cart.", CART, "Faster.")) == {text or reply: False}


def test_the_user_can_put_off_the_agents_offer(history, todos):
    name = history.add("Review it.", "Want me to batch the ledger writes?", "let's leave this for another day", "OK.")
    assert todos(name) == {"batch the ledger writes (“let's leave this for another day”)": False}


def test_later_edits_to_the_code_that_it_names_end_it(history, todos):
    name = history.add("Review it.", "Merging `lastTotal` into the basket is a job for a follow-up.")
    assert len(todos(name)) == 1
    history.add("Drop `lastTotal`.", CART, "Gone.")
    assert todos(name) == {}


@needs_git
def test_a_commit_that_names_it_ends_it(history, todos):
    repository = Repository(history.home.path / "shop")
    name = history.add("TODO: add a bundle size budget", "Noted.", folder=repository.path)
    repository.commit("Enforce a budget for bundle size", "03-02T10:00", build="pass")
    assert todos(name) == {}


def test_a_branch_that_is_named_after_it_ends_it(history, todos):
    name = history.add("TODO: extract the tax helpers into a shared package", "Noted.")
    history.add("Carry on.", "Looking.", branch="ana/extract-tax-package")
    assert todos(name) == {}


def test_a_follow_up_promised_in_a_pull_request_is_open(history, todos):
    body = "## Summary\n- Cache totals\n\n## Follow-up\n- Expire cached totals"
    name = history.add("Open a PR.", Run(f'gh pr create --title Cache --body "{body}"'), "Opened.")
    assert todos(name) == {"Expire cached totals": False}


@pytest.mark.parametrize(
    ("question", "count"),
    [("Should I add a ledger index, or shard the table?", 1), ("Want me to make a commit?", 0), ("Is that clear?", 0)],
)
def test_a_choice_that_ends_a_conversation_is_open(history, todos, question, count):
    assert len(todos(history.add("Why is the ledger slow?", f"It scans. {question}"))) == count


def test_an_answered_choice_is_not(history, todos):
    assert todos(history.add("Why is it slow?", "Should I add a ledger index, or shard the table?", "index")) == {}


# TODO comments

COMMENT = "# TODO: round half to even"


def test_a_comment_is_open_until_an_edit_removes_it(history, todos):
    name = history.add("Add totals.", Edit("cart.py", "pass", COMMENT), "Added.")
    assert todos(name) == {"TODO: round half to even (in `cart.py`)": False}
    history.add("Finish.", Edit("cart.py", COMMENT, "round(total)"), "Finished.")
    assert todos(name) == {}


@pytest.mark.parametrize(("content", "count"), [(COMMENT, 1), ("round(total)", 0)])
def test_the_checkout_says_whether_a_comment_is_still_there(history, todos, content, count):
    folder = history.repository("shop", "dev/shop")
    (folder / "cart.py").write_text(content, "utf-8")
    assert len(todos(history.add("Add totals.", Edit("cart.py", "pass", COMMENT), "Added.", folder=folder))) == count
