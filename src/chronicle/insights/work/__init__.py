"""The work behind the talk: what mended an error, which command worked, why a line exists, what still holds."""
