"""What was said in a session, from a log that also tracks what the model can still see.

When the model's context is compressed or rebuilt, the log gets copies of turns under new ids and is told to remove
the originals. An archive wants the opposite: the originals stay, and the copies are dropped.
"""

from itertools import dropwhile, pairwise

from chronicle.sources.gemini_cli.parts import parts_of, words_in
from chronicle.sources.kit.fields import Record, dig, objects, string

_CANNED_REPLY = "Got it. Thanks for the additional context!"


class Log:
    def __init__(self, records: list[Record]) -> None:
        self.header: Record = {}
        self.turns: dict[str, Record] = {}
        self.summaries: set[str] = set()
        self.taken_back: set[str] = set()
        self._by_words: dict[tuple[str, str], str] = {}
        self._originals: dict[str, str] = {}  # By the id of the copy.
        self._copying = False  # From a summary to the end of the copies after it.
        run: list[Record] = []
        for record in records:
            if "type" in record and "messages" not in record:
                run.append(record)
            else:
                self._add(run, rebuilt=bool(dig(record, "$patch", "removeIds")))
                run = []
                self._obey(record)
        self._add(run)

    def _obey(self, record: Record) -> None:
        if target := string(record, "$rewindTo"):
            target = self._originals.get(target, target)
            self.taken_back.update(dropwhile(lambda turn_id: turn_id != target, self.turns))
        elif isinstance(changes := record.get("$set"), dict):
            self.header |= changes
            snapshot = [turn for turn in objects(changes, "messages") if string(turn, "id") not in self.turns]
            self._add(snapshot, rebuilt=bool(self.turns), snapshot=True)
        elif "$patch" not in record:
            self.header |= record
            self._add(objects(record, "messages"))

    def _add(self, run: list[Record], *, rebuilt: bool = False, snapshot: bool = False) -> None:
        """Take in turns that were written together. `rebuilt` says that they replace earlier ones in the context."""
        for turn, following in pairwise([*run, {}]):
            turn_id, words = string(turn, "id") or f"turn-{len(self.turns)}", _words(turn)
            original = "" if words[1] == _CANNED_REPLY else self._by_words.get(words)
            if turn_id in self.turns:
                self.turns[turn_id] = turn
            elif _is_summary(turn, following):
                self._copying = True
                self.summaries.add(turn_id)
                self.turns[turn_id] = turn
            elif (self._copying and rebuilt) or (
                original is not None and (self._copying or (rebuilt and not snapshot))
            ):
                self._originals[turn_id] = original or ""
            elif turn_id not in self._originals:
                self._copying = False
                self.turns[turn_id], self._by_words[words] = turn, turn_id
        self._copying &= not rebuilt


def _words(turn: Record) -> tuple[str, str]:
    return string(turn, "type"), words_in(parts_of(turn.get("content")))


def _is_summary(turn: Record, following: Record) -> bool:
    kind, text = _words(turn)
    return kind == "user" and (text.startswith("<state_snapshot>") or _words(following)[1] == _CANNED_REPLY)
