"""What is drawn from many conversations: the weekly summary, compactions and topics."""

from calendar import monthrange
from datetime import date, timedelta

from msgspec import Struct
from starlette.responses import Response
from starlette.routing import Route

from chronicle.api import insights
from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.statistics import Total, statistics
from chronicle.model import ConversationInfo
from chronicle.notes.store import drawn_from, notes
from chronicle.render.week import week_text
from chronicle.web.site import PageRequest, choices, view
from chronicle.web.templating import day, source_label
from chronicle.web.transcript import SHOWN_CHARS

_COMPACTIONS = 10
_TOPICS = 14


@view
def week(visit: PageRequest) -> Response:
    report = insights.weekly_report(visit.ctx, visit.text("week"), filters=visit.filters)
    earlier, sunday, later = (report.week.monday + timedelta(days) for days in (-7, 6, 7))
    return visit.render(
        "week.html",
        report=report,
        markdown=week_text(report),
        sunday=sunday,
        earlier=earlier,
        later=later,
        choices=choices(visit.archive),
    )


@view
def compacted(visit: PageRequest) -> Response:
    found = insights.compactions(visit.ctx, filters=visit.filters, all_projects=True).items
    skip = visit.number("skip")
    return visit.render(
        "compactions.html",
        compactions=found[skip : skip + _COMPACTIONS],
        total=len(found),
        skip=skip,
        at_once=_COMPACTIONS,
        shown_chars=SHOWN_CHARS,
        choices=choices(visit.archive),
    )


@view
def topics(visit: PageRequest) -> Response:
    return visit.render(
        "parts/topics.html", topics=insights.topics(visit.ctx, filters=visit.filters, limit=_TOPICS).topics
    )


_AT_ONCE = 10


class Note(Struct, frozen=True):
    conversation: ConversationInfo
    text: str
    origin: ConversationInfo | None  # The conversation that it was drawn from.


@view
def page(visit: PageRequest) -> Response:
    archive, skip = visit.archive, visit.number("skip")
    found = notes(archive, visit.filters.project)
    shown = [
        Note(each, archive.dialogue(each)[0].text, origin_of(archive, each)) for each in found[skip : skip + _AT_ONCE]
    ]
    return visit.render(
        "notes.html", notes=shown, total=len(found), skip=skip, at_once=_AT_ONCE, choices=choices(archive)
    )


def origin_of(archive: Archive, note: ConversationInfo) -> ConversationInfo | None:
    return next(iter(archive.conversations(Filters(ids=(drawn_from(note),)))), None)


class Bar(Struct, frozen=True):
    label: str
    total: Total
    link: str


@view
def statistics_page(visit: PageRequest) -> Response:
    totals, offered = statistics(visit.archive, visit.filters), choices(visit.archive)
    projects = {label: project for project, label in offered.projects.items()}
    charts = {
        "Projects": [
            Bar(each.name, each, visit.link("/", project=projects[each.name]) if each.name in projects else "")
            for each in totals.projects
        ],
        "Sources": [Bar(source_label(each.name), each, visit.link("/", source=each.name)) for each in totals.sources],
        "Machines": [Bar(each.name, each, visit.link("/", host=each.name)) for each in totals.hosts if offered.hosts],
    }
    activity = [_period_bar(visit, each, totals.period) for each in totals.activity]
    return visit.render("statistics.html", totals=totals, activity=activity, charts=charts, choices=offered)


def _period_bar(visit: PageRequest, total: Total, period: str) -> Bar:
    first = date.fromisoformat(f"{total.name}-01" if period == "month" else total.name)
    days = {"day": 1, "week": 7, "month": monthrange(first.year, first.month)[1]}[period]
    label = f"{first:%b %Y}" if period == "month" else day(first)
    return Bar(label, total, visit.link("/", since=str(first), until=str(first + timedelta(days - 1))))


ROUTES = [
    Route("/week", week),
    Route("/compactions", compacted),
    Route("/topics", topics),
    Route("/notes", page),
    Route("/statistics", statistics_page),
]
