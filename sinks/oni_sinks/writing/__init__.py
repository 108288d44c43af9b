"""Carries out plans, within the one target transaction that every writer uses."""
