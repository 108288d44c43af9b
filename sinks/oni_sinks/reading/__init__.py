"""Reads the topic: from partitions to changes in the source's order."""
