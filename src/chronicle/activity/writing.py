"""The prose that agents write through tools: plans, documents, commit and pull request text, tickets and reports.

The index stores it, so a change to what is found must raise the version in `archive/passages.py`.
"""

import re
from functools import lru_cache

from chronicle.activity.plans import proposed_plan
from chronicle.model import Message
from chronicle.text.words import words

_DOCUMENT_SUFFIXES = (".md", ".mdx", ".mdc", ".markdown", ".rst", ".adoc", ".org")
_TICKET_WORDS = {"issue", "ticket", "comment", "review", "pull", "pr", "mr", "document", "page", "story", "note"}
_CHANGING_WORDS = {"create", "update", "add", "save", "post", "edit", "write", "reply", "submit"}
_READING_WORDS = {"get", "list", "read", "search"}
_SUBAGENT_TOOL = re.compile(r"task|agent|task_?output|new_?task|(?:run|use|delegate_to)_?(?:sub)?agents?|wait_agent")
_PUBLISHING_COMMAND = re.compile(
    r"\bgit(?: -[Cc] \S{1,300}){0,4} (?:commit|tag)\b|\b(?:gh|glab) (?:pr|mr|issue|release|api)\b"
)
_MESSAGE_ARGUMENT = re.compile(
    r"""(?:\$\(cat|\ -)\ ?<<-?\ ?['"]?(?P<end>\w{1,40})['"]?[^\n]{0,300}\n(?P<heredoc>.*?)(?:\n[ \t]*(?P=end)\b|\Z)
    |\s(?:-a?m|-[tb]|--message|--title|--body|--description|--notes|-[fF](?:\ body|(?=\ "body=)))[ =]
    (?:"(?:body=)?(?!\$\()(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>[^']*)')""",
    re.DOTALL | re.VERBOSE,
)
_TRAILER = re.compile(r"^(?:[A-Z]\w*(?:-\w+)*-(?:by|[A-Z]\w*): |\W{0,4}Generated with ).*", re.MULTILINE)
# A report can have a log of the subagent's calls, and the app's bookkeeping around it.
_REPORT_NOISE = re.compile(
    r"^(?:\[Tool: |agentId: |<\w+>.*</\w+>$|</?output>$|<usage>[^<]*</usage>).*\n?", re.MULTILINE
)
_LAUNCH_NOTICE = "Async agent launched"


def written_text(call: Message) -> str:
    """Return the prose in a tool call, or an empty string. A plan counts even if the user turned it down."""
    tool = call.tool
    if tool is None or call.kind != "tool_call":
        return ""
    if tool.writes:
        return _added_lines(call.text) if all(map(is_document, tool.writes)) and not tool.had_no_effect else ""
    if tool.command:
        return "" if tool.had_no_effect else _published_text(tool.command)
    if _is_ticket_tool(tool.name):
        return "" if tool.had_no_effect else call.text.replace("\n+", "\n")
    return proposed_plan(call)


def is_document(path: str) -> bool:
    return path.lower().endswith(_DOCUMENT_SUFFIXES)


def subagent_report(result: Message) -> str:
    """Return what a subagent reported, if this is the result of a call to one, or else an empty string."""
    tool = result.tool
    if tool is None or result.kind != "tool_result" or not _is_subagent_tool(tool.name):
        return ""
    if tool.had_no_effect or result.text.startswith(_LAUNCH_NOTICE):
        return ""
    return _REPORT_NOISE.sub("", result.text).strip()


def _added_lines(edit: str) -> str:
    lines = edit.split("\n")
    old = {line[1:] for line in lines if line.startswith("-")}
    return "\n".join(line[1:] for line in lines if line.startswith("+") and line[1:] not in old).strip()


def _published_text(command: str) -> str:
    """The message of a commit, or the title and body of a pull request, issue or comment."""
    publishing = _PUBLISHING_COMMAND.search(command)
    if not publishing:
        return ""
    arguments = _MESSAGE_ARGUMENT.finditer(command, publishing.end())
    text = "\n".join(each["heredoc"] or each["double"] or each["single"] or "" for each in arguments)
    return _TRAILER.sub("", text).strip()


@lru_cache(maxsize=512)
def _is_ticket_tool(name: str) -> bool:
    parts = set(words(name.rpartition("__")[2]))
    return bool(parts & _TICKET_WORDS and parts & _CHANGING_WORDS and not parts & _READING_WORDS)


@lru_cache(maxsize=512)
def _is_subagent_tool(name: str) -> bool:
    return _SUBAGENT_TOOL.fullmatch(name.lower()) is not None
