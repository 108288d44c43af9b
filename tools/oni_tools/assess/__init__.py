"""`oni assess`: what a move would do to each object of a database."""
