import sys

import click

from chronicle.settings import Settings


@click.command("setup")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing: set up every app found, with hooks and the skill.")
@click.option("--hooks/--no-hooks", default=None, help="Brief each new conversation, and archive it as it ends.")
@click.option("--skill/--no-skill", default=None, help="Teach agents when to look at history.")
@click.pass_obj
def setup_command(settings: Settings, yes: bool, hooks: bool | None, skill: bool | None) -> None:
    """Find your history, add Chronicle to your apps, and index."""
    # `--help` loads every command, and shouldn't wait for the wizard's libraries.
    from chronicle.cli.wizard import look, plan, run
    from chronicle.text.encoding import decode

    if yes:
        chosen = plan.unattended(settings, hooks is not False, skill is not False)
    elif sys.stdin.isatty():
        from chronicle.cli.wizard.questions import interview

        look.welcome(settings)
        chosen = interview(settings, hooks, skill)
    else:
        chosen = plan.piped(settings, decode(sys.stdin.buffer.read()).splitlines(), bool(hooks), bool(skill))
    if not run.carry_out(chosen, settings):
        raise click.exceptions.Exit(1)
