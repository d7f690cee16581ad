"""Knowledge notes, which a model writes about conversations. They are off until the user chooses a backend."""
