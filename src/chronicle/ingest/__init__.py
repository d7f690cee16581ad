"""The one way into the archive. Every write goes through `pipeline`; `sync` and `imports` find what to feed it."""
