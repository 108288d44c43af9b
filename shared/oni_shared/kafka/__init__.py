"""The Kafka clients that the three programs share."""
