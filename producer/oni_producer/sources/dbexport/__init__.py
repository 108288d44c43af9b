"""Reads the folder that dbexport writes: a schema, and an unload file for each table."""
