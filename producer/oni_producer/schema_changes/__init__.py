"""Follows ALTER TABLE, of which CDC sends no record."""
