"""Where work stands: the handoff receipts that agents leave, and the digests that are built from conversations."""
