"""Prune, backup, restore, repair and doctor: the jobs that look after the archive and the files beside it."""
