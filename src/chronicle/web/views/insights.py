"""What is drawn from many conversations: the weekly summary, compactions and topics."""

from datetime import timedelta

from starlette.responses import Response
from starlette.routing import Route

from chronicle.insights.compactions import compactions
from chronicle.insights.topics import topic_index
from chronicle.render.week import week_text, weekly_report
from chronicle.web.choices import choices
from chronicle.web.site import Visit, view
from chronicle.web.transcript import SHOWN_CHARS

_COMPACTIONS = 10
_TOPICS = 14


@view
def week(visit: Visit) -> Response:
    report = weekly_report(visit.archive, visit.filters, visit.text("week"))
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
def compacted(visit: Visit) -> Response:
    found, skip = compactions(visit.archive, visit.filters), visit.number("skip")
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
def topics(visit: Visit) -> Response:
    return visit.render("parts/topics.html", topics=topic_index(visit.archive, visit.filters, _TOPICS).topics)


ROUTES = [Route("/week", week), Route("/compactions", compacted), Route("/topics", topics)]
