"""`chronicle audit`."""

import click

from chronicle.api import audit as api
from chronicle.api.context import Context, Filters
from chronicle.cli.options import filter_options, json_option, no_sync_option, with_context
from chronicle.cli.output import print_json, print_result
from chronicle.render.audit import audit_json, audit_sections


@click.command("audit")
@filter_options(without=("role",))
@json_option
@no_sync_option
@with_context
def audit_command(ctx: Context, filters: Filters, as_json: bool) -> None:
    """Show secrets in your history, and what apps will delete.

    It never prints a secret, and changes no app's files or settings.
    """
    audit = api.audit(ctx, filters)
    if as_json:
        print_json(audit_json(audit))
        return
    for number, (headline, lines) in enumerate(audit_sections(audit)):
        click.secho("\n" * bool(number) + headline, bold=True)
        for line in lines:
            print_result(f"  {line}".rstrip())
