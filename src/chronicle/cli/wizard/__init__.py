"""`chronicle setup`: make a plan, from questions or without them, and only then carry it out."""
