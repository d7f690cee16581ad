"""Lasting notes that a model distils from conversations. Off until the person names a back end."""
