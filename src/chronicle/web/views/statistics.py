"""Totals and charts. Every bar leads to its conversations."""

from calendar import monthrange
from datetime import date, timedelta

from msgspec import Struct
from starlette.responses import Response
from starlette.routing import Route

from chronicle.archive.statistics import Total, statistics
from chronicle.web.choices import choices
from chronicle.web.site import Visit, view
from chronicle.web.templating import day, source_label


class Bar(Struct, frozen=True):
    label: str
    total: Total
    link: str


@view
def page(visit: Visit) -> Response:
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


def _period_bar(visit: Visit, total: Total, period: str) -> Bar:
    first = date.fromisoformat(f"{total.name}-01" if period == "month" else total.name)
    days = {"day": 1, "week": 7, "month": monthrange(first.year, first.month)[1]}[period]
    label = f"{first:%b %Y}" if period == "month" else day(first)
    return Bar(label, total, visit.link("/", since=str(first), until=str(first + timedelta(days - 1))))


ROUTES = [Route("/statistics", page)]
