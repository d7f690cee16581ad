from typing import Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from chronicle.archive.filters import parse_filters
from chronicle.archive.statistics import statistics
from chronicle.render.json import statistics_json
from chronicle.render.text import escape_history
from chronicle.server import resources, tools
from chronicle.server.arguments import Client, doc
from chronicle.server.tool import Call, ToolSpec, bounded_json, missing_argument
from chronicle.sources.saved import config


class Arguments(Struct, kw_only=True):
    op_type: Annotated[
        Literal["compress", "deduplicate", "configure", "capabilities", "stats"],
        doc("stats: totals and unreadable files. compress, deduplicate: saved chats only."),
    ]
    settings: Annotated[dict[str, Any] | None, doc("For configure, such as client_paths or transcripts_dirs.")] = None
    days_old: Annotated[int, doc("Compress files older than this; usually 30.", ge=0)] = -1
    dry_run: Annotated[bool, doc("false lets deduplicate delete the shorter copies.")] = True
    client: Client = "default"


def run(call: Call, args: Arguments) -> str:
    return _OPERATIONS[args.op_type](call, args)


def _compress(call: Call, args: Arguments) -> str:
    from chronicle.saved.compact import compress

    days = config.load(call.settings.base).compression_days_threshold if args.days_old < 0 else args.days_old
    return bounded_json(asdict(compress(call.settings, call.viewer, args.client, days)))


def _deduplicate(call: Call, args: Arguments) -> str:
    from chronicle.saved.compact import deduplicate

    duplicates, unique = deduplicate(call.settings, call.viewer, args.client, args.dry_run)
    rows = [
        {"file": each.copy.name, "duplicate_of": each.kept.name, "id": each.copy.id, "kept_id": each.kept.id}
        for each in duplicates
    ]
    return bounded_json({"dry_run": args.dry_run, "duplicates": rows, "unique_count": unique})


def _configure(call: Call, args: Arguments) -> str:
    from chronicle.saved.folder import configure

    if not args.settings:
        raise missing_argument("settings", "configure", f"an object with any of {', '.join(config.KEYS)}")
    changed, faults = configure(call.settings, args.settings)
    return escape_history(
        "\n".join([f"Updated {', '.join(changed)}.", *(f"Ignored: {fault}." for fault in faults[:10])])
    )


def _capabilities(call: Call, args: Arguments) -> str:
    return resources.capabilities(call, [tool.name for tool in tools.all_tools()])


def _stats(call: Call, args: Arguments) -> str:
    with call.archive() as archive:
        found = statistics_json(statistics(archive, parse_filters(client=args.client)))
    # Newest first, so that a long history loses its oldest months to the reply's limit.
    return bounded_json(found | {"activity": found["activity"][::-1], "notes": call.notes})


_OPERATIONS = {
    "compress": _compress,
    "deduplicate": _deduplicate,
    "configure": _configure,
    "capabilities": _capabilities,
    "stats": _stats,
}

TOOL = ToolSpec(
    name="maintain_storage",
    title="Look after the archive",
    description="See what the archive holds; or, when the user asks, tidy saved chats or change settings.",
    arguments=Arguments,
    run=run,
    destructive=True,
    idempotent=True,
)
