"""The Kafka output. docs/record.md is the manual of what it writes."""
