"""One module for each part of the site."""

from starlette.routing import BaseRoute

from chronicle.web.views import browse, conversation, editing, exporting, insights, notes, statistics

ROUTES: list[BaseRoute] = [
    route for part in (browse, conversation, editing, exporting, insights, notes, statistics) for route in part.ROUTES
]
