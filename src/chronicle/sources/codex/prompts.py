"""What the user typed, told from everything else that Codex sends to the model in the user's name."""

import html
import re
from itertools import zip_longest

from chronicle.model import Conversation, Message
from chronicle.sources.codex.details import ThreadDetails
from chronicle.sources.codex.javascript import find_calls
from chronicle.sources.kit import jsonl
from chronicle.sources.kit.dialogue import answers, demote_to_notice, demote_to_subagent, remark, rewrite
from chronicle.sources.kit.fields import Record, get_dict, get_dicts, get_str, listed
from chronicle.sources.kit.revision import is_prompt, named_values, own_title
from chronicle.sources.kit.segments import Segment

GOAL_KEY_PREFIX = "goal:"
HOOK_OPENING = "<hook_prompt "

_INJECTED_TAGS = (
    "user_instructions|environment_context|INSTRUCTIONS|skill|turn_aborted|subagent_notification|user_shell_command"
    "|recommended_plugins|goal_context|codex_internal_context|image"
)
_INJECTED = re.compile(rf"\s*(?:# AGENTS\.md instructions|</image\b|<(?:{_INJECTED_TAGS})\b)")
# An event is what the user typed, and people use tags like `<skill>` too. So there a block is Codex's only if it is
# complete, ends its line, and has a name or a first line that is Codex's own.
_INJECTED_BLOCK = re.compile(
    r"""\s*+(?:\#\ AGENTS\.md\ instructions[^\n]*+\s*+<INSTRUCTIONS>.*?</INSTRUCTIONS>
    |<skill>\s*+<name>[^\n]*</name>\s*+<path>.*?</skill>
    |<image(?:\ name=\[Image[^<>\n]*+)?>\s*+</image>
    |<(environment_context|turn_aborted|subagent_notification|user_shell_command|recommended_plugins|goal_context
        |codex_internal_context)(?:\ [^<>\n]*+)?>.*?</\1>
    )[ \t\r]*+(?:\n\s*+|\Z)""",
    re.DOTALL | re.VERBOSE,
)
_CONTEXT_BLOCK = re.compile(
    r"\s*+<(in-app-browser-context|external_codex_apps_open_page|user_action(?=>\s*<context>User initiated a review))"
    r"(?: [^<>\n]*+)?>.*?</\1>[ \t\r]*+(?:\n\s*+|\Z)",
    re.DOTALL,
)
_NOTICE = re.compile(
    r"\s*<(?:(heartbeat)>\s*<automation_id>.*</heartbeat>|(hook)_prompt .*</hook_prompt>)\s*\Z", re.DOTALL
)
_DELEGATION = re.compile(r"\s*<codex_delegation>\s*<source_thread_id>.*</codex_delegation>\s*\Z", re.DOTALL)
_SPOKEN = re.compile(r"\s*<realtime_delegation>\s*(?:<input>(.*?)</input>|<source>)", re.DOTALL)
_REPLY = re.compile(r"\s*<(send_user_message_question_reply)>(.*)</\1>\s*", re.DOTALL)
_AUTOMATION = re.compile(r"Automation: (.*)\nAutomation ID: .*\n(?:(?:Automation memory|Last run): .*\n)+\s*")

_OLD_HEADING = "## My request for Codex:"
_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_CONTEXT_OPENING = re.compile(
    r"\s*(?:<[\w-]+[-_]context\b|<external_codex_apps_open_page>"
    r"|## (?:My request(?: for Codex)?|Referenced ChatGPT conversation|Code review guidelines):"
    r"|# (?:Context from my IDE setup|\w+ (?:mentioned|pasted) by the user|In app browser|Selected text"
    r"|Response annotations|(?:Diff|Browser) comments|Failing PR checks|Review findings):)"
)
_COMMENT = re.compile(
    r"^Comment:\r?\n(.*?)(?=^## (?:User Comment|Comment|Requested annotation) \d|^# [\w ]+:$|^<in-app-browser|\Z)",
    re.MULTILINE | re.DOTALL,
)
_IMAGE_CAPTION = re.compile(r"^The next image (?:is untrusted page evidence|shows) .*Comment \d.*", re.MULTILINE)

_PROMPT_EDGE_CHARS = 50_000  # A title that copies a prompt is taken from one of its ends.
_IMPLEMENT = "Implement the plan."
_IMPLEMENT_FILE = re.compile(r"Read the approved plan at .* and implement it\.")
_QUESTION_ARGUMENTS = "id|header|question|label|description|is_?[oO]ther|is_?[sS]ecret"
_PRINTED_ANSWERS = re.compile(r'^\{\s*"answers":(?:.*\}$|.*(?:\n .*)++\n\})', re.MULTILINE)
_NOTE_PREFIX = "user_note: "
_OTHER_OPTION = "None of the above"


def starts_like_injected(text: str) -> bool:
    return _INJECTED.match(text) is not None


def is_injected(block: str) -> bool:
    """Whether Codex wrote this block of a response item. It puts each of its own in a block by itself."""
    return starts_like_injected(block) and block.rstrip().endswith(">")


def without_injected(text: str) -> str:
    """Remove the blocks that Codex put first. Text that only starts like one is the user's."""
    return _without_leading(_INJECTED_BLOCK, text)


def after_old_heading(text: str) -> str:
    """Return a prompt as the first parser trimmed it. Message keys are derived from that text."""
    return text.partition(_OLD_HEADING)[2].strip() if _OLD_HEADING in text else text


def without_editor_context(block: str) -> str:
    return after_old_heading(block) if _CONTEXT_OPENING.match(block) else block


def clean_prompt(message: Message) -> list[Message]:
    """Trim a message that has the user's role, or take it out of the dialogue. Return it and what was extracted."""
    text = _typed_text(message.text)
    if notice := _NOTICE.match(text):
        demote_to_notice(message, notice[1] or notice[2])
    elif _DELEGATION.match(text):
        demote_to_subagent(message)
    elif spoken := _SPOKEN.match(text):
        demote_to_notice(message, "voice")
        return [message, *remark(message, html.unescape(spoken[1] or ""))]
    elif text or _OLD_HEADING in message.text:
        message.text = after_old_heading(message.text)
        rewrite(message, text)
    else:
        demote_to_notice(message, "context")
    return [message]


def extract_answers(call: Message, result: Message) -> list[Message]:
    """Return the questions of a `request_user_input` call that the user answered, and the answers."""
    given = get_dict(jsonl.try_parse(result.text), "answers")
    if given and result.tool:
        result.tool.outcome = "ok"
    fields = named_values(call.text, _QUESTION_ARGUMENTS)
    ids, texts = ([value for name, value in fields if name == wanted] for wanted in ("id", "question"))
    questions = dict(zip(ids, texts, strict=True)) if len(ids) == len(texts) else {}
    return answers(result, _answered(dict.fromkeys(ids, "") | questions, given))


def extract_script_answers(script: Message, result: Message) -> list[Message]:
    """Like `extract_answers`, for a script that asked the questions and printed what it got."""
    calls = [call for call in find_calls(script.text) if call.name == "request_user_input"]
    asked = [each for call in calls for each in get_dicts(call.argument, "questions")]
    questions: dict[str, str] = {}
    for each in asked:
        name = get_str(each, "id")
        questions[name] = "" if name in questions else get_str(each, "question")  # Two calls may use one id.
    printed = map(jsonl.try_parse, _PRINTED_ANSWERS.findall(result.text) if calls else ())
    return answers(result, [pair for each in printed for pair in _answered(questions, get_dict(each, "answers"))])


def without_repeated_goals(messages: list[Message], details: ThreadDetails, segment: Segment) -> list[Message]:
    """Codex repeats a goal whenever its state changes. Keep each once, unless the agent set it or a prompt has it."""
    if messages:
        if details.ends_with_prompt and messages[0].key.startswith(GOAL_KEY_PREFIX):
            segment.need_previous()
        details.ends_with_prompt = messages[-1].role == "user"
    kept: list[Message] = []
    for message, following in zip_longest(messages, messages[1:]):
        if message.tool and message.kind == "tool_call":
            details.goals_set_by_agent.update(_goals_created_by(message.tool.name, message.text))
        elif message.key.startswith(GOAL_KEY_PREFIX):
            objective, previous = message.text, details.goals.get(message.aside or "")
            details.goals[message.aside or ""] = objective
            neighbours = (each for each in (*kept[-1:], following) if each and each.role == "user")
            prompts = (each.text for each in neighbours if not each.key.startswith(GOAL_KEY_PREFIX))
            is_typed = any(_typed_text(text).removeprefix("/goal").strip() == objective for text in prompts)
            if objective == previous or objective in details.goals_set_by_agent or is_typed:
                continue
        kept.append(message)
    return kept


def carry_plan(messages: list[Message]) -> None:
    """Make a plan that was approved in another thread this one's first prompt. Codex passes it as a tool's output."""
    plan, prompt = messages[:2] if len(messages) > 1 else (None, None)
    if not plan or not prompt or not plan.tool or plan.tool.name not in ("proposed_plan", "") or plan.tool.call_id:
        return
    if prompt.role == "user" and (prompt.text == _IMPLEMENT or _IMPLEMENT_FILE.fullmatch(prompt.text)):
        rewrite(plan, f"{_IMPLEMENT}\n\n{plan.text}")
        plan.role, plan.kind, plan.tool = "user", "text", None
        demote_to_notice(prompt, "plan")


def mark_automation(conversation: Conversation, details: ThreadDetails) -> None:
    """Trim the prompts that a schedule sent. If there are no others, the conversation is scripted."""
    for message in (each for each in conversation.messages if each.role == "user"):
        details.prompt_count += 1
        if match := _AUTOMATION.match(message.text):
            rewrite(message, message.text[match.end() :] or match[1])
            details.scheduled_count += 1
            details.first_automation = details.first_automation or match[1].strip()
    conversation.title = conversation.title or details.first_automation
    conversation.scripted |= 0 < details.scheduled_count == details.prompt_count


def thread_title(conversation: Conversation, details: ThreadDetails) -> str:
    """Return the title, unless it is only the first prompt or the context around it."""
    if details.first_prompt is None:
        first = next((each.text for each in conversation.messages if is_prompt(each) and not each.aside), None)
        is_long = first and len(first) > 2 * _PROMPT_EDGE_CHARS
        details.first_prompt = (
            f"{first[:_PROMPT_EDGE_CHARS]}…{first[-_PROMPT_EDGE_CHARS:]}" if first and is_long else first
        )
    title = conversation.title
    is_context = any(pattern.match(title) for pattern in (_CONTEXT_OPENING, _INJECTED, _AUTOMATION, _NOTICE))
    if not title or is_context or title.strip() == _IMPLEMENT:
        return ""
    return own_title(title, [Message("user", details.first_prompt or "")])


def _typed_text(text: str) -> str:
    """Return a prompt without the context that the editor or the desktop app put before it."""
    comments: list[str] = []
    while _CONTEXT_OPENING.match(text) and (heading := _HEADING.search(text)):
        comments += _comments_in(text[: heading.start()])
        text = text[heading.end() :].strip()
    text = _without_leading(_CONTEXT_BLOCK, text)
    if reply := _REPLY.fullmatch(text):
        replies = jsonl.try_parse(reply[2])
        given = [get_str(each, "answer") for each in get_dicts(replies if isinstance(replies, list) else [replies])]
        text = "\n".join(given) if given and all(given) else text
    return "\n\n".join([*comments, _IMAGE_CAPTION.sub("", text)]).strip() if comments else text


def _comments_in(context: str) -> list[str]:
    """Return what the user wrote on a diff, a page or an earlier reply, which is sent among the context."""
    annotations = context.partition("\n<response-annotations>")[2].partition("</response-annotations>")[0]
    comments = [get_str(each, "annotation") for each in get_dicts(jsonl.try_parse(annotations))]
    if "# Diff comments:" in context or "# Browser comments:" in context:
        comments += _COMMENT.findall(context)
    return [comment.strip() for comment in comments if comment.strip()]


def _without_leading(block: re.Pattern[str], text: str) -> str:
    at = 0
    while match := block.match(text, at):
        at = match.end()
    return text[at:]


def _answered(questions: dict[str, str], given: Record) -> list[tuple[str, str]]:
    """Pair questions with their answers. Both are by id."""
    names = [name for name in dict.fromkeys([*questions, *given]) if name in given]
    return [(questions.get(name, ""), _answer_text(given[name])) for name in names]


def _answer_text(answer: object) -> str:
    chosen = [each for each in listed(get_dict(answer).get("answers")) if isinstance(each, str)]
    has_note = any(each.startswith(_NOTE_PREFIX) for each in chosen)
    return "\n".join(each.removeprefix(_NOTE_PREFIX) for each in chosen if not (has_note and each == _OTHER_OPTION))


def _goals_created_by(tool: str, text: str) -> list[str]:
    if tool == "create_goal":
        return [re.sub(r"(?m)^token_budget: \d+$", "", text).strip().removeprefix("objective: ")]
    calls = find_calls(text) if "tools.create_goal" in text else []
    return [get_str(call.argument, "objective").strip() for call in calls if call.name == "create_goal"]
