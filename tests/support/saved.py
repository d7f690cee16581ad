"""Saved chats as agents send them, and a home folder that 1.6.2 wrote."""

import gzip
import json

from support.cases import CASES, lay_out


def move_in(home):
    lay_out(CASES / "chronicle-1.6.2-home", home.path)
    home.write(".chronicle_settings.json", {"chats_folder": str(home.base)})


def texts(agent, name, **arguments):
    return [each["text"] for each in agent.json("get_chat_logs", chat_id=name, format="json", **arguments)["messages"]]


def stored(path):
    data = path.read_bytes()
    return json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)


def make_private(home, *, folders=(), sources=()):
    listed = {"private_folders": list(map(str, folders)), "private_sources": list(sources)}
    home.write(".chronicle/settings.toml", "".join(f"{key} = {json.dumps(value)}\n" for key, value in listed.items()))
