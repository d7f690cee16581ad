"""Which of the changes and words after an error are shown as its fix."""

import pytest

from chronicle.api.recall import fixes
from chronicle.render.answer import for_agent
from chronicle.render.recall import fixes_answer, fixes_json
from support.transcripts import Assistant, Call, Edit, Run
from support.work import SHOP

UNUSED = "cart.py:12:5: F841 Local variable `rate` is assigned to but never used"
LINT = f"[lint] {UNUSED}\n[lint]     rate = lookup(cart)\n[lint]     ^\n[lint] fees.py:3:1: E302 Expected 2 blank lines"
REMOVAL = Edit(f"{SHOP}/cart.py", "rate = lookup(cart)\nreturn net", "return net")
OTHERS = [Edit(f"{SHOP}/{name}.py", f"old_{name}()", f"new_{name}()") for name in ("cart", "fees", "tax", "feed")]
FAILED_TEST = "--- FAIL: TestTotal (0.01s)\n    cart_test.go:9: Total() = 12, want 14\nFAIL\tshop/cart\t0.1s"


def ask(history, error_text):
    found = fixes(history.context(), error_text)
    return fixes_json(found)["hits"], for_agent(fixes_answer(found))


def steps(hit):
    return [step.get("path") or step["command"] for step in hit["steps"]]


def test_only_the_edit_and_the_words_about_the_error_are_shown(each_app):
    each_app.add(
        "Lint it",
        Run("make fmt && make lint | head -50", LINT),
        Assistant("`rate` is left over from the old tax rule, so it can go."),
        REMOVAL,
        Assistant("Now the spacing, because fees.py needs two blank lines."),
        *OTHERS,
        Run("make lint", "All checks passed!"),
        Assistant("The feature is done. It has a cart. It has fees. It has tax."),
    )
    (hit,), text = ask(each_app, UNUSED.replace("cart.py:12", "/srv/basket.py:80"))
    assert (hit["verdict"], hit["near"], hit["certain"], hit["steps_left_out"]) == ("passed", False, True, 4)
    assert (steps(hit), hit["steps"][0]["removed"]) == (["cart.py", "make lint"], ["rate = lookup(cart)"])
    assert "left over from the old tax rule" in text


def test_the_same_error_about_another_name_is_a_near_match_and_says_so(history):
    history.add("Lint it", Run("ruff check", LINT, failed=True), REMOVAL, Run("ruff check"), "Ok")
    (hit,), text = ask(history, UNUSED.replace("rate", "weight"))
    assert (hit["near"], steps(hit)) == (True, ["cart.py", "ruff check"])
    assert text.startswith("This very error was never seen. Near matches")


def test_an_exact_match_without_a_fix_comes_before_a_near_one_with_a_fix(history):
    fixed = history.add("Lint it", Run("ruff check", LINT, failed=True), REMOVAL, Run("ruff check"), "Ok")
    stuck = history.add("Lint it", Run("ruff check", LINT.replace("rate", "weight"), failed=True), "Later.")
    hits, _ = ask(history, UNUSED.replace("rate", "weight"))
    assert [(hit["id"], hit["near"]) for hit in hits] == [(stuck, False), (fixed, True)]


def test_an_attempt_that_did_not_help_and_debugging_output_are_not_the_fix(history):
    fails = Run("go test ./...", FAILED_TEST, failed=True)
    debugging = Edit(f"{SHOP}/fees.go", "x := 1", 'x := 1\nfmt.Println("fees", x)')
    remedy = Edit(f"{SHOP}/tax.go", "rate := 0.1", "rate := 0.2")
    history.add("Red", fails, OTHERS[0], fails, remedy, debugging, Run("go test ./cart -run TestTot", "ok"), "Ok")
    (hit,), _ = ask(history, "cart_test.go:30: Total() = 12, want 14")
    assert steps(hit) == ["tax.go", "go test ./cart -run TestTot"]


def test_many_changes_that_nothing_ties_to_the_error_are_not_called_its_fix(history):
    history.add("Red", Run("go test ./...", FAILED_TEST, failed=True), *OTHERS, Run("go test ./...", "ok"), "Ok")
    (hit,), text = ask(history, FAILED_TEST)
    assert (hit["verdict"], hit["certain"]) == ("passed", False)
    assert "which of them fixed it is unknown" in text


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([Run("go test -tags=db ./...", "ok")], "passed_unchanged"),
        ([OTHERS[0], Run("go test ./...", "ok\tshop/cart\t0.1s")], "not_retried"),
        ([OTHERS[0], Run("go test -tags=db ./... -run TestFees", "ok")], "not_retried"),
        ([OTHERS[0], Run("go test -tags=db -c ./...")], "not_retried"),
        ([OTHERS[0], Run("git stash && go test -tags=db ./... && git stash pop", "ok")], "not_retried"),
        ([OTHERS[0], Run("make check", "$ go test -tags=db -race ./...\nok")], "passed"),
        ([OTHERS[0], Run("make check", "--- PASS: TestTotal (0.01s)")], "passed"),
    ],
)
def test_a_pass_counts_only_after_a_change_and_if_it_ran_what_failed(history, after, verdict):
    history.add("Red", Run("go test -tags=db ./...", FAILED_TEST, failed=True), *after, "Ok")
    assert ask(history, FAILED_TEST)[0][0]["verdict"] == verdict


def test_the_remedy_for_a_slip_is_the_corrected_command_and_not_the_next_edit(history):
    error = "Error: unknown flag: --all"
    history.add(
        "Go",
        Run("helm lint --all charts", error, failed=True),
        Run("helm list", "shop"),
        Run("helm lint charts", "1 chart linted"),
        OTHERS[0],
        "Ok",
    )
    (hit,), _ = ask(history, error)
    assert (hit["verdict"], steps(hit)) == ("reworded", ["helm lint charts"])


def test_a_command_can_be_the_remedy(history):
    error = "ModuleNotFoundError: No module named 'yaml'"
    history.add("Go", Run("python app.py", error, True), Run("pip install pyyaml"), Run("python app.py", "Hi"), "Ok")
    assert steps(ask(history, error)[0][0]) == ["pip install pyyaml", "python app.py"]


def test_a_conflict_is_fixed_by_the_edit_that_removes_its_markers_and_not_by_giving_up(history):
    error = "CONFLICT (content): Merge conflict in tax.py"
    merge = Run("git merge main", error, failed=True)
    resolving = Edit(f"{SHOP}/tax.py", "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> main", "a = 2")
    history.add("Merge", merge, resolving, OTHERS[0], Run("git commit --no-edit"), "Ok")
    history.add("Merge", merge, Run("git merge --abort"), "Gave up.")
    assert [(hit["verdict"], steps(hit)) for hit in ask(history, error)[0]] == [
        ("passed", ["tax.py", "git commit --no-edit"]),
        ("given_up", ["git merge --abort"]),
    ]


def test_the_line_that_the_agent_read_tells_which_edit_was_for_the_error(history):
    error = "src/cart.ts(7,3): error TS2554: Expected 2 arguments, but got 1."
    read = Call("Read", {"file_path": f"{SHOP}/src/cart.ts"}, "     6→const a = 1\n     7→addTax(cart)")
    edits = [
        Edit(f"{SHOP}/src/cart.ts", f"{call})", f"{call}, {call[3:6]})") for call in ("addTax(cart", "addFee(cart")
    ]
    history.add("Build", Run("tsc", error, failed=True), read, *edits, Run("tsc"), "Ok")
    assert [step.get("added") for step in ask(history, error)[0][0]["steps"]] == [["addTax(cart, Tax)"], None]


def test_a_fix_that_was_taken_back_later_says_so(history):
    quick = Edit(f"{SHOP}/cart.py", "rate = lookup(cart)", "_ignored = lookup(cart)")
    proper = Edit(f"{SHOP}/cart.py", "_ignored = lookup(cart)", "net *= lookup(cart)")
    history.add("Lint", Run("ruff check", LINT, True), quick, Run("ruff check"), "Ok", "No, use it", proper, "Ok")
    assert "later changed again: cart.py" in ask(history, UNUSED)[1]


def test_deleting_the_file_can_be_the_remedy_and_what_came_after_it_compiled_is_not(history):
    error = "old_test.go:7:3: undefined: Total"
    history.add(
        "Go",
        Run("go test ./...", error, failed=True),
        Run("rm old_test.go"),
        Run("go test ./... | head -3", FAILED_TEST),
        *OTHERS,
        Run("go test ./...", "ok"),
        "Ok",
    )
    assert steps(ask(history, error)[0][0]) == ["rm old_test.go", "go test ./..."]


def test_an_edit_that_only_traded_the_error_for_another_and_was_undone_is_not_the_fix(history):
    error = "cart.go:7:3: cannot use rates.Load() as Table value"
    history.add(
        "Go",
        Run("go build", error, failed=True),
        Edit(f"{SHOP}/cart.go", "import (", 'import (\n"shop/tables/rates"'),
        Run("go build", "cart.go:7:3: undefined: rates.Load", failed=True),
        Edit(f"{SHOP}/cart.go", 'import (\n"shop/tables/rates"', "import ("),
        Edit(f"{SHOP}/cart.go", "t = rates.Load()", "t = rates.Load().Rows"),
        Run("go build"),
        "Ok",
    )
    assert [step.get("added") for step in ask(history, error)[0][0]["steps"]] == [["t = rates.Load().Rows"], None]


def test_what_a_passing_test_logged_is_not_fixed_by_the_edit_for_a_failing_one(history):
    logged = "Failed to fetch rates: no route"
    fails = Run("go test ./...", FAILED_TEST.replace("\nFAIL", f"\n{logged}\nFAIL"), failed=True)
    history.add("Red", fails, OTHERS[0], Run("go test ./...", "ok"), "Ok")
    (hit,), _ = ask(history, logged)
    assert (hit["certain"], steps(hit)) == (False, ["go test ./..."])


def test_of_several_failing_tests_each_has_the_edit_that_the_agent_announced_for_it(history):
    fails = Run("pytest", "FAILED t.py::test_total\nFAILED t.py::test_refund", failed=True)
    work = (Assistant("First test_total."), OTHERS[0], Assistant("Now test_refund."), OTHERS[1])
    history.add("Red", fails, *work, Run("pytest", "2 passed"), Assistant("Ok"))
    assert steps(ask(history, "FAILED t.py::test_refund")[0][0]) == ["fees.py", "pytest"]


def test_an_edit_that_only_made_the_fix_compile_is_left_out_and_a_guess_is_not_quoted(history):
    history.add(
        "Red",
        Run("go test ./...", FAILED_TEST, failed=True),
        Assistant("The issue is that Total drops the fees. Let me check the rates:"),
        Run("cat rates.go", "package cart"),
        Assistant("The rate is out of date, so the sum is too low."),
        Edit(f"{SHOP}/tax.go", "rate := 0.1", "rate := 0.2"),
        Run("go test ./...", "tax.go:4:7: no new variables on left side of :=", failed=True),
        Edit(f"{SHOP}/tax.go", "sum := net", "sum = net"),
        Run("go test ./...", "ok"),
    )
    (hit,), _ = ask(history, FAILED_TEST)
    assert [step.get("added") for step in hit["steps"]] == [["rate := 0.2"], None]
    assert hit["conclusion"]["text"] == "The rate is out of date, so the sum is too low."


def test_a_test_that_failed_for_two_reasons_in_turn_has_both_edits(history):
    later = FAILED_TEST.replace(":9: Total() = 12, want 14", ":15: no receipt was sent")
    runs = [Run("go test ./...", output, failed=True) for output in (FAILED_TEST, later)]
    history.add("Red", runs[0], OTHERS[0], runs[1], OTHERS[1], Run("go test ./...", "ok"), "Ok")
    assert steps(ask(history, FAILED_TEST)[0][0]) == ["cart.py", "fees.py", "go test ./..."]


def test_of_several_errors_those_that_no_change_is_tied_to_are_set_apart(history):
    history.add("Lint it", Run("ruff check", LINT, failed=True), REMOVAL, Run("ruff check"), "Ok")
    assert "no change is tied to 1 other error, such as fees.py:3:1" in ask(history, LINT)[1]


def test_a_resolved_conflict_shows_the_lines_that_were_kept(history):
    error = "CONFLICT (content): Merge conflict in tax.py"
    resolving = Edit(f"{SHOP}/tax.py", "x = 0\n<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> main", "x = 0\na = 2")
    history.add("Merge", Run("git merge main", error, failed=True), resolving, Run("git commit --no-edit"), "Ok")
    assert ask(history, error)[0][0]["steps"][0]["added"] == ["a = 2"]


LOCKED = "error: Unable to create '/home/dev/shop/.git/index.lock': File exists."
BAD_FLAG = "Error: unknown flag: --style"
BAD_CONFIG = "Error: can't load config: unsupported version"
DIVERGED = "fatal: Need to specify how to reconcile divergent branches."


@pytest.mark.parametrize(
    ("command", "error", "then", "verdict"),
    [
        ("git rebase main", LOCKED, Run("rm .git/index.lock && git rebase --continue", "Done"), "passed"),
        (
            "lint run --no-config --enable=dupl --style=line",
            BAD_FLAG,
            Run("lint run", "a.go:1:1: x", True),
            "other_error",
        ),
        (
            "lint run -c none | head",
            BAD_CONFIG,
            Run("cat > c.yml <<E\nv: 2\nE\nlint run -c c.yml | head", "fine"),
            "gone",
        ),
        ("git pull", DIVERGED, Run("git pull --rebase | head", "Rebasing (1/1)"), "gone"),
    ],
)
def test_the_next_command_is_shown_when_it_got_past_the_error(history, command, error, then, verdict):
    history.add("Go", Run(command, error, failed=True), then, "Ok")
    (hit,), _ = ask(history, error)
    assert (hit["verdict"], steps(hit)[-1]) == (verdict, then.command)


def test_the_words_that_were_put_right_in_a_long_command_are_shown(history):
    command = f"curl https://shop.example/{'a' * 300} "
    history.add("Go", Run(f"{command}--style", BAD_FLAG, failed=True), Run(f"{command}--silent", "{}"), "Ok")
    assert "      - --style\n      + --silent" in ask(history, BAD_FLAG)[1]


def test_work_on_a_later_request_is_not_offered_for_an_error_that_points_at_no_code(history):
    history.add("Go", Run("git pull", DIVERGED, failed=True), "It diverged.", "Never mind, add fees", OTHERS[1], "Ok")
    assert steps(ask(history, DIVERGED)[0][0]) == []


def test_without_a_remedy_the_next_use_of_the_program_on_that_subject_is_shown(history):
    error = "fatal: path 'rates.csv' does not exist in 'HEAD'"
    history.add("Go", Run("git show HEAD:rates.csv", error, True), Run("git log --all -- rates.csv", "1a2b3c4"), "Ok")
    (hit,), _ = ask(history, error)
    assert (hit["verdict"], hit["next_run"]["command"]) == ("not_retried", "git log --all -- rates.csv")


def test_a_fix_that_was_extended_for_another_complaint_is_still_the_fix(history):
    first = Edit(f"{SHOP}/cart.py", "rate = lookup(cart)", "rate = lookup(cart)  # noqa: F841")
    second = Edit(f"{SHOP}/cart.py", first.new, f"{first.new}, S101")
    other = Run("ruff check", "cart.py:12:5: S101 Use of lookup detected", failed=True)
    history.add("Lint", Run("ruff check", LINT, failed=True), first, other, second, Run("ruff check"), "Ok")
    assert ask(history, UNUSED)[0][0]["steps"][0]["added"] == [first.new]


def test_the_lines_of_a_change_stay_in_order_around_a_bracket_that_it_kept(history):
    error = "cart.go:7:3: error is unwrapped (wrapcheck)"
    wrapping = Edit(f"{SHOP}/cart.go", "return err\n}", "if err != nil {\nreturn wrap(err)\n}\nreturn nil\n}")
    history.add("Lint", Run("make lint", error, failed=True), wrapping, Run("make lint"), "Ok")
    assert ask(history, error)[0][0]["steps"][0]["added"][:4] == wrapping.new.split("\n")[:4]


def test_each_conflict_of_a_rebase_in_one_file_has_its_resolution(history):
    error, conflict = "CONFLICT (content): Merge conflict in tax.py", "<<<<<<< HEAD\na = 1\n=======\n{}\n>>>>>>> x"
    first, second = (Edit(f"{SHOP}/tax.py", conflict.format(kept), kept) for kept in ("a = rate", "a = fee"))
    runs = [Run(f"git rebase {each}", error, failed=True) for each in ("main", "--continue")]
    history.add("Rebase", runs[0], first, runs[1], second, Run("git rebase --continue", "Done"), "Ok")
    assert [step.get("added") for step in ask(history, error)[0][0]["steps"]] == [["a = rate"], ["a = fee"], None]


def test_a_missing_name_is_fixed_by_its_definition_and_not_by_its_other_uses(history):
    error = "cart_test.go:7:3: undefined: sumFees"
    definition = Edit(f"{SHOP}/fees.go", "package cart", "package cart\nfunc sumFees() int {}")
    use = Edit(f"{SHOP}/tax.go", "total := net", "total := net + sumFees()")
    history.add("Go", Run("go test ./...", error, failed=True), definition, use, Run("go test ./...", "ok"), "Ok")
    assert steps(ask(history, error)[0][0]) == ["fees.go", "go test ./..."]
