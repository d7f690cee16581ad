"""Parsing a query, ranking conversations and cutting snippets."""
