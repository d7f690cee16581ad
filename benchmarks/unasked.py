"""Replay a real history in order of time, and print what the hooks say at a conversation's start or at a prompt.

python benchmarks/unasked.py HOME starts|prompts [--sample 30] [--seed 1] [--labels LABELS.json]

HOME comes from real_history.py. Each moment meets an archive of only the conversations that had ended before it.
With `--labels`, the prompts are those of this file, and two figures are printed:
    {"prompts": [{"session": the app's id of its conversation, "uuid": the prompt's own id,
                  "helpful": [the app's id of each earlier conversation that would have helped]}]}
    helped   Of the prompts with a helpful conversation: the hook names one.
    silent   Of the others: it says nothing.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import real_history
from replay import replay

from chronicle.api import briefing, reminders
from chronicle.api.context import Context, Viewer
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.handoff import start_briefing_text
from chronicle.render.search import recalled_text
from chronicle.render.text import one_line
from chronicle.settings import Settings


class Prompt(NamedTuple):
    conversation: ConversationInfo
    message: NumberedMessage

    @property
    def time(self) -> float:
        return self.message.time or 0


def print_sample(moments: Iterator[tuple[Prompt, Context]], at_start: bool) -> None:
    sizes = []
    for (conversation, message), ctx in moments:
        if at_start:
            # The checkout is on today's branch, so say which one the conversation had.
            with patch("chronicle.handoff.last_thread.current_branch", return_value=conversation.branch):
                text = start_briefing_text(briefing.at_start(ctx))
        else:
            text = recalled_text(reminders.recall(ctx, message.text))
        if text:
            sizes.append(len(text))
            print(f"\n==== {conversation.id} [{message.number}] {one_line(message.text, 300)}\n{text}")
    print(f"\nIt spoke {len(sizes)} times, in at most {max(sizes, default=0)} characters.")


def print_figures(moments: Iterator[tuple[Prompt, Context]], helpful: dict[tuple[str, str], list[str]]) -> None:
    marks: dict[str, list[bool]] = {"helped": [], "silent": []}
    for (conversation, message), ctx in moments:
        named = {hit.conversation.external_id for hit in reminders.recall(ctx, message.text)}
        if wanted := helpful[conversation.external_id, message.key]:
            marks["helped"].append(not named.isdisjoint(wanted))
        else:
            marks["silent"].append(not named)
    print(", ".join(f"{figure} {sum(each)} of {len(each)}" for figure, each in marks.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("moment", choices=("starts", "prompts"))
    parser.add_argument("--sample", type=int, default=30, metavar="N")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--labels", type=Path)
    args = parser.parse_args()
    with real_history.synced(args.home) as home, Context(Settings(home.base), Viewer("person")).archive() as archive:
        conversations, at_start = archive.conversations(), args.moment == "starts"
        asked = [
            Prompt(conversation, message)
            for conversation in conversations
            for message in archive.dialogue(conversation, last=1 if at_start else None)
            if message.role == "user"
        ]
    if args.labels and not at_start:
        labels = json.loads(args.labels.read_bytes())["prompts"]
        helpful = {(each["session"], each["uuid"]): each["helpful"] for each in labels}
        labelled = [each for each in asked if (each.conversation.external_id, each.message.key) in helpful]
        print_figures(replay(labelled, conversations), helpful)
    else:
        print_sample(replay(Random(args.seed).sample(asked, min(args.sample, len(asked))), conversations), at_start)


if __name__ == "__main__":
    main()
