"""Finding the conversations behind a commit or a pull request: those that made it, and those that wrote its lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.git import PULL_REQUEST_URL, Commit, PullRequest, may_make_git_work
from chronicle.archive import bm25
from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import in_project
from chronicle.git import GitUnavailableError
from chronicle.model import ConversationInfo, Folder, message_identity
from chronicle.recall.authorship import Authorship, Contribution
from chronicle.recall.context import is_here
from chronicle.recall.file_history import FileHistory, history_of
from chronicle.recall.made import made_by
from chronicle.recall.repository import (
    CLOCK_SLACK_SECONDS,
    Revision,
    find_merge,
    find_revision,
    hosted_remotes,
    is_readable,
)

_HASH = re.compile(r"(?:https?://\S+/commits?/)?([0-9a-fA-F]{7,40})(?:[/?#]\S*)?")
_HEAD = re.compile(r"HEAD(?:[~^]\d{0,6}){0,9}")
_REVISION = re.compile(r"(?!.*\.\.)\w[\w./~^-]{0,200}")
_PULL_REQUEST_NUMBER = re.compile(r"(?:(?:PR|MR|pull request) *[#!]?|([\w.-]+/[\w.-]+)?[#!])(\d{1,9})", re.IGNORECASE)
_MAX_BLOCKS = 1000
_MAX_ACTIVE = 30
_MAX_APPROVAL_SECONDS = 3600  # Between an agent's call and its running, while the user is asked.

_Maker = tuple[ConversationInfo, Commit | PullRequest]


class ChangeBlame(Struct, kw_only=True):
    target: str  # A hash or a name such as `HEAD`, or `#` and a number.
    is_pull_request: bool = False
    revision: Revision | None = None  # The commit, or the pull request's merge, if the checkout has it.
    line_count: int = 0  # The lines by which that commit can be recognized.
    is_matched: bool = False  # If not, the histories are only of work on its files just before it.
    histories: list[FileHistory] = []
    total: int = 0
    candidates: list[str] = []  # The pull requests with that number, if they are of several repositories.
    has_git: bool = False  # Whether a checkout was there, and Git answered all that it was asked about it.


def blame_change(archive: Archive, target: str, filters: Filters, limit: int) -> ChangeBlame | None:
    """None unless the target is written as a commit or a pull request."""
    tracer = _ChangeTracer(archive, filters, limit)
    if url := PULL_REQUEST_URL.match(target):
        return tracer.pull_request(int(url["number"]), url["repository"].lower())
    if number := _PULL_REQUEST_NUMBER.fullmatch(target):
        return tracer.pull_request(int(number[2]), (number[1] or "").lower())
    if commit_hash := _HASH.fullmatch(target):
        return tracer.commit(commit_hash[1].lower())
    return tracer.commit(target) if _HEAD.fullmatch(target) else None


def blame_revision(archive: Archive, name: str, filters: Filters, limit: int) -> ChangeBlame | None:
    """None unless Git knows the name, which may be a branch, a tag or a short hash."""
    blame = _ChangeTracer(archive, filters, limit).commit(name) if _REVISION.fullmatch(name) else None
    return blame if blame and blame.revision else None


class _ChangeTracer:
    def __init__(self, archive: Archive, filters: Filters, limit: int) -> None:
        self._archive, self._filters, self._limit = archive, filters, limit
        self._scope = SearchScope(archive, filters)
        checkout = _checkout(archive, filters)
        self._checkout = checkout if checkout and is_readable(checkout.root) else None

    def commit(self, name: str) -> ChangeBlame:
        revision = self._find_revision(name)
        full_name = revision.hash if revision else name
        candidates = self._printing([full_name[:7]], prefix=True) if _HASH.fullmatch(full_name) else []
        if revision and self._checkout:
            period = replace(self._filters, since=revision.authored - _MAX_APPROVAL_SECONDS)
            period = replace(period, until=revision.authored + CLOCK_SLACK_SECONDS)
            project = in_project(self._archive, self._checkout.project) & self._scope.conversations
            candidates += self._archive.conversations(period, _MAX_ACTIVE, also=project)
        makers = [
            (conversation, commit)
            for conversation, commit in self._made_by(candidates)
            if isinstance(commit, Commit)
            and (_has_hash(commit, full_name) or (revision and self._was_rewritten_as(commit, revision)))
        ]
        return self._with_histories(ChangeBlame(target=name, revision=revision), makers)

    def pull_request(self, number: int, repository: str) -> ChangeBlame:
        """`repository` is empty for the viewer's own."""
        candidates = [each for word in ("pull", "merge") for each in self._printing([word, str(number)])]
        opened = [
            (conversation, each)
            for conversation, each in self._made_by(candidates)
            if isinstance(each, PullRequest)
            and each.number == number
            and f"/{_repository(each)}".endswith(f"/{repository}" if repository else "")
        ]
        if not repository and self._archive.here.main and not self._filters.project:
            opened = [each for each in opened if is_here(self._archive, each[0])]
        blame = ChangeBlame(target=f"#{number}", is_pull_request=True)
        if len(urls := sorted({each.url for _, each in opened})) > 1:
            return replace(blame, candidates=urls)
        with self._asking_git():
            if (checkout := self._checkout) and (
                any(conversation.folder.project == checkout.project for conversation, _ in opened)
                or _may_be_clone(checkout, repository)
            ):
                blame.revision = find_merge(checkout.root, number)
        return self._with_histories(blame, opened)

    @contextmanager
    def _asking_git(self) -> Iterator[None]:
        """If Git doesn't answer, go on as if there were no checkout."""
        try:
            yield
        except GitUnavailableError:
            self._checkout = None

    def _find_revision(self, name: str) -> Revision | None:
        with self._asking_git():
            if self._checkout:
                return find_revision(self._checkout.root, name)
        return None

    def _was_rewritten_as(self, commit: Commit, revision: Revision) -> bool:
        """A rebase or a cherry-pick gives a commit another hash, but keeps its subject and its author's time."""
        called = (commit.message.time or 0) - CLOCK_SLACK_SECONDS
        if commit.subject != revision.subject or called > max(revision.authored, revision.committed):
            return False
        if commit.hash and (original := self._find_revision(commit.hash)):
            return original.authored == revision.authored and original.committed <= revision.committed
        return called <= revision.authored <= (commit.finished or commit.message.time or 0) + CLOCK_SLACK_SECONDS

    def _printing(self, words: list[str], prefix: bool = False) -> list[ConversationInfo]:
        """The conversations that have the words in tool output, near a call that may have made something."""
        blocks = bm25.tool_output_blocks(self._scope, words, _MAX_BLOCKS, prefix=prefix)
        rows = {row for row, block in blocks if any(self._archive.block_messages(block, wanted=may_make_git_work))}
        return list(self._archive.by_row(rows).values())

    def _made_by(self, conversations: Iterable[ConversationInfo]) -> Iterator[_Maker]:
        for conversation in {each.row: each for each in conversations}.values():
            work = made_by(self._archive, conversation)
            made: list[Commit | PullRequest] = [*work.commits, *work.pull_requests]
            yield from ((conversation, each) for each in made if self._filters.covers(each.message.time))

    def _with_histories(self, blame: ChangeBlame, makers: Sequence[_Maker]) -> ChangeBlame:
        """The conversation that made it comes first, and then the others by how much of it they wrote."""
        contributions: list[Contribution] = []
        with self._asking_git():
            if blame.revision and self._checkout:
                authorship = Authorship(self._archive, self._checkout, blame.revision, self._filters)
                contributions, blame.line_count = authorship.contributions(), authorship.line_count
                if not contributions and not makers:
                    contributions = authorship.just_before()
        blame.has_git = self._checkout is not None
        written = {each.conversation.row: each for each in contributions}
        # A fork repeats its parent's calls. Keep the one that the edits were credited to.
        makers = sorted(makers, key=lambda each: each[0].row in written)
        distinct = {message_identity(each[0], each[1].message): each for each in makers}.values()
        made = {conversation.row: each for conversation, each in distinct}
        found = {each.row: written.get(each.row, Contribution(each)) for each, _ in distinct} | written
        blame.total, blame.is_matched = len(found), bool(made) or any(each.line_count for each in contributions)
        for row, each in list(found.items())[: self._limit]:
            message = made[row].message if row in made else each.edits[-1].message
            history = history_of(self._archive, each.conversation, message, each.edits)
            blame.histories.append(replace(history, made=made.get(row), line_count=each.line_count))
        return blame


def _checkout(archive: Archive, filters: Filters) -> Folder | None:
    """The repository to ask: the viewer's own, or that of the project's newest conversation on this machine."""
    if not archive.viewer.folder or archive.settings.demo:
        return None
    if not filters.project:
        return archive.here if archive.here.main else None
    folders = [each.folder for each in archive.conversations(filters, _MAX_ACTIVE) if not each.folder.host]
    if archive.here.main and archive.here.project in {folder.project for folder in folders}:
        return archive.here
    return next((replace(folder, worktree=folder.main) for folder in folders if folder.main), None)


def _has_hash(commit: Commit, name: str) -> bool:
    return any(each and (each.startswith(name) or name.startswith(each)) for each in (commit.hash, *commit.amended))


def _repository(pull_request: PullRequest) -> str:
    url = PULL_REQUEST_URL.match(pull_request.url)
    return url["repository"].lower() if url else ""


def _may_be_clone(checkout: Folder, repository: str) -> bool:
    """`repository` may lack its host. A clone of a local folder may be of anything."""
    remotes = hosted_remotes(checkout.root) if repository else set()
    # A host without a dot is an alias in the SSH settings.
    aliased = {f"/{path}" for host, _, path in (each.partition("/") for each in remotes) if "." not in host}
    is_remote = any(f"/{each}".endswith(f"/{repository}") for each in remotes)
    return not remotes or is_remote or f"/{repository}".endswith(tuple(aliased))
