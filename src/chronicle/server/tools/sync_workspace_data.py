import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Struct

from chronicle.errors import UnreadableError, UsageError
from chronicle.render.text import escape_history, pluralize
from chronicle.server.arguments import doc
from chronicle.server.tool import Call, ToolSpec, bounded_json, missing_argument
from chronicle.sources.saved import config
from chronicle.text.masking import mask

if TYPE_CHECKING:
    from chronicle.saved.imports import Arrival


class Arguments(Struct, kw_only=True):
    source_type: Annotated[
        Literal["agent_transcripts", "cursor_agent_transcripts", "local_path", "raw_content"],
        doc("raw_content: the chat itself. local_path: a file, folder or zip. Others: a folder of transcripts."),
    ]
    payload: Annotated[Any, doc("JSON or Markdown for raw_content, else a path.")] = None
    title: Annotated[str, doc("Title for a single chat.")] = ""
    source_dir: Annotated[str, doc("The transcripts' folder.")] = ""
    limit: Annotated[int, doc("Newest transcripts to read.", ge=1)] = 50
    client: Annotated[str, doc("Label to file them under.")] = "default"


def run(call: Call, args: Arguments) -> str:
    from chronicle.saved import imports

    if args.source_type.endswith("transcripts"):
        return _sync_folder(call, args)
    if args.source_type == "raw_content":
        if not args.payload:
            raise missing_argument("payload", "raw_content", "a list of messages, an export's JSON, or Markdown")
        return _told(imports.import_content(call.settings, call.viewer, args.payload, args.title, args.client))
    path = _path(call, args.payload or args.source_dir)
    if path is None:
        raise missing_argument("payload", "local_path", "the path of a file, folder or zip")
    return _told(imports.import_path(call.settings, call.viewer, path, args.title, args.client))


def _path(call: Call, typed: Any) -> Path | None:
    if not typed:
        return None
    if not isinstance(typed, str) or "\0" in typed:
        raise UsageError("`payload` must be a path here. To import the content itself, use raw_content.")
    return Path(os.path.abspath(os.path.join(call.viewer.folder, os.path.expanduser(typed))))


def _told(arrival: "Arrival") -> str:
    what = arrival.name or pluralize(len(arrival.ids), "conversation")
    known_as = f" (id {arrival.ids[0]})" if len(arrival.ids) == 1 else ""
    lead = "Imported" if arrival.changed else "Already archived:"
    lines = [f"{lead} {what}{known_as}, {pluralize(arrival.messages, 'message')}."]
    lines += [f"Skipped in {each.path}: {each.reason}"[:400] for each in arrival.problems[:5]]
    if len(arrival.problems) > 5:
        lines.append(f"And {pluralize(len(arrival.problems) - 5, 'more problem')}; `chronicle import` lists them.")
    return escape_history(mask("\n".join(lines)))


def _sync_folder(call: Call, args: Arguments) -> str:
    from chronicle.saved import imports

    settings, is_cursor = call.settings, args.source_type == "cursor_agent_transcripts"
    client = "cursor" if is_cursor else args.client
    folder = (
        _path(call, args.source_dir or args.payload)
        or (imports.cursor_folder(settings) if is_cursor else imports.folder_for(settings, client)).absolute()
    )
    if imports.is_withheld(settings, call.viewer, folder):
        raise UsageError(f"{folder} is private, so an agent can't import it. The user can, with `chronicle import`.")
    files = imports.newest_in(folder, client)[: args.limit]
    imported, errors = [], [{"file": each.path, "error": each.reason} for each in config.load(settings.base).problems]
    for path in files:
        try:
            arrival = imports.import_transcript(settings, call.viewer, path, client)
        except UnreadableError as error:
            errors.append({"file": path.name, "error": str(error).removeprefix(f"{path}: ")[:400]})
            continue
        dest = arrival.name or pluralize(len(arrival.ids), "conversation")
        status = {"status": "imported", "dest": dest} if arrival.changed else {"status": "skipped_exists"}
        imported.append({"file": path.name} | status)
        errors += [{"file": path.name, "error": each.reason[:400]} for each in arrival.problems[:1]]
    return bounded_json({"imported": imported, "errors": errors, "total_scanned": len(files)})


TOOL = ToolSpec(
    name="sync_workspace_data",
    title="Import conversations",
    description=(
        "Import an export, a log or pasted chat text into the archive. "
        "Installed coding agents' history is read by itself and needs no import."
    ),
    arguments=Arguments,
    run=run,
    idempotent=True,
)
