"""Follows the source's ALTER TABLE."""
