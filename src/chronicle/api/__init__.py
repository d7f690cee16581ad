"""One function for each thing that a user can do. The command line, the MCP tools, the web page and hooks call these.

A function takes a `Context`, syncs, opens the archive, resolves names and does the job. It returns complete records
or raises `ChronicleError`, and never prints. Each module exports the types that its callers need.
"""
