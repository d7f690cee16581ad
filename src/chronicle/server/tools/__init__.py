"""The eight tools, one module each. New abilities are new arguments and enum values, never a ninth tool."""

from importlib import import_module

from chronicle.server.tool import ToolSpec

NAMES = (
    "search_history",
    "get_chat_logs",
    "sync_workspace_data",
    "compile_project_insights",
    "maintain_storage",
    "manage_session_state",
    "save_handoff_receipt",
    "get_handoff_status",
)


def all_tools() -> list[ToolSpec]:
    return [import_module(f"{__name__}.{name}").TOOL for name in NAMES]
