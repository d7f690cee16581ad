"""One module for each part of the site."""

from starlette.routing import BaseRoute

from chronicle.web.views import browse, conversation, insights

ROUTES: list[BaseRoute] = [*browse.ROUTES, *conversation.ROUTES, *insights.ROUTES]
