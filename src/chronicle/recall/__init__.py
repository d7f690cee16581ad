"""Answers about past work: what fixed an error, which commands worked, who changed a file, what was reversed."""
