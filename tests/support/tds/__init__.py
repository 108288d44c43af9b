"""A stand-in for SQL Server, which the real FreeTDS talks to. It is not SQL Server."""
