"""Looking after the archive and the files beside it."""
