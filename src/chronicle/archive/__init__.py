"""The SQLite file: its schema and index, and writing, reading and deleting conversations."""
