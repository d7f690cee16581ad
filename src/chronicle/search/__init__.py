"""Finding the right passage."""
