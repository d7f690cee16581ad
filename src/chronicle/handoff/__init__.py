"""Where work stands: receipts that agents leave, digests drawn from transcripts, and the clients' hooks."""
