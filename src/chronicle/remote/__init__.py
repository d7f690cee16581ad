"""Sharing history between machines. A sender offers, a receiver says what it lacks, and batches follow."""
