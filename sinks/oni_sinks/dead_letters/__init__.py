"""Changes that were set aside, and their retry."""
