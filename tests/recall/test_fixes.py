import pytest

from chronicle.api.recall import fixes
from chronicle.archive.filters import Filters
from chronicle.render.answer import for_agent
from chronicle.render.recall import fixes_answer, fixes_json
from chronicle.search.ranked import search
from support.transcripts import Assistant, Call, Edit, Run, User
from support.work import SHOP, failed_edit

TRACE = """Traceback (most recent call last):
  File "{root}/cart.py", line {line}, in total
    return pool.lease(item)
shop.errors.LeaseError: lease on <Conn at {address}> expired at {time} in {root}/pool.py"""
THEN = TRACE.format(root=SHOP, line=41, address="0x7f3a2c", time="2026-03-01T10:00:07Z")
NOW = TRACE.format(root="/srv/build/42", line=97, address="0x10ffee", time="2026-09-30T23:11:59Z")
FAILS = Run("pytest tests/test_cart.py", THEN, failed=True)
FIX = Edit(f"{SHOP}/pool.py", "TTL = 1", "TTL = 60")
PASSES = Run("pytest tests/test_cart.py", "3 passed")


def ask(history, error_text=NOW, **viewer):
    found = fixes(history.context(**viewer), error_text)
    return fixes_json(found)["hits"], for_agent(fixes_answer(found))


def test_an_error_leads_to_the_edit_the_passing_run_and_the_conclusion(each_app):
    fixed = each_app.add(
        "The cart tests are red",
        FAILS,
        failed_edit(f"{SHOP}/wrong.py", "a = 1", "a = 2"),
        FIX,
        Run("ls", "cart.py"),
        PASSES,
        "The lease ran out because TTL was one second.",
        "Now rename the README",
        Edit(f"{SHOP}/README.md", "a", "b"),
        "Renamed.",
    )
    each_app.add("Other trouble", Run("pytest", "shop.errors.LeaseError: pool is closed", failed=True), "Hm.")
    (hit,), text = ask(each_app)
    assert (hit["id"], hit["verdict"]) == (fixed, "passed")
    assert [step.get("path") or step["command"] for step in hit["steps"]] == ["pool.py", "pytest tests/test_cart.py"]
    for part in ("+ TTL = 60", "then passed: pytest tests/test_cart.py", "because TTL was one second"):
        assert part in text


def test_the_same_type_with_another_message_was_never_seen(each_app):
    each_app.add("Red", FAILS, FIX, PASSES, "Fixed.")
    hits, text = ask(each_app, NOW.replace("expired at", "was stolen at"))
    assert hits == []
    assert "never seen" in text
    assert "was stolen" in text


def test_an_error_in_100_kb_of_output_is_found_by_fix_and_by_search(each_app):
    fixed = each_app.add("Red", FAILS, FIX, PASSES, "Fixed.")
    each_app.add("Why is the worker log so noisy?", "It logs each request that it served.")
    noise = "".join(f"2026-09-30 12:00:{n % 60:02} INFO worker served request {n * 7919}\n" for n in range(1000))
    error_text = f"{noise}{NOW}\n{noise}"
    assert len(error_text) > 100_000
    assert [hit["id"] for hit in ask(each_app, error_text)[0]] == [fixed]
    with each_app.archive() as archive:
        assert search(archive, NOW).hits[0].conversation.id == fixed
        assert fixed in [hit.conversation.id for hit in search(archive, error_text).hits]


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([Run("ls", "cart.py"), Run("git commit -am x", "1 file changed")], "not_retried"),
        ([Run("pytest tests/test_other.py", "9 passed")], "not_retried"),
        ([FAILS], "still_failed"),
        ([Run("pytest tests/test_cart.py 2>&1 | tail", THEN)], "still_failed"),
        ([Run("pytest tests/test_cart.py | tail -1", "1 failed, 2 passed in 1s")], "unconfirmed"),
        ([Run("pytest tests/test_cart.py", "KeyError: 'sku'", failed=True)], "other_error"),
        ([Run("pytest tests/test_cart.py | head -1", "collecting")], "unconfirmed"),
        ([Run("pytest tests/test_cart.py", "Command running in background with ID: b1")], "unconfirmed"),
        ([Run("uv run pytest -q 2>&1 | tail -3", "12 passed in 1s")], "passed"),
        ([Run("python cart.py", THEN, failed=True), Run("python cart.py", "12.50")], "passed"),
        ([PASSES, FAILS], "came_back"),
    ],
)
def test_only_a_retry_that_succeeded_counts_as_passing(history, after, verdict):
    history.add("Red", FAILS, FIX, *after, "That is all.")
    (hit,), text = ask(history)
    assert hit["verdict"] == verdict
    assert ("then passed" in text) == (verdict in ("passed", "came_back"))
    assert ("no confirmed fix" in text) == (verdict not in ("passed", "came_back", "other_error"))


def test_a_retry_with_no_recorded_outcome_is_unconfirmed(history):
    unrecorded = Call("run_terminal_cmd", {"command": FAILS.command}, "3 passed")
    history.add("Red", FAILS, FIX, unrecorded, "Done.", app="cursor")
    assert ask(history)[0][0]["verdict"] == "unconfirmed"


def test_an_error_quoted_in_a_file_is_not_a_match(history):
    history.add("Look", Run("cat docs/errors.md", THEN), Run("git diff", THEN), Call("Read", {"path": "a"}, THEN), "Ok")
    assert ask(history)[0] == []


def test_an_error_that_the_user_pasted_shows_the_answer_to_it(history):
    history.add(f"Staging says:\n{THEN}", FIX, "Raised the TTL.", "Next", Edit(f"{SHOP}/b.py", "a", "b"), "Done.")
    (hit,), _ = ask(history)
    assert (hit["verdict"], [step["path"] for step in hit["steps"]]) == ("no_command", ["pool.py"])
    assert (hit["conclusion"]["text"], hit["certain"]) == ("Raised the TTL.", False)


def test_a_fix_outranks_a_later_dead_end_and_the_callers_own_failure_is_left_out(history):
    fixed = history.add("Red", FAILS, FIX, PASSES, "Fixed.")
    stuck = history.add("Red again", FAILS, "I give up.")
    history.add("And again", FAILS, session="the-caller")
    assert [hit["id"] for hit in ask(history, session="the-caller")[0]] == [fixed, stuck]


def test_an_empty_answer_mentions_the_filters(history):
    history.add("Red", FAILS, FIX, PASSES, "Fixed.")
    found = fixes(history.context(), NOW, filters=Filters(sources=("codex",)))
    assert "that the filters select" in for_agent(fixes_answer(found))


def test_searching_for_a_secret_does_not_confirm_it(history):
    history.add("Log in", Run("make login", "Error: refused with password=hunter2hunter2x", failed=True), "Hm.")
    assert ask(history, "hunter2hunter2x")[0] == []
    (hit,), text = ask(history, "Error: refused with password=somethingelse9")
    assert "hunter2" not in f"{hit}{text}"


def test_long_attempts_fit_in_4_kb_and_keep_their_first_file_and_last_run(history):
    edits = [Edit(f"{SHOP}/模块{n}.py", "旧" * 300, "新\n" * 20 + "线" * 300) for n in range(30)]
    for _ in range(4):
        history.add(User("Red"), FAILS, *edits, PASSES, Assistant("原因" * 2000))
    _, text = ask(history)
    assert len(text.encode()) <= 4000
    assert "then passed" in text
    assert "模块0.py" in text


@pytest.mark.parametrize("given", ["make: *** [Makefile:9: all] Error 1", "make all\nmake: *** [all] Error 1"])
def test_a_line_that_only_says_that_something_failed_gets_no_fix(history, given):
    history.add("Run make all", Run("make all", f"{THEN}\n{given}", failed=True), FIX, Run("make all"), "Fixed.")
    found = fixes(history.context(), given)
    assert (fixes_json(found)["hits"], fixes_json(found)["weak"]) == ([], True)
    assert "names no error" in for_agent(fixes_answer(found))


def test_an_old_error_in_common_words_is_found_behind_newer_output_with_those_words(history, monkeypatch):
    monkeypatch.setattr("chronicle.recall.occurrences._MAX_OUTPUT_BLOCKS", 2)
    old = history.add("Go", Run("gh pr diff --stat", "unknown flag: --stat\n" + "help\n" * 5, failed=True), "Hm.")
    for _ in range(3):
        history.add("Go", Run("make", "stat of a flag is unknown"), "Ok")
    assert [hit["id"] for hit in ask(history, "unknown flag: --stat")[0]] == [old]


def test_an_error_that_starts_with_a_dash_is_not_taken_for_an_option(history):
    fixed = history.add("Red", Run("go test", "--- FAIL: TestTotal (0.2s)", failed=True), "Hm.")
    assert history.home.json("fix", "--- FAIL: TestTotal (0.1s)", "-n", "1")["hits"][0]["id"] == fixed
