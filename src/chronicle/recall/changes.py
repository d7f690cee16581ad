"""Finding the conversations behind a commit or a pull request: those that made it, and those that wrote its lines."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from chronicle.activity.git import PULL_REQUEST_URL, Commit, PullRequest, may_make_git_work
from chronicle.archive import bm25
from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.scope import SearchScope
from chronicle.archive.select import in_project
from chronicle.model import ConversationInfo, Folder, message_identity
from chronicle.paths import basename, is_absolute, remote_name
from chronicle.recall.authorship import Authorship, Contribution
from chronicle.recall.context import is_here
from chronicle.recall.file_history import FileHistory, history_of
from chronicle.recall.made import made_by
from chronicle.recall.repository import CLOCK_SLACK_SECONDS, Revision, find_merge, find_revision

_HASH = re.compile(r"(?:https?://\S+/commits?/)?([0-9a-fA-F]{7,40})(?:[/?#]\S*)?")
_HEAD = re.compile(r"HEAD(?:[~^]\d{0,6}){0,9}")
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


class _ChangeTracer:
    def __init__(self, archive: Archive, filters: Filters, limit: int) -> None:
        self._archive, self._filters, self._limit = archive, filters, limit
        self._scope = SearchScope(archive, filters)
        self._checkout = _checkout(archive, filters)

    def commit(self, name: str) -> ChangeBlame:
        revision = find_revision(self._checkout.root, name) if self._checkout else None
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
            and (_has_hash(commit, full_name) or (revision and _was_rewritten_as(commit, revision)))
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
        if self._checkout and _may_be_clone(self._checkout, repository):
            blame.revision = find_merge(self._checkout.root, number)
        return self._with_histories(blame, opened)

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
        if blame.revision and self._checkout:
            authorship = Authorship(self._archive, self._checkout, blame.revision, self._filters)
            contributions, blame.line_count = authorship.contributions(), authorship.line_count
            if not contributions and not makers:
                contributions = authorship.just_before()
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


def _was_rewritten_as(commit: Commit, revision: Revision) -> bool:
    """A rebase or a cherry-pick gives a commit another hash, but keeps its subject and the time of its making."""
    delay = revision.authored - (commit.message.time or 0)
    return commit.subject == revision.subject and -CLOCK_SLACK_SECONDS <= delay <= _MAX_APPROVAL_SECONDS


def _repository(pull_request: PullRequest) -> str:
    url = PULL_REQUEST_URL.match(pull_request.url)
    return url["repository"].lower() if url else ""


def _may_be_clone(checkout: Folder, repository: str) -> bool:
    """Only the names are compared, since a fork has another owner. A clone of a local folder may be of anything."""
    is_unknown = not repository or not checkout.remote or is_absolute(checkout.remote)
    return is_unknown or basename(checkout.remote) == basename(remote_name(repository))
