"""One module for each part of the site."""

from starlette.routing import BaseRoute

from chronicle.web.views import browse

ROUTES: list[BaseRoute] = [*browse.ROUTES]
