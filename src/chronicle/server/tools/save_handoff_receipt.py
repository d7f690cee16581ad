"""The `save_handoff_receipt` tool."""

from typing import Annotated, Any

from msgspec import Struct

from chronicle.api.handoff import Receipt, save_receipt
from chronicle.render.text import escape_history
from chronicle.server.arguments import doc
from chronicle.server.tool import Call, ToolSpec
from chronicle.text.masking import mask


class Arguments(Struct, kw_only=True):
    obligations: Annotated[dict[str, Any], doc("{promise,scope[]}", "{promise, scope[]}")]
    work_state: Annotated[
        dict[str, Any],
        doc("{touched_surfaces[{file_path,summary}]}", "{touched_surfaces[{file_path, summary, why}], dependencies[]}"),
    ]
    evidence: Annotated[
        dict[str, Any],
        doc(
            "{checks_run[{command,exit_code}]}",
            "{checks_run[{command, exit_code, stdout_summary}], missing_evidence[]}",
        ),
    ]
    invalidation: Annotated[
        dict[str, Any],
        doc("{next_safe_action,stale_if[paths]}", "{next_safe_action, stale_if[paths or globs to watch]}"),
    ]
    status: Annotated[str, doc("or closed", "open or closed.")] = "open"
    supersedes: Annotated[str, doc("Old id", "Id of the receipt it replaces.")] = ""
    closure: Annotated[
        dict[str, Any], doc("{closed_by,closure_basis}", "To close: {closed_by, closed_at, closure_basis}")
    ] = {}
    receipt_id: Annotated[str, doc("New id", "Default: a new id.")] = ""
    project: Annotated[str, doc("Path", "Path or name; default: this one.")] = ""
    client: Annotated[str, doc("Label", "Saved-chat folder.")] = "default"


def run(call: Call, args: Arguments) -> str:
    draft = Receipt(
        receipt_id=args.receipt_id.strip(),
        supersedes=args.supersedes.strip() or None,
        status=args.status,
        obligations=args.obligations,
        work_state=args.work_state,
        evidence=args.evidence,
        closure=args.closure,
        invalidation=args.invalidation,
        timestamp=0,
    )
    saved = save_receipt(call, draft, project=args.project, client=args.client)
    # Callers written for version 1.6.2 read the id from the end of the reply, so the notes must come first.
    notes, call.notes = call.notes, []
    done = f"Saved {saved.path.name} for {saved.receipt.project} (receipt_id: {saved.receipt.receipt_id})"
    return escape_history(mask("\n".join([*notes, *saved.warnings, done])))


TOOL = ToolSpec(
    name="save_handoff_receipt",
    title="Hand off",
    summary="Record unfinished work for the next agent.",
    description=(
        "When stopping with work unfinished, record the promise, evidence and next step for the next agent here. "
        "It blocks until a closed receipt supersedes it."
    ),
    arguments=Arguments,
    run=run,
)
