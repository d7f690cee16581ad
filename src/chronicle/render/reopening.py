"""What `resume --restore` and `resume --in` did."""

from chronicle.api.conversations import source_label
from chronicle.api.reopening import Reopening
from chronicle.render.json import Json, info_json
from chronicle.render.text import pluralize


def reopening_note(reopening: Reopening) -> str:
    app = source_label(reopening.app)
    if not reopening.path:
        return f"This starts {app} with the digest." if reopening.launch else f"Start {app}, and paste this in."
    if not reopening.is_written:
        return f"{app} already has {reopening.path}, so nothing was written."
    cut = f" To fit a model's context, a digest stands in for the first {pluralize(reopening.left_out, 'message')}."
    masked = " Its secrets are masked. To keep them, delete it and run this again with --raw."
    return f"Wrote {reopening.path}.{cut if reopening.left_out else ''}{masked if reopening.is_masked else ''}"


def reopening_json(reopening: Reopening) -> Json:
    return info_json(reopening.conversation) | {
        "command": reopening.launch and reopening.launch.command,
        "digest": None,
        "app": reopening.app,
        "session_id": reopening.session_id or None,
        "path": reopening.path or None,
        "written": reopening.is_written,
        "left_out": reopening.left_out if reopening.is_written else None,
        "prompt": reopening.prompt or None,
    }
