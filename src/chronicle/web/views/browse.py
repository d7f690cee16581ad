"""The front page: the newest conversations, or the hits of a search."""

from starlette.responses import Response
from starlette.routing import Route

from chronicle.errors import UsageError
from chronicle.model import ConversationInfo
from chronicle.recall.revisits import mark_revisited
from chronicle.render.search import where_it_looked
from chronicle.search import ranked, scan
from chronicle.search.query import exact_strings
from chronicle.search.spelling import completed
from chronicle.text.dates import local_day
from chronicle.web.site import PageRequest, choices, view

_METHODS = {"": "Best match", "newest": "Newest match", "exact": "Exact text", "pattern": "Regular expression"}
_CHATS = 40
_HITS = 20
_MOST_HITS = 320


@view
def front_page(visit: PageRequest) -> Response:
    try:
        found, status = _found(visit) | {"days": _days(visit)}, 200
    except UsageError as error:
        # The form stays, so that the mistake can be mended in place.
        found, status = {"problem": str(error), "days": ("", "")}, 400
    return visit.render("browse.html", status, choices=choices(visit.archive), methods=_METHODS, **found)


@view
def results(visit: PageRequest) -> Response:
    return visit.render("parts/results.html", **_found(visit))


@view
def older(visit: PageRequest) -> Response:
    return visit.render("parts/chats.html", **_listed(visit))


def _found(visit: PageRequest) -> dict[str, object]:
    found = _searched(visit) if visit.text("q").strip() else _listed(visit)
    return found | {"nothing_yet": where_it_looked(visit.archive)}


def _listed(visit: PageRequest) -> dict[str, object]:
    skip, total = visit.number("skip"), visit.archive.count(visit.filters)
    # The one before tells whether the first day's heading is already on the page.
    before: list[ConversationInfo] = visit.archive.conversations(visit.filters, 1, skip - 1) if skip else []
    return {
        "conversations": visit.archive.conversations(visit.filters, _CHATS, skip),
        "before": next(iter(before), None),
        "total": total,
        "next_skip": skip + _CHATS if skip + _CHATS < total else 0,
    }


def _searched(visit: PageRequest) -> dict[str, object]:
    archive, filters, query, how = visit.archive, visit.filters, visit.text("q"), visit.text("how")
    limit = min(visit.number("n") or _HITS, _MOST_HITS)
    if how == "exact":
        found = scan.keyword(archive, exact_strings(query), filters, limit)
    elif how == "pattern":
        found = scan.grep(archive, [query], (), filters, limit)
    else:
        query = completed(archive, query, filters)
        found = mark_revisited(archive, ranked.search(archive, query, filters, limit, newest=how == "newest"))
    return {"results": found, "query": query, "next_limit": 4 * limit if len(found.hits) == limit < _MOST_HITS else 0}


def _days(visit: PageRequest) -> tuple[str, str]:
    """For the date fields, which can't hold what an address may say, such as `7d`."""
    since, until = visit.filters.since, visit.filters.until
    return local_day(since) if since else "", local_day(until - 1) if until else ""


ROUTES = [Route("/", front_page), Route("/results", results), Route("/older", older)]
