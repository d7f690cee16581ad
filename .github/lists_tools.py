"""Run a command as an MCP server, and fail unless it is this version of Chronicle with all its tools.

This script needs Chronicle to be installed. The command under test starts a separate installation.
"""

import sys

from chronicle import __version__
from chronicle.clients.probe import probe

version, tools = probe(sys.argv[1:], {}, timeout=300)
print(version, *tools)
if version != __version__ or len(tools) != 8 or "search_history" not in tools:
    sys.exit(f"Expected version {__version__} and eight tools.")
