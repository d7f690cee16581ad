import pytest

from chronicle.errors import UnreadableError
from chronicle.sources.exports import read_text
from support.cases import CASES
from support.exports import START, only, said


def one(text):
    [conversation] = read_text(text, "sample")
    return conversation


@pytest.mark.parametrize(
    "text",
    [
        "### HUMAN\nHi\n\n---\n\n### 🤖 Claude\nHello",
        "**User**: Hi\n**AI**: Hello",
        "**You**\n\nHi\n\n**Gemini**\n\nHello",
        "##### You said:\nHi\n###### ChatGPT\xa0said:\nHello",
        "Notes from Friday\nModel: gpt-5\n\nuser: Hi\nassistant: Hello",
        "---\nmodel: gpt-5\nuser: dev\n---\nSystem: Be brief.\nMe: Hi\nCopilot: Hello",
        "**User:** Anonymous\n\n## Prompt:\nHi\n\n## Response:\nHello",
        "[10:02] User: Hi\n[10:03] Assistant: Hello",
    ],
)
def test_the_usual_labels_are_understood(text):
    assert [(message.role, message.text) for message in one(text).messages] == [("user", "Hi"), ("assistant", "Hello")]


@pytest.mark.parametrize(
    "reply",
    ["```\nUser: quoted\n```", "````\n```\nUser: quoted\n```\n````", "## User\nA heading", "It gave\nResponse: 404"],
)
def test_a_label_in_a_fence_or_another_style_is_text(reply):
    assert said(one(f"User: Hi\nAssistant: See\n{reply}")) == ["Hi", f"See\n{reply}"]


def test_a_fence_that_never_closes_hides_no_turn():
    assert said(one("User: Hi\nAssistant: See\n```py\ncut(\nUser: Go on")) == ["Hi", "See\n```py\ncut(", "Go on"]


@pytest.mark.parametrize("label", ["## User (2026-03-20T10:00:00Z)", "### 👤 User — 20 March 2026, 11:00 CET"])
def test_a_label_may_carry_the_time(label):
    assert [message.time for message in one(f"{label}\nHi\n## Claude (claude-3-20240229)\nHello").messages] == [
        START,
        None,
    ]


def test_a_document_in_which_only_one_side_speaks_is_not_a_chat():
    with pytest.raises(UnreadableError):
        one("# Schema\n\n## User\n\nHas a name.\n\n## Order\n\nHas a total.")


def test_specstory_keeps_the_original_sessions_id_model_and_commands():
    conversation = only(next(CASES.glob("markdown-cursor-and-specstory/import/2026*")))
    assert (conversation.external_id, conversation.model) == (
        "3691308f-2a4c-4f69-83f2-880d32e29c84",
        "claude-sonnet-4-6",
    )
    assert [message.tool.command for message in conversation.messages if message.tool] == [
        "grep -n 2024 templates/ondermast.html"
    ]


def test_specstory_drops_injected_tags_and_sets_subagents_aside():
    conversation = one(
        "# Fares (2026-03-20 10:00Z)\n\n_**User**_\n\n<command-name>/clear</command-name>\nHi\n\n---\n\n"
        "_**Agent - sidechain (haiku)**_\n\nLooking\n\n_**Assistant**_\n\nHello\n\n<!-- End -->\n"
    )
    assert conversation.title == "Fares"
    assert [(message.text, message.aside) for message in conversation.messages] == [
        ("Hi", None),
        ("Looking", "subagent"),
        ("Hello", None),
    ]
