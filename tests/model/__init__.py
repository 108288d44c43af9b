"""A seeded model of SQL histories, applied through the sink and judged: `make model`."""
