"""Sharing history between machines, by pushing to a hub over HTTP or pulling over ssh.

Either way, the sender lists its conversations, the receiver says which it wants, and those follow in batches.
"""
