"""What the picker of `chronicle resume` lists and previews."""

from collections.abc import Sequence

from msgspec import Struct

from chronicle.api.context import NO_FILTERS, Context, Filters
from chronicle.archive.conditions import REAL_CONVERSATION
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.search import ranked, spelling
from chronicle.search.results import Highlighter, Hit, Quote
from chronicle.text.words import terms, words

_MAX_HITS = 30
_MAX_TURN_MESSAGES = 200  # How far back the last prompt is looked for.


class Choice(Struct, frozen=True):
    conversation: ConversationInfo
    is_here: bool  # It belongs to the viewer's project.
    match: Quote | None = None


class Choices(Struct, frozen=True):
    choices: list[Choice]
    highlighter: Highlighter = Highlighter()
    notes: list[str] = []


def all_choices(ctx: Context) -> list[Choice]:
    """This project's conversations, then the others. In each, the newest are first and scripted runs are last."""
    with ctx.archive() as archive:
        here = archive.here

        def is_here(each: ConversationInfo) -> bool:
            # Outside a repository, the folders below this one count, as they do for `latest`.
            is_below = not here.main and not each.folder.host and each.folder.is_under(here.root)
            return bool(here.project) and (each.folder.project == here.project or is_below)

        choices = [Choice(each, is_here(each)) for each in archive.conversations(also=REAL_CONVERSATION)]
    return sorted(choices, key=lambda choice: (not choice.is_here, choice.conversation.scripted))


def matching_choices(ctx: Context, choices: Sequence[Choice], typed: str) -> Choices:
    """Search among the choices. The last word may be unfinished."""
    by_id = {choice.conversation.id: choice for choice in choices}
    here = tuple(choice.conversation.id for choice in choices if choice.is_here)
    with ctx.archive() as archive:
        query = spelling.complete_last_word(archive, typed, NO_FILTERS, extend_rare=True)
        results = ranked.search(archive, query, NO_FILTERS, _MAX_HITS)
        hits = results.hits
        if len(hits) == _MAX_HITS and 0 < len(here) < len(choices):  # Other projects may have crowded this one out.
            hits = hits + ranked.search(archive, query, Filters(ids=here), _MAX_HITS).hits
    hits = [hit for hit in hits if hit.conversation.id in by_id]

    def words_found(hit: Hit) -> int:
        return len(results.highlighter.terms.intersection(terms(f"{hit.conversation.title} {hit.match.text}")))

    # A conversation of this project goes first, unless the best hit has more of the query's words.
    needed = words_found(hits[0]) if hits else 0
    found: dict[str, Choice] = {}
    for hit in sorted(hits, key=lambda hit: not (by_id[hit.conversation.id].is_here and words_found(hit) >= needed)):
        found.setdefault(hit.conversation.id, Choice(hit.conversation, by_id[hit.conversation.id].is_here, hit.match))
    # The index completes a word in only one way, and not before its third letter.
    wanted = words(typed)
    named = [choice for choice in choices if _is_named_by(choice.conversation, typed.strip(), wanted)]
    more = [choice for choice in named if choice.conversation.id not in found]
    return Choices([*found.values(), *more], results.highlighter, [] if more else results.notes)


def preview(ctx: Context, choice: Choice) -> list[NumberedMessage]:
    """The matching message between its neighbours in the dialogue, or else the last prompt and the last message."""
    conversation = choice.conversation
    with ctx.archive() as archive:
        if choice.match:
            match = choice.match.message
            around = archive.dialogue(conversation, match.turn - match.is_dialogue, match.turn + 1)
            others = (message for message in around if message.position != match.position)
            return sorted([match, *others], key=lambda message: message.position)
        ending = archive.dialogue(conversation, conversation.message_count - _MAX_TURN_MESSAGES)
        earlier = [message for message in ending if message.role != ending[-1].role]
        return earlier[-1:] + ending[-1:]


def _is_named_by(conversation: ConversationInfo, typed: str, wanted: Sequence[str]) -> bool:
    """Whether its id starts with the text, or each typed word starts a word of its title or project."""
    if len(typed) >= 4 and (conversation.id.startswith(typed) or conversation.external_id.startswith(typed)):
        return True
    names = words(f"{conversation.title} {conversation.folder.name}")
    return bool(wanted) and all(any(name.startswith(word) for name in names) for word in wanted)
