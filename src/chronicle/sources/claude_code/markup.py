"""The elements that Claude Code wraps around, or passes off as, what a person typed and what a tool printed."""

import re
from pathlib import Path

# Only at the start of a line: people do write about these elements.
_INJECTED = re.compile(
    r"^(?:[ \t]*<(system-reminder|ide_opened_file|ide_selection)>.*?</\1>)+", re.DOTALL | re.MULTILINE
)
_PASTE_TAG = re.compile(r"</?pasted_content(?: id=\"[^\"]*\")?>")
_SAVED_OUTPUT = re.compile(r"([\w-]+)[/\\]tool-results[/\\](\w[\w.-]*\w)")
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"


def element(name: str, text: str) -> str:
    """What stands between the element's tags; empty if it is not there."""
    return text.partition(f"<{name}>")[2].rpartition(f"</{name}>")[0].strip()


def without_injections(text: str) -> str:
    return (_PASTE_TAG.sub("", _INJECTED.sub("", text)) if "<" in text else text).strip()


def slash_command(text: str) -> str:
    """`/name arguments`, if that is what the text records."""
    name = element("command-name", text) if text.startswith("<command-") else ""
    return name and f"/{name.lstrip('/')} {element('command-args', text)}".rstrip()


def whole_output(text: str, project: str) -> str:
    """A tool's own output: the saved file in place of its preview, and no reminders at the end."""
    if text.startswith("<persisted-output>") and (saved := _SAVED_OUTPUT.search(text, 0, 2000)):
        # Looked for beside the transcript, never at the recorded path: the folder may come from another machine.
        try:
            return Path(project, saved[1], "tool-results", saved[2]).read_bytes().decode("utf-8-sig", "replace")
        except OSError:
            return text
    while _REMINDER_END in text[-24:] and (start := text.rfind(_REMINDER)) >= 0:
        text = text[:start].rstrip()
    return text
