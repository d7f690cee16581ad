"""Time the parsers on text that repeats the start of an app's markup, at two lengths.

Four times the text should take about four times as long. A quadratic pattern takes sixteen.
"""

import timeit
from pathlib import Path

from chronicle.model import Conversation, Message, ToolCall
from chronicle.sources import registry
from chronicle.sources.codex.javascript import find_calls
from chronicle.sources.codex.prompts import without_injected
from chronicle.sources.continue_dev.early_cli import as_current_session
from chronicle.sources.gemini_cli.parts import STEERING, typed_text
from chronicle.sources.kit.dialogue import strip_citations

N = 20_000
RESULT = "\n```\n\nThis produced the following result:\n```\n"


def upgrade(source, message):
    registry.source(source).upgrade(Conversation(source=source, external_id="t", messages=[message]))


def gemini_prompt(text):
    upgrade("gemini-cli", Message("user", text))


def refusal(text):
    error = '{"error": "The user denied this ' + text + '"}'
    upgrade("cline", Message("tool", error, kind="tool_result", tool=ToolCall("edit")))


def continue_prompt(text):
    as_current_session({"chatHistory": [{"role": "user", "content": text}]}, Path("a.json"))


CASES = {
    "heading": (without_injected, "# AGENTS.md instructions", "    ", "x"),
    "blank lines": (lambda text: typed_text([{"text": text}]), "hi", "    \n", "x"),
    "shell escape": (gemini_prompt, "I ran the following shell command:\n```sh\n", RESULT, "x"),
    "steering": (
        gemini_prompt,
        STEERING,
        "<output> [Background command completed ",
        "\n</user_input>\nInternal instruction: x",
    ),
    "attachment": (continue_prompt, "", '\n\n<file path="a">\nx', ""),
    "feedback": (refusal, "", r"following feedback:\n<feedback>", ""),
    "loops": (find_calls, "const a = [", '"x",', "];" + "a.map(x => tools.exec_command({cmd: x}));" * 1000),
    "branches": (find_calls, "", "if (a) return;", ""),
    "code": (strip_citations, "†", "`a``【", ""),
}


def seconds(read, text):
    return min(timeit.repeat(lambda: read(text), number=1, repeat=5))


if __name__ == "__main__":
    for name, (read, start, repeated, end) in CASES.items():
        short, long = (seconds(read, start + repeated * count + end) for count in (N, 4 * N))
        print(f"{name}: {long / short:.1f}x")
