"""Threads: the conversations that continue one another, in order.

Each conversation's links are stored as it is written. The threads are worked out from them, so the order in which
conversations arrive doesn't matter. A conversation that is alone has no row, and its thread is its own id.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chronicle.archive.database import Database
from chronicle.model import conversation_id

THREAD_OF_CONVERSATION = "ifnull((SELECT thread FROM threads WHERE conversation = c.row), c.id)"

_LINKS_IN_USE = """
SELECT c.id, c.source, f.project, kind, token
FROM links JOIN conversations c ON c.row = conversation JOIN folders f ON f.id = c.folder
WHERE kind IN ('continues', 'handoff')
OR token IN (SELECT token FROM links GROUP BY token HAVING count(*) > 1 AND max(kind = 'shares'))
"""


class _ThreadMember(NamedTuple):
    row: int
    id: str
    started: float
    ended: float


def store_links(db: Database, row: int, links: Sequence[tuple[str, str]]) -> bool:
    """Replace a conversation's links. Return whether they changed, in which case call `rebuild`."""
    if set(db.execute("SELECT kind, token FROM links WHERE conversation = ?", (row,))) == set(links):
        return False
    db.execute("DELETE FROM links WHERE conversation = ?", (row,))
    db.executemany("INSERT INTO links VALUES (?, ?, ?)", ((row, *link) for link in links))
    return True


def rebuild(db: Database) -> None:
    # The nodes are conversations' ids and shared tokens. A missing conversation still joins those that name it.
    neighbours: dict[str, list[str]] = defaultdict(list)
    parents: dict[str, str] = {}
    for own_id, source, project, kind, token in db.execute(_LINKS_IN_USE).fetchall():
        if kind == "continues":
            token = parents[own_id] = conversation_id(source, token)
        elif kind == "handoff":
            token = _id_of(db, token)
        else:
            token = f"{token} {project}"  # Two projects may well have plans or receipts with one name.
        neighbours[own_id].append(token)
        neighbours[token].append(own_id)
    db.execute("DELETE FROM threads")
    while neighbours:
        members = _members(db, _pop_connected(neighbours))
        # A fork starts when its parent does, and may end first.
        members.sort(key=lambda each: (each.started, _depth(each.id, parents), each.ended, each.id))
        if len(members) > 1:
            rows = ((member.row, members[0].id, position) for position, member in enumerate(members))
            db.executemany("INSERT INTO threads VALUES (?, ?, ?)", rows)


def rows_in_order(db: Database, thread: str) -> list[int]:
    query = "SELECT conversation FROM threads WHERE thread = ? ORDER BY position"
    return [row for (row,) in db.execute(query, (thread,))]


def _id_of(db: Database, name: str) -> str:
    """`name` is a conversation's id or its external id."""
    found = db.execute("SELECT id FROM conversations WHERE external_id = ?", (name,)).fetchone()
    return str(found[0]) if found else name


def _pop_connected(neighbours: dict[str, list[str]]) -> set[str]:
    """Remove one connected set of nodes from the graph, and return it."""
    start, pending = neighbours.popitem()
    found = {start}
    while pending:
        found.add(node := pending.pop())
        pending += neighbours.pop(node, ())
    return found


def _members(db: Database, nodes: Iterable[str]) -> list[_ThreadMember]:
    query = "SELECT row, id, ifnull(started, 0), ifnull(ended, 0) FROM conversations WHERE id = ? AND message_count"
    return [_ThreadMember(*row) for node in nodes for row in db.execute(query, (node,))]


def _depth(member: str, parents: dict[str, str]) -> int:
    ancestors: set[str] = set()
    while member in parents and member not in ancestors:
        ancestors.add(member)
        member = parents[member]
    return len(ancestors)
