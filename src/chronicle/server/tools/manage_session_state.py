from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from chronicle.archive.filters import parse_filters
from chronicle.archive.naming import part_dialogue, resolve, resolve_part
from chronicle.archive.reading import Archive
from chronicle.errors import NotFoundError
from chronicle.model import ConversationInfo
from chronicle.render.conversation import annotations_text
from chronicle.render.text import (
    SEARCH_BYTES,
    conversation_line,
    escape_history,
    pluralize,
    quote_history,
    truncate_bytes,
)
from chronicle.server.arguments import doc
from chronicle.server.tool import Call, ToolSpec, bounded_json, missing_argument
from chronicle.sources.saved import config
from chronicle.text.masking import mask

if TYPE_CHECKING:
    from chronicle.saved.save import SavedChat

_Messages = list[dict[str, Any] | str] | None
_SAFE_PREFIX = 6  # Of an id. A shorter name, such as "bad", may be the start of one by chance.
_OUTCOMES = {
    "written": "",
    "replaced": " The messages that it replaces stay searchable.",
    "kept": " It had all of these messages already, so it is unchanged.",
    "beside": " Another chat has that name and is unchanged.",
}

# What `trigger_auto_save` reports, by working folder. The chat itself is on disk already.
_registered: dict[str, "SavedChat"] = {}


class Arguments(Struct, kw_only=True):
    action: Annotated[
        Literal[
            "save",
            "register_auto_save",
            "trigger_auto_save",
            "watch_folder",
            "merge",
            "export_markdown",
            "delete",
            "update",
        ],
        doc("save and register_auto_save write at once. merge appends. update tags, retitles or corrects."),
    ]
    conversation_name: Annotated[str, doc("Name to save under.")] = ""
    messages: Annotated[_Messages, doc("The whole chat, as {role, content}.")] = None
    force_save: Annotated[bool, doc("Never needed: short chats are saved too.")] = False
    file_name: Annotated[str, doc("Id, title or file name of the chat to act on.")] = ""
    confirm: Annotated[bool, doc("Must be true to delete.")] = False
    new_messages: Annotated[_Messages, doc("For merge.")] = None
    client: Annotated[str, doc("Folder label of saved chats.")] = "default"
    add_tags: Annotated[list[str], doc("Tags to add.")] = []
    remove_tags: Annotated[list[str], doc("Tags to remove.")] = []
    tags: Annotated[list[str] | None, doc("Replaces all tags.")] = None
    title: Annotated[str | None, doc("New title.")] = None
    type: Annotated[str | None, doc("Such as bug or design.")] = None
    message: Annotated[int | None, doc("Number of a saved chat's message to correct.")] = None
    text: Annotated[str | None, doc("Its new text; the old is kept.")] = None
    note: Annotated[str, doc("Reason for the update.")] = ""


def run(call: Call, args: Arguments) -> str:
    call.notes += [f"{each.path}: {each.reason}"[:300] for each in config.load(call.settings.base).problems[:3]]
    return _ACTIONS[args.action](call, args)


def _save(call: Call, args: Arguments) -> str:
    from chronicle.saved.save import save

    name = args.conversation_name or args.file_name
    if not name.strip():
        raise missing_argument("conversation_name", args.action)
    if args.messages is None:
        raise missing_argument("messages", args.action, "a list of {role, content}")
    saved = save(call.settings, call.viewer, name, args.messages, args.client)
    is_short = len(args.messages) < config.load(call.settings.base).auto_save_message_threshold
    _registered.pop(call.viewer.folder, None)
    if args.action == "register_auto_save" or (args.action == "save" and is_short and not args.force_save):
        _registered[call.viewer.folder] = saved
    return f"Saved {_described(saved)}.{_OUTCOMES[saved.outcome]}"


def _trigger(call: Call, args: Arguments) -> str:
    if args.messages and args.conversation_name:
        return _save(call, args)
    saved = _registered.pop(call.viewer.folder, None)
    if saved and saved.path.exists():
        return f"Saved {_described(saved)}."
    return "No session is pending. Whatever was registered is on disk already."


def _merge(call: Call, args: Arguments) -> str:
    from chronicle.saved.save import merge

    name, items = _name(args), args.new_messages or args.messages
    if not items:
        raise missing_argument("new_messages", "merge", "a list of {role, content}")
    saved, added = merge(call.settings, call.viewer, name, items, args.client)
    skipped = f" Skipped {len(items) - added} that it had already, or that are empty." if added < len(items) else ""
    return f"Merged {pluralize(added, 'new message')} into {_described(saved)}.{skipped}"


def _watch(call: Call, args: Arguments) -> str:
    from chronicle.saved.folder import watch

    return bounded_json(asdict(watch(call.settings, call.viewer, args.client)))


def _export(call: Call, args: Arguments) -> str:
    from chronicle.render.conversation import conversation_markdown
    from chronicle.saved.folder import export_markdown

    with _chosen(call, args) as (archive, conversation):
        path = export_markdown(
            archive, conversation, conversation_markdown(conversation, archive.dialogue(conversation))
        )
    return f"Exported {pluralize(conversation.message_count, 'message')} to {path}."


def _delete(call: Call, args: Arguments) -> str:
    from chronicle.maintenance.prune import delete
    from chronicle.notes.store import remove_notes

    with _chosen(call, args) as (_, conversation):
        described = escape_history(
            f"{mask(_name(args))[:100]} ({conversation_line(conversation)}; {pluralize(conversation.message_count, 'message')})"
        )
    if not args.confirm:
        return f"Not deleted. To delete {described} for good, repeat the call with confirm=true."
    remove_notes(call.settings, [conversation.id])
    delete(call.settings, conversation.id)
    return f"Deleted {described}. No sync will bring it back."


def _update(call: Call, args: Arguments) -> str:
    from chronicle.saved.annotating import AnnotationUpdate, annotate

    edit = AnnotationUpdate(**{name: getattr(args, name) for name in AnnotationUpdate.__struct_fields__})
    if edit == AnnotationUpdate(add_tags=[], remove_tags=[], note=args.note):
        raise missing_argument("add_tags", "update", "or remove_tags, tags, title, type, or message with text")
    with _chosen(call, args) as (_, conversation):
        known = len(conversation.annotations.changes)
    changes = annotate(call.settings, conversation.id, edit)
    with call.archive() as archive:
        conversation = resolve(archive, conversation.id)
    text = truncate_bytes(annotations_text(conversation, conversation.annotations.changes[known:]), SEARCH_BYTES)
    return f"{'Updated' if changes else 'Already so'}:\n{quote_history(text)}"


def _name(args: Arguments) -> str:
    if name := (args.file_name or args.conversation_name).strip():
        return name
    raise missing_argument("file_name", args.action, "the chat's id, title or file name")


@contextmanager
def _chosen(call: Call, args: Arguments) -> Iterator[tuple[Archive, ConversationInfo]]:
    from chronicle.saved.files import client_folder, label_of
    from chronicle.saved.save import named

    name = _name(args)
    with call.archive("current") as archive:
        conversation = named(archive, name, label_of(call.settings, client_folder(call.settings, args.client)))
        if conversation is None:
            conversation, part = resolve_part(archive, name, parse_filters(client=args.client))
            if part is not None:
                part_dialogue(archive, conversation, part)  # Else the name is that of another chat, which is gone.
            if len(name) < _SAFE_PREFIX and name.casefold() != conversation.title.casefold():
                raise NotFoundError(
                    f"No conversation is named {name!r}. If you mean {conversation.id}, give that whole id."
                )
        yield archive, conversation


def _described(saved: "SavedChat") -> str:
    known_as = f" (id {saved.id})" if saved.id else ""
    return f"{mask(saved.path.name)}{known_as}, {pluralize(saved.message_count, 'message')}"


_ACTIONS = {
    "save": _save,
    "register_auto_save": _save,
    "trigger_auto_save": _trigger,
    "watch_folder": _watch,
    "merge": _merge,
    "export_markdown": _export,
    "delete": _delete,
    "update": _update,
}

TOOL = ToolSpec(
    name="manage_session_state",
    title="Save, tag or delete a conversation",
    description=(
        "Save this chat if your app keeps no history on this machine (coding agents' is archived by itself), "
        "or tag, export or delete any chat."
    ),
    arguments=Arguments,
    run=run,
    destructive=True,
)
