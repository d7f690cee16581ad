"""Fixes, commands and blame, as text and as JSON. `detail` is a level from 1 to 3: see `Answer`."""

from chronicle.render.recall.blame import blame_answer, blame_json
from chronicle.render.recall.commands import commands_answer, commands_json
from chronicle.render.recall.fixes import fixes_answer, fixes_json

__all__ = ["blame_answer", "blame_json", "commands_answer", "commands_json", "fixes_answer", "fixes_json"]
