"""A digest's goal, and what it says is done and open."""

import pytest

from support.digests import PLAN, SUMMARY, THREE, texts
from support.transcripts import Assistant, Call, Compaction, Edit, Run, User

# The goal


@pytest.mark.parametrize("opening", ["can we rebase onto main?", "do you have access to the tracker?"])
def test_a_chore_or_a_passing_question_that_came_first_is_not_the_goal(history, describe, opening):
    name = history.add(opening, "Yes.", "Charge a fee on late refunds.", "Looking.")
    assert describe(name)["current_goal"]["excerpt"] == "Charge a fee on late refunds."


@pytest.mark.parametrize(
    "change", [Call("ExitPlanMode", {"plan": PLAN}, "Approved."), User(f"Implement the following plan:\n\n{PLAN}")]
)
def test_an_agreed_plan_replaces_the_goal(history, describe, change):
    goal = describe(history.add("Why are refunds so costly?", "They are late.", change))["current_goal"]
    assert goal["excerpt"] == "Carry out the plan “Charge late fees”.\nRefunds after thirty days cost us money."


def test_a_commit_is_a_chore_even_if_splitting_it_takes_edits(history, describe):
    split = Edit("a.py", "y", "x"), Run("git commit -am 'Add the fee'"), "Committed."
    name = history.add(
        "Add a late fee.", "Added.", "commit the fee rules and the waiver flag separately please", *split
    )
    assert describe(name)["later_goals"] == []


def test_a_problem_put_as_a_question_is_the_last_goal_if_edits_follow(history, describe):
    report = "why does the refund page show negative totals?"
    fix = User("is there a test?"), Edit("page.py", "a", "b"), "Fixed."
    name = history.add("Add a late fee.", Edit("fee.py", "a", "b"), "Added.", report, "A sign is wrong.", *fix)
    assert texts(describe(name)["later_goals"]) == [report]


def test_a_command_that_led_to_the_edits_is_the_goal(history, describe):
    name = history.add(
        "/review", "1. Rename it", "1", Edit("a.py", "x", "y"), "Renamed.", "what is a builder?", "A type."
    )
    assert describe(name)["current_goal"]["excerpt"] == "/review"


def test_a_change_of_mind_replaces_the_goal(history, describe):
    name = history.add("Add a coupon table.", "Begun.", "Forget that, export the monthly ledger as CSV.", "Looking.")
    assert describe(name)["current_goal"]["excerpt"].startswith("Forget that")


def test_where_nothing_was_edited_the_later_questions_are_the_goals(history, describe):
    second = "Would a Postgres queue cope with nightly exports?"
    name = history.add("Redis or Postgres for jobs?", "Postgres.", second, "Yes.", "ok", "Good.")
    assert texts(describe(name)["later_goals"]) == [second]


def test_later_work_is_credited_to_the_request_that_said_what_to_do(history, describe):
    name = history.add(
        *("What does the nightly cleanup job delete?", "It drops old carts."),
        *("Can we make the cleanup job archive old carts?", "Shall I use the archive table?"),
        *("yes", Edit("jobs.py", "drop(cart)", "archive(cart)"), "Changed."),
        *("is it slow?", "No."),
    )
    assert texts(describe(name)["later_goals"]) == ["Can we make the cleanup job archive old carts?"]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("1. **Cache totals** - they are slow\n2. Index carts\n3. Drop logs", "U (on “Cache totals”, “Drop logs”)"),
        (f"Good:\n{THREE}\n\nBad:\n{THREE}", "U"),
        (f"Good:\n1. Tests\n2. Docs\n3. Names\n\nBad:\n{THREE}\n\nWhich?", "U (on “Cache totals”, “Drop logs”)"),
    ],
)
def test_numbers_are_explained_if_it_is_clear_which_list_they_mean(history, describe, reply, label):
    assert f"[3] {label}: do 1 and 3" in describe(history.add("Review the cart.", reply, "do 1 and 3"), as_text=True)


@pytest.mark.parametrize(
    "prompt", ["Merge duplicate customer records by email.", "Push overdue invoices to the ledger."]
)
def test_a_request_that_starts_like_a_git_chore_is_still_the_goal(history, describe, prompt):
    name = history.add(prompt, "Which wins?", "Keep the newest address.", Edit("a.py", "x", "y"), "Changed.")
    assert describe(name)["current_goal"]["excerpt"] == prompt


@pytest.mark.parametrize(
    "steps",
    [
        ("Now design a migration from cookies to signed tokens.", "Rotate keys first."),
        ("不要用 offset，改成游标分页。", Edit("b.py", "offset", "cursor"), "已改成游标分页。"),
    ],
)
def test_the_last_task_is_a_goal_without_edits_or_english(history, describe, steps):
    name = history.add("Fix the flaky login test.", Edit("a.py", "x", "y"), "Fixed.", *steps, "why?", "It is safer.")
    assert texts(describe(name)["later_goals"]) == [steps[0]]


def test_a_plan_in_a_file_is_the_goal_once_code_follows(history, describe):
    steps = "See ticket 12.", Call("Write", {"file_path": "docs/plans/fees.md", "content": PLAN}), "Written."
    assert describe(history.add(*steps))["current_goal"]["excerpt"] == "See ticket 12."
    found = describe(history.add(*steps, "go", Edit("fee.py", "a", "b"), "Added."))
    assert found["current_goal"]["excerpt"].startswith("Carry out the plan “Charge late fees”")
    assert found["earlier_goal"]["excerpt"] == "See ticket 12."


def test_a_plan_that_is_saved_after_its_code_is_not_the_goal(history, describe):
    saved = "save the plan", Call("Write", {"file_path": "docs/plans/fees.md", "content": PLAN}), "Saved."
    name = history.add("Add a fee.", Edit("fee.py", "a", "b"), "Added.", *saved, "tidy", Edit("fee.py", "b", "c"))
    assert describe(name)["current_goal"]["excerpt"] == "Add a fee."


# What is done, and what is open


def test_the_largest_work_is_reported_before_later_small_fixes(history, describe):
    steps = ["Add fees.", Edit("fee.py", "pass", "\n".join(f"rule{n} = 1" for n in range(40))), "Added the fee rules."]
    for n in range(6):
        steps += [f"Fix rule {n}.", Edit("fee.py", f"rule{n} = 1", f"rule{n} = 2"), f"Corrected rate number{n}."]
    assert "Added the fee rules." in describe(history.add(*steps), as_text=True)


def test_a_report_leaves_out_next_steps_and_how_things_were(history, describe):
    reply = "Changed the fee:\n- Previously: flat\n- Now: a share\n\nNext steps:\n1. Run the migration"
    name = history.add("Add a fee.", Edit("fee.py", "pass", "fee = 2"), reply, "why two?", "It covers costs.")
    assert texts(describe(name)["done"]) == ["Changed the fee:\n- Now: a share"]


@pytest.mark.parametrize(
    ("reply", "report"),
    [
        ("Here's what was removed:\n- the flat fee", None),
        ("Changed the fee.\n```\n# Before: flat\nfee = 2\n```", None),
        ("Changed the fee.\n**Before:**\n- It was flat", "Changed the fee."),
    ],
)
def test_shortening_a_report_never_changes_what_its_lists_mean(history, describe, reply, report):
    name = history.add("Fix the fee.", Edit("fee.py", "pass", "fee = 2"), reply, "thanks", "Welcome.")
    assert texts(describe(name)["done"]) == [report or reply]


def test_work_that_was_only_moved_is_still_reported(history, describe):
    name = history.add(
        *("Add a fee.", Edit("cart.py", "pass", "fee = 2"), "Added the late fee."),
        *("Move it.", Edit("cart.py", "fee = 2", "import fees"), Edit("fees.py", "", "fee = 2"), "Moved."),
    )
    assert texts(describe(name)["done"]) == ["Added the late fee."]


def test_steps_of_unknown_fate_are_listed_apart(history, describe):
    steps = {"Add the fee": "completed", "Waive it for staff": "pending"}
    todos = Call("TodoWrite", {"todos": [{"content": text, "status": state} for text, state in steps.items()]})
    name = history.add("Charge a fee.", Edit("fee.py", "a", "b"), todos)
    history.add("Carry on.", Edit("fee.py", "b", "c"), "Changed.")
    found = describe(name)
    assert (found["open"], found["unticked"]) == ([], ["Waive it for staff"])


@pytest.mark.parametrize("prompt", ["Undo should restore the selection.", "Undo the last stroke on a swipe."])
def test_a_feature_called_undo_takes_nothing_back(history, describe, prompt):
    name = history.add(
        *("Add a history.", Edit("stack.py", "pass", "stack = []"), "Added the history stack."),
        *(prompt, Edit("keys.py", "pass", "bind()"), "Bound it."),
    )
    found = describe(name)
    assert (texts(found["done"]), found["ruled_out"]) == (["Added the history stack."], [])


def test_a_summary_without_a_section_on_the_request_is_left_out_once_work_goes_on(history, describe):
    summary = Compaction("The ledger test fails. We need to fix it and then write the migration.")
    name = history.add("Charge a fee.", "Begun.", summary, Edit("fee.py", "a", "b"), Assistant("Fixed."))
    assert "ledger" not in describe(name, as_text=True)


def test_work_that_was_rewritten_or_undone_is_not_reported(history, describe):
    name = history.add(
        *("Add a fee.", Edit("fee.py", "pass", "fee = flat"), "Added a flat fee."),
        *("Make it a share.", Edit("fee.py", "fee = flat", "fee = share"), "Changed the fee to a share."),
        *("Log it.", Edit("log.py", "pass", "log(fee)"), "Added logging."),
        *("no, revert that", Run("git checkout log.py"), "Reverted."),
    )
    assert texts(describe(name)["done"]) == ["Changed the fee to a share."]


def test_work_on_a_file_that_a_command_then_deleted_is_not_reported(history, describe):
    name = history.add(
        *("Describe fees.", Edit("docs/fees.md", "", "Two percent."), "Created the page on fees."),
        *("delete that file", Run("rm docs/fees.md"), "Deleted."),
    )
    assert describe(name)["done"] == []


def test_a_ticked_step_is_not_reported_once_the_user_has_work_undone(history, describe):
    ticked = Call("TodoWrite", {"todos": [{"content": "Route the logs", "status": "completed"}]})
    assert "[x]" not in describe(history.add("Fix logs.", ticked, "Fixed.", "nah, roll back", "OK."), as_text=True)


def test_an_earlier_report_loses_its_offers_and_passing_state(history, describe):
    reply = "Added the fee. CI is running. Do you want to:\n- merge it\n- wait"
    name = history.add("Add a fee.", Edit("fee.py", "pass", "fee = 2"), reply, "why two?", "It covers costs.")
    assert texts(describe(name)["done"]) == ["Added the fee."]


def test_commits_pull_requests_and_tickets_are_listed(history, describe):
    url = "https://git.example.com/dev/shop"
    name = history.add(
        "Ship the fee.",
        Run("git commit -am 'Add the fee'", "[fees 7d41c0e] Add the fee"),
        Run("gh pr create --title 'Late fees'", f"{url}/pull/12"),
        Run("gh issue create --title 'Waive fees for staff'", f"{url}/issues/13"),
        "Shipped.",
    )
    text = describe(name, as_text=True)
    assert f"7d41c0e Add the fee\n{url}/pull/12 Late fees\n" in text
    assert "Open:\n[ ] Waive fees for staff (filed as #13)" in text


def test_a_summary_that_work_went_past_keeps_only_what_was_asked(history, describe):
    name = history.add("Charge a fee.", "Begun.", Compaction(SUMMARY), Edit("fee.py", "a", "b"), Assistant("Fixed."))
    assert describe(name)["current_summary"]["excerpt"] == "- Charge a fee on late refunds"


def test_a_summary_at_the_very_end_keeps_its_next_step_but_not_its_scratch_text(history, describe):
    text = describe(history.add("Charge a fee.", "Begun.", Compaction(SUMMARY)), as_text=True)
    assert "Investigate the failing ledger test." in text
    assert "Let me go through" not in text


def test_an_announcement_is_not_the_last_word(history, describe):
    name = history.add("Fix the fee.", "The fee was negative. Now let me commit:", Run("git add fee.py && make"))
    assert "Where it stopped:\n[2.1] Last action (ok): $ git add fee.py && make" in describe(name, True)
