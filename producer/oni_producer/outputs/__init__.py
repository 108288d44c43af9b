"""Where transactions go. Each output keeps its own checkpoint."""
