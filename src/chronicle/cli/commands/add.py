import click

from chronicle.cli.client_changes import any_failed, named_clients, print_changes, took_effect
from chronicle.cli.output import note, report_problems
from chronicle.clients import install
from chronicle.clients.launcher import lasting_launcher
from chronicle.settings import Settings


@click.command("add")
@click.argument("apps", nargs=-1, required=True, metavar="APP...")
@click.option("--hooks", is_flag=True, help="Also brief each new conversation, and archive it as it ends.")
@click.option("--skill", is_flag=True, help="Also teach the agent when to look at history.")
@click.option("--dry-run", is_flag=True, help="Show what would be written, and change nothing.")
@click.pass_obj
def command(settings: Settings, apps: tuple[str, ...], hooks: bool, skill: bool, dry_run: bool) -> None:
    """Add Chronicle to an app, given by name (claude, codex, cursor...) or by the path of its settings file."""
    report_problems(settings.problems)
    dry_run |= settings.demo
    clients, all_found = named_clients(apps)
    changes = []
    for client in clients:
        if client.key and not client.detected:
            note(f"{client.label} doesn't seem to be installed here. It will find the entry when it is.")
        for part, asked, offered in (("hooks", hooks, client.hooks), ("skill", skill, client.skills)):
            if asked and not offered:
                note(f"Chronicle has no {part} for {client.label}.")
        launcher = lasting_launcher(settings.base, dry_run=dry_run)
        made = install.add(client, launcher, with_hooks=hooks, with_skill=skill, dry_run=dry_run)
        print_changes(made, dry_run)
        changes += made
    if took_effect(changes) and not dry_run:
        note("Restart the app, so that it reads its new settings.")
    if any_failed(changes) or not all_found:
        raise click.exceptions.Exit(1)
