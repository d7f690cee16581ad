"""Tags, titles and types on any conversation, and corrections to the text of a saved one."""

import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.database import connect, transaction
from chronicle.archive.write import StoredConversation, load, overwrite
from chronicle.errors import NotFoundError, UsageError
from chronicle.model import AnnotationChange, Annotations, Conversation
from chronicle.saved.edit import editable_file
from chronicle.saved.files import chats_lock
from chronicle.settings import Settings
from chronicle.sources.kit.fields import fields
from chronicle.text.encoding import replace_surrogates, strip_control_chars

_TAG_LETTERS = 64
_TITLE_LETTERS = 300
_NOT_TEXT = ("role", "sender", "author", "timestamp", "created_at", "create_time", "id")


class AnnotationUpdate(Struct, frozen=True, kw_only=True):
    """None leaves a thing as it is. An empty title or type removes the one that was given."""

    add_tags: Sequence[str] = ()
    remove_tags: Sequence[str] = ()
    tags: Sequence[str] | None = None  # Replaces them all.
    title: str | None = None
    type: str | None = None
    message: int | None = None  # The number of the dialogue message that `text` replaces.
    text: str | None = None
    note: str = ""


def annotate(settings: Settings, conversation_id: str, edit: AnnotationUpdate) -> list[AnnotationChange]:
    """Make all of the edit or none of it, and give what changed, unmasked. The caller has resolved the id."""
    if (edit.message is None) != (edit.text is None):
        raise UsageError("To correct a message, give both its number (`message`) and its new `text`.")
    with chats_lock(settings) if edit.text else nullcontext(), connect(settings) as db, transaction(db):
        stored = load(db, conversation_id)
        if stored is None:
            raise NotFoundError(f"No conversation has the id {conversation_id!r}. Use one from a search or list.")
        conversation, old = stored.conversation, stored.conversation.annotations
        new = Annotations(
            title=old.title if edit.title is None else _one_line(edit.title, "title", _TITLE_LETTERS),
            type=old.type if edit.type is None else _one_line(edit.type, "type", _TAG_LETTERS),
            tags=_tags_after(old.tags, edit),
        )
        values = [
            ("tags", ", ".join(old.tags), ", ".join(new.tags)),
            ("title", old.title or conversation.title, new.title or conversation.title),
            ("type", old.type, new.type),
        ]
        if edit.message is not None and edit.text is not None:
            conversation, before = _corrected(settings, stored, edit.message, replace_surrogates(edit.text))
            values.append((f"message {edit.message}", before, replace_surrogates(edit.text)))
        now, note = time.time(), replace_surrogates(edit.note)
        changes = [
            AnnotationChange(now, field, before, after, note) for field, before, after in values if before != after
        ]
        edited = replace(conversation, annotations=replace(new, changes=(*old.changes, *changes)))
        overwrite(db, stored, edited, settings.options.renamed_folders)
    return changes


def _one_line(text: str, what: str, most: int) -> str:
    line = " ".join(strip_control_chars(replace_surrogates(text)).split())
    if len(line) > most:
        raise UsageError(f"The {what} {line[:30]!r}... has {len(line)} characters. Use at most {most}.")
    return line


def _tags(typed: Iterable[str]) -> dict[str, str]:
    """By their folded spelling, since tags that differ only in case are one."""
    tags: dict[str, str] = {}
    for each in typed:
        parts = [_one_line(part.strip().lstrip("#"), "tag", _TAG_LETTERS) for part in each.split(",")]
        if not any(parts):
            raise UsageError(f"{each!r} is no tag. Use a word, such as `billing`.")
        for tag in filter(None, parts):
            tags.setdefault(tag.casefold(), tag)
    return tags


def _tags_after(tags: Sequence[str], edit: AnnotationUpdate) -> tuple[str, ...]:
    added, removed = _tags(edit.add_tags), _tags(edit.remove_tags)
    if edit.tags is not None and (added or removed):
        raise UsageError("Either set all the tags, or add and remove some, not both. Nothing was changed.")
    if both := added.keys() & removed.keys():
        raise UsageError(f"Can't both add and remove {', '.join(sorted(both))}. Nothing was changed.")
    kept = {tag.casefold(): tag for tag in tags} if edit.tags is None else _tags(edit.tags)
    return tuple(kept.get(key, tag) for key, tag in (kept | added).items() if key not in removed)


def _corrected(settings: Settings, stored: StoredConversation, number: int, text: str) -> tuple[Conversation, str]:
    """Rewrites the file. Gives the conversation to store, and the earlier text."""
    conversation = stored.conversation
    dialogue = [each for each in conversation.messages if each.is_dialogue]
    if not text.strip():
        raise UsageError("`text` is empty. To take a message out, the user can run `chronicle prune --match`.")
    if not 1 <= number <= len(dialogue):
        raise UsageError(f"There is no message {number}. Use 1 to {len(dialogue)}.")
    file, old = editable_file(settings, stored), dialogue[number - 1]
    in_file = [each for each in file.messages if each.is_dialogue][number - 1]
    items = list(file.items()) if file.is_plain else []
    places = [place for place, (_, held) in enumerate(items) if [each.key for each in held] == [in_file.key]]
    if places:
        others = {key: value for key, value in fields(items[places[0]][0]).items() if key in _NOT_TEXT}
        file.record["messages"][places[0]] = {"role": old.role} | others | {"content": text}
    else:
        file.set_messages([replace(each, text=text) if each is in_file else each for each in file.messages])
    file.write()
    new = replace(old, text=text, key="" if places else old.key)
    return replace(conversation, messages=[new if each is old else each for each in conversation.messages]), old.text
