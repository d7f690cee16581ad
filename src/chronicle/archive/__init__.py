"""The SQLite file: its schema, its BM25 index, and all SQL on it."""
