"""Chats that are kept as plain files under the base folder, and what people add to any conversation."""
