"""Saved chats: conversations that are kept as plain JSON files under the base folder, as well as in the archive."""
