import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronicle.activity.outcomes import real_outcome
from chronicle.activity.runs import with_real_outcomes
from chronicle.model import Message, ToolCall
from support.transcripts import Call, Run

REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected."
LONG_LOG = "a line of the log\n" * 100


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ("make", "", "ok"),
        ("cd web; source env; cat a | make", "", "ok"),
        ("git commit -m 'a | b; c'", "", "ok"),
        ("set -o pipefail; make | tail", "", "ok"),
        ("make && ./serve --check", "error: retrying\nlistening", "ok"),
        ("make | tail", "", "unknown"),
        ("make 2>&1 | tail", "", "ok"),
        ("make 2>&1 | grep warning", "", "unknown"),
        ("make || true", "make: *** [all] Error 2", "failed"),
        ("make; echo done", "a.c:1:1: error: no\ndone", "failed"),
        ("npm start &", "", "unknown"),
        ("go build ./... 2>&1 | head", "# shop\ncart.go:7:2: undefined: total", "failed"),
        ("git merge main || true", "CONFLICT (content): Merge conflict in a.py", "failed"),
        ("cargo test 2>&1 | tail", "test result: ok. 3 passed; 0 failed", "ok"),
        ("mocha | tail", "3 passing\n1 failing", "failed"),
        ("pytest | tail", "== 1 failed, 9 passed in 2s ==", "failed"),
        ("npx vitest run | cat", f" FAIL  src/cart.test.ts > total\n{LONG_LOG}", "failed"),
        ("mocha | tail -200", f"  12 passing\n  1 failing\n{LONG_LOG}", "failed"),
        ("rspec | cat", f"9 examples, 8 failures\n{LONG_LOG}", "failed"),
        ("bats test | tail", "ok 1 totals\nnot ok 2 rounds", "failed"),
        ("pnpm test | tail", "3 passed\n ELIFECYCLE  Test failed.", "failed"),
        ("mvn test | tail", "[INFO] Tests run: 4, Failures: 1, Errors: 0", "failed"),
        ("eslint . | tail", "✖ 3 problems (3 errors, 0 warnings)", "failed"),
        ("bash -c 'pytest | tail -1'", "1 failed", "failed"),
        ("ssh box 'pytest | tail -1'", "1 failed", "failed"),
        ("go test ./... | head -2", "ok  \tshop\t0.1s\nok  \tshop/tax\t0.1s", "unknown"),
        ("timeout 60 pytest 2>&1 | tail", "", "unknown"),
        ("git commit -m 'Fix 3 errors' | tail", "[main 1a2b3c4] Fix 3 errors\n 1 file changed, 2 insertions(+)", "ok"),
        ("npm test | tail", "  ✓ handles 500 errors\nTests: 3 passed, 3 total", "ok"),
        ("ruff check --fix | tail", "Found 3 errors (3 fixed, 0 remaining).", "ok"),
        ("curl https://ci.example/latest/test", "--- FAIL: TestTotal", "ok"),
        ("dotnet test | tail", "Passed!  - Failed:     0, Passed:    12", "ok"),
        ("node --test | tail", "# pass 4\n# fail 1", "failed"),
        ("go test ./... | cat", f"--- FAIL: TestTotal (0s)\n{LONG_LOG}ok  \tshop/tax\t0.1s", "failed"),
        ("go test -v ./... | tail -50", "Error: no such cart\n--- PASS: TestMissing\nok  \tshop\t0.1s", "ok"),
        ("go test -v ./... | head -2", "=== RUN   TestParseError\n--- PASS: TestParseError", "unknown"),
        ("./run-tests.sh", "--- FAIL: TestTotal (0s)", "failed"),
        ("go test ./... && lint | tail", "ok  \tshop\t0.1s\nerror: unused import", "failed"),
        ('./check; echo "status: $?"', "status: 2", "failed"),
        ('./check; echo "status: $?"', "error: a warning\nstatus: 0", "ok"),
        ('./check | cat; echo "status: $?"', "a line\nstatus: 0", "unknown"),
        ("make 2>&1 | tail", "Shell cwd was reset to /shop", "ok"),
    ],
)
def test_an_exit_status_of_0_counts_only_where_nothing_hides_it(command, output, outcome):
    assert real_outcome(command, "ok", output) == outcome


@pytest.mark.parametrize(
    "command", ["cat test.log | tail", "gh run view 7 --log-failed | head", "for f in *.log; do grep FAIL $f; done"]
)
def test_an_error_that_a_command_only_prints_is_not_its_own(command):
    assert real_outcome(command, "ok", "--- FAIL: TestTotal\nerror: 2 failed") == "ok"
    assert real_outcome(command, "unknown", "--- FAIL: TestTotal\nerror: 2 failed") == "unknown"


def test_a_reader_that_only_complains_has_failed():
    assert real_outcome("git show main:a.py 2>&1 | head", "ok", "fatal: path 'a.py' does not exist") == "failed"


def test_a_filter_that_matched_nothing_is_not_a_failure():
    assert real_outcome("go test ./... | grep FAIL", "failed", "") == "unknown"
    assert real_outcome("make && go test ./... | grep FAIL", "failed", "make: no rule") == "failed"


def test_a_command_with_no_exit_status_may_not_have_finished():
    assert real_outcome("go test ./...", "unknown", "ok  \tshop\t0.1s") == "unknown"
    assert real_outcome("go test ./...", "unknown", "FAIL\tshop\t0.1s") == "failed"


def test_what_the_app_reported_is_kept_for_a_later_correction():
    tool = ToolCall("Bash", "1", "ok", "pytest | tail")
    call = Message("assistant", tool.command, kind="tool_call", tool=tool)
    [corrected, _] = with_real_outcomes([call, Message("tool", "1 failed", kind="tool_result", tool=tool)])
    assert (tool.outcome, corrected.tool.outcome) == ("ok", "failed")

    [again, _] = with_real_outcomes([corrected, Message("tool", "1 passed", kind="tool_result", tool=corrected.tool)])
    assert again.tool == tool


def test_every_view_gives_the_same_outcome(home):
    refused_edit = Call("Edit", {"file_path": "/home/dev/shop/tax.py", "new_string": "x"}, REFUSAL, failed=True)
    steps = Run("pytest | tail", "1 failed"), Run("make deploy", REFUSAL, failed=True), refused_edit
    name = home.claude_session("Check the cart.", *steps, "It fails.").stem

    shown = [each["tool"]["outcome"] for each in home.messages(name, "--all") if each["tool"]]
    assert shown == ["failed", "failed", "declined", "declined", "declined", "declined"]
    text = home.run("show", name, "--all")
    assert (text.count("(failed)"), text.count("(declined)")) == (1, 2)
    digest = home.json("handoff", name)
    assert ([each["outcome"] for each in digest["commands"]], digest["files_edited"]) == (["failed", "declined"], [])
    assert [each["command"] for each in home.json("commands", "pytest")["failed"]] == ["pytest"]
    assert home.json("commands", "deploy")["total"] == 0


@given(st.text("ab -=|&;<>'\"\\\n$()#2?", max_size=40), st.text("FAIL ok\t\n1:", max_size=30))
def test_only_the_app_can_say_that_a_command_was_declined_or_finished(command, output):
    assert real_outcome(command, "declined", output) == "declined"
    assert real_outcome(command, "unknown", output) in ("unknown", "failed")
    assert real_outcome(command, "failed", output) in ("unknown", "failed")
