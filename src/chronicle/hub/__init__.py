"""The always-on server that several machines push to and search."""
