"""A digest's vetoes, tests and Git. The n-th conversation of a test is on March n, from 10:00 UTC."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.text.excerpts import GAP, opening
from support.digests import PLAN, SUMMARY, refused, texts
from support.repository import Repository, needs_git
from support.transcripts import Assistant, Compaction, Edit, Run, User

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
    assert "edited fee.py.\n\nSince then, in Git:\nNot committed: fee.py\nNo later commit on main changed" in text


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
    prompt = "Charge a fee on refunds that come late, e.g. after `now() - 30d. ago`. " * 100
    goal = describe(history.add(prompt, "Looking."), as_text=True).partition("[1] U: ")[2].partition("\n")[0]
    assert goal.endswith(f"30d. ago`. {GAP}")


PIECES = ["Word ", "語", ". ", "? ", "。", "\n", ":\n", "```\n", "# ", "- ", "| a |\n", "`", "(", '"']


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(0, 80))
def test_an_opening_fits_and_is_how_the_text_starts(text, max_bytes):
    shown = opening(text, max_bytes)
    assert len(shown.encode()) <= max_bytes
    assert "".join(text.split()).startswith("".join(shown.removesuffix(GAP).split()))
