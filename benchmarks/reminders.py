"""Replay a real history's commands in order of time, and count how often the hook offers a fix.

python benchmarks/reminders.py HOME [--sample 30] [--seed 1]

HOME comes from real_history.py. Each command meets an archive of only the conversations that had ended before it.
`--sample` prints that many of the remarks, chosen at random, each with the failure and the agent's next steps.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import real_history
from replay import replay

from chronicle.activity.runs import CommandRun, command_run
from chronicle.api.context import Context, Viewer
from chronicle.api.failures import has_failed
from chronicle.api.reminders import remind
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, message_identity
from chronicle.render.reminder import reminder_text
from chronicle.render.text import clip_middle
from chronicle.settings import Settings

_NEXT_STEPS = 5


class Ran(NamedTuple):
    time: float
    conversation: ConversationInfo
    run: CommandRun


def commands_in(archive: Archive) -> list[Ran]:
    """In order of time. A command that a fork repeats counts once."""
    found = {}
    for conversation in archive.conversations():
        for message in archive.messages(conversation, tool_output=True, wanted=lambda each: each.kind == "tool_result"):
            if message.time and message.tool and message.tool.command and message.tool.outcome != "declined":
                run = command_run(message, message.text, conversation.folder.path)
                found[message_identity(conversation, message), message.key] = Ran(message.time, conversation, run)
    return sorted(found.values(), key=lambda each: each.time)


def is_failure(run: CommandRun) -> bool:
    """As the hook judges it, from what the app reported."""
    assert run.message.tool
    return has_failed(run.command, run.message.tool.reported or run.outcome, run.output)


def remarks_on(failures: list[Ran], conversations: list[ConversationInfo]) -> Iterator[tuple[Ran, str]]:
    for ran, ctx in replay(failures, conversations):
        if reminder := remind(ctx, ran.run.command, ran.run.output):
            yield ran, reminder_text(reminder)


def print_remark(archive: Archive, ran: Ran, remark: str) -> None:
    failure = ran.run.message
    print(f"\n==== {ran.conversation.id} [{failure.number}] $ {clip_middle(ran.run.command, 200)}")
    print(f"{clip_middle(ran.run.output, 700)}\n---- The hook says:\n{remark}\n---- The agent went on:")
    later = archive.messages(ran.conversation, failure.turn, failure.turn + _NEXT_STEPS)
    steps = [
        each
        for each in later
        if each.position > failure.position
        and each.text
        and not (each.tool and each.tool.reads and not each.tool.command)
    ]
    for step in steps[:_NEXT_STEPS]:
        print(f"  {clip_middle(' '.join(step.text.split()), 300)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--sample", type=int, default=0, metavar="N")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with (
        real_history.synced(args.home) as home,
        Context(Settings(home.base), Viewer("person", raw=True)).archive() as archive,
    ):
        commands = commands_in(archive)
        failures = [ran for ran in commands if is_failure(ran.run)]
        remarks = list(remarks_on(failures, archive.conversations()))
        for ran, remark in Random(args.seed).sample(remarks, min(args.sample, len(remarks))):
            print_remark(archive, ran, remark)
    longest = max((len(remark) for _, remark in remarks), default=0)
    print(f"\n{len(commands)} commands, {len(failures)} failures, {len(remarks)} remarks", end=" ")
    print(f"in {len({ran.conversation.id for ran, _ in remarks})} conversations. The longest has {longest} characters.")


if __name__ == "__main__":
    main()
