from datetime import date, datetime, timedelta

import pytest

from chronicle import demo
from chronicle.text.masking import REDACTED, mask

NOW = datetime(2026, 4, 15, 0, 5).timestamp()


@pytest.fixture(scope="module")
def history():
    return demo.conversations(NOW)


def tool_calls(conversation):
    return [message.tool for message in conversation.messages if message.kind == "tool_call"]


def test_it_covers_the_weeks_up_to_yesterday(history):
    times = [message.time for conversation in history for message in conversation.messages]
    assert times == sorted(times)
    assert date.fromtimestamp(times[-1]) == date.fromtimestamp(NOW) - timedelta(days=1)
    assert times[-1] - times[0] > 28 * 86400


def test_ids_are_distinct_and_the_same_on_any_day(history):
    ids = [conversation.id for conversation in history]
    assert len(set(ids)) == len(ids)
    assert [conversation.id for conversation in demo.conversations(NOW + 200 * 86400)] == ids


def test_it_spans_apps_projects_and_every_kind_of_message(history):
    assert {conversation.source for conversation in history} == {
        "claude-code",
        "codex",
        "cursor",
        "gemini-cli",
        "chatgpt",
    }
    assert len({conversation.folder for conversation in history if conversation.folder}) == 3
    messages = [message for conversation in history for message in conversation.messages]
    assert {message.kind for message in messages} == {"text", "tool_call", "tool_result", "thinking", "summary"}
    assert any(message.aside == "subagent" for message in messages)


def test_one_file_is_changed_from_several_apps(history):
    path = "/home/dev/orders-api/app/webhooks/delivery.py"
    apps = {
        conversation.source for conversation in history if any(path in tool.writes for tool in tool_calls(conversation))
    }
    assert apps == {"claude-code", "codex", "cursor"}


def test_the_webhook_fix_has_a_command_that_fails_and_then_passes(history):
    [fix] = [conversation for conversation in history if conversation.branch == "fix/webhook-retries"]
    assert [tool.outcome for tool in tool_calls(fix) if "pytest" in tool.command] == ["failed", "ok"]


def test_the_last_conversation_is_unfinished(history):
    plans = [m.text for m in history[-1].messages if m.kind == "tool_call" and m.tool.name == "update_plan"]
    assert "- [ ] Replay a delivery (in progress)" in plans[-1]
    assert tool_calls(history[-1])[-1].outcome == "failed"


def test_masking_hides_the_pasted_key_and_nothing_else(history):
    texts = [message.text for conversation in history for message in conversation.messages]
    [masked] = [mask(text) for text in texts if mask(text) != text]
    assert f"STRIPE_SECRET_KEY={REDACTED}\n" in masked
