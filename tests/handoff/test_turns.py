"""A digest's last turns, and where the work stopped."""

import re

import pytest

from support.transcripts import Assistant, Edit, Run, User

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


def test_a_turn_that_was_cut_short_gives_its_findings_and_what_it_was_about_to_do(history, describe):
    cause = "The totals go negative because the refund job subtracts the late fee twice."
    name = history.add(
        *("Fix the totals.", f"{cause} We need to drop one.", Edit("job.py", "a", "b")),
        *(Assistant("All green. Now let me commit and answer the review."), Run("git add job.py")),
    )
    text = describe(name, as_text=True)
    assert f"{cause}\n[3] A (before its last calls): All green. Now let me commit and answer the review." in text


def test_a_question_keeps_the_answer_that_came_before_the_work(history, describe):
    answer = "No, nothing covers negative refund totals yet."
    name = history.add(
        "Fix the totals.",
        "Fixed.",
        User("is there a test?"),
        Assistant(answer),
        Edit("t.py", "a", "b"),
        Assistant("Done."),
    )
    assert answer in describe(name, as_text=True)


@pytest.mark.parametrize(
    "closing", ["Which do you prefer?\n1. Revert it\n2. Keep digging", "Should I revert it? It is small."]
)
def test_a_long_last_reply_keeps_its_closing_question(history, describe, closing):
    reply = "The totals are still wrong.\n" * 200 + closing
    assert f"[…]\n{closing}" in describe(history.add("Fix the totals.", reply), as_text=True)


def test_a_last_command_that_failed_is_shown_though_it_is_no_test(history, describe):
    name = history.add("Add a fee.", Run("python3 missing.py", "No such file", failed=True), "Next is the waiver.")
    assert "(failed): $ python3 missing.py" in describe(name, as_text=True)


@pytest.mark.parametrize("after", [(), (User("why two?"), "It covers costs.")])
def test_edits_that_were_cut_short_of_a_reply_are_named(history, describe, after):
    name = history.add("Add a fee.", Edit("src/fee.py", "pass", "fee = 2"), *after)
    assert "That turn edited fee.py, and has no closing reply." in describe(name, as_text=True)


def test_a_lettered_choice_is_explained(history, describe):
    name = history.add("How to charge?", "**Option A: Flat**\nSimple.\n**Option B: A share**\nFair.", "I like option b")
    assert "U (on “Option B: A share”): I like option b" in describe(name, as_text=True)


def test_an_unexplained_choice_follows_the_question_that_it_answers(history, describe):
    question = "Which is meant?\n1. Round up\n2. Round down"
    name = history.add("Fix the totals.", f"The tests disagree.\n{question}", "my mistake, 1 is right", "Understood.")
    assert f"{question}\n\nWhere it stopped:\n[3] U: my mistake" in describe(name, as_text=True)


def test_a_reply_that_reports_nothing_gives_way_to_the_last_finding(history, describe):
    cause = "The totals go negative because the refund job subtracts the late fee twice."
    steps = cause, Edit("job.py", "a", "b"), Assistant("Try the page again."), "thanks", "Welcome."
    assert f"[2] A (mid-turn): {cause}" in describe(history.add("Fix the totals.", *steps), as_text=True)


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
