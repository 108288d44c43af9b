"""`oni table`: the state of each table, and the commands that change it."""
