"""A subagent's work whose parent conversation is missing. Without dialogue, it would never be listed."""

from chronicle.model import ORPHAN_KEY, Conversation, Message, ToolCall

_NOTICE = "[A subagent's work. The app has no file for the conversation that started it.]"


def list_if_orphan(conversation: Conversation) -> None:
    """Make a subagent's messages the dialogue, if there are no others.

    The conversation keeps its parent's id. If the parent turns up, the merge makes them asides again.
    """
    messages = conversation.messages
    if all(message.aside == "subagent" for message in messages) and any(each.kind == "text" for each in messages):
        for message in messages:
            message.aside = None
        notice = Message("tool", _NOTICE, messages[0].time, ORPHAN_KEY, "tool_result", tool=ToolCall("notification"))
        messages.insert(0, notice)
