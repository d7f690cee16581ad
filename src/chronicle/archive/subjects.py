"""Which conversations are about a phrase, as opposed to mentioning it. No message is read: the index has enough."""

from functools import cached_property

from msgspec import Struct

from chronicle.archive.database import Database
from chronicle.archive.passages import PassageKind
from chronicle.text.words import terms

# How many of a conversation's dialogue passages must have the phrase.
_MIN_PASSAGES = 2
_MIN_SHARE = 0.6
_MIN_SHARE_IF_NAMED = 0.25  # If its title or branch has the phrase too.


class Mentions(Struct, frozen=True):
    """Conversations by row number. They include private ones, so use them only together with `Archive.where`."""

    anywhere: set[int]  # Those with the phrase in their title or dialogue.
    named: set[int]  # Those whose title or branch has it, and whose dialogue bears that out.
    frequent: set[int]  # The others whose dialogue keeps returning to it.


class Subjects:
    """A conversation is about a phrase if its dialogue keeps returning to it. A title or branch name lowers the bar."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._mentions: dict[str, Mentions] = {}

    def about(self, phrase: str) -> set[int]:
        """The rows of the conversations that are about the phrase, including private ones."""
        mentions = self.mentions(phrase)
        # An agent may repeat a word from a log that the user pasted once and never took up.
        said_by_user = self._matches(f'user : "{_stems(phrase)}"') if mentions.frequent else []
        taken_up = (row for row, count, _ in said_by_user if count >= min(_MIN_PASSAGES, self._lengths[row]))
        return mentions.named | mentions.frequent.intersection(taken_up)

    def mentions(self, phrase: str) -> Mentions:
        stems = _stems(phrase)
        if stems not in self._mentions:
            self._mentions[stems] = self._look_up(stems)
        return self._mentions[stems]

    def count_passages(self, phrase: str) -> int:
        """How many passages of any kind have the phrase. Far cheaper than `mentions`."""
        query = "SELECT count(*) FROM passage_index WHERE passage_index MATCH ?"
        return int(self._db.execute(query, (f'"{_stems(phrase)}"',)).fetchone()[0])

    def _look_up(self, stems: str) -> Mentions:
        # Two words are repeated together less often than one.
        min_named_share = _MIN_SHARE_IF_NAMED / (2 if " " in stems else 1)
        found = Mentions(set(), set(), set())
        for row, passages, in_given_title in self._matches(f'"{stems}"'):
            length = self._lengths.get(row, 1)
            found.anywhere.add(row)
            if in_given_title or (passages >= min_named_share * length and self._is_named(row, stems)):
                found.named.add(row)
            elif passages >= _MIN_SHARE * length and passages >= min(_MIN_PASSAGES, length):
                found.frequent.add(row)
        return found

    def _matches(self, match: str) -> list[tuple[int, int, bool]]:
        """For each conversation: how many passages of its dialogue match, and whether its given title does."""
        query = """SELECT p.conversation, sum(p.kind = :dialogue), max(p.kind = :title)
                   FROM passage_index CROSS JOIN passages p ON p.id = passage_index.rowid
                   WHERE passage_index MATCH :match AND p.kind IN (:dialogue, :title) GROUP BY p.conversation"""
        values = {"match": match, "dialogue": PassageKind.DIALOGUE.value, "title": PassageKind.TITLE.value}
        return self._db.execute(query, values).fetchall()

    def _is_named(self, row: int, stems: str) -> bool:
        """Whether a conversation's title or branch has the phrase."""
        # Stemming is slow, and leaves the start of a word as it is.
        start = stems.partition(" ")[0][:-2] if stems.isascii() else ""
        return any(f" {stems} " in f" {_stems(name)} " for name in self._names[row] if start in name.lower())

    @cached_property
    def _names(self) -> dict[int, tuple[str, str]]:
        return {
            row: (title, branch)
            for row, title, branch in self._db.execute("SELECT row, title, branch FROM conversations")
        }

    @cached_property
    def _lengths(self) -> dict[int, int]:
        """How many passages each conversation's dialogue has."""
        query = "SELECT conversation, count(*) FROM passages WHERE kind = ? GROUP BY conversation"
        return dict(self._db.execute(query, (PassageKind.DIALOGUE.value,)))


def _stems(text: str) -> str:
    return " ".join(terms(text))
