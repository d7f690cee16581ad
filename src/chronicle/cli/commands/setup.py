"""`chronicle setup`."""

import sys

import click

from chronicle.api.context import Context, Viewer
from chronicle.cli.output import print_note, progress_bar
from chronicle.settings import Settings


@click.command("setup")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing: set up every app found, with hooks and the skill.")
@click.option(
    "--hooks/--no-hooks", default=None, help="Add hooks that brief the agent, recall fixes and archive chats."
)
@click.option("--skill/--no-skill", default=None, help="Add the skill that tells agents when to search history.")
@click.option(
    "--prompt-recall/--no-prompt-recall",
    default=None,
    help="Add or remove the hook that recalls related history at each prompt. It is off until you add it.",
)
@click.pass_obj
def setup_command(
    settings: Settings, yes: bool, hooks: bool | None, skill: bool | None, prompt_recall: bool | None
) -> None:
    """Add Chronicle to your apps and index your history."""
    # `--help` loads every command, and shouldn't wait for the wizard's libraries.
    from chronicle.cli.wizard.apply import apply_plan
    from chronicle.cli.wizard.panels import print_welcome
    from chronicle.cli.wizard.plan import default_plan, plan_from_answers

    # No sync policy: nothing may be written before the plan is confirmed, and the plan ends with its own sync.
    ctx = Context(settings, Viewer("person"), progress=progress_bar, on_note=print_note)
    if yes:
        plan = default_plan(settings, hooks is not False, skill is not False, prompt_recall)
    elif sys.stdin.isatty():
        from chronicle.cli.wizard.questions import ask_for_plan

        print_welcome(ctx)
        plan = ask_for_plan(ctx, hooks, skill, prompt_recall)
    else:
        from chronicle.text.encoding import decode

        # Answers may come from a file that a person saved, in whatever encoding their editor chose.
        answers = decode(sys.stdin.buffer.read()).splitlines()
        plan = plan_from_answers(settings, answers, hooks, bool(skill), prompt_recall)
    if not apply_plan(ctx, plan):
        raise click.exceptions.Exit(1)
