"""Turning records into text and JSON. Nothing here touches the archive, the disk or the clock."""
