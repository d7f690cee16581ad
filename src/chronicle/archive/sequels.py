"""Finding the conversations that may have gone on with a piece of work."""

import json
from collections.abc import Sequence
from itertools import combinations

from chronicle.archive.bm25 import match_all, match_phrase
from chronicle.archive.conditions import Condition, condition
from chronicle.archive.filters import Filters
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive
from chronicle.archive.select import in_project
from chronicle.archive.threads import THREAD_OF_CONVERSATION
from chronicle.model import ConversationInfo
from chronicle.text.words import terms

_MAX_FILES = 20


def in_thread(conversation: ConversationInfo) -> Condition:
    return condition(f"{THREAD_OF_CONVERSATION} = ?", conversation.thread)


def outside_thread(conversation: ConversationInfo) -> Condition:
    return condition(f"{THREAD_OF_CONVERSATION} != ?", conversation.thread)


def carrying_on(conversation: ConversationInfo, branch: str | None, files: Sequence[str]) -> Condition:
    """Those in its thread, on the branch with any edit, or that changed half of the files, in whichever checkout."""
    endings = [f"/{path}" for path in files[:_MAX_FILES]]
    changed = "SELECT 1 FROM touched t WHERE t.conversation = c.row AND t.changed"
    shared = f"SELECT count(*) FROM json_each(?) WHERE EXISTS ({changed} AND substr(t.path, -length(value)) = value)"
    return condition(
        f"{THREAD_OF_CONVERSATION} = ? OR (c.branch = ? AND EXISTS ({changed})) OR 2 * ({shared}) >= ?",
        *(conversation.thread, branch, json.dumps(endings), max(1, len(endings))),
    )


def naming_most_of(subject: Sequence[str]) -> Condition:
    """Those with a passage of dialogue that has three of the first five terms, or all of them if there are fewer."""
    groups = combinations(subject[:5], min(3, len(subject)))
    query = " OR ".join(f"({match_all(group)})" for group in groups)
    return _with_passage(query, PassageKind.DIALOGUE)


def calling(command: str) -> Condition:
    """Those with a tool call that has the command's words."""
    return _with_passage(match_phrase(*terms(command)), PassageKind.CALL)


def on_branch_named(part: str) -> Condition:
    return condition("instr(lower(c.branch), ?)", part.lower())


def branches(archive: Archive, filters: Filters, project: str) -> set[str]:
    where = archive.where(filters) & in_project(archive, project)
    query = f"SELECT DISTINCT branch FROM conversations c WHERE {where.sql}"
    return {archive.mask(branch) for (branch,) in archive._db.execute(query, where.values)}


def _with_passage(query: str, kind: PassageKind) -> Condition:
    passages = """SELECT p.conversation FROM passage_index CROSS JOIN passages p ON p.id = passage_index.rowid
                  WHERE passage_index MATCH ? AND p.kind = ?"""
    return condition(f"c.row IN ({passages})", query, kind.value)
