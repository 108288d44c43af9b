"""Keeps capture going while Kafka is down: in memory, then on disk."""
