"""What `doctor` found, for a person."""

import click

from chronicle import __version__
from chronicle.render.labels import counted
from chronicle.settings import Settings
from chronicle.text.dates import local_day
from chronicle.text.inert import printable
from chronicle.upkeep.doctor import Diagnosis, SourceState, Topic
from chronicle.upkeep.repair import RECOVERED, Salvage

_MOST_FINDINGS = 20
_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def show_diagnosis(settings: Settings, diagnosis: Diagnosis) -> None:
    click.echo(f"Chronicle {__version__}")
    sound: dict[Topic, list[str]] = {"archive": [], "settings": [], "sources": [], "clients": []}
    if diagnosis.integrity == "ok":
        size = settings.archive_file.stat().st_size / 1e6
        sound["archive"].append(f"{settings.archive_file}: {size:,.1f} MB, passes the integrity check")
        sound["sources"] += map(_source_line, diagnosis.sources)
    if not any(each.topic == "settings" for each in diagnosis.findings):
        sound["settings"].append(str(settings.options_file) if settings.options_file.exists() else "The defaults")
    for client in diagnosis.clients:
        if client.state == "works":
            sound["clients"].append(f"{client.label}: {client.detail}{' Hooks are on.' if client.hooks else ''}")
    for topic, lines in sound.items():
        _show_section(diagnosis, topic, lines)
    errors = sum(each.severity == "error" for each in diagnosis.findings)
    tally = f"{counted(errors, 'error')}, {counted(len(diagnosis.findings) - errors, 'warning')}."
    click.echo(f"\n{tally if diagnosis.findings else 'All is well.'}")


def salvage_text(salvage: Salvage) -> str:
    losses = (
        (salvage.incomplete, "of them lost some messages or tool output."),
        (
            salvage.unplaced,
            f"of them lost their folder. Unless a sync finds it, see `chronicle list --project {RECOVERED}`.",
        ),
        (salvage.unreadable, "more could not be read."),
    )
    lines = [
        f"Salvaged {counted(salvage.conversations, 'conversation')}. The damaged file is kept as {salvage.kept_as}.",
        *(f"{count:,} {what}" for count, what in losses if count),
        "A sync reads again what the apps still have, and `chronicle import BACKUP` adds what a backup has.",
    ]
    return "\n".join(lines)


def _show_section(diagnosis: Diagnosis, topic: Topic, sound: list[str]) -> None:
    findings = [each for each in diagnosis.findings if each.topic == topic]
    click.echo(f"\n{click.style(topic.title(), bold=True)}")
    for line in sound:
        _show_line("ok", line)
    for each in findings[:_MOST_FINDINGS]:
        _show_line(each.severity, each.detail if each.subject in each.detail else f"{each.subject}: {each.detail}")
        _show_line("", each.mend)
    if len(findings) > _MOST_FINDINGS:
        _show_line("", f"and {len(findings) - _MOST_FINDINGS:,} more, which --json lists")
    if not sound and not findings:
        _show_line("", "Not checked." if topic == "sources" and diagnosis.integrity != "ok" else "None found.")


def _show_line(mark: str, text: str) -> None:
    click.echo(f"  {click.style(f'{mark:<8}', fg=_COLOURS.get(mark))}{printable(text)}")


def _source_line(source: SourceState) -> str:
    facts = [counted(source.conversations, "conversation"), counted(source.messages, "message")]
    facts += [f"the last on {local_day(source.last)}"] if source.last else []
    facts += [f"{counted(len({each.path for each in source.unread}), 'file')} not fully read"] if source.unread else []
    facts += ["excluded in the settings"] if source.excluded else []
    return f"{source.name}: {', '.join(facts)}"
