"""What every view shares: one reading of the archive, the request's values, and errors as pages."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, partial, wraps
from urllib.parse import urlencode

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from chronicle.api.background import FRESH_SECONDS, BackgroundSync
from chronicle.api.context import Context
from chronicle.archive.filters import Filters, parse_filters
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import Archive
from chronicle.archive.select import annotated, folders_and_sources
from chronicle.errors import ChronicleError, NotFoundError, UsageError, describe_error
from chronicle.settings import Settings
from chronicle.web.templating import TEMPLATES, source_label

FILTER_NAMES = ("project", "source", "host", "tag", "type", "topic", "since", "until")

_REPEATABLE = ("source", "host", "tag")
_FRAGMENT_FRESH_SECONDS = 60  # Typing and scrolling shouldn't wait for a look at the sources.
_LARGEST_NUMBER = 10**9


class Site(Struct, frozen=True):
    settings: Settings
    viewer: Viewer
    read_only: bool
    sync: BackgroundSync | None


class PageRequest:
    """One request, with the archive open."""

    def __init__(self, request: Request, ctx: Context, archive: Archive, notice: str) -> None:
        self.request = request
        self.ctx = ctx
        self.archive = archive
        self.notice = notice  # Why the archive may be behind.
        self.read_only: bool = request.app.state.site.read_only

    def text(self, name: str) -> str:
        return str(self.request.path_params.get(name) or self.request.query_params.get(name, ""))

    def texts(self, name: str) -> list[str]:
        return [each for each in self.request.query_params.getlist(name) if each]

    def number(self, name: str, default: int = 0) -> int:
        return whole_number(self.text(name)) if self.text(name) else default

    @cached_property
    def filters(self) -> Filters:
        source, host, tag = map(self.texts, _REPEATABLE)
        single = {name: self.text(name) for name in FILTER_NAMES if name not in _REPEATABLE}
        return parse_filters(source=source, host=host, tag=tag, **single)

    @property
    def is_filtered(self) -> bool:
        return any(map(self.texts, FILTER_NAMES))

    def link(self, path: str, **changes: object) -> str:
        """That path, with the query and filters of this request."""
        kept = {name: self.texts(name) for name in ("q", "how", *FILTER_NAMES)}
        query = urlencode({name: value for name, value in (kept | changes).items() if value}, doseq=True)
        return f"{path}?{query}" if query else path

    def render(self, template: str, status: int = 200, /, **context: object) -> Response:
        return HTMLResponse(TEMPLATES.get_template(template).render(visit=self, **context), status)


def view(answer: Callable[[PageRequest], Response]) -> Callable[[Request], Response]:
    """Starlette runs the result in a thread, so a slow page holds up no other."""

    @wraps(answer)
    def endpoint(request: Request) -> Response:
        site: Site = request.app.state.site
        max_age = _FRAGMENT_FRESH_SECONDS if _wants_fragment(request) else FRESH_SECONDS
        try:
            policy = partial(site.sync.refresh, max_age=max_age) if site.sync else None
            ctx = Context(site.settings.reloaded(), site.viewer, policy)
            with ctx.archive() as archive:
                return answer(PageRequest(request, ctx, archive, " ".join(ctx.notes)))
        except (ChronicleError, OSError) as error:
            return failure(request, describe_error(error), status_of(error))

    return endpoint


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit()) or len(text) > 30:
        raise UsageError(f"{text[:30]!r} in the address is not a number. Check the link.")
    return min(int(text), _LARGEST_NUMBER)


def status_of(error: Exception) -> int:
    return 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, UsageError) else 500


def failure(request: Request, message: str, status: int) -> Response:
    template = TEMPLATES.get_template("parts/problem.html" if _wants_fragment(request) else "failure.html")
    return HTMLResponse(template.render(problem=message, status=status), status)


def _wants_fragment(request: Request) -> bool:
    """The page's script asks so for what it will put into the page."""
    return "x-fragment" in request.headers


Options = dict[str, str]
"""Each value for the address, with its label."""


class Choices(Struct, frozen=True):
    projects: Options
    sources: Options
    hosts: Options  # Empty unless there are several.
    tags: Options
    types: Options


def choices(archive: Archive) -> Choices:
    rows = folders_and_sources(archive)
    folders = [folder for folder, _ in rows]
    names = {each.project: each.name for each in folders if each.project}
    uses = Counter(names.values())
    hosts = _plain(each.host or archive.settings.host for each in folders)
    annotations = [conversation.annotations for conversation in annotated(archive)]
    return Choices(
        projects=_in_order({project: name if name and uses[name] == 1 else project for project, name in names.items()}),
        sources=_in_order({source: source_label(source) for _, source in rows}),
        hosts=hosts if len(hosts) > 1 else {},
        tags=_plain(tag for each in annotations for tag in each.tags),
        types=_plain(each.type for each in annotations),
    )


def _plain(names: Iterable[str]) -> Options:
    """The filters ignore letter case, so one spelling of each will do."""
    spellings = {name.casefold(): name for name in names if name}
    return _in_order({name: name for name in spellings.values()})


def _in_order(options: Options) -> Options:
    return dict(sorted(options.items(), key=lambda option: option[1].casefold()))
