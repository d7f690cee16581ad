from typing import Annotated

from msgspec import Struct

from chronicle.archive.filters import parse_filters
from chronicle.archive.naming import latest
from chronicle.handoff.receipts import ReceiptLog
from chronicle.render.handoff import status_json
from chronicle.server.arguments import Client, doc
from chronicle.server.tool import Call, ToolSpec
from chronicle.text.encoding import dumps


class Arguments(Struct, kw_only=True):
    project: Annotated[str, doc("Path or name; default: this one.")] = ""
    client: Client = "default"


def run(call: Call, args: Arguments) -> str:
    with call.archive() as archive:
        status = ReceiptLog(archive).status(args.project, args.client)
        filters = parse_filters(project=args.project, client=args.client)
        found = status_json(status, None if status.open else latest(archive, filters))
    return dumps(found | ({"notes": call.notes} if call.notes else {}))


TOOL = ToolSpec(
    name="get_handoff_status",
    title="Check for unfinished work",
    description=(
        "Call when starting or resuming work: gives this worktree's open receipt, whether it went stale and the next "
        "safe action; else the chat to continue."
    ),
    arguments=Arguments,
    run=run,
    read_only=True,
)
