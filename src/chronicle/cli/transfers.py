"""How `push` and `pull` end."""

import click

from chronicle.cli.output import note, report_problems, say, say_json
from chronicle.exchange.transfer import Transfer


def finish(transfer: Transfer, verb: str, as_json: bool) -> None:
    """Exit 1 if something that the receiver lacks could not be sent."""
    own_name, given_name = transfer.offered.sender.name, transfer.wanted.host
    if given_name != own_name and transfer.sent:
        note(
            f"Another machine is already called {own_name}, so this history is filed under {given_name}. "
            'To name it yourself, set `host = "NAME"` in settings.toml on the machine that it comes from.'
        )
    if as_json:
        say_json(transfer.as_json())
    else:
        report_problems(transfer.problems)
        say(_summary(transfer, verb))
    if transfer.problems:
        click.get_current_context().exit(1)


def _summary(transfer: Transfer, verb: str) -> str:
    total = len(transfer.offered.offers)
    offered = f"{total:,} conversation{'' if total == 1 else 's'} from {transfer.wanted.host}"
    if not transfer.sent:
        return f"Nothing new among {offered}."
    size = f"{transfer.size / 1e6:,.1f} MB" if transfer.size >= 1e6 else f"{transfer.size / 1e3:.1f} KB"
    return f"{verb} {transfer.sent:,} of {offered} ({size}): {transfer.added:,} added, {transfer.updated:,} updated."
