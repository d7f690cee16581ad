"""The parsers, which turn each app's files into `Conversation` records. They know nothing of the archive.

An app's `__init__.py` finds its files. Every sync imports that module, so it must stay light. The app's `parser.py` is
imported only when there is something to parse.
"""
