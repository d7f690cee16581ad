"""What conversations did to one file, under its present name and its earlier ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from chronicle.activity.edits import FileEdit, read_paths
from chronicle.activity.git import Commit, PullRequest
from chronicle.activity.shell_edits import all_edits, may_write
from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, Message, NumberedMessage, message_identity
from chronicle.paths import basename
from chronicle.recall.authorship import edit_time
from chronicle.recall.context import conclusion_after, requests_before
from chronicle.recall.files import FileName

_MAX_CONVERSATIONS_FOR_A_LINE = 300


class FileHistory(Struct, frozen=True):
    """What one conversation did to a file, or for a commit or pull request."""

    conversation: ConversationInfo
    message: NumberedMessage  # Its last edit, or else its first read or the call that made the commit.
    edits: list[FileEdit]
    requests: list[NumberedMessage]
    conclusion: NumberedMessage | None
    made: Commit | PullRequest | None = None
    line_count: int = 0  # How many of the commit's lines its edits account for.


def history_of(
    archive: Archive, conversation: ConversationInfo, message: NumberedMessage, changes: list[FileEdit]
) -> FileHistory:
    requests = requests_before(archive, conversation, [edit.message for edit in changes] or [message])
    subject = [text for edit in changes for text in (basename(edit.path), *edit.added[:20])]
    conclusion = conclusion_after(archive, conversation, message, subject) if changes else None
    return FileHistory(conversation, message, changes, requests, conclusion)


class FileTracer:
    """Reads the conversations that used one file, in any checkout."""

    def __init__(self, archive: Archive, filters: Filters, names: Sequence[FileName]) -> None:
        self._archive = archive
        self._filters = filters
        self._valid_until = {use.path: name.until for name in reversed(names) for use in name.uses}
        self._names = {basename(path).lower() for path in self._valid_until}
        uses = [use for name in names for use in name.uses]
        conversations = archive.by_row(use.row for use in uses)
        uses = [use for use in uses if (conversations[use.row].started or 0) <= self._valid_until[use.path]]
        changed, used = {use.row for use in uses if use.changed}, {use.row for use in uses}
        self._copied = self._copied_calls(conversations[row] for row in used)
        for fork in (conversations[row] for row in self._copied):
            if not self._edits(fork):
                changed.discard(fork.row)
                if not any(self._reads(fork)):
                    used.remove(fork.row)
        self.writers = [each for each in conversations.values() if each.row in changed]
        # The caller has probably just read the file itself, which is no news to it.
        self.readers = [
            each
            for each in conversations.values()
            if each.row in used - changed and each.external_id != archive.viewer.session
        ]

    def file_histories(self, limit: int) -> tuple[list[FileHistory], int]:
        """Also count the readers, without those found to have only tried."""
        reader_count = len(self.readers)
        histories: dict[object, FileHistory] = {}  # By message, since a copy may be in no thread with its original.
        for conversation in (*self.writers, *self.readers):
            if len(histories) == limit:
                break
            file_edits = self._edits(conversation)
            if message := file_edits[-1].message if file_edits else next(self._reads(conversation), None):
                history = history_of(self._archive, conversation, message, file_edits)
                histories.setdefault(message_identity(conversation, message), history)
            elif conversation in self.readers:
                reader_count -= 1  # Its only use of the file was an edit or a read that failed.
        return list(histories.values()), reader_count

    def edits_until(self, deadline: float) -> list[tuple[ConversationInfo, FileEdit]]:
        """In order of time."""
        writers = [each for each in self.writers if (each.started or 0) <= deadline][:_MAX_CONVERSATIONS_FOR_A_LINE]
        pairs = [(conversation, edit) for conversation in writers for edit in self._edits(conversation)]
        return sorted((pair for pair in pairs if edit_time(*pair) <= deadline), key=lambda pair: edit_time(*pair))

    def is_file(self, path: str, time: float | None = None) -> bool:
        return (time or 0) <= self._valid_until.get(path, -1)

    def _copied_calls(self, conversations: Iterable[ConversationInfo]) -> dict[int, set[int]]:
        """By a fork's row: the positions of the calls on the file that it copied from an earlier conversation."""
        threads, copied = defaultdict(list), defaultdict(set)
        for each in conversations:
            threads[each.thread].append(each)
        for members in (each for each in threads.values() if len(each) > 1):
            made_in: dict[object, int] = {}
            for member in filter(members.__contains__, self._archive.thread_members(members[0])):
                for call in (*self._calls_naming_file(member, True), *self._calls_naming_file(member, False)):
                    if made_in.setdefault(message_identity(member, call), member.row) != member.row:
                        copied[member.row].add(call.position)
        return dict(copied)

    def _own_calls(self, conversation: ConversationInfo, writing: bool) -> Iterator[NumberedMessage]:
        copied = self._copied.get(conversation.row, ())
        return (call for call in self._calls_naming_file(conversation, writing) if call.position not in copied)

    def _edits(self, conversation: ConversationInfo) -> list[FileEdit]:
        calls = self._own_calls(conversation, writing=True)
        return [
            edit for edit in all_edits(calls, conversation.folder.path) if self.is_file(edit.path, edit.message.time)
        ]

    def _reads(self, conversation: ConversationInfo) -> Iterator[NumberedMessage]:
        calls, folder = self._own_calls(conversation, writing=False), conversation.folder.path
        return (call for call in calls if any(self.is_file(path, call.time) for path in read_paths(call, folder)))

    def _calls_naming_file(self, conversation: ConversationInfo, writing: bool) -> Iterator[NumberedMessage]:
        """A quick selection by file name, which saves masking all the other calls."""

        def may_use_file(message: Message) -> bool:
            tool = message.tool
            if message.kind != "tool_call" or tool is None or not self._filters.covers(message.time):
                return False
            paths = " ".join((*tool.writes, tool.command) if writing else tool.reads).lower()
            return any(name in paths for name in self._names) and (not writing or may_write(message))

        return self._archive.messages(conversation, wanted=may_use_file)
