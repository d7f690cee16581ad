"""Finding what a person wrote in an OpenClaw prompt, which the app wraps in details of the channel and its own news."""

import re

from chronicle.sources.kit.fields import as_string
from chronicle.sources.kit.jsonl import try_parse

_JSON_FENCE = r"```json\n.*?(?:\n```[ \t]*$|\Z)"
_CONTEXT = re.compile(
    "|".join(
        (
            r"\A.*?^User note for this reset turn [^\n]*",
            r"^(?:Context: ⟦openclaw:ctx⟧|Untrusted context \(metadata, [^\n]*\):)\n(?!<active_memory_plugin>).*",
            r"^(?:(?:Context|Untrusted context \([^\n]*\)):\n)?<(active_memory_plugin|relevant-memories)>.*?</\1>",
            rf"^[^\n]+(?:⟦openclaw:ctx⟧|\(untrusted(?: metadata|, [a-z ,-]+)\):)\n(?:{_JSON_FENCE}|.*?(?:\n\n|\Z))",
            r"^<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>$.*?(?:^<<<END_OPENCLAW_INTERNAL_CONTEXT>>>$|\Z)",
            r"^\[Chat messages since your last reply - for context\]$.*^\[Current message - respond to this\]$",
            r"^\[(?:message_id|from|media attached[^:\n]*): [^\n]*\][ \t]*$",
            r"^\[(?:Queued user message|User sent media|System:) [^\n]*\]$",
            r"^\[(?:Bootstrap pending|Bootstrap truncation warning|Startup context loaded by runtime)\]$.*?(?:\n\n|\Z)",
            r"^BOOTSTRAP\.md contents for [^\n]*\n.*?^\[END BOOTSTRAP\.md\](?:\s*Follow the BOOTSTRAP[^\n]*)?",
            r"^\[Untrusted daily memory: [^\n]*\]$.*?^END_QUOTED_NOTES$",
            r'^<file name="[^"\n]*" mime="[^"\n]*">$.*?^</file>$',
            r"^(?:Delivery: [^\n]*(?:`message`|message\(action)|To send an image back, (?:prefer|add) )[^\n]*",
            r"^Note: The previous agent run was aborted by the user\.[^\n]*",
            r"^The latest user message is a short approval to proceed\.[^\n]*",
            r"^\[(?P<quote>Replying|Quoting) [^\n]*\]$.*?^\[/(?P=quote)\]$",
            r"^Continue pursuing the current goal\.(?: Note: |\nOperator note: |\Z)",
        )
    ),
    re.MULTILINE | re.DOTALL,
)
# A time, with the channel and the sender before it or the day of the week. A pasted line of a log looks similar.
_STAMP = re.compile(r"\A\[(?!ERROR|WARN|INFO|DEBUG)i?[A-Z][^\]\n]* \d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]*\] *")
# Nothing marks the end of a thread's earlier messages but the start of the next part.
_BEFORE_EVENTS = re.compile(
    r"\A(?:(?:\[media attached|To send an image back, )[^\n]*\n)*"
    r"(?:\[Thread (?:history|starter) - for context\]\n.*?\n\n(?=System[^:\n]*: \[|Conversation info \())?",
    re.DOTALL,
)
_EVENTS = re.compile(r"(?:System(?: \(untrusted\))?: \[[^\n]*(?:\nSystem(?: \(untrusted\))?:(?! \[)[^\n]*)*\s*)")
_OVERFLOW = re.compile(r"\A\[Queue overflow\] Dropped .*?(?:\n\n|\Z)", re.DOTALL)
_QUEUE = re.compile(
    r"\A\[Queued messages while agent was busy\].*?(?=^---\nQueued #)|^---\nQueued #\d+[^\n]*\n",
    re.MULTILINE | re.DOTALL,
)
# The transcript of a recording is the person's words. The description of a picture is a model's.
_MEDIA = re.compile(
    r"^\[(?:Audio|Image|Video)(?: \d+/\d+)?\]\n(?:User text:\n(.*?\n))?"
    r"(?:Transcript:\n|Description:\n.*?(?=^\[(?:Audio|Image|Video) \d+/\d+\]$|\Z))",
    re.MULTILINE | re.DOTALL,
)
_SENDER = re.compile(r'"(?:label|name|sender)": "([^"\n]+)"')
_RETRY = re.compile(
    r"^\[Retry after the previous model attempt [^\n]*\]$"
    r"|^Continue where you left off\. The previous model attempt failed or timed out\.$"
    r"|^The previous (?:attempt|assistant turn) (?:[^\n]* user-visible answer\. Continue|only described the plan\.) .*",
    re.MULTILINE,
)
_SKILL = re.compile(r'Use the "([^"\n]+)" skill for this request\.(?:\s+User input:\n(.*))?', re.DOTALL)
# The app quotes a goal or a note that could be taken for a command, such as one with an absolute path.
_QUOTED_GOAL = re.compile(
    r"(?:Pursue this goal exactly as written from this JSON string"
    r'|Continue pursuing the current goal\. Interpret this JSON string as the resume note): (".*")'
)
_FROM_APP = re.compile(
    r"\[OpenClaw (?:heartbeat poll|exec completion|cron wake|session event)\]|Read HEARTBEAT\.md if it exists"
    r"|Follow the heartbeat monitor scratch|Run the following periodic tasks \(|HEARTBEAT\Z"
    r"|A new session was started via /new or /reset|Pre-compaction memory flush|Continue the OpenClaw runtime event"
    r"|An async command (?:you ran earlier|completion event|the user already approved|did not run\.)"
    r"|A scheduled (?:reminder has been|cron event was) triggered|Your previous response was only an acknowledgement"
    r"|\[OpenClaw room event\]|A background task finished\. Process the completion"
    r'|A (?:background|subagent) task "|A cron job "|\[System Message\]|\[Queued announce messages'
    r"|Agent-to-agent announce step|\[System\] Your previous turn was interrupted|\[Post-compaction context refresh\]"
    r"|OpenClaw runtime context \(internal\):|You are running a boot check\.|<media:\w+>(?: \(\d+ \w+\))?\Z"
)


def split_events(text: str) -> tuple[list[str], str]:
    """Return the events that the app put before a prompt, such as the end of a command, and the rest."""
    events, text = [], _STAMP.sub("", _BEFORE_EVENTS.sub("", text))
    while event := _EVENTS.match(text):
        events.append(event[0].strip())
        text = text[event.end() :]
    # Early versions mark only an event's first line. The app's own prompt shows where such an event ends.
    if events and (own := re.search(f"\n\n(?={_FROM_APP.pattern})", text)):
        events[-1], text = f"{events[-1]}\n{text[: own.start()]}", text[own.end() :]
    return events, text


def typed_prompts(text: str) -> list[str]:
    """Return what was typed. The messages that came while the agent was busy are sent together."""
    text = _OVERFLOW.sub("", text)
    is_queue = text.startswith("[Queued messages while agent was busy]")
    return [typed for part in (_QUEUE.split(text) if is_queue else [text]) if (typed := _typed_text(part))]


def is_from_app(text: str) -> bool:
    return bool(_FROM_APP.match(text))


def is_retry(text: str) -> bool:
    """Whether the app is sending a prompt again, because the model gave no answer."""
    return bool(_RETRY.search(text))


def _typed_text(sent: str) -> str:
    text = _CONTEXT.sub("", _RETRY.sub("", split_events(sent)[1]))
    text = _STAMP.sub("", _MEDIA.sub(r"\1", text).strip())
    name, separator, words = text.partition(": ")  # Some channels put the sender's name first.
    text = words if separator and name in _SENDER.findall(sent) else text
    if goal := _QUOTED_GOAL.fullmatch(text):
        return as_string(try_parse(goal[1])) or text
    skill = _SKILL.fullmatch(text)
    return f"/skill {skill[1]} {skill[2] or ''}".strip() if skill else text
