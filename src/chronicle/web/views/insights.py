"""The pages about many conversations: the weekly report, compaction summaries, topics, notes and statistics."""

from calendar import monthrange
from datetime import date, timedelta

from msgspec import Struct
from starlette.responses import Response
from starlette.routing import Route

from chronicle.api import conversations, insights, notes
from chronicle.api.conversations import Total, source_label
from chronicle.render.report import OUTCOME_LABELS
from chronicle.render.week import week_text
from chronicle.web.site import PageRequest, view
from chronicle.web.templating import day
from chronicle.web.transcript import MAX_MESSAGE_CHARS

_PER_PAGE = 10
_MAX_TOPICS = 14


class Bar(Struct, frozen=True):
    """One bar of a chart, with a link to its conversations."""

    label: str
    total: Total
    link: str


@view
def week_page(request: PageRequest) -> Response:
    report = insights.weekly_report(request.ctx, request.param("week"), filters=request.filters)
    earlier, sunday, later = (report.week.monday + timedelta(days) for days in (-7, 6, 7))
    return request.render(
        "week.html",
        report=report,
        markdown=week_text(report),
        labels=OUTCOME_LABELS,
        sunday=sunday,
        earlier=earlier,
        later=later,
    )


@view
def compactions_page(request: PageRequest) -> Response:
    found = insights.compactions(request.ctx, filters=request.filters, all_projects=True).items
    skip = request.number("skip")
    return request.render(
        "compactions.html",
        compactions=found[skip : skip + _PER_PAGE],
        total=len(found),
        skip=skip,
        per_page=_PER_PAGE,
        max_chars=MAX_MESSAGE_CHARS,
    )


@view
def topics_fragment(request: PageRequest) -> Response:
    index = insights.topics(request.ctx, filters=request.filters, limit=_MAX_TOPICS)
    return request.render("parts/topics.html", topics=index.topics)


@view
def notes_page(request: PageRequest) -> Response:
    skip = request.number("skip")
    found = notes.read(request.ctx, request.filters.project or notes.EVERY_PROJECT, offset=skip, limit=_PER_PAGE)
    return request.render("notes.html", notes=found.notes, total=found.total, skip=skip, per_page=_PER_PAGE)


@view
def statistics_page(request: PageRequest) -> Response:
    totals, menus = conversations.statistics(request.ctx, request.filters), request.menus
    projects = {label: project for project, label in menus.projects.items()}
    charts = {
        "Projects": [
            Bar(total.name, total, request.link("/", project=projects[total.name]) if total.name in projects else "")
            for total in totals.projects
        ],
        "Sources": [
            Bar(source_label(total.name), total, request.link("/", source=total.name)) for total in totals.sources
        ],
        "Machines": [
            Bar(total.name, total, request.link("/", host=total.name)) for total in totals.hosts if menus.hosts
        ],
    }
    activity = [_period_bar(request, total, totals.period) for total in totals.activity]
    return request.render("statistics.html", totals=totals, activity=activity, charts=charts)


def _period_bar(request: PageRequest, total: Total, period: str) -> Bar:
    first = date.fromisoformat(f"{total.name}-01" if period == "month" else total.name)
    days = {"day": 1, "week": 7, "month": monthrange(first.year, first.month)[1]}[period]
    label = f"{first:%b %Y}" if period == "month" else day(first)
    return Bar(label, total, request.link("/", since=str(first), until=str(first + timedelta(days - 1))))


ROUTES = [
    Route("/week", week_page),
    Route("/compactions", compactions_page),
    Route("/topics", topics_fragment),
    Route("/notes", notes_page),
    Route("/statistics", statistics_page),
]
