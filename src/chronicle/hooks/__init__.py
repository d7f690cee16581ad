"""Clients' hook events. A client waits for its hooks, so these modules import as little as they can."""
