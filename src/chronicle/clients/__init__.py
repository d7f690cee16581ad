"""Other programs' settings: putting Chronicle's entry, hooks and skill in, and taking them out again."""
