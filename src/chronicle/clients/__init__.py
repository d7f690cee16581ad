"""Add Chronicle's server entry, hooks and skill to the settings of MCP clients, and remove them again."""
