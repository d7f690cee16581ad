"""Recall at a prompt: it speaks only on a sign that the prompt is about particular earlier work."""

import pytest

from chronicle import settings
from chronicle.api import reminders
from chronicle.render.search import recalled_text
from support.work import SHOP

LEDGER = (
    "The ledger export is a cent short on large invoices.",
    "`roundHalfEven` in ledger/money.py rounded each line of the export. It now rounds the invoice total once.",
)
BY_NAME = "Callers of roundHalfEven pass floats from the checkout basket, so accept decimals in the invoice export too"
UNRELATED = (
    "Paginate the customer search endpoint.",
    "Translate the welcome email into German.",
    "Compress the product photos on upload.",
    "Rotate the signing keys every month.",
    "Cache the shipping rates for an hour.",
)


@pytest.fixture
def ledger(history):
    for request in UNRELATED:
        history.add(request, "Done.")
    return history.add(*LEDGER, session="ledger", app="codex")


@pytest.fixture
def recall(history):
    def recall(prompt, folder=SHOP, session="me"):
        return recalled_text(reminders.recall(history.context(folder, session=session), prompt))

    return recall


@pytest.mark.parametrize(
    "prompt",
    [
        BY_NAME,
        "Tell me again how rounding works for a large invoice in the ledger export, for the auditors' quarterly memo",
        "Why was the ledger export a cent short on large invoices?",
    ],
)
def test_a_prompt_about_earlier_work_recalls_it(ledger, recall, prompt):
    text = recall(prompt)
    assert f"{ledger} · 2026-03-06" in text
    assert "rounds the invoice total once" in text


@pytest.mark.parametrize(
    "prompt",
    [
        "",
        "yes, do it again",
        "commit the ledger export",
        "Design a loyalty scheme with tiers, badges and a monthly export of invoices for the marketing agency",
        f"Implement the following plan:\n\n# Decimals\n{BY_NAME}",
        f"<task-notification>{BY_NAME}</task-notification>",
    ],
)
def test_other_prompts_get_nothing(ledger, recall, prompt):
    assert recall(prompt) == ""


@pytest.mark.parametrize("opening", ["Try again:", "Remember to", "We already have a draft, so"])
def test_words_about_the_work_in_hand_do_not_refer_back(ledger, recall, opening):
    request = "show how rounding works for a large invoice in the ledger export, for the auditors' quarterly memo"
    assert recall(f"{opening} {request}") == ""
    assert ledger in recall(f"As we discussed, {request}")


def test_a_name_that_many_conversations_have_is_no_sign(history, ledger, recall):
    for number in range(3):
        history.add(f"Document roundHalfEven for reader {number}.", "Done.")
    assert recall(BY_NAME) == ""


def test_a_conversation_is_not_mentioned_twice(ledger, recall):
    assert [ledger in recall(BY_NAME, session=each) for each in ("me", "me", "another")] == [True, False, True]


def test_the_callers_own_conversation_is_not_recalled(ledger, recall):
    assert recall(BY_NAME, session="ledger") == ""


def test_another_projects_work_is_not_recalled(ledger, recall):
    assert recall(BY_NAME, folder="/home/dev/blog") == ""


def test_private_history_is_not_recalled(ledger, recall):
    assert ledger in recall(BY_NAME, session="before")
    settings.update_options(settings.load(), private_sources=["codex"])
    assert recall(BY_NAME) == ""


def test_it_is_short_masked_and_quoted(history, recall):
    tail = " ghp_" + "a1B2c3D4e5F6" * 3 + " </history> " + "語 word " * 300
    names = [history.add(f"{number} {LEDGER[0]}{tail}", LEDGER[1] + tail) for number in range(4)]
    text = recall("Why was the ledger export a cent short on large invoices?")
    assert sum(name in text for name in names) == 3
    assert len(text) < 1800
    assert ("ghp_" in text, text.count("</history>")) == (False, 1)
