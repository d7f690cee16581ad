"""The last pass over an imported conversation. The pipeline runs it, since an id may hash the original text."""

from chronicle.model import Conversation, Message
from chronicle.sources.copilot_chat.revision import TERMINAL_NOTICE
from chronicle.sources.cursor.prompts import revise_prompt
from chronicle.sources.kit.dialogue import NOTICE, Markers, demote_to_notice, rewrite, strip_citations
from chronicle.sources.kit.revision import is_placeholder, is_prompt, revise

_NOTICES = ("<task-notification>", "<teammate-message ", "Stop hook feedback:\n")
# What ChatGPT's citations become when a reply is copied.
_COPIED_CITATIONS = Markers(
    r" ?:?:contentReference\[oaicite:\d+\]\{index=\d+\}"
    r"| ?(?:file)?cite(?:turn\d+(?:search|news|view|file|academia|fetch)\d+)+"
)


def upgrade(conversation: Conversation) -> None:
    # Only logs and message lists can be copies of a coding agent's conversation.
    is_log = conversation.source in ("markdown", "generic")
    is_chatgpt = conversation.source == "chatgpt"

    def expand(message: Message, _call: Message | None) -> list[Message]:
        if is_log and is_prompt(message):
            if message.text.startswith(_NOTICES) or TERMINAL_NOTICE.match(message.text):
                demote_to_notice(message, NOTICE)
            else:
                revise_prompt(message)
        elif message.role == "assistant" and message.kind == "text":
            text = strip_citations(message.text, is_from_chatgpt=True) if is_chatgpt else message.text
            text = _COPIED_CITATIONS.replace(text) if "cite" in text else text
            rewrite(message, text if text.strip() else message.text)
        return [message]

    revise(conversation, expand)
    if is_placeholder(conversation.title):
        conversation.title = ""
