"""Run a command as an MCP server, and fail unless it is this version of Chronicle with all its tools."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from chronicle import __version__
from chronicle.clients.probe import probe

version, tools = probe(sys.argv[1:], {}, timeout=300)
print(version, *tools)
if version != __version__ or len(tools) != 8 or "search_history" not in tools:
    sys.exit(f"Expected version {__version__} and eight tools.")
