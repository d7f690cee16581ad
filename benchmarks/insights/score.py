"""Measure the precision and recall of action items and decisions.

python benchmarks/insights/score.py FILE [--errors]

In a file, `messages` alternate between the user and the agent. `open`, `done` and `decided` are the labels: each is
a few words from the statement, with `|` before those of any restatement. A finding is right if it contains the words
of a label that no other finding has taken, so one item found twice counts as one right and one wrong.
"""

import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from chronicle.api.context import Context, Viewer
from chronicle.api.insights import brief
from chronicle.ingest.imports import import_conversations
from chronicle.insights.summary import ConversationSummary
from chronicle.model import Conversation, Message
from chronicle.settings import Options, Settings


def summarize_cases(cases: list[dict]) -> list[ConversationSummary]:
    """Summarise the cases in a real archive. They have no project, so none can complete another's action items."""
    conversations = [
        Conversation(
            source="generic",
            external_id=str(number),
            messages=[Message(("user", "assistant")[n % 2], text) for n, text in enumerate(case["messages"])],
        )
        for number, case in enumerate(cases)
    ]
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(Path(folder), Options(host="benchmark"))
        import_conversations(settings, conversations)
        summaries = brief(Context(settings, Viewer("person")), limit=len(cases)).summaries
    return sorted(summaries, key=lambda summary: int(summary.conversation.external_id))


def take_label(text: str, labels: list[str]) -> str | None:
    """Remove and return the first label that the text matches."""
    for label in labels:
        if any(words.lower() in text.lower() for words in label.split("|")):
            labels.remove(label)
            return label
    return None


def main() -> None:
    cases = tomllib.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["conversation"]
    counts = {"action items": Counter(), "decisions": Counter()}
    errors = []
    for case, summary in zip(cases, summarize_cases(cases), strict=True):
        done = case.get("done", [])
        for kind, found, labels in (
            ("action items", summary.todos, case.get("open", []) + done),
            ("decisions", summary.decisions, list(case.get("decided", []))),
        ):
            counts[kind].update(found=len(found), labelled=len(labels))
            for finding in found:
                if (label := take_label(finding.text, labels)) is None:
                    errors.append(f"{kind}, wrong: {finding.text}")
                    continue
                counts[kind]["right"] += 1
                if kind == "action items" and finding.done != (label in done):
                    counts[kind]["wrong state"] += 1
                    errors.append(f"{kind}, not {'done' if finding.done else 'open'}: {finding.text}")
            errors += [f"{kind}, missed: {label}" for label in labels]
    print(f"{len(cases)} conversations")
    for kind, count in counts.items():
        right, found, labelled = count["right"], count["found"], count["labelled"]
        print(f"{kind}: precision {right}/{found} = {right / (found or 1):.0%}", end=", ")
        print(f"recall {right}/{labelled} = {right / (labelled or 1):.0%}")
    items = counts["action items"]
    print(f"open or done correctly: {items['right'] - items['wrong state']}/{items['right']}")
    if "--errors" in sys.argv:
        print("\n".join(sorted(errors)))


if __name__ == "__main__":
    main()
