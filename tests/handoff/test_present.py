"""The digest describes the present. The n-th conversation of a test is on March n, from 10:00 UTC."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.api.handoff import digest
from chronicle.render.digest import digest_json, digest_text
from chronicle.text.excerpts import GAP, opening
from support.repository import Repository, needs_git
from support.transcripts import Assistant, Call, Compaction, Edit, Run, User

PLAN = "# Plan: Charge late fees\n\n## Context\n\nRefunds after thirty days cost us money.\n\n## Steps\n\n1. Add a fee"
THREE = "1. Cache totals\n2. Index carts\n3. Drop logs"
SUMMARY = """This session is being continued from a previous conversation that ran out of context.
Analysis:
Let me go through the messages one by one.

Summary:
1. Primary Request and Intent:
   - Charge a fee on late refunds

2. Pending Tasks:
   - Replace the rounding helper

3. Optional Next Step:
   Investigate the failing ledger test."""


def refused(name, arguments, words):
    refusal = (
        "The user doesn't want to proceed with this tool use. The tool use was rejected. To tell you how to proceed"
    )
    return Call(name, arguments, f"{refusal}, the user said:\n{words}", failed=True)


@pytest.fixture
def describe(history):
    def describe(name, as_text=False):
        found = digest(history.context(), name)
        return digest_text(found) if as_text else digest_json(found)

    return describe


def texts(quotations):
    return [each["excerpt"] for each in quotations]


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


def test_a_report_that_is_only_a_table_comes_with_its_request(history, describe):
    table = "| Case | Covers |\n|---|---|\n| zero | free refunds |"
    name = history.add("Test the fee.", Edit("test_fee.py", "pass", "check()"), table, "thanks", "Welcome.")
    assert "[2] A (for “Test the fee.”): | Case" in describe(name, as_text=True)


def test_edits_that_were_cut_short_of_a_report_are_named(history, describe):
    name = history.add("Add a fee.", Edit("src/fee.py", "pass", "fee = 2"), User("why two?"), "It covers costs.")
    assert "[1] led to edits that have no closing report: fee.py" in describe(name, as_text=True)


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
    assert "[2] A: The fee was negative.\n[2.1] Last action (ok): $ git add fee.py && make" in describe(name, True)


# What the user ruled out


@pytest.mark.parametrize(
    ("call", "words", "about"),
    [
        (("Edit", {"file_path": "git.py", "old_string": "a", "new_string": "b"}), "nicht in diesem Branch", "git.py"),
        (("Bash", {"command": "make e2e"}), "too slow.", "`make e2e`"),
    ],
)
def test_a_refusal_that_stood_is_ruled_out_in_any_wording(history, describe, call, words, about):
    text = describe(history.add("Speed up the status.", refused(*call, words), Assistant("Understood.")), as_text=True)
    assert f"{about}): {words}" in text.partition("Ruled out")[2].partition("\n\n")[0]


def test_a_refusal_that_only_corrected_a_detail_is_not(history, describe):
    first = refused("Edit", {"file_path": "LICENSE", "old_string": "", "new_string": "Me"}, "Shop Ltd.")
    name = history.add("Add a licence.", first, Edit("LICENSE", "", "Shop Ltd."), Assistant("Added."))
    assert describe(name)["ruled_out"] == []


@pytest.mark.parametrize(
    ("prompt", "later", "stands"),
    [
        ("please don't amend commits, it breaks review", "Add a fee.", True),
        ("we don't need the audit table", "Add a fee.", True),
        ("we don't need the audit table", "Add the audit table after all.", False),
        ("don't change anything, just explain", "Add a fee.", False),
        ("Don't use Redis.", "I changed my mind, Redis is fine.", False),
        ("Don't use Redis.", "Add a fee without Redis.", True),
        ("Never change anything under vendor/.", "Add a fee.", True),
        ("don't commit anything until I say so", "Add a fee.", True),
        ("don't commit anything until I say so", "ok, commit it", False),
    ],
)
def test_a_veto_stands_unless_it_was_for_the_moment_or_was_lifted(history, describe, prompt, later, stands):
    name = history.add("Look at refunds.", "Seen.", prompt, "OK.", later, "OK.")
    assert texts(describe(name)["ruled_out"]) == [prompt] * stands


@pytest.mark.parametrize(
    ("prompt", "is_veto"),
    [
        ("Stop using lodash.", True),
        ("Avoid raw SQL here.", True),
        ("No mocks in these tests.", True),
        ("We must not change the public API.", True),
        ("Use pnpm, not npm.", True),
        ("Please keep the schema unchanged.", True),
        ("Don't worry about it, looks great.", False),
        ("Never seen that error before, weird", False),
        ("Skip links are broken on the homepage", False),
        ("I don't know why we don't log it", False),
    ],
)
def test_a_veto_is_an_order_and_not_just_its_first_word(history, describe, prompt, is_veto):
    assert texts(describe(history.add("Look at refunds.", "Seen.", prompt, "OK."))["ruled_out"]) == [prompt] * is_veto


def test_a_veto_comes_with_its_reason_but_not_with_the_task(history, describe):
    name = history.add("Cache the listing. Don't use Redis. It costs too much.", "OK.")
    assert texts(describe(name)["ruled_out"]) == ["Don't use Redis. It costs too much."]


# Tests, threads and Git


def test_the_last_test_run_is_one_that_ran_tests(history, describe):
    name = history.add(
        "Fix the fee.",
        Run("go test ./... | grep -v '^ok'", "--- FAIL: TestFee (0.00s)\nFAIL"),
        *(
            Run(command)
            for command in ("go test -c ./fees", "rm fee_test.go", "/tmp/shop-test refund", "eslint src/test")
        ),
    )
    [run] = describe(name)["last_tests"]["runs"]
    assert (run["command"], run["outcome"]) == ("go test ./... | grep -v '^ok'", "failed")


def test_a_run_with_no_visible_result_comes_with_the_last_that_had_one(history, describe):
    name = history.add("Fix the fee.", Run("pytest", "9 passed"), Run("pytest | head -1", "collecting"))
    assert [run["outcome"] for run in describe(name)["last_tests"]["runs"]] == ["ok", "unknown"]


@pytest.mark.parametrize(
    ("failing", "passing", "outcomes"),
    [
        ("make test-e2e", "make test", ["failed", "ok"]),
        ("pytest", "pytest tests/test_fee.py::test_zero", ["failed", "ok"]),
        ("pytest", "npm test", ["failed", "ok"]),
        ("pytest", "ruff check src tests", ["failed"]),
        ("pytest tests/test_fee.py", "pytest -q", ["ok"]),
        ("go test ./fees -run TestZero", "make test", ["ok"]),
        ("npm run test:unit", "npm run test:all", ["ok"]),
    ],
)
def test_a_failure_stands_until_the_same_or_a_wider_run_passes(history, describe, failing, passing, outcomes):
    steps = Run(failing, "1 failed", failed=True), Edit("fee.py", "a", "b"), Run(passing, "9 passed")
    runs = describe(history.add("Fix the fee.", *steps, "Changed."))["last_tests"]["runs"]
    assert [run["outcome"] for run in runs] == outcomes


@pytest.mark.parametrize(("output", "ran"), [("Tests run: 4, Failures: 0", True), ("BUILD SUCCESS", False)])
def test_a_build_is_a_test_run_if_its_output_says_so(history, describe, output, ran):
    assert bool(describe(history.add("Build it.", Run("mvn clean install", output)))["last_tests"]) == ran


def test_an_empty_suite_is_not_quoted_as_the_result(history, describe):
    output = "test result: ok. 40 passed; 0 failed\ntest result: ok. 0 passed; 0 failed"
    [run] = describe(history.add("Test it.", Run("cargo test", output)))["last_tests"]["runs"]
    assert run["said"] == ["test result: ok. 40 passed; 0 failed"]


def test_the_released_keys_are_the_whole_messages_of_the_conversation_asked_for(history, describe):
    first = history.add(
        *("Refunds cost too much.", "Looking.", Compaction(SUMMARY), User("plan it")),
        refused("ExitPlanMode", {"plan": PLAN}, ""),
    )
    second = history.add(f"Implement the following plan:\n\n{PLAN}", Run("pytest", "9 passed"), "The fee is in.")
    found = describe(first)
    assert (found["stopped_in"], found["commands"], found["final_turns"][-1]["text"]) == (second, [], "plan it")
    assert (found["goal"]["text"], found["summary"]["text"]) == ("Refunds cost too much.", SUMMARY)


def test_the_digest_of_an_early_conversation_follows_its_thread(history, describe):
    first = history.add(
        *("Refunds cost too much.", "Looking.", "don't touch the ledger schema"),
        refused("ExitPlanMode", {"plan": PLAN}, ""),
    )
    second = history.add(f"Implement the following plan:\n\n{PLAN}", Run("pytest", "9 passed"), "The fee is in.")
    text = describe(first, as_text=True)
    assert f"[1] U: Refunds cost too much.\n[{second} 1] U: Carry out the plan “Charge late fees”." in text
    assert "[3] U: don't touch the ledger schema" in text
    assert f"[{second} 2] A: The fee is in." in text


@pytest.fixture
def edited(history):
    """A repository, and a conversation that edited its `fee.py` on the branch `fees`."""
    repository = Repository(history.home.path / "shop")
    repository.commit("Start", "02-01T10:00", fee="pass")
    repository.git("checkout", "-qb", "fees")
    (repository.path / "fee.py").write_text("fee = 2", "utf-8")
    steps = "Add a fee.", Edit(repository.path / "fee.py", "pass", "fee = 2"), "Added it. Want me to commit this?"
    return repository, history.add(*steps, folder=repository.path, branch="fees")


@needs_git
def test_git_says_what_is_not_committed(edited, describe):
    text = describe(edited[1], as_text=True)
    assert (
        "Want me to commit this?\n\nSince then, in Git:\nNot committed: fee.py\nNo later commit on main changed" in text
    )


@needs_git
def test_git_says_what_has_changed_since_and_the_offer_goes(edited, describe):
    repository, name = edited
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    repository.commit(f"Add the fee {secret}", "03-02T10:00")
    repository.commit("Older work, rebased", "02-02T10:00", "03-03T10:00", fee="fee = 3")
    repository.commit("Another file", "03-04T10:00", cart="pass")
    repository.git("checkout", "-qB", "main")
    text = describe(name, as_text=True)
    assert "Its branch is merged into main.\n1 later commit on main changed its files:\n" in text
    assert "Add the fee" in text
    assert not any(each in text for each in ("Want me to", secret))


@needs_git
@pytest.mark.parametrize("has_commit", [False, True])
def test_a_branch_is_not_merged_for_being_empty_or_under_another(edited, describe, has_commit):
    repository, name = edited
    if has_commit:
        repository.commit("Add the fee", "03-02T10:00")
    repository.git("checkout", "-qB", "experiment" if has_commit else "main")
    assert not describe(name)["git"]["merged"]


@needs_git
def test_git_says_which_files_are_lost_and_finds_a_commit_to_any_of_many(history, describe):
    repository = Repository(history.home.path / "shop")
    repository.commit("Start", "02-01T10:00", **{f"m{n}": "a" for n in range(70)})
    steps = [Edit(f"{name}.py", "a", "b") for name in (*(f"m{n}" for n in range(70)), "lost")]
    name = history.add("Rename it all.", *steps, "Renamed.", folder=repository.path)
    repository.commit("Change the first", "03-02T10:00", m0="c")
    git = describe(name)["git"]
    assert ([each["subject"] for each in git["commits_since"]], git["never_committed"]) == (
        ["Change the first"],
        ["lost.py"],
    )


@needs_git
def test_a_question_may_be_settled_by_a_commit_to_a_file_that_was_only_read(history, describe):
    repository = Repository(history.home.path / "shop")
    repository.commit("Start", "02-01T10:00", fee="a")
    name = history.add("Why is it slow?", history.read("fee.py"), "It scans. Index or cache?", folder=repository.path)
    repository.commit("Add an index", "03-02T10:00", fee="b")
    text = describe(name, as_text=True)
    assert "so it may be settled.\n\nSince then, in Git:\n1 later commit on main changed files that it read:" in text


def test_a_repository_that_git_cannot_read_is_not_described(history, describe):
    folder = history.repository("shop", "dev/shop")
    assert describe(history.add("Add a fee.", Edit("fee.py", "a", "b"), "Added.", folder=folder))["git"] is None


# Whole sentences


def test_a_long_request_is_cut_between_sentences(history, describe):
    prompt = "Charge a fee on refunds that come late, e.g. after `now() - 30d. ago`. " * 40
    goal = describe(history.add(prompt, "Looking."), as_text=True).partition("[1] U: ")[2].partition("\n")[0]
    assert goal.endswith(f"30d. ago`. {GAP}")


PIECES = ["Word ", "語", ". ", "? ", "。", "\n", ":\n", "```\n", "# ", "- ", "| a |\n", "`", "(", '"']


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(0, 80))
def test_an_opening_fits_and_is_how_the_text_starts(text, max_bytes):
    shown = opening(text, max_bytes)
    assert len(shown.encode()) <= max_bytes
    assert "".join(text.split()).startswith("".join(shown.removesuffix(GAP).split()))
