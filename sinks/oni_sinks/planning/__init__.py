"""Decides what to write, and in which order. Pure: changes and table rules in, steps out."""
