"""`oni ddl`: a target's tables, and what they lack after the load."""
