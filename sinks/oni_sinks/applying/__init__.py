"""The running sink: where it starts, what it owns, when it commits, and how it recovers."""
