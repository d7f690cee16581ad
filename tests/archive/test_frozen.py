import gzip
import json
from pathlib import Path

import pytest

from chronicle.archive import schema
from support.damage import sql

FROZEN = Path(__file__).with_name("frozen")
LAYOUT = "SELECT m.name, c.name, c.type FROM sqlite_schema m, pragma_table_info(m.name) c ORDER BY 1, c.cid"


def includes(actual, expected):
    """Compare JSON values, allowing fields that a later release has added."""
    if isinstance(expected, dict):
        return all(includes(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(includes, actual, expected))
    return actual == expected


@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
def test_an_archive_of_every_release_opens_with_nothing_lost(home, chronicle, version):
    chronicle("sync")
    layout = sql(home, LAYOUT)
    home.write(".chronicle/settings.toml", 'host = "laptop"')
    home.write(".chronicle/chronicle.db", gzip.decompress((FROZEN / f"format-{version}.db.gz").read_bytes()))
    expected = json.loads((FROZEN / f"format-{version}.json").read_bytes())

    assert includes(home.json("export", "--raw"), expected["conversations"])
    assert (
        list(map(list, sql(home, "SELECT conversation, key FROM tombstones ORDER BY 1, 2"))) == expected["tombstones"]
    )
    assert sql(home, LAYOUT) == layout, "the schema changed without a migration"
    assert [hit["title"] for hit in home.search("webhook", "--tag", "billing")] == ["Retries"]
    chronicle("prune", "Retries", "--yes")
    assert home.json("doctor")["healthy"]
