"""Private, offline memory for AI coding agents."""

__version__ = "2.0.0"
