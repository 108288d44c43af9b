"""Turns records into changes of the target's tables."""
