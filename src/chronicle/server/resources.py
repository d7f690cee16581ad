"""The contents of the server's two resources."""

from collections.abc import Sequence

from chronicle import __version__
from chronicle.api.conversations import SOURCE_NAMES
from chronicle.server.tool import Call
from chronicle.server.tools import get_chat_logs
from chronicle.text.encoding import dumps

SERVER_NAME = "Chronicle MCP"

_HANDOFF_TOOLS = ("save_handoff_receipt", "get_handoff_status")


def capabilities(call: Call, tool_names: Sequence[str]) -> str:
    from chronicle.api.saved import client_paths

    return dumps(
        {
            "server": SERVER_NAME,
            "version": __version__,
            "transports": ["stdio"],
            "tool_categories": {
                "core": [name for name in tool_names if name not in _HANDOFF_TOOLS],
                "handoff": [name for name in tool_names if name in _HANDOFF_TOOLS],
            },
            "prompts": ["start_session", "recall_past_work"],
            "resources": ["chronicle://capabilities", "chronicle://chats"],
            "client_paths": client_paths(call),
            "total_tools": len(tool_names),
            "sources": SOURCE_NAMES,
        }
    )


def conversations(call: Call) -> str:
    return "\n".join([get_chat_logs.TOOL.run(call, get_chat_logs.Arguments()), *call.notes])
