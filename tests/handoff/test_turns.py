"""A digest's last turns, and where the work stopped."""

import re

import pytest

from support.transcripts import Assistant, Call, Edit, Run, User

FINDINGS = "Slow totals", "Missing cart index", "Noisy debug logs", "Stale price cache"


def test_later_prompts_are_quoted_in_order_with_their_outcomes_but_not_their_offers(history, describe):
    name = history.add(
        *("Add a late fee.", "Begun."),
        *("try a plugin", "Plugins would import each other. Want me to work around it?"),
        *("I give up, back to one module", "It is one module again."),
        *("thanks", "Welcome."),
    )
    assert (
        "[3] U: try a plugin\n[4] A: Plugins would import each other.\n"
        "[5] U: I give up, back to one module\n[6] A: It is one module again.\n\nWhere it stopped:\n[7] U: thanks"
    ) in describe(name, as_text=True)


def test_the_turns_that_fit_are_the_latest_and_have_no_gap(history, describe):
    steps = (each for n in range(60) for each in (f"try{n}", "That is slower. " * (30 if n % 7 == 0 else 8)))
    text = describe(history.add("Speed up the cart.", "Begun.", *steps), as_text=True)
    shown = [int(each) for each in re.findall(r"U: try(\d+)", text)]
    assert shown == list(range(shown[0], 60))
    assert 15 < len(shown) < 60
    assert len(text.encode()) <= 6000


def test_a_report_is_not_quoted_twice(history, describe):
    name = history.add(
        *("Add a fee.", Edit("fee.py", "pass", "fee = 2"), "Added the late fee."),
        *("Log it.", Edit("log.py", "pass", "log(fee)"), "Added logging of fees."),
        *("why two?", "It covers costs.", "thanks", "Welcome."),
    )
    assert describe(name, as_text=True).count("Added logging of fees.") == 1


@pytest.mark.parametrize("row", ["{n}. **{title}** - seen in review", "| {n} | cart.py:{n} | {title} |"])
def test_a_list_that_the_user_chose_from_is_given_whole(history, describe, row):
    listing = "\n".join(row.format(n=n, title=title) for n, title in enumerate(FINDINGS, 1))
    name = history.add("Review the cart.", listing, "skip 1, 3 and do the rest", "Begun.", "thanks", "Welcome.")
    text = describe(name, as_text=True)
    assert "U (on “Slow totals”, “Noisy debug logs”): skip 1, 3" in text
    assert "(listing): 1. Slow totals\n2. Missing cart index\n3. Noisy debug logs\n4. Stale price cache" in text


@pytest.mark.parametrize("after", [(), (User("why two?"), "It covers costs.")])
def test_a_turn_without_a_reply_is_described_by_its_calls(history, describe, after):
    calls = Edit("src/fee.py", "pass", "fee = 2"), Run("pytest", "9 passed")
    commit = Run("git commit -am 'Add the fee'", "[fees 7d41c0e] Add the fee")
    name = history.add("Add a fee.", "The rename broke the import of the refund job.", *calls, commit, *after)
    text = describe(name, as_text=True)
    assert "That turn edited fee.py; ran tests, which passed; committed 7d41c0e; it has no closing reply." in text
    assert "rename" not in text


def test_a_turn_is_not_said_to_pass_tests_that_ran_before_its_last_edit(history, describe):
    name = history.add("Add a fee.", Run("pytest", "9 passed"), Edit("fee.py", "a", "b"))
    assert "That turn edited fee.py; it has no closing reply." in describe(name, as_text=True)


def test_a_turn_is_not_said_to_pass_tests_while_others_still_fail(history, describe):
    runs = Run("pytest tests/api", "1 failed", failed=True), Run("pytest tests/unit", "9 passed")
    assert "which passed" not in describe(history.add("Add a fee.", Edit("fee.py", "a", "b"), *runs), as_text=True)


def test_the_discussion_that_led_to_the_main_work_outlasts_later_talk(history, describe):
    talk = (each for n in range(30) for each in (f"why{n}?", "The spec says so. " * 20))
    name = history.add(
        *("What does the nightly cleanup job delete?", "Old carts.", "is that safe for guests?", "No, they lose data."),
        *("then fix it", Edit("job.py", "a", "b"), "Changed the job to spare guests.", *talk),
    )
    assert "[3] U: is that safe for guests?\n[4] A: No, they lose data." in describe(name, as_text=True)


def test_an_earlier_reply_does_not_ask_the_user_to_try_again(history, describe):
    reply = "The script now builds first.\nTry running it again:\n```\n./check.sh\n```"
    name = history.add("Fix the script.", Edit("check.sh", "a", "b"), reply, "it works", "Good.")
    assert "[2] A: The script now builds first.\nThat turn edited check.sh." in describe(name, as_text=True)


def test_a_full_explanation_is_quoted_though_a_call_came_after_it(history, describe):
    analysis = "\n".join(f"- Job{n} subtracts the late fee from the total a second time" for n in range(12))
    name = history.add("Why are totals negative?", analysis, Edit("job.py", "a", "b"), Assistant("Fixed."))
    assert f"[2] A (mid-turn): {analysis}\n[3] A: Fixed." in describe(name, as_text=True)


@pytest.mark.parametrize("narration", ["Now I have everything I need.", "Good point - let me check that first."])
def test_a_reply_loses_its_narration(history, describe, narration):
    name = history.add("Review the cart.", f"{narration} Totals are not cached.")
    assert "[2] A: Totals are not cached." in describe(name, as_text=True)


def test_a_proposed_plan_is_given_with_its_file_and_its_steps(history, describe):
    steps = "".join(f"### Step {n}: Change job{n}\n" + "It has many callers to move over.\n" * 60 for n in range(1, 5))
    plan = f"# Queue the refunds\nRefunds block the checkout for several seconds.\n{steps}"
    write = Call("Write", {"file_path": "/home/dev/.claude/plans/queue.md", "content": plan})
    name = history.add("Plan a refund queue.", write, Call("ExitPlanMode", {"plan": plan}, "Rejected.", failed=True))
    text = describe(name, as_text=True)
    assert "saved as /home/dev/.claude/plans/queue.md): “Queue the refunds”" in text
    assert all(f"Step {n}: Change job{n}" in text for n in range(1, 5))


def test_a_long_reply_keeps_each_finding_and_its_verdict(history, describe):
    detail = "It shows on every page of the shop. " * 80
    findings = "".join(f"**{n}. {title}**\n{detail}\n" for n, title in enumerate(FINDINGS, 1))
    review = f"The branch adds late fees to every refund in the shop.\n{findings}## Verdict\nDo not merge it."
    text = describe(history.add("Review it.", review, "thanks", "Welcome."), as_text=True)
    assert all(each in text for each in (*FINDINGS, "## Verdict\nDo not merge it."))


def test_a_shortened_list_keeps_the_heading_that_gives_it_meaning(history, describe):
    filler = "Each refund is read from the ledger and then checked. " * 200
    text = describe(history.add("Review it.", f"{filler}\n## Rejected ideas\n- Drop the ledger"), as_text=True)
    assert "[…]\n## Rejected ideas\n- Drop the ledger" in text


def test_nothing_is_cut_if_everything_fits(history, describe):
    reply = "The refund job subtracts the late fee twice. " * 40 + "\n**Fix:** it now subtracts it once. "
    name = history.add("Fix the totals.", Edit("job.py", "a", "b"), reply, "explain", reply.replace("job", "task"))
    text = describe(name, as_text=True)
    assert (text.count("**Fix:**"), "[…]" in text) == (2, False)


def test_every_turn_with_lasting_edits_gets_a_line(history, describe):
    steps = []
    for n in range(20):
        report = f"Corrected the rounding of the fee in module{n}. " + "It was off by a cent. " * 40
        steps += [f"Fix module{n}.", Edit(f"m{n}.py", "a", "b"), report, "why?", "The spec says so. " * 40]
    text = describe(history.add(*steps), as_text=True)
    assert all(f"fee in module{n}." in text for n in range(20))
    assert "turn left out)" in text


def test_a_test_run_without_a_verdict_quotes_no_output(history, describe):
    name = history.add("Run the tests.", Run("./test.sh", "Keeping the folder /tmp/x"), "They ran.")
    text = describe(name, as_text=True)
    assert ("ok: $ ./test.sh" in text, "Keeping" in text) == (True, False)


def test_a_request_is_called_the_goal_only_if_little_came_after_it(history, describe):
    steps = "What does the nightly cleanup job delete?", "It drops old carts."
    assert "Goal:\n[1]" in describe(history.add(*steps), as_text=True)
    assert "Goal:" not in describe(history.add(*steps, "archive them", "Done.", "thanks", "Welcome."), as_text=True)


@pytest.mark.parametrize(
    "closing", ["Which do you prefer?\n1. Revert it\n2. Keep digging", "Should I revert it? It is small."]
)
def test_a_long_last_reply_keeps_its_closing_question(history, describe, closing):
    reply = "The totals are still wrong.\n" * 300 + closing
    text = describe(history.add("Fix the totals.", reply), as_text=True)
    assert "[…]" in text
    assert f"\n{closing}\n</history>" in text


def test_a_last_command_that_failed_is_shown_though_it_is_no_test(history, describe):
    name = history.add("Add a fee.", Run("python3 missing.py", "No such file", failed=True), "Next is the waiver.")
    assert "(failed): $ python3 missing.py" in describe(name, as_text=True)


def test_a_lettered_choice_is_explained(history, describe):
    name = history.add("How to charge?", "**Option A: Flat**\nSimple.\n**Option B: A share**\nFair.", "I like option b")
    assert "U (on “Option B: A share”): I like option b" in describe(name, as_text=True)


def test_an_unexplained_choice_follows_the_question_that_it_answers(history, describe):
    question = "Which is meant?\n1. Round up\n2. Round down"
    name = history.add("Fix the totals.", f"The tests disagree.\n{question}", "my mistake, 1 is right", "Understood.")
    assert f"{question}\n\nWhere it stopped:\n[3] U: my mistake" in describe(name, as_text=True)


def test_an_answer_to_a_vague_question_comes_with_its_subject(history, describe):
    name = history.add("Review the cart.", "Totals are not cached. Want me to fix this?", "no, leave it")
    assert "(answering “Totals are not cached. Want me to fix this?”): no" in describe(name, as_text=True)


def test_spare_room_goes_to_the_earlier_replies(history, describe):
    review = "\n".join(f"- Module{n} repeats the rounding code of the cart" for n in range(20))
    assert "Module19" in describe(history.add("Review it.", review, "fix the worst one", "Fixed."), as_text=True)


def test_work_on_an_abandoned_branch_is_not_done(history, describe):
    steps = "Add a fee.", Edit("fee.py", "pass", "fee = 2"), "Added the late fee.", "why two?", "It covers costs."
    assert describe(history.add(*steps, "ok let's abandon this branch", "Left."))["done"] == []


def test_a_request_to_undo_says_what_came_before(history, describe):
    name = history.add("Link each refund to its order.", "Linked.", "no, revert that", "Reverted.")
    assert "(after asking “Link each refund to its order.”): no, revert that" in describe(name, as_text=True)
