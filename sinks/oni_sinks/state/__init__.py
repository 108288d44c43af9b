"""The sink's own tables in the target."""
