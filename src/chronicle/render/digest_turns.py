"""The account of a digest's turns. Each that matters gets a line before any gets more."""

from collections.abc import Sequence

from chronicle.handoff.turns import DigestTurn, TurnActions
from chronicle.render.digest_quoting import Quoter, closing
from chronicle.render.fitting import path_list
from chronicle.render.text import pluralize
from chronicle.text.encoding import byte_size
from chronicle.text.excerpts import GAP

_SIZES = (110, 200, 320, 480, 700, 1000, *range(1400, 6000, 400))  # Of a reply, at each level of detail.
_MIN_REQUEST_BYTES = 240
_LIST_BYTES = 800
_RECENT_TURNS = 2
_GAP_BYTES = len("(100 turns left out)\n")


class TurnAccount:
    def __init__(self, turns: Sequence[DigestTurn], quoter: Quoter) -> None:
        self._turns, self._quoter = turns, quoter
        self._texts: dict[tuple[int, int], str] = {}

    def render(self, budget: int) -> str:
        latest = list(reversed(range(len(self._turns))))
        main = sorted(
            (at for at in latest if self._turns[at].rank is not None), key=lambda at: self._turns[at].rank or 0
        )
        first = list(dict.fromkeys(latest[:_RECENT_TURNS] + main))
        shown: dict[int, str] = {}

        def show(at: int, level: int) -> bool:
            tried = shown | {at: self._text(at, level)}
            gaps = sum(each > 0 and each - 1 not in tried for each in tried) + (latest[0] not in tried)
            if fits := sum(byte_size(text) + 1 for text in tried.values()) + gaps * _GAP_BYTES <= budget:
                shown.update(tried)
            return fits

        for level in (0, 1):
            for at in first:
                show(at, level)
        # The others stop at the first that doesn't fit, so that none is shown without what overruled it.
        for at in latest:
            if at not in shown and not show(at, 1):
                break
        for level in range(2, len(_SIZES) + 1):
            for at in sorted(shown, key=lambda at: (at not in first, -at)):
                show(at, min(level - (at not in first), len(_SIZES) - 1))
        lines = []
        for before, at in zip([-1, *sorted(shown)], [*sorted(shown), len(latest)], strict=True):
            lines += [f"({pluralize(at - before - 1, 'turn')} left out)"] if shown and at - before > 1 else []
            lines.append(shown.get(at, ""))
        return "\n".join(filter(None, lines))

    def _text(self, at: int, level: int) -> str:
        if (at, level) not in self._texts:
            self._texts[at, level] = "\n".join(filter(None, self._lines(self._turns[at], level)))
        return self._texts[at, level]

    def _lines(self, turn: DigestTurn, level: int) -> list[str]:
        quoter, size = self._quoter, _SIZES[level]
        limit = max(_MIN_REQUEST_BYTES * (1 + (turn.is_goal and level > 0)), size * 2 // 3)
        request = "" if turn.is_quoted else quoter.quote(turn.request, limit, 4 * limit)
        if turn.request and not request:
            request = quoter.speaker(turn.request) + ("(quoted above)" if turn.is_quoted else GAP)
        limit = max(size, _LIST_BYTES) if turn.outcome and turn.outcome.is_list and level else size
        outcome = quoter.quote(turn.outcome, limit, max(3 * limit, _LIST_BYTES))
        if level == 0 and outcome and turn.rank is not None and not turn.is_goal:
            return [outcome]
        if turn.is_choice_next and turn.outcome and not turn.outcome.is_list:
            end = closing(turn.outcome.message.text) if outcome else ""
            first, *others = outcome.split("\n")
            lines = [first, *(line for line in others if line.removesuffix(GAP).rstrip() not in end)]
            outcome = "\n".join([*lines, end]) if end and end.partition("\n")[0] not in first else outcome
        plan = quoter.quote(turn.actions.plan, size, 3 * size) if turn.actions else ""
        rest = [outcome, plan, actions_line(turn.actions)]
        return [request, *rest] if any(rest) or not turn.is_quoted else []


def actions_line(actions: TurnActions | None) -> str:
    if actions is None:
        return ""
    done = [
        actions.files and f"edited {path_list(actions.files, 140)}",
        {"ok": "ran tests, which passed", "failed": "ran tests, which failed"}.get(actions.tests),
        actions.commits and f"committed {path_list(actions.commits, 60)}",
    ]
    said = "; ".join(each for each in done if each)
    return said and f"That turn {said}{'' if actions.has_reply else '; it has no closing reply'}."
