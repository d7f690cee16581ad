"""The readers: each finds one app's conversations and yields the common records. None knows of the archive."""
