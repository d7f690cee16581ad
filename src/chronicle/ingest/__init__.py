"""Bringing sources into the archive."""
